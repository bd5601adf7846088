"""Sum documents' shares by period and category on the workers, a piece at a time.

A model with a time field keeps these sums, so that its report needs no corpus.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
import xxhash
from numpy.typing import NDArray

from dharm import tuning
from dharm.corpus.sources import Piece, Source, open_source
from dharm.corpus.views import Change
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.model import sparse
from dharm.model.share_sums import Cells, ShareSums
from dharm.model.trained import Coder, TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus
from dharm.text.documents import Counts, Documents
from dharm.text.features import Lexicon, term_keys
from dharm.text.labels import label_key
from dharm.text.periods import UNITS, choose_unit, in_order, period_of
from dharm.text.schema import Field, Schema

log = logging.getLogger("dharm")

MOST_POINTS = 120  # Unless a period or a field without order is asked for,
MOST_ASKED = 1000  # and if one is.
MOST_ENTRIES = 4_000_000  # Of cells times topics. Beyond it, the rarest strata are pooled,
LEAST_STRATA = 120  # though so many are kept
UTMOST_ENTRIES = 16_000_000  # as long as they stay within this.

Selector = Callable[[dict[str, Counts], int], NDArray[np.bool_]]  # Which of so many documents.


@dataclass(frozen=True)
class Question:
    """What the shares are to be summed by, and of which documents."""

    by: Field | None  # Without it, there are only the totals.
    adjust: tuple[Field, ...]
    period: str | None = None  # Default: the model's own, if it suits the documents.
    where: Selector | None = None

    @classmethod
    def default(cls, schema: Schema) -> "Question":
        """Over time, with the mix of all categories held fixed."""
        time = next((one for one in schema.fields if one.kind == "time"), None)
        return cls(time, tuple(one for one in schema.fields if one.kind == "category"))

    @property
    def fields(self) -> list[Field]:
        return [*([self.by] if self.by else []), *self.adjust]

    def documents_of(self, piece: Piece) -> Documents:
        documents = piece.load()
        if self.where is None:
            return documents
        return documents.take(np.flatnonzero(self.where(documents.fields, len(documents))))


@dataclass(frozen=True, eq=False)
class _Binning:
    """Says which cells a document belongs to."""

    question: Question
    points: Lexicon
    units: dict[str, str] = field(default_factory=dict)  # of the fields that are times
    kept: NDArray[np.uint64] | None = None  # The strata that are not pooled, if any are.

    def strata(self, documents: Documents) -> NDArray[np.uint64]:
        """The sum of the hashes of each document's values."""
        strata = np.zeros(len(documents), np.uint64)
        for seed, one in enumerate(self.question.adjust):
            counts = documents.fields[one.name]
            keys = term_keys(counts.terms, one.kind, self.units.get(one.name)).to_pylist()
            hashes = np.array([xxhash.xxh3_64_intdigest(k.encode(), seed) for k in keys], np.uint64)
            np.add.at(strata, _rows(counts), hashes[counts.indices])
        return strata if self.kept is None else strata * np.isin(strata, self.kept)

    def placed(self, documents: Documents) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each pair of a document's row and one of its points, in two arrays."""
        if self.question.by is None:
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        counts = documents.fields[self.question.by.name]
        points = self.points.states(counts.terms)[counts.indices].astype(np.int64)
        return _rows(counts)[points >= 0], points[points >= 0]


def _rows(counts: Counts) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(counts.indptr) - 1), np.diff(counts.indptr))


def sum_shares(
    model: TopicModel, source: Source, question: Question, cluster: Cluster
) -> ShareSums:
    """A first pass chooses the points. Documents without a known word are left out."""
    binning, nothing = _binning(model, source, question, cluster), np.zeros(0, np.int64)
    no_shares = sparse.Sparse((0, model.topics)), np.zeros(0, np.float32)
    cells = totals = _cells(nothing, nothing.astype(np.uint64), *no_shares)
    work = partial(_sum, model.coder("shares"), binning)
    for part in source.map(work, cluster, "summing shares"):
        cells, totals = Cells.added([cells, part[0]]), Cells.added([totals, part[1]])
    cells, totals = (_with_hidden(own, model.grouping.spread) for own in (cells, totals))
    points, adjusted = binning.points, [one.name for one in question.adjust]
    return ShareSums(points.name, points.unit, points.terms.to_pylist(), adjusted, cells, totals)


