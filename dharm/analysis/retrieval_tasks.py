"""Test search by codes: documents are the queries, and a field says which hits are relevant."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.analysis import retrieval
from dharm.analysis.coding import blocks_named
from dharm.analysis.relevance import Relevance, Values, parse_window
from dharm.corpus.sources import Piece, Source
from dharm.errors import InputError
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.trained import Coder, TopicModel
from dharm.options import name_key, suggest
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.text.documents import Documents
from dharm.text.schema import Field, Schema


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
    """One task for each field that judges retrieval. The options are those of `evaluate`."""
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


class DrawnQuery(NamedTuple):
    """A document to search with."""

    draw: float  # Uniform at random, so that the lowest draws make a random sample.
    id: str
    content_hash: np.uint64
    code: Floats
    values: Values


def draw_queries(
    task: RetrievalTask, documents: Documents, batch: Minibatch, draws: NDArray[Any], most: int
) -> list[DrawnQuery]:
    """Of the documents that have the task's field, the `most` with the lowest `draws`."""
    counts = documents.fields[task.relevance.field]
    rows = np.flatnonzero(np.diff(counts.indptr))
    rows = rows[np.argsort(draws[rows])[:most]]
    codes = task.coder(tuple(block.take(rows) for block in batch))
    found = zip(rows, codes, task.relevance.values(counts, rows), strict=True)
    return [
        DrawnQuery(
            draws[row], documents.ids[row].as_py(), documents.content_hash[row], code, values
        )
        for row, code, values in found
    ]


def score_retrieval(
    cluster: Cluster,
    index: Source,
    tasks: list[RetrievalTask],
    queries: list[list[DrawnQuery]],
) -> dict[str, retrieval.RetrievalScores]:
    """Search `index` with each task's queries. The scores are by the field that judges them."""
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
    asked: list[tuple[RetrievalTask, list[DrawnQuery]]], piece: Piece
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
