"""Score a model on documents, in two streamed passes: one to measure, and one to search."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.analysis import coherence, retrieval
from dharm.analysis.coding import blocks_named
from dharm.analysis.prediction import Outcomes
from dharm.analysis.relevance import Relevance, Values, parse_window
from dharm.corpus.sources import Piece, Source
from dharm.errors import InputError
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.likelihood import EXACT_STATES, HeldOut, Likelihood
from dharm.model.prediction import Prediction
from dharm.model.trained import Coder, TopicModel
from dharm.options import name_key, suggest
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.system.bars import tracked
from dharm.text.documents import Documents
from dharm.text.schema import Field, Schema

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


class RetrievalTask(NamedTuple):
    """A test of search: which documents should be found, and the codes to search with."""

    relevance: Relevance
    coder: Coder


def retrieval_tasks(
    model: TopicModel,
    schema: Schema,
    by: tuple[str, ...],
    window: str | None,
    given: tuple[str, ...],
) -> list[RetrievalTask]:
    """One task for each field that judges retrieval. The last three are options of `evaluate`."""
    attributes = {name_key(f.name): f for f in schema.attribute_fields}
    for name in by:
        if name_key(name) not in attributes:
            known = [field.name for field in attributes.values()]
            hint = f"{suggest(name, known)} " if known else ""
            raise InputError(
                f"--by: there is no attribute {name!r}; {hint}(a field that the model lacks is "
                "named with --category, --tags or --time, here or at ingest)"
            )
    units = {lexicon.name: lexicon.unit for lexicon in model.features.lexicons}

    def has_spans(field: Field) -> bool:
        return field.kind != "time" or bool(window or units.get(field.name))

    fields = [attributes[name_key(name)] for name in by]
    if not all(map(has_spans, fields)):
        raise InputError("--by: the model has no periods for this time field, so give --window")
    own = (field for field in attributes.values() if not field.is_derived)
    fields = fields or [field for field in own if field.kind != "tags" and has_spans(field)]
    if window is not None and not any(field.kind == "time" for field in fields):
        raise InputError("--window applies to a time field, and none is being judged")
    span = None if window is None else parse_window(window)
    blocks = blocks_named(model, given, "--given") or model.layout.coded
    tasks = []
    for field in fields:
        # What judges the search never enters the codes, even if it was given.
        others = tuple(b for b in blocks if model.layout.blocks[b].name != field.name)
        if not others:
            raise InputError(f"codes made from {field.name!r} alone cannot be judged by it")
        near = span if field.kind == "time" else None
        relevance = Relevance(field.name, field.kind, units.get(field.name), near)
        tasks.append(RetrievalTask(relevance, model.coder("code", others)))
    return tasks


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
    return _scores(model, best, totals, _search(cluster, searched, tasks, totals.queries))


class _Query(NamedTuple):
    """A document to search with."""

    draw: float  # Uniform at random, so that the lowest draws make a random sample.
    id: str
    content_hash: np.uint64
    code: Floats
    values: Values


@dataclass
class _Totals:
    """What is measured on some documents, in a form that adds up over pieces."""

    documents: int
    together: NDArray[np.int64]  # As `coherence.cooccurrence` gives it.
    likelihoods: list[Likelihood]  # The content's, then each attribute's.
    outcomes: list[Outcomes]  # For each attribute.
    queries: list[list[_Query]]  # For each task.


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
        queries = [_queries(task, documents, batch, draws, most) for task in tasks]
    together = coherence.cooccurrence([batch[b] for b in layout.content], best, layout.states)
    return _Totals(len(documents), together, likelihoods, outcomes, queries)


def _queries(
    task: RetrievalTask, documents: Documents, batch: Minibatch, draws: NDArray[Any], most: int
) -> list[_Query]:
    counts = documents.fields[task.relevance.field]
    rows = np.flatnonzero(np.diff(counts.indptr))
    rows = rows[np.argsort(draws[rows])[:most]]
    codes = task.coder(tuple(block.take(rows) for block in batch))
    found = zip(rows, codes, task.relevance.values(counts, rows), strict=True)
    return [
        _Query(draws[row], documents.ids[row].as_py(), documents.content_hash[row], code, values)
        for row, code, values in found
    ]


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


def _search(
    cluster: Cluster,
    index: Source,
    tasks: list[RetrievalTask],
    queries: list[list[_Query]],
) -> dict[str, retrieval.RetrievalScores]:
    asked = [(task, own) for task, own in zip(tasks, queries, strict=True) if own]
    totals: list[Any] = [0] * len(asked)
    work = partial(_rank, asked)
    for part in index.map(work, cluster, "scoring retrieval") if asked else ():
        totals = [total + counts for total, counts in zip(totals, part, strict=True)]
    summaries = {
        task.relevance.field: retrieval.summarise(total)
        for (task, _), total in zip(asked, totals, strict=True)
        if np.ndim(total)
    }
    return {field: summary for field, summary in summaries.items() if summary}


def _rank(
    asked: list[tuple[RetrievalTask, list[_Query]]], piece: Piece
) -> list[retrieval.Histograms]:
    documents = piece.load()
    batch = asked[0][0].coder.features.batch(documents)
    parts = []
    for (relevance, coder), queries in asked:
        marks = relevance.marks(
            [query.values for query in queries], documents.fields[relevance.field]
        )
        for q, query in enumerate(queries):
            for row in np.flatnonzero(documents.content_hash == query.content_hash):
                if documents.ids[row].as_py() == query.id:
                    marks[q, row] = retrieval.IGNORED  # A query does not find itself.
        with single_threaded():
            codes = np.stack([query.code for query in queries])
            parts.append(retrieval.histograms(codes, coder(batch), marks))
    return parts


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
