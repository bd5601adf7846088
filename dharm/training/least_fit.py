"""Measure on held-out documents how well a document must fit a model to be given a topic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dharm import tuning
from dharm.corpus.views import is_held_out
from dharm.kernels.rows import Floats
from dharm.model.document_fit import (
    BOTH,
    EVIDENCE,
    VECTOR,
    WORDS,
    DocumentFit,
    documents_and_min_df,
    estimated_least_fit,
    kinds_of_evidence,
    part_of_usual_fit,
)
from dharm.model.trained import TopicModel
from dharm.text.documents import Documents


def with_least_fit(model: TopicModel, sample: Sequence[Documents]) -> TopicModel:
    """With its least fits on record, unless none of the sample's documents is held out."""
    record = {key: value for key, value in model.record.items() if key not in EVIDENCE.values()}
    holdout = model.settings["holdout"] or 0
    held = [some.take(np.flatnonzero(is_held_out(some, holdout))) for some in sample]
    if any(map(len, held)):
        for evidence, fits in _fits_as_if_new(model, held):
            if len(fits):
                record[EVIDENCE[evidence]] = _least_of(np.sort(fits), model, evidence)
    return replace(model, record=record)


def _least_of(fits: Floats, model: TopicModel, evidence: int) -> float:
    """From held-out fits in rising order. The fewer they are, the more the estimate counts."""
    tuned, median = tuning.assignment, np.median(fits)
    estimate = estimated_least_fit(model, evidence)
    # The 1 matters where documents are few, and keeps chance from refusing twice as many.
    if (rank := int(tuned.refused * len(fits) - 1)) >= 1:
        least = np.clip(estimate, fits[rank - 1], fits[2 * rank - 1])
        return float(min(least, tuned.of_median * median))
    mean = fits.sum() / (len(fits) + 1)  # Lower, and so safer, the fewer they are.
    return float(max(estimate, min(fits[0], part_of_usual_fit(model, evidence) * mean)))


def _fits_as_if_new(model: TopicModel, held: Sequence[Documents]) -> Iterator[tuple[int, Floats]]:
    """For each kind of evidence, those of the documents that have it, with all else taken away.

    A word counts as unknown if it was kept only since held-out documents have it too.
    """
    fit, features = DocumentFit.of(model), model.features
    batch = list(features.joined_batch(held))
    for b in fit.scales:
        documents, least = documents_and_min_df(model, b)
        is_known = documents[batch[b].indices - model.layout.blocks[b].start] >= least
        batch[b] = batch[b]._replace(data=batch[b].data * is_known)
    lengths = np.concatenate([features.lengths(some, fit.scales) for some in held])
    layout = model.layout
    given = {WORDS: layout.content, VECTOR: layout.real, BOTH: layout.coded}
    for evidence in kinds_of_evidence(model):
        seen = tuple(
            rows if b in given[evidence] else rows.emptied() for b, rows in enumerate(batch)
        )
        yield evidence, fit(seen, lengths)[1][fit.evidence(seen) == evidence]
