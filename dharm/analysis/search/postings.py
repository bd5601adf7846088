"""Search by words: which documents have each stem, and BM25 (Robertson and Zaragoza 2009).

    score = Σ log(1 + (N − n + ½) / (n + ½)) · c / (c + k₁ (1 − b + b L / mean L))

The sum is over the query's stems. c is a stem's count in the document, L is the document's length,
and n of the N documents have the stem. Only visible documents count, so no score depends on how
they lie in shards.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
import scipy.sparse as sp
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.rows import Floats, Indices, Offsets, offsets
from dharm.kernels.simd import kernel
from dharm.store.arrays import checksum_of
from dharm.text import libraries
from dharm.text.counting import pool_counts
from dharm.text.documents import Counts, Documents
from dharm.text.lookup import TermIndex
from dharm.text.phrases import LINK
from dharm.text.schema import Schema
from dharm.text.stemming import stems_of

_LATIN_ACCENTS = regex.compile("(?<=[a-z])[\u0300-\u036f]+")
_HAN_PAIR = regex.compile(r"\p{Han}{2}")


class QueryStem(NamedTuple):
    """One stem of a query: the word that it came from, and its count."""

    word: str  # the first that gave it
    times: float


@dataclass(frozen=True)
class Stemming:
    """How a corpus's terms become the stems that are searched.

    A phrase gives those of its words. Besides its own, `covid-19` gives that of `covid`, 北京大学
    those of 北京 and 大学, and `café` that of `cafe`. So either finds both, and its own first.
    """

    fields: tuple[str, ...]
    languages: tuple[str, ...]  # none where terms are to stay whole, or are stems already
    phrases: bool
    hyphens: bool  # whether compounds are also taken apart

    @classmethod
    def of(cls, schema: Schema) -> "Stemming":
        tokeniser, fields = schema.tokeniser, tuple(field.name for field in schema.content_fields)
        is_text = bool(schema.word_fields) and not tokeniser.tokenised
        languages = tokeniser.languages if is_text and not tokeniser.stem else ()
        return cls(fields, languages, bool(tokeniser.phrases), is_text)

    @property
    def table_name(self) -> str:
        version = self.languages and libraries.installed_version(libraries.STEMMER)
        return f"words-{checksum_of([vars(self), version])}"

    def _stems(self, terms: list[str]) -> tuple[list[str], list[int]]:
        """The stems of all terms, and the position of the term that gave each."""
        words, owners = list[str](), list[int]()
        for position, term in enumerate(map(str.lower, terms)):
            for word in term.split(LINK) if self.phrases else (term,):
                own = (word, *_parts(word)) if self.hyphens else (word,)
                words += own
                owners += [position] * len(own)
        stems = stems_of(words, self.languages)
        accented = [k for k, word in enumerate(words) if not word.isascii()]
        plain = stems_of([_unaccented(words[k]) for k in accented], self.languages)
        for k, stem in zip(accented, plain, strict=True):
            if stem != stems[k]:
                stems.append(stem)
                owners.append(owners[k])
        return stems, owners

    def of_text(self, text: Counts) -> dict[str, QueryStem]:
        """The stems of a single document."""
        terms, found = [text.terms[k].as_py() for k in text.indices], dict[str, QueryStem]()
        for stem, owner in zip(*self._stems(terms), strict=True):
            word, times = found.get(stem, (terms[owner], 0))
            found[stem] = QueryStem(word, times + text.data[owner])
        return found

    def table(self, documents: Documents) -> pa.RecordBatch:
        """A row for each stem, with the `rows` of the documents that have it and its `counts`."""
        counts = pool_counts([documents.fields[name] for name in self.fields])
        stems, owners = self._stems(counts.terms.to_pylist())
        coded = pa.array(stems, pa.string()).dictionary_encode()
        by_term = sp.csr_array(
            (counts.data, counts.indices, counts.indptr), (len(documents), len(counts.terms))
        )
        entries = np.ones(len(owners), np.float32), (owners, coded.indices.to_numpy())
        by_stem = (
            by_term @ sp.csr_array(entries, (len(counts.terms), len(coded.dictionary)))
        ).tocsc()
        columns = {"rows": by_stem.indices.astype(np.int32), "counts": by_stem.data}
        lists = {name: pa.ListArray.from_arrays(by_stem.indptr, x) for name, x in columns.items()}
        return pa.record_batch({"stem": coded.dictionary, **lists})


def _parts(word: str) -> list[str]:
    """The words in a compound. Nothing marks those of a Chinese one, but most have two letters."""
    if "-" in word:
        return [part for part in word.split("-") if len(part) > 1 and part.isalpha()]
    return [] if len(word) < 3 or word.isascii() else _HAN_PAIR.findall(word, overlapped=True)


def _unaccented(word: str) -> str:
    bare = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare)


class Postings(NamedTuple):
    """The words of some consecutive documents."""

    stems: pa.Array
    counts: sp.csc_array  # (documents, stems)
    lengths: Floats  # (documents,) the sum of all their counts

    @classmethod
    def of(cls, table: pa.RecordBatch, rows: int) -> "Postings":
        """From `Stemming.table` of so many documents."""
        indices, data = (table[name].values.to_numpy() for name in ("rows", "counts"))
        indptr = table["rows"].offsets.to_numpy()
        counts = sp.csc_array((data, indices, indptr), (rows, len(table)))
        return cls(table["stem"], counts, np.bincount(indices, data, rows).astype(np.float32))

    def take(self, rows: NDArray[np.intp]) -> "Postings":
        return Postings(self.stems, self.counts[rows], self.lengths[rows])

    def only(self, stems: Sequence[str]) -> "Postings":
        """All that a query of these stems needs."""
        kept = np.flatnonzero(pc.is_in(self.stems, pa.array(stems, pa.string())))
        return Postings(self.stems.take(kept), self.counts[:, kept], self.lengths)


class WordQuery(NamedTuple):
    """Stems to search for, in a `WordIndex`."""

    stems: Indices
    weights: Floats  # how much each counts, with its rarity
    words: list[str]  # how each is shown


class WordIndex:
    """The postings of all documents in one matrix, with a row for each stem."""

    def __init__(self, parts: list[Postings]) -> None:
        """It empties `parts` as it goes, to save memory."""
        lengths = np.concatenate([np.zeros(0, np.float32), *(part.lengths for part in parts)])
        self._documents = len(lengths)
        coded = pa.chunked_array([p.stems for p in parts], pa.string()).combine_chunks()
        coded = coded.dictionary_encode()
        self._stems, self._lookup = coded.dictionary, TermIndex(coded.dictionary)
        ids = np.array(coded.indices)
        sizes = np.concatenate([np.zeros(0), *(np.diff(part.counts.indptr) for part in parts)])
        having = np.bincount(ids, sizes, len(self._stems)).astype(np.int64)
        self._rarity = np.log1p((len(lengths) - having + 0.5) / (having + 0.5)).astype(np.float32)
        self._indptr = offsets(having)
        self._rows = np.empty(self._indptr[-1], np.int32)
        self._values = np.empty(self._indptr[-1], np.float32)  # c / (c + …)
        k1, b = tuning.search.saturation, tuning.search.length_normalisation
        mean = lengths.mean(dtype=np.float64) if lengths.any() else 1
        halves = (k1 * (1 - b + b * lengths / mean)).astype(np.float32)
        ends, first = self._indptr[:-1].copy(), 0
        while parts:
            counts = parts.pop(0).counts
            own, ids = np.split(ids, [counts.shape[1]])
            rows = np.add(counts.indices, first, dtype=np.int32, casting="unsafe")
            values = counts.data / (counts.data + halves[rows])
            _append(
                own, counts.indptr.astype(np.int64), rows, values, ends, self._rows, self._values
            )
            first += counts.shape[0]

    def query(self, stems: dict[str, QueryStem]) -> WordQuery:
        """Without the stems that no document has."""
        ids = self._lookup.find(pa.array(stems, pa.string()))
        found = np.flatnonzero((ids >= 0) & (self._indptr[ids] < self._indptr[ids + 1]))
        asked = list(stems.values())
        counts = np.array([asked[k].times for k in found], np.float32)
        ids = ids[found]
        return WordQuery(ids, counts * self._rarity[ids], [asked[k].word for k in found])

    def query_like(self, row: int) -> WordQuery:
        """For the stems of one of the documents, in alphabetical order."""
        entries = np.flatnonzero(self._rows == row)
        ids = (np.searchsorted(self._indptr, entries, side="right") - 1).astype(np.int32)
        order = pc.sort_indices(self._stems.take(ids)).to_numpy()
        ids, values = ids[order], self._values[entries[order]]
        return WordQuery(ids, values * self._rarity[ids], self._stems.take(ids).to_pylist())

    def scores(self, query: WordQuery) -> Floats:
        """(documents,) BM25, which is 0 for those without a stem of the query."""
        scores = np.zeros(self._documents, np.float32)
        _add_scores(query.stems, query.weights, self._indptr, self._rows, self._values, scores)
        return scores

    def matches(self, query: WordQuery, rows: NDArray[np.intp]) -> list[list[str]]:
        """The query's words that each of these documents has, the most telling first."""
        parts = _values_at(query.stems, rows, self._indptr, self._rows, self._values)
        order = np.argsort(-parts * query.weights, axis=1, kind="stable").tolist()
        return [
            list(dict.fromkeys(query.words[column] for column in columns[:count]))
            for columns, count in zip(order, np.count_nonzero(parts, axis=1).tolist(), strict=True)
        ]


