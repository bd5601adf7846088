"""Measure on held-out documents how well a document must fit a model to be given a topic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dharm import tuning
from dharm.corpus.views import is_held_out
from dharm.kernels.rows import Floats
from dharm.model.document_fit import (
    DocumentFit,
    documents_and_min_df,
    estimated_least_fit,
    part_of_usual_fit,
)
from dharm.model.trained import TopicModel
from dharm.text.documents import Documents


def with_least_fit(model: TopicModel, sample: Sequence[Documents]) -> TopicModel:
    """With `least_fit` on record, unless none of the sample's documents is held out."""
    record = {key: value for key, value in model.record.items() if key != "least_fit"}
    holdout = model.settings["holdout"] or 0
    held = [some.take(np.flatnonzero(is_held_out(some, holdout))) for some in sample]
    if any(map(len, held)):
        record["least_fit"] = _least_of(np.sort(_fits_as_if_new(model, held)), model)
    return replace(model, record=record)


def _least_of(fits: Floats, model: TopicModel) -> float:
    """From held-out fits in rising order. The fewer they are, the more the estimate counts."""
    tuned, estimate, median = tuning.assignment, estimated_least_fit(model), np.median(fits)
    # The 1 matters where documents are few, and keeps chance from refusing twice as many.
    if (rank := int(tuned.refused * len(fits) - 1)) >= 1:
        least = np.clip(estimate, fits[rank - 1], fits[2 * rank - 1])
        return float(min(least, tuned.of_median * median))
    mean = fits.sum() / (len(fits) + 1)  # Lower, and so safer, the fewer they are.
    return float(max(estimate, min(fits[0], part_of_usual_fit(model) * mean)))


def _fits_as_if_new(model: TopicModel, held: Sequence[Documents]) -> Floats:
    """A word counts as unknown if it was kept only since held-out documents have it too."""
    fit, features = DocumentFit.of(model), model.features
    batch = list(features.joined_batch(held))
    for b in fit.scales:
        documents, least = documents_and_min_df(model, b)
        is_known = documents[batch[b].indices - model.layout.blocks[b].start] >= least
        batch[b] = batch[b]._replace(data=batch[b].data * is_known)
    lengths = np.concatenate([features.lengths(some, fit.scales) for some in held])
    return fit(tuple(batch), lengths)[1]
