"""After the last step, fit a classifier for each attribute: see `model.prediction`."""

import logging
from dataclasses import replace

import numpy as np

from dharm import tuning
from dharm.kernels.rows import Floats, Minibatch, no_rows, stack
from dharm.model.classifiers import calibrated, corrected
from dharm.model.layout import Layout
from dharm.model.prediction import Classifier, Prediction
from dharm.model.trained import TopicModel
from dharm.training.passes import Passes
from dharm.training.pools import Stream

log = logging.getLogger("dharm")


def fit_classifiers(
    passes: Passes, table: Floats, encoder: Floats | None, earlier: TopicModel | None
) -> dict[int, Classifier]:
    """By block. A warm start sees few held-out documents, and leans on its parent's calibration."""
    data, settings, tuned = passes.data, passes.settings, tuning.classifier
    layout, rng = data.layout, Stream.VALIDATION.generator(settings.seed)
    # The papers' readouts predict with the weights as they were trained.
    corrects = settings.readout == "topics" or settings.bayesian
    small = [b for b in layout.attributes if corrects and layout.blocks[b].states <= tuned.states]
    sample = passes.documents(tuned.documents) if small else ()
    held_out = data.validation_sample or (no_rows(0),) * len(layout.blocks)
    classifiers = {}
    for b in layout.attributes:
        prediction = Prediction(layout, table, b, Classifier(), encoder)
        if b in small and (examples := _examples(layout, sample, b, twice=False))[b].size:
            classifier = corrected(prediction, examples, settings.bayesian)
            prediction = replace(prediction, classifier=classifier)
        elif settings.bayesian:
            log.warning(
                f"--bayesian leaves out {layout.blocks[b].name!r}: it needs a field of at most "
                f"{tuned.states:,} values, which some of the sampled documents have"
            )
        expected = earlier.prediction(b).classifier.calibration if earlier else None
        if expected is None:
            expected = np.array(tuned.calibration, np.float32)
        if (examples := _examples(layout, held_out, b, twice=True))[b].size or corrects:
            classifiers[b] = calibrated(prediction, examples, expected, rng)
    return classifiers


def _examples(layout: Layout, batch: Minibatch, target: int, twice: bool) -> Minibatch:
    """The documents that have the block `target`.

    New documents may come with their other attributes or without. So half of these lose theirs, or
    if `twice`, each comes in both ways.
    """
    known = np.flatnonzero(batch[target].lengths())
    others = set(layout.attributes) - {target}
    whole, bare = (known, known) if twice and others else (known[0::2], known[1::2])
    return tuple(
        stack([rows.take(whole), (rows.emptied() if b in others else rows).take(bare)])
        for b, rows in enumerate(batch)
    )
