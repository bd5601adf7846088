"""Training, from a corpus to a model. Every objective and every kind of run goes through `fit`."""

import contextlib
from dataclasses import asdict
from typing import NamedTuple

from dharm.kernels.rows import widen
from dharm.model.optimiser import Optimiser
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.group import WorkerGroup
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus
from dharm.system.interrupts import uninterrupted
from dharm.training.checkpoints import Checkpointer, TrainingState
from dharm.training.classifiers import fit_classifiers
from dharm.training.data import TrainingData
from dharm.training.defaults import state_pace, step_rule, with_data_defaults
from dharm.training.least_fit import with_least_fit
from dharm.training.memory import check_fits
from dharm.training.objective import check_fields, gradient_for
from dharm.training.passes import Passes, measure_boilerplate
from dharm.training.progress import Progress
from dharm.training.settings import TrainSettings
from dharm.training.start import ColdStart, select_all
from dharm.training.term_counts import TermCounts
from dharm.training.validation import Validation
from dharm.training.warm.selection import Parent, select_changes
from dharm.training.warm.start import WarmStart
from dharm.training.wing import with_concord
from dharm.version import __version__


class Fitted(NamedTuple):
    model: TopicModel
    counts: TermCounts  # of all its documents, for a later warm start


def fit(
    corpus: Corpus,
    asked: TrainSettings,
    cluster: Cluster,
    checkpointer: Checkpointer,
    progress: Progress,
    parent: Parent | None = None,
) -> Fitted:
    """Train a model of `corpus`: afresh, from the checkpointer's checkpoint, or from a `parent`."""
    settings = checkpointer.settings_for(parent.inherited(asked) if parent else asked).with_preset()
    check_fields([field.name for field in corpus.schema.fields], settings)

    # Vocabulary. A warm start visits only what has changed, and a sample of the rest.
    changes = parent and select_changes(parent, corpus, settings, asked.seed_topic, cluster)
    selection = changes.selection if changes else select_all(corpus, settings, cluster)
    earlier = parent.model if parent else None
    data = TrainingData.of(
        selection.corpus,
        selection.counts,
        selection.settings,
        earlier=earlier.layout if earlier else None,
    )
    check_fits(data, cluster)
    settings = with_data_defaults(selection.settings, data)
    progress.counted(data, settings)

    with single_threaded(), contextlib.closing(WorkerGroup(cluster, data.pools)) as workers:
        # Start.
        passes = Passes(data, settings, workers)
        start = WarmStart(data, changes) if changes else ColdStart(data, selection)
        pace = state_pace(settings, data)
        rule = step_rule(settings, data, pace * start.freedom)
        state = checkpointer.restore(settings, data.features, rule)
        state = state or TrainingState(Optimiser(start.table(passes, pace), rule))
        optimiser = state.optimiser
        validation = Validation(data, settings, rule.steps, bool(parent), asked.epochs is None)

        with (
            checkpointer.saving_on_failure(state, workers),
            progress.stepping(optimiser.step, rule.steps, workers) as bar,
        ):
            steps = data.step_plan(settings).steps(optimiser.step, rule.steps)
            workers.assign(gradient_for(settings, data.layout), steps, data.layout.units)
            while workers.has_steps and not validation.says_stop(state.curve):
                # Broadcast the rows that the step's documents use, and add the workers' sums.
                gradient = workers.sum_step(weights=optimiser)
                with uninterrupted():  # A checkpoint must not fall between these two.
                    # Update: the prior and the momentum step.
                    optimiser.apply(gradient.rows, gradient.values)
                    # Validation, at fixed steps.
                    score = validation.check(state) if validation.is_due(optimiser.step) else None
                progress.after(optimiser.step, gradient, score)
                checkpointer.save_if_due(state)
                del gradient  # Its memory serves the next step.
            bar.close()
            checkpointer.save_if_due(state, before_readout=True)

            # Topics, and the prediction of attributes.
            table = optimiser.finish()
            if settings.readout == "principal":  # It turns the table, which a failure would save.
                table = widen(table)
            boilerplate = measure_boilerplate(passes, start.boilerplate, start.freedom)
            topics = start.topics(passes, table, boilerplate)
            classifiers = fit_classifiers(passes, table, topics.encoder, earlier)

    model = TopicModel(
        schema=corpus.schema,
        features=data.features,
        layout=data.layout,
        table=table,
        **topics._asdict(),
        boilerplate=boilerplate,
        classifiers=classifiers,
        settings=asdict(settings),
        record={
            "dharm": __version__,
            "asked": checkpointer.asked,
            "documents": data.documents,
            "held_out": data.corpus.documents - data.documents,
            "steps": optimiser.step,
            "curve": state.curve,
        },
    )
    with single_threaded():
        model = with_least_fit(validation.concluded(model), selection.counts.sample)
        model = with_concord(model, data.validation_sample, earlier)
    return Fitted(start.finished(model), selection.counts)
