"""One run, from a corpus to a trained model: the loop, with all that watches and saves it."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import numpy as np

from dharm.errors import DharmError, DivergenceError
from dharm.kernels.rows import Floats
from dharm.model.optimiser import Optimiser
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.group import Meter, WorkerGroup
from dharm.parallel.threads import single_threaded
from dharm.store.checkpoint import Checkpoint
from dharm.store.corpus import Corpus
from dharm.training.journal import Journal
from dharm.training.loop import begin, take_steps
from dharm.training.passes import Readout, read_out, with_boilerplate
from dharm.training.progress import Progress
from dharm.training.recipe import Recipe, count_corpus, make_recipe
from dharm.training.recovery import Recovery
from dharm.training.seeds import warn_of_strays
from dharm.training.settings import TrainSettings
from dharm.training.term_counts import TermCounts
from dharm.version import __version__

log = logging.getLogger("dharm")

WORTH_SAVING = 60.0  # Seconds of steps.


@dataclass(frozen=True)
class Run:
    """Where a run works, and what keeps and records it."""

    cluster: Cluster
    recovery: Recovery
    journal: Journal
    checkpoint: Checkpoint | None  # to go on from

    def settings(self, asked: TrainSettings) -> TrainSettings:
        """A resumed run keeps the defaults that it began with."""
        return TrainSettings(**self.checkpoint.facts["settings"]) if self.checkpoint else asked


def fit(corpus: Corpus, settings: TrainSettings, run: Run) -> tuple[TopicModel, TermCounts, Meter]:
    used = run.settings(settings)
    census = count_corpus(corpus, used, run.cluster)
    model, meter = follow(make_recipe(corpus, used, census), run, begin, read_out)
    return model, census, meter


def follow(
    recipe: Recipe,
    run: Run,
    start: Callable[[Recipe, WorkerGroup], Optimiser],
    finish: Callable[[Recipe, Floats, WorkerGroup], Readout],
) -> tuple[TopicModel, Meter]:
    """A first model and a later one differ only in how they `start` and `finish`."""
    recovery, journal = run.recovery, run.journal
    checkpoint = recovery.if_same_terms(run.checkpoint, recipe.features)
    _announce(recipe)
    journal.write("counted", documents=recipe.documents, states=recipe.layout.states)
    with single_threaded(), contextlib.closing(WorkerGroup(run.cluster, recipe.pools)) as workers:
        recipe = with_boilerplate(recipe, workers)
        if checkpoint:
            optimiser = Optimiser.restored(recipe.rule(), checkpoint.step, checkpoint.arrays)
            checkpoint.arrays.clear()
        else:
            optimiser = start(recipe, workers)
        journal.write("started", step=optimiser.step, bytes=workers.meter.bytes)
        progress = Progress(recipe, optimiser, checkpoint.facts["curve"] if checkpoint else [])
        with _saved_on_failure(recipe, optimiser, progress, workers, recovery):
            _train(recipe, optimiser, progress, workers, recovery, journal)
            held_out = progress.final()
            table = optimiser.peek(np.arange(recipe.layout.states, dtype=np.int32))
            readout = finish(recipe, table, workers)
    record = {
        "dharm": __version__,
        "asked": recovery.asked,
        "documents": recipe.documents,
        "held_out": recipe.corpus.documents - recipe.documents,
        "steps": optimiser.step,
        "likelihood": held_out.per_unit,
        "gain": held_out.gain,
        "curve": progress.curve,
    }
    names = {k: seed.name for k, seed in enumerate(recipe.seeds) if seed.name}
    parts = (recipe.corpus.schema, recipe.features, recipe.layout, table, *readout)
    model = TopicModel(*parts, recipe.boilerplate, asdict(recipe.settings), record, names=names)
    warn_of_strays(model, recipe.seeds)
    return model, workers.meter


def _train(
    recipe: Recipe,
    optimiser: Optimiser,
    progress: Progress,
    workers: WorkerGroup,
    recovery: Recovery,
    journal: Journal,
) -> None:
    for step in take_steps(recipe, optimiser, workers):
        scores = progress.after(step)
        journal.write(
            "step",
            step=step.number,
            steps=step.steps,
            documents=step.documents,
            rows=step.rows,
            workers=workers.workers,
            bytes=workers.meter.bytes,
            **scores,
        )
        if recovery.is_due():
            recovery.save(optimiser, recipe.settings, progress.curve)
    if recovery.is_due(within=WORTH_SAVING):  # The readout and the model's own write may yet fail.
        recovery.save(optimiser, recipe.settings, progress.curve)


@contextlib.contextmanager
def _saved_on_failure(
    recipe: Recipe,
    optimiser: Optimiser,
    progress: Progress,
    workers: WorkerGroup,
    recovery: Recovery,
) -> Iterator[None]:
    """The driver holds all state, so it can save it even when the cluster is gone."""
    try:
        yield
    except DivergenceError as error:
        recovery.drop_own()  # It would only diverge again, and would bar a run at a lower rate.
        raise DivergenceError(
            f"training diverged at step {max(optimiser.step, 1)}: {error}. No model was written; "
            f"try a --rate well below {recipe.settings.rate:g}"
        ) from None
    except (KeyboardInterrupt, Exception) as cause:
        workers.close()
        if optimiser.step or isinstance(cause, KeyboardInterrupt):
            try:
                recovery.save(optimiser, recipe.settings, progress.curve)
            except (DharmError, MemoryError) as error:
                log.warning(f"no checkpoint could be saved: {error}")
        recovery.announce()
        raise


def _announce(recipe: Recipe) -> None:
    fields = ", ".join(
        f"{len(lexicon.terms):,} " + ("words" if lexicon.name == "text" else f"of {lexicon.name}")
        for lexicon in recipe.features.lexicons
    )
    settings = recipe.settings
    log.info(
        f"training {settings.topics} topics by {settings.objective} on {recipe.documents:,} "
        f"documents ({fields}) for {settings.epochs:g} epochs"
    )
