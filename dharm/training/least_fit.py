"""Measure on held-out documents how well a document must fit a model to be given a topic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dharm import tuning
from dharm.corpus.views import is_held_out
from dharm.model.document_fit import DocumentFit
from dharm.model.trained import TopicModel
from dharm.text.documents import Documents


def with_least_fit(model: TopicModel, sample: Sequence[Documents]) -> TopicModel:
    """With `least_fit` on record, unless too few of the sample's documents are held out."""
    tuned, holdout = tuning.assignment, model.settings["holdout"] or 0
    record = {key: value for key, value in model.record.items() if key != "least_fit"}
    held = [some.take(np.flatnonzero(is_held_out(some, holdout))) for some in sample]
    # Rounding down matters where documents are few, and keeps chance from refusing twice as many.
    if (rank := int(tuned.refused * sum(map(len, held)) - 0.5)) >= 1:
        fit, features = DocumentFit.of(model), model.features
        lengths = np.concatenate([features.lengths(some, fit.scales) for some in held])
        fits = fit(features.joined_batch(held), lengths)[1]
        record["least_fit"] = float(min(np.sort(fits)[rank - 1], tuned.of_median * np.median(fits)))
    return replace(model, record=record)