@kernel
def _append(
    stems: Indices,
    indptr: Offsets,
    rows: Indices,
    values: Floats,
    ends: Offsets,
    all_rows: Indices,
    all_values: Floats,
) -> None:
    """Put each stem's entries after those that it has so far, which reach to `ends`."""
    for k, stem in enumerate(stems):
        for e in range(indptr[k], indptr[k + 1]):
            all_rows[ends[stem]], all_values[ends[stem]] = rows[e], values[e]
            ends[stem] += 1


@kernel
def _values_at(
    stems: Indices, wanted: NDArray[np.intp], indptr: Offsets, rows: Indices, values: Floats
) -> Floats:
    """(wanted rows, stems), with 0 where a row lacks the stem."""
    found = np.zeros((len(wanted), len(stems)), np.float32)
    for k, stem in enumerate(stems):
        for r, row in enumerate(wanted):
            e = indptr[stem] + np.searchsorted(rows[indptr[stem] : indptr[stem + 1]], row)
            if e < indptr[stem + 1] and rows[e] == row:
                found[r, k] = values[e]
    return found


@kernel
def _add_scores(
    stems: Indices, weights: Floats, indptr: Offsets, rows: Indices, values: Floats, scores: Floats
) -> None:
    for k, stem in enumerate(stems):
        weight = weights[k]
        # Unsigned positions spare the check for negative ones.
        for e in range(np.uint64(indptr[stem]), np.uint64(indptr[stem + 1])):
            scores[np.uint32(rows[e])] += weight * values[e]
