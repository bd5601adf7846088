"""Train a model on a corpus, or on raw input by way of a temporary one."""

import contextlib
import dataclasses
import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dharm.errors import DivergenceError, InputError
from dharm.formats.settings import IngestSettings
from dharm.options import build, flag
from dharm.parallel.cluster import Cluster, connect
from dharm.parallel.crew import Crew
from dharm.parallel.placement import Placement
from dharm.parallel.worker import single_threaded
from dharm.store import locations
from dharm.store.corpus import Corpus
from dharm.store.locations import Location
from dharm.store.model import write_model
from dharm.store.staging import staged
from dharm.trained import TopicModel
from dharm.training.loop import begin, take_steps
from dharm.training.passes import read_out
from dharm.training.progress import Progress, duration
from dharm.training.recipe import Recipe, estimate_work, make_recipe
from dharm.training.settings import TrainSettings
from dharm.version import __version__
from dharm.workflows.ingest import write_corpus
from dharm.workflows.sources import Inputs, as_corpus, estimate_seconds, listed_words

log = logging.getLogger("dharm")


def train(
    inputs: Inputs, output: Location | None = None, *, overwrite: bool = False, **options: Any
) -> TopicModel:
    """The options are those of `dharm train`. Without `output` the model is not saved."""
    vocab = listed_words(options)
    settings, reading, placement = build(options, TrainSettings, IngestSettings, Placement)
    with contextlib.ExitStack() as stack:
        # Staging first finds an output that cannot be written before any work is done.
        content = (
            None if output is None else stack.enter_context(staged(output, "model", overwrite))
        )
        with _corpus_of(inputs, reading, vocab, placement, content) as corpus:
            entries = sum(shard.entries for shard in corpus.shards)
            with connect(placement, *estimate_work(corpus.documents, entries, settings)) as cluster:
                model = fit(corpus, settings, cluster)
        if content is not None:
            write_model(model, content)
    return model


@contextlib.contextmanager
def _corpus_of(
    inputs: Inputs,
    reading: IngestSettings,
    vocab: Sequence[str] | None,
    placement: Placement,
    content: str | None,
) -> Iterator[Corpus]:
    if corpus := as_corpus(inputs):
        _refuse_reading_options(corpus, reading, vocab)
        yield corpus
        return
    with contextlib.ExitStack() as stack:
        # Beside the output, since another machine's workers cannot see this one's temporary files.
        folder = content or stack.enter_context(tempfile.TemporaryDirectory(prefix="dharm-"))
        location = locations.join(folder, "corpus")
        stack.callback(locations.remove, location)
        reading = dataclasses.replace(reading, snippets=False)
        with connect(placement, estimate_seconds(inputs)) as cluster:
            corpus = write_corpus(inputs, location, reading, cluster, vocab=vocab)
        yield corpus


def _refuse_reading_options(
    corpus: Corpus, reading: IngestSettings, vocab: Sequence[str] | None
) -> None:
    given = [f.name for f in dataclasses.fields(reading) if getattr(reading, f.name) != f.default]
    if given or vocab is not None:
        raise InputError(
            f"{flag((given or ['vocab'])[0])} says how to read raw files, and {corpus.location} is "
            "a corpus already; pass it to `dharm ingest` instead"
        )


def fit(corpus: Corpus, settings: TrainSettings, cluster: Cluster) -> TopicModel:
    started = time.monotonic()
    with single_threaded(), contextlib.ExitStack() as stack:
        recipe = make_recipe(corpus, settings, cluster)
        _announce(recipe)
        crew = stack.enter_context(contextlib.closing(Crew(cluster, recipe.pools)))
        optimiser = begin(recipe, crew)
        progress = Progress(recipe, optimiser)
        try:
            for step in take_steps(recipe, optimiser, crew):
                progress.after(step)
        except DivergenceError as error:
            raise DivergenceError(
                f"training diverged at step {optimiser.step}: {error}. No model was written; "
                f"try a --rate well below {recipe.settings.rate:g}"
            ) from None
        held_out = progress.final(optimiser.peek)
        table, steps = (
            optimiser.read(np.arange(recipe.layout.states, dtype=np.int32)),
            optimiser.step,
        )
        curve = progress.curve
        del optimiser, progress  # The readout needs their memory.
        readout = read_out(recipe, table, crew)
    record = {
        "dharm": __version__,
        "documents": recipe.documents,
        "held_out": corpus.documents - recipe.documents,
        "steps": steps,
        "likelihood": held_out.per_unit,
        "gain": held_out.gain,
        "curve": curve,
    }
    gain = "" if held_out.gain is None else f"; held-out gain {held_out.gain:+.3f} nats a word"
    log.info(f"trained in {duration(time.monotonic() - started)}{gain}")
    options = dataclasses.asdict(recipe.settings)
    return TopicModel(
        corpus.schema, recipe.features, recipe.layout, table, *readout, options, record
    )


def _announce(recipe: Recipe) -> None:
    fields = ", ".join(
        f"{len(lexicon.terms):,} " + ("words" if lexicon.name == "text" else f"{lexicon.name}")
        for lexicon in recipe.features.lexicons
    )
    settings = recipe.settings
    log.info(
        f"training {settings.topics} topics by {settings.objective} on {recipe.documents:,} "
        f"documents ({fields}) for {settings.epochs:g} epochs"
    )
