"""Score a model on documents, in two streamed passes: one to measure, and one to search."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.analysis import coherence, retrieval
from dharm.analysis.relevance import Judge, Values, parse_window
from dharm.commands.models import Model, as_model, blocks_named, input_for, seconds_for
from dharm.commands.settings import ATTRIBUTE_OPTIONS, EvaluateSettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import Inputs, Piece, Source, as_corpus
from dharm.errors import InputError
from dharm.facts import Facts
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.likelihood import EXACT_STATES, HeldOut, Likelihood
from dharm.model.prediction import likeliest
from dharm.model.trained import Coder, TopicModel
from dharm.options import name_key, suggest
from dharm.parallel.cluster import Cluster, connect
from dharm.parallel.threads import single_threaded
from dharm.readers.planning import new_schema
from dharm.readers.settings import IngestSettings
from dharm.text.documents import Documents
from dharm.text.schema import Field, Schema

COST_OVER_CODING = 30


def evaluate(model: Model, inputs: Inputs, **options: Any) -> Facts:
    """Likelihood, coherence, accuracy and retrieval. The options are those of `dharm evaluate`."""
    trained = as_model(model)
    searched = options.pop("index", None)
    attributes = {kind: options.pop(kind, None) for kind in ATTRIBUTE_OPTIONS}
    inputs, own = adapted(inputs, options, len(trained.words))
    schema = _with_attributes(trained, inputs, IngestSettings(**attributes))
    source, settings, placement = input_for(trained, inputs, own, EvaluateSettings, schema)
    index = source
    if searched is not None:
        searched, own = adapted(searched, options, len(trained.words))
        index, *_ = input_for(trained, searched, own, EvaluateSettings, schema)
    searches = _searches(trained, schema, settings)
    best = trained.best_rows(coherence.TOP_WORDS)
    measure = partial(_measure, trained.coder("hidden"), best, searches, settings.queries)
    with connect(placement, COST_OVER_CODING * seconds_for(source)) as cluster:
        totals = _add_up(cluster.map(measure, enumerate(source.on(cluster))), settings.queries)
        found = _search(cluster, index, searches, totals.queries)
    for search in searches if settings.by else ():
        if search.judge.field not in found:
            raise InputError(f"--by: no two documents share a value of {search.judge.field!r}")
    return _report(trained, best, totals, found)


def _with_attributes(model: TopicModel, inputs: Inputs, named: IngestSettings) -> Schema:
    """Retrieval may be judged by fields that the model lacks."""
    extra = [*new_schema(named, False).fields[1:]]
    if corpus := as_corpus(inputs):
        extra += [field for field in corpus.schema.fields if field.kind != "words"]
    fields = {name_key(field.name): field for field in model.reading().fields}
    for field in extra:
        fields.setdefault(name_key(field.name), field)
    return dataclasses.replace(model.schema, fields=tuple(fields.values()))


class _Search(NamedTuple):
    judge: Judge
    coder: Coder


def _searches(model: TopicModel, schema: Schema, settings: EvaluateSettings) -> list[_Search]:
    attributes = {name_key(f.name): f for f in schema.fields if f.kind != "words"}
    for name in settings.by:
        if name_key(name) not in attributes:
            known = [field.name for field in attributes.values()]
            hint = f"{suggest(name, known)} " if known else ""
            raise InputError(
                f"--by: there is no attribute {name!r}; {hint}(a field that the model lacks is "
                "named with --category, --tags or --time, here or at ingest)"
            )
    units = {lexicon.name: lexicon.unit for lexicon in model.features.lexicons}

    def has_spans(field: Field) -> bool:
        return field.kind != "time" or bool(settings.window or units.get(field.name))

    fields = [attributes[name_key(name)] for name in settings.by]
    if not all(map(has_spans, fields)):
        raise InputError("--by: the model has no periods for this time field, so give --window")
    fields = fields or [f for f in attributes.values() if f.kind != "tags" and has_spans(f)]
    if settings.window is not None and not any(field.kind == "time" for field in fields):
        raise InputError("--window applies to a time field, and none is being judged")
    window = None if settings.window is None else parse_window(settings.window)
    given = blocks_named(model, settings.given, "--given") or model.layout.content
    searches = []
    for field in fields:
        # What judges the search never enters the codes, even if it was given.
        others = tuple(b for b in given if model.layout.blocks[b].name != field.name)
        if not others:
            raise InputError(f"codes made from {field.name!r} alone cannot be judged by it")
        near = window if field.kind == "time" else None
        judge = Judge(field.name, field.kind, units.get(field.name), near)
        searches.append(_Search(judge, model.coder("code", others)))
    return searches


class _Query(NamedTuple):
    lot: float  # The lowest lots make a random sample.
    id: str
    content_hash: np.uint64
    code: Floats
    values: Values


@dataclass
class _Totals:
    documents: int
    together: NDArray[np.int64]
    likelihoods: list[Likelihood]  # The content's, then each attribute's.
    outcomes: Counter[tuple[int, str]]  # By block: documents "scored", "right" and "unseen".
    queries: list[list[_Query]]  # For each search.


def _measure(
    coder: Coder,
    best: NDArray[np.intp],
    searches: list[_Search],
    most: int,
    task: tuple[int, Piece],
) -> _Totals:
    number, piece = task
    documents, layout = piece.load(), coder.layout
    batch, rng = coder.features.batch(documents), np.random.default_rng(number)
    likelihoods, outcomes = [], Counter[tuple[int, str]]()
    with single_threaded():
        for targets in (layout.content, *((b,) for b in layout.attributes)):
            scorer = HeldOut(layout, batch, targets, rng, EXACT_STATES)
            likelihoods.append(scorer.score(coder.table[scorer.rows]))
        for b in layout.attributes:
            outcomes.update(_outcomes(coder, documents, batch, b))
        lots = rng.random(len(documents))
        queries = [_queries(search, documents, batch, lots, most) for search in searches]
    together = coherence.cooccurrence([batch[b] for b in layout.content], best, layout.states)
    return _Totals(len(documents), together, likelihoods, outcomes, queries)


def _outcomes(
    coder: Coder, documents: Documents, batch: Minibatch, b: int
) -> dict[tuple[int, str], int]:
    """A prediction is right if the document has it. An unknown value can only be missed."""
    block, rows = coder.layout.blocks[b], batch[b]
    scored = np.count_nonzero(np.diff(documents.fields[block.name].indptr))
    known = np.flatnonzero(rows.lengths())
    best, _ = likeliest(coder.layout, coder.table, tuple(r.take(known) for r in batch), b, 1)
    right = np.count_nonzero(
        np.repeat(best[:, 0], rows.lengths()[known]) == rows.indices - block.start
    )
    return {
        (b, "scored"): int(scored),
        (b, "right"): int(right),
        (b, "unseen"): int(scored) - len(known),
    }


def _queries(
    search: _Search, documents: Documents, batch: Minibatch, lots: NDArray[Any], most: int
) -> list[_Query]:
    counts = documents.fields[search.judge.field]
    rows = np.flatnonzero(np.diff(counts.indptr))
    rows = rows[np.argsort(lots[rows])[:most]]
    codes = search.coder(tuple(block.take(rows) for block in batch))
    found = zip(rows, codes, search.judge.values(counts, rows), strict=True)
    return [
        _Query(lots[row], documents.ids[row].as_py(), documents.content_hash[row], code, values)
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
        total.likelihoods = [
            a + b for a, b in zip(total.likelihoods, part.likelihoods, strict=True)
        ]
        total.outcomes.update(part.outcomes)
        for kept, new in zip(total.queries, part.queries, strict=True):
            kept[:] = sorted(kept + new, key=lambda query: query.lot)[:most]
    if total is None:
        raise InputError("the input holds no documents, so there is nothing to score")
    return total


def _search(
    cluster: Cluster,
    index: Source,
    searches: list[_Search],
    queries: list[list[_Query]],
) -> Facts:
    asked = [(search, own) for search, own in zip(searches, queries, strict=True) if own]
    totals: list[Any] = [0] * len(asked)
    work = partial(_rank, asked)
    for part in cluster.map(work, index.on(cluster)) if asked else ():
        totals = [total + counts for total, counts in zip(totals, part, strict=True)]
    summaries = {
        search.judge.field: retrieval.summarise(total)
        for (search, _), total in zip(asked, totals, strict=True)
        if np.ndim(total)
    }
    return {field: summary for field, summary in summaries.items() if summary}


def _rank(asked: list[tuple[_Search, list[_Query]]], piece: Piece) -> list[retrieval.Histograms]:
    documents = piece.load()
    batch = asked[0][0].coder.features.batch(documents)
    parts = []
    for (judge, coder), queries in asked:
        marks = judge.marks([query.values for query in queries], documents.fields[judge.field])
        for q, query in enumerate(queries):
            for row in np.flatnonzero(documents.content_hash == query.content_hash):
                if documents.ids[row].as_py() == query.id:
                    marks[q, row] = retrieval.IGNORED  # A query does not find itself.
        with single_threaded():
            codes = np.stack([query.code for query in queries])
            parts.append(retrieval.histograms(codes, coder(batch), marks))
    return parts


def _report(model: TopicModel, best: NDArray[np.intp], totals: _Totals, found: Facts) -> Facts:
    layout = model.layout
    content, *others = totals.likelihoods
    prediction = {
        layout.blocks[b].name: {
            "documents": scored,
            "accuracy": totals.outcomes[b, "right"] / scored,
            "unseen": totals.outcomes[b, "unseen"],
            "likelihood": likelihood.per_unit,
            "gain": likelihood.gain,
        }
        for b, likelihood in zip(layout.attributes, others, strict=True)
        if (scored := totals.outcomes[b, "scored"])
    }
    return {
        "documents": totals.documents,
        "likelihood": content.per_unit,
        "gain": content.gain,
        "npmi": coherence.npmi(totals.together, totals.documents),
        "diversity": coherence.diversity(best),
        "topic_cosine": coherence.mean_cosine(
            model.table[layout.blocks[model.main].span, : layout.topics]
        ),
        "prediction": prediction,
        "retrieval": found,
    }