def _sum(coder: Coder, binning: _Binning, piece: Piece) -> tuple[Cells, Cells]:
    documents = binning.question.documents_of(piece)
    batch, strata = coder.features.batch(documents), binning.strata(documents)
    with single_threaded():
        (shares, hidden), known = coder.shares(batch), ~coder.is_empty(batch)
    rows, points = binning.placed(documents)
    rows, points = rows[known[rows]], points[known[rows]]
    totals = _cells(np.zeros(known.sum(), np.int64), strata[known], shares[known], hidden[known])
    return _cells(points, strata[rows], shares[rows], hidden[rows]), totals


def _cells(
    points: NDArray[np.int64], strata: NDArray[np.uint64], shares: sparse.Sparse, hidden: Floats
) -> Cells:
    """Sparse. Beside the topics' shares s stands the hidden share h, and beside s², h² and s h."""
    own = scipy.sparse.hstack([shares, sparse.Sparse(hidden[:, None])], "csr", np.float64)
    products = sparse.rows_scaled(shares.astype(np.float64), hidden)
    squares = scipy.sparse.hstack([own.power(2), products], "csr")
    return Cells.added([Cells(points, strata, np.ones(len(points)), own, squares)])


def _with_hidden(cells: Any, spread: NDArray[np.float64]) -> Cells:
    """Dense, from `_cells`: a topic's share is s + h × spread."""
    topics = len(spread)
    sums, squares = cells.sums[:, :topics].toarray(), cells.squares[:, :topics].toarray()
    if (hidden := cells.sums[:, topics:].toarray()).any():
        sums += hidden * spread
        squares += cells.squares[:, topics : topics + 1].toarray() * spread**2
        squares += cells.squares[:, topics + 1 :].toarray() * (2 * spread)
    return Cells(cells.point, cells.stratum, cells.documents, sums, squares)


