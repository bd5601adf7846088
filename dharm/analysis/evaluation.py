"""Score a model on documents, in two streamed passes: one to measure, and one to search."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.analysis import coherence, retrieval
from dharm.analysis.accuracy import Outcomes
from dharm.analysis.retrieval_tasks import DrawnQuery, RetrievalTask, draw_queries, score_retrieval
from dharm.corpus.sources import Piece, Source
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.model.likelihood import EXACT_STATES, HeldOut, Likelihood
from dharm.model.prediction import Prediction
from dharm.model.trained import Coder, TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.system.bars import tracked

COST_OVER_CODING = 30  # Scoring a document takes about as long as coding this many.


class PredictionScores(TypedDict):
    """How well one field is predicted from the others."""

    documents: int  # Those that have the field.
    accuracy: float
    unseen: int  # Documents whose values training never saw. They count as wrong.
    # Of the likeliest value's probability: how far it is from the share that is right, in ten bins.
    calibration_error: float
    log_loss: float | None  # Of `predict`'s probabilities, for each document with a known value.
    likelihood: float | None  # Of the harmonium's own conditional, for each value.
    gain: float | None


class Scores(TypedDict):
    """What `dharm evaluate --json` prints."""

    documents: int
    likelihood: float | None  # Of one half of each document's words, given the other half.
    gain: float | None  # Over a model without topics.
    npmi: float
    diversity: float
    topic_cosine: float | None
    prediction: dict[str, PredictionScores]  # By field.
    retrieval: dict[str, retrieval.RetrievalScores]  # By field.


def score_model(
    model: TopicModel,
    source: Source,
    searched: Source,
    tasks: list[RetrievalTask],
    queries: int,
    cluster: Cluster,
) -> Scores:
    """Measure the model on `source`, and search `searched` with `queries` of its documents."""
    best = model.best_rows(coherence.TOP_WORDS)
    predictions = list(map(model.prediction, model.layout.attributes))
    coder, word_table = model.coder("hidden"), model.word_table()
    measure = partial(_measure, coder, word_table, predictions, best, tasks, queries)
    parts = cluster.map(measure, enumerate(source.on(cluster)))
    totals = _add_up(tracked(parts, "scoring", source.expected, lambda p: p.documents), queries)
    return _scores(model, best, totals, score_retrieval(cluster, searched, tasks, totals.queries))


@dataclass
class _Totals:
    """What is measured on some documents, in a form that adds up over pieces."""

    documents: int
    together: NDArray[np.int64]  # As `coherence.cooccurrence` gives it.
    likelihoods: list[Likelihood]  # The content's, then each attribute's.
    outcomes: list[Outcomes]  # For each attribute.
    queries: list[list[DrawnQuery]]  # For each task.


def _measure(
    coder: Coder,
    word_table: Floats,
    predictions: list[Prediction],
    best: NDArray[np.intp],
    tasks: list[RetrievalTask],
    most: int,
    numbered: tuple[int, Piece],
) -> _Totals:
    number, piece = numbered
    documents, layout = piece.load(), coder.layout
    batch, rng = coder.features.batch(documents), np.random.default_rng(number)
    likelihoods = []
    with single_threaded():
        for targets in (layout.content, *((b,) for b in layout.attributes)):
            scorer = HeldOut(layout, batch, targets, rng, EXACT_STATES)
            table = word_table if targets == layout.content else coder.table
            likelihoods.append(scorer.score(table[scorer.rows]))
        outcomes = [Outcomes.of(prediction, documents, batch) for prediction in predictions]
        draws = rng.random(len(documents))
        queries = [draw_queries(task, documents, batch, draws, most) for task in tasks]
    together = coherence.cooccurrence([batch[b] for b in layout.content], best, layout.states)
    return _Totals(len(documents), together, likelihoods, outcomes, queries)


def _add_up(parts: Iterable[_Totals], most: int) -> _Totals:
    total = None
    for part in parts:
        if total is None:
            total = part
            continue
        total.documents += part.documents
        total.together = total.together + part.together
        total.likelihoods = list(map(operator.add, total.likelihoods, part.likelihoods))
        total.outcomes = list(map(operator.add, total.outcomes, part.outcomes))
        for kept, new in zip(total.queries, part.queries, strict=True):
            kept[:] = sorted(kept + new, key=lambda query: query.draw)[:most]
    if total is None:
        raise InputError("the input holds no documents, so there is nothing to score")
    return total


def _scores(
    model: TopicModel,
    best: NDArray[np.intp],
    totals: _Totals,
    found: dict[str, retrieval.RetrievalScores],
) -> Scores:
    layout = model.layout
    content, *others = totals.likelihoods
    prediction: dict[str, PredictionScores] = {
        layout.blocks[b].name: {
            "documents": outcomes.scored,
            "accuracy": outcomes.accuracy,
            "unseen": outcomes.unseen,
            "calibration_error": outcomes.calibration_error,
            "log_loss": outcomes.log_loss,
            "likelihood": likelihood.per_weight,
            "gain": likelihood.gain,
        }
        for b, outcomes, likelihood in zip(layout.attributes, totals.outcomes, others, strict=True)
        if outcomes.scored
    }
    return {
        "documents": totals.documents,
        "likelihood": content.per_weight,
        "gain": content.gain,
        "npmi": coherence.npmi(totals.together, totals.documents),
        "diversity": coherence.diversity(best),
        "topic_cosine": coherence.mean_cosine(
            model.table[layout.blocks[model.main].span, : layout.units]
        ),
        "prediction": prediction,
        "retrieval": found,
    }
