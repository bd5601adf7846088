"""Find pairs of terms that belong together, and join each into one term.

A second round joins terms of the first, which gives phrases of up to four words.
"""

from collections import Counter
from collections.abc import Container

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.text.sequences import Sequences, numbered, translated

Pairs = tuple[tuple[str, str], ...]

ROUNDS = 2
LEAST_NPMI = 0.5
LEAST_DOCUMENTS = 5
LEAST_SHARE = 0.0005  # of the documents
MOST_PAIRS = 10_000  # in a round
LINK = "_"


def join_pairs(terms: list[str], pairs: Container[tuple[str, str]]) -> list[str]:
    """Join the `pairs` in one document, from the left. `joined` does the same for many."""
    result, place = [], 0
    while place < len(terms):
        width = 2 if tuple(terms[place : place + 2]) in pairs else 1
        result.append(LINK.join(terms[place : place + width]))
        place += width
    return result


def joined(sequences: Sequences, pairs: Pairs) -> Sequences:
    if not pairs:
        return sequences
    left, right = (
        pc.index_in(pa.array(side), value_set=sequences.terms).fill_null(-1).to_numpy()
        for side in zip(*pairs, strict=True)
    )
    places, keys = _neighbours(sequences)
    found = pc.index_in(keys, value_set=pa.array(_key(left, right))).fill_null(-1).to_numpy()
    places, found = places[found >= 0], found[found >= 0]
    taken = _without_overlap(places)
    places, ids = places[taken], sequences.ids.copy()
    ids[places] = len(sequences.terms) + found[taken]
    phrases = pa.array(map(LINK.join, pairs), pa.string())
    terms, positions = numbered(pa.concat_arrays([sequences.terms, phrases]))
    indptr = sequences.indptr - np.searchsorted(places, sequences.indptr)
    return Sequences(indptr, translated(np.delete(ids, places + 1), positions), terms)


def find_phrases(sequences: Sequences) -> tuple[tuple[Pairs, ...], Sequences]:
    """The pairs of each round, and the sequences with them joined."""
    rounds = []
    for _ in range(ROUNDS):
        rounds.append(_common_pairs(sequences))
        sequences = joined(sequences, rounds[-1])
    return tuple(rounds), sequences


def commonest_spellings(phrased: Sequences, words: Sequences) -> Pairs:
    """Each phrase of stems with its commonest wording in `words`, the same texts unstemmed."""
    links = pc.count_substring(phrased.terms, LINK).to_numpy()
    widths = np.append(links, 0)[phrased.ids] + 1
    long = widths > 1
    spans = zip(phrased.ids[long].tolist(), np.cumsum(widths)[long], widths[long], strict=True)
    seen = Counter((term, *words.ids[stop - width : stop].tolist()) for term, stop, width in spans)
    terms, spelt = phrased.terms.to_pylist(), words.terms.to_pylist()
    best: dict[str, str] = {}
    for (term, *parts), _ in seen.most_common():
        best.setdefault(terms[term], LINK.join(spelt[part] for part in parts))
    return tuple(sorted((term, wording) for term, wording in best.items() if term != wording))


def _common_pairs(sequences: Sequences) -> Pairs:
    """Those with NPMI = log(p(a, b) / p(a) p(b)) / −log p(a, b) high enough (Bouma, 2009)."""
    places, keys = _neighbours(sequences)
    table = pa.table({"key": keys, "row": sequences.rows[places]})
    tally = table.group_by("key", use_threads=False).aggregate(
        [("row", "count"), ("row", "count_distinct")]
    )
    keys, together, documents = (
        tally[name].to_numpy() for name in ("key", "row_count", "row_count_distinct")
    )
    left, right = keys >> 32, keys & 0xFFFFFFFF
    alone = np.bincount(sequences.ids[sequences.ids >= 0]).astype(float)
    total = alone.sum()
    npmi = np.log(together * total / (alone[left] * alone[right])) / np.log(total / together)
    least = max(LEAST_DOCUMENTS, LEAST_SHARE * (len(sequences.indptr) - 1))
    kept = (documents >= least) & (npmi >= LEAST_NPMI) & (left != right)
    sides = (sequences.terms.take(side[kept]).to_pylist() for side in (left, right))
    ranked = sorted(zip(-documents[kept], *sides, strict=True))[:MOST_PAIRS]
    return tuple((first, second) for _, first, second in ranked)


def _neighbours(sequences: Sequences) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The places of the terms that another follows in their document, and each such pair's key."""
    ids, rows = sequences.ids, sequences.rows
    places = np.flatnonzero((ids[:-1] >= 0) & (ids[1:] >= 0) & (rows[:-1] == rows[1:]))
    return places, _key(ids[places], ids[places + 1])


def _key(left: NDArray[np.int32], right: NDArray[np.int32]) -> NDArray[np.int64]:
    """One number for a pair of terms. It is negative if either is a gap."""
    return (left.astype(np.int64) << 32) | right


def _without_overlap(places: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Of each run of consecutive places, the first, the third and so on."""
    starts = np.where(np.diff(places, prepend=-2) > 1, places, 0)
    return (places - np.maximum.accumulate(starts)) % 2 == 0