def _binning(model: TopicModel, source: Source, question: Question, cluster: Cluster) -> _Binning:
    by, values = question.by, {one.name: Counter[str]() for one in question.fields}
    for found in (
        source.map(partial(_values, question), cluster, "counting values") if values else ()
    ):
        for name, counts in found.items():
            values[name].update(counts)
    usual = {lexicon.name: lexicon.unit for lexicon in model.features.lexicons}
    units = {
        one.name: question.period or suitable_unit(values[one.name], usual.get(one.name))
        for one in question.fields
        if one.kind == "time"
    }
    points = Lexicon("", "category", pa.array([], pa.string()))
    if by is not None:
        unit = units.get(by.name)
        terms = periods_of(values[by.name], unit) if unit else _commonest(values[by.name])
        points = Lexicon(by.name, by.kind, pa.array(terms, pa.string()), unit)
    if len(points.terms) > MOST_ASKED:
        raise InputError(
            f"--period {question.period} gives {len(points.terms):,} periods, and {MOST_ASKED:,} "
            "are the most; choose a longer one, or fewer documents with --where"
        )
    binning = _Binning(question, points, units)
    entries = model.topics * max(len(points.terms), 1)  # of a stratum
    most = max(MOST_ENTRIES // entries, min(UTMOST_ENTRIES // entries, LEAST_STRATA), 1)
    kinds = (math.inf if one.kind == "tags" else len(values[one.name]) for one in question.adjust)
    if math.prod(kinds) <= most:
        return binning
    strata = Counter[int]()
    for some in source.map(partial(_strata, binning), cluster, "counting values"):
        strata.update(some)
    return replace(binning, kept=np.array([k for k, _ in strata.most_common(most)], np.uint64))


def _values(question: Question, piece: Piece) -> dict[str, dict[str, int]]:
    """The number of documents with each value, by field."""
    fields, values = question.documents_of(piece).fields, {}
    for one in question.fields:
        terms = fields[one.name].terms.to_pylist()
        documents = np.bincount(fields[one.name].indices, minlength=len(terms)).tolist()
        values[one.name] = {term: n for term, n in zip(terms, documents, strict=True) if n}
    return values


def _strata(binning: _Binning, piece: Piece) -> Counter[int]:
    return Counter(binning.strata(binning.question.documents_of(piece)).tolist())


def suitable_unit(times: Counter[str], usual: str | None) -> str:
    """The `usual` unit, unless it gives these times a single period or too many.

    A longer one that parts them just as well is better: monthly data often has dates of days.
    """
    is_apt = usual and (not times or 2 <= len(periods_of(times, usual)) <= MOST_POINTS)
    unit = usual if usual and is_apt else choose_unit(list(times), list(times.values()), None)
    count, longer = (
        len(periods_of(times, unit)),
        UNITS[UNITS.index(unit) :] if unit in UNITS else (),
    )
    alike = [other for other in longer if count > 2 and len(periods_of(times, other)) == count]
    return alike[-1] if alike else unit


def periods_of(times: Iterable[str], unit: str) -> list[str]:
    """Those that the times fall in, earliest first."""
    periods = list({period_of(time, unit) for time in times} - {""})
    return [periods[k] for k in in_order(periods, unit)]


def _commonest(labels: Counter[str]) -> list[str]:
    """Each in its commonest spelling."""
    documents, spellings = Counter[str](), dict[str, str]()
    for label, count in labels.most_common():
        documents[spellings.setdefault(label_key(label), label)] += count
    if len(documents) > MOST_ASKED:
        log.warning(f"of {len(documents):,} values, only the commonest {MOST_ASKED:,} are listed")
    return [label for label, _ in documents.most_common(MOST_ASKED)]


def sums_of_corpus(
    model: TopicModel, corpus: Corpus, cluster: Cluster, period: str | None = None
) -> ShareSums:
    """For the default question."""
    question = replace(Question.default(model.schema), period=period)
    blocks = [b for b, one in enumerate(model.schema.fields) if one in question.fields]
    return sum_shares(model, open_source(corpus, model.reading(blocks)), question, cluster)


def with_share_sums(model: TopicModel, corpus: Corpus, cluster: Cluster) -> TopicModel:
    """With the sums of all these documents, if it has a time field."""
    if Question.default(model.schema).by is None:
        return model
    return replace(model, share_sums=sums_of_corpus(model, corpus, cluster))


def with_carried_sums(
    model: TopicModel, parent: TopicModel, corpus: Corpus, change: Change, cluster: Cluster
) -> TopicModel:
    """A warm start's model, with its parent's sums brought up to date by the `change` alone.

    Topics drift, so old and new sums are not quite of the same thing. All documents are coded
    again once a fixed share of them has changed, which is a fixed cost for each changed document.
    """
    past, tuned = parent.share_sums, tuning.trends
    changed = change.added.documents + change.removed.documents + (past.changed if past else 0)
    is_due = corpus.documents <= max(tuned.recounted_documents, changed / tuned.recounted_share)
    if past is None or past.unit is None or is_due or _units(model) != _units(parent):
        return with_share_sums(model, corpus, cluster)
    added = sums_of_corpus(model, change.added, cluster, past.unit)
    removed = sums_of_corpus(parent, change.removed, cluster, past.unit)
    periods = list({*past.points, *added.points, *removed.points})
    points = [periods[k] for k in in_order(periods, past.unit)]

    def placed(own: ShareSums) -> Cells:
        places = np.array([points.index(point) for point in own.points], np.int64)
        return own.cells._replace(point=places[own.cells.point])

    def carried(before: Cells, gone: Cells, new: Cells) -> Cells:
        return Cells.added([_inherited(Cells.added([before, gone.negated()]), parent, model), new])

    cells = carried(placed(past), placed(removed), placed(added))
    totals = carried(past.totals, removed.totals, added.totals)
    sums = replace(past, points=points, cells=cells, totals=totals, changed=changed)
    return replace(model, share_sums=sums)


def _units(model: TopicModel) -> Sequence[str | None]:
    return [lexicon.unit for lexicon in model.features.lexicons]


def _inherited(cells: Cells, parent: TopicModel, model: TopicModel) -> Cells:
    """With a column for each topic of `model`. A new theme has no past."""
    same = sorted(set(parent.ids) & set(model.ids) - set(model.record["fresh_topics"]))
    amounts = np.zeros((2, len(cells.documents), model.topics))
    old, new = np.searchsorted(parent.ids, same), np.searchsorted(model.ids, same)
    amounts[:, :, new] = np.maximum([cells.sums[:, old], cells.squares[:, old]], 0)
    return cells._replace(sums=amounts[0], squares=amounts[1])
