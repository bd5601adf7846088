"""Train a model on a corpus, or on raw input by way of a temporary one."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

from dharm.commands.settings import RunSettings
from dharm.corpus.adapting import adapted
from dharm.corpus.embedding import checksum_without_vectors
from dharm.corpus.ingest import prepare_ingest
from dharm.corpus.sources import Inputs, as_corpus, listed_words
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.options import build, flag
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings
from dharm.store import locations
from dharm.store.checkpoint import Checkpoints
from dharm.store.corpus import Corpus, as_it_lay
from dharm.store.known_vectors import Journal
from dharm.store.locations import Location
from dharm.store.model import load_model, read_record, write_model
from dharm.store.staging import check_idle, kind_of, scratch_beside, staged
from dharm.system.bars import clock
from dharm.system.drafts import temporary_folder
from dharm.system.interrupts import termination_as_interrupt, uninterrupted
from dharm.text.embedder_files import same_embedder
from dharm.training.checkpoints import Checkpointer, difference, identity
from dharm.training.defaults import estimate_work
from dharm.training.examples import find_examples
from dharm.training.fit import fit
from dharm.training.progress import open_progress
from dharm.training.settings import TrainSettings
from dharm.training.share_sums import with_share_sums

log = logging.getLogger("dharm")


def train_model(
    inputs: Inputs, output: Location | None = None, *, overwrite: bool = False, **options: Any
) -> TopicModel:
    """What `dharm.train` does, without scikit-learn. The options are its keywords."""
    inputs, options = adapted(inputs, options)
    vocab = listed_words(options)
    settings, reading, placement, run = build(
        options, TrainSettings, IngestSettings, Placement, RunSettings
    )
    checkpoints = _checkpoints_for(output, run.resume, overwrite)
    if output is not None and run.resume and not overwrite and kind_of(output) == "model":
        room = contextlib.nullcontext() if as_corpus(inputs) else scratch_beside(output, "model")
        is_bare = reading.vectors is None and not as_corpus(inputs)
        bare = dataclasses.replace(reading, embed=None) if is_bare else reading
        with room as folder, _corpus_of(inputs, bare, vocab, placement, folder) as corpus:
            corpus = as_it_lay(corpus, read_record(output)["asked"]["data"])
            return _finished(output, corpus, settings, reading.embed)
    journal = None if output is None or reading.embed is None else Journal(output)
    with (
        termination_as_interrupt(),
        clock(),
        open_progress(run.log) as progress,
        contextlib.ExitStack() as finishing,
    ):
        # Staging first finds an output that cannot be written before any work is done.
        stage = contextlib.nullcontext() if output is None else staged(output, "model", overwrite)
        with stage as content:
            with _corpus_of(inputs, reading, vocab, placement, content, journal) as corpus:
                if run.resume and checkpoints and (step := checkpoints.newest_step()) is not None:
                    corpus = as_it_lay(corpus, checkpoints.load(step, ()).facts["asked"]["data"])
                asked = identity(corpus, settings)
                if journal:
                    asked["texts"] = checksum_without_vectors(corpus)
                checkpointer = Checkpointer(checkpoints, asked, run.checkpoint_every, run.resume)
                work = estimate_work(corpus.documents, corpus.entries, settings)
                with connect(placement, *work) as cluster:
                    model = fit(corpus, settings, cluster, checkpointer, progress).model
                    model = with_share_sums(model, corpus, cluster)
                    examples = find_examples(model, corpus, cluster) if reading.snippets else []
            model = dataclasses.replace(model, examples=examples)
            # From here a signal waits for the model, which is as quick to save as a checkpoint.
            finishing.enter_context(uninterrupted())
            trained = time.monotonic()
            if content is not None:
                write_model(model, content)
        checkpointer.clear()
        if journal:
            journal.clear()
        progress.ended(checkpointer.seconds + time.monotonic() - trained)
    return model


def _checkpoints_for(output: Location | None, resume: bool, overwrite: bool) -> Checkpoints | None:
    if output is None:
        if resume:
            raise InputError("--resume needs an output, beside which the checkpoints lie")
        return None
    check_idle(output)  # Two runs would delete each other's checkpoints.
    checkpoints = Checkpoints(output)
    if not (resume or overwrite) and (step := checkpoints.newest_step()) is not None:
        raise InputError(
            f"{checkpoints.location} holds an unfinished run, at step {step}; "
            "pass --resume to go on with it, or --overwrite to start afresh"
        )
    return checkpoints


def _finished(
    output: Location, corpus: Corpus, settings: TrainSettings, embed: str | None
) -> TopicModel:
    """A batch system may run a job again after it has ended well.

    `corpus` need not have been embedded again: the same texts stand for the same vectors.
    """
    model, asked = load_model(output), identity(corpus, settings)
    same_embedder(model.schema.embedder, embed, str(output))
    is_bare = embed and corpus.schema.vector_field is None
    if is_bare and model.record["asked"].get("texts") == checksum_without_vectors(corpus):
        asked["data"] = model.record["asked"]["data"]
    if other := difference(model.record["asked"], asked):
        raise InputError(
            f"{output} holds a model made with {other}; pass --overwrite to replace it"
        )
    checkpoints = Checkpoints(output)
    step = checkpoints.newest_step()  # It may be of a run that is to replace this model.
    if step is None or not difference(checkpoints.load(step, ()).facts["asked"], asked):
        checkpoints.clear()
    log.info(f"{output} is finished already")
    return model


@contextlib.contextmanager
def _corpus_of(
    inputs: Inputs,
    reading: IngestSettings,
    vocab: Sequence[str] | None,
    placement: Placement,
    content: str | None,
    journal: Journal | None = None,
) -> Iterator[Corpus]:
    if corpus := as_corpus(inputs):
        _refuse_reading_options(corpus, reading, vocab)
        yield corpus
        return
    with contextlib.ExitStack() as stack:
        # Beside the output, since another machine's workers cannot see this one's temporary files.
        folder = content or str(stack.enter_context(temporary_folder()))
        location = locations.join(folder, "corpus")
        stack.callback(locations.remove, location)
        job = prepare_ingest(inputs, location, reading, False, False, vocab)
        yield job.run(connect(placement, job.source.seconds), journal)


def _refuse_reading_options(
    corpus: Corpus, reading: IngestSettings, vocab: Sequence[str] | None
) -> None:
    given = [f.name for f in dataclasses.fields(reading) if getattr(reading, f.name) != f.default]
    given = [name for name in given if name != "snippets"]  # The model has its own.
    if given or vocab is not None:
        raise InputError(
            f"{flag((given or ['vocab'])[0])} says how to read raw files, and {corpus.location} is "
            "a corpus already; pass it to `dharm ingest` instead"
        )
