"""Precision and recall of search by cosine, over an index that is streamed.

Each query keeps a histogram of its distances to all documents and to the relevant ones, so memory
does not grow with the index. Documents in one bin count as ranked at random, as ties should be.
"""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats
from dharm.kernels.simd import kernel
from dharm.model.vectors import unit

BINS = 4096
RECALLS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *(k / 10 for k in range(1, 11)))
IGNORED = -1

Histograms = NDArray[np.int32]  # (queries, BINS, 2): irrelevant and relevant documents, near to far


class RetrievalScores(TypedDict):
    """Means over the queries that have a relevant document."""

    queries: int
    map: float  # Mean average precision.
    p10: float  # Precision among the first ten.
    chance: float  # The precision of a random ranking.
    curve: list[dict[str, float]]  # The `precision` at each `recall` of RECALLS.


def histograms(queries: Floats, index: Floats, relevant: NDArray[np.integer]) -> Histograms:
    """Of codes, given (queries, index) marks: 1 relevant, 0 not, or IGNORED. They add up."""
    counts = np.zeros((len(queries), BINS, 2), np.int32)
    cosines = unit(np.asarray(queries, np.float32)) @ unit(np.asarray(index, np.float32)).T
    _count(cosines, np.ascontiguousarray(relevant, np.int8), counts)
    return counts


@kernel
def _count(cosines: Floats, relevant: NDArray[np.int8], counts: Histograms) -> None:
    for q in range(len(cosines)):
        for d in range(cosines.shape[1]):
            if relevant[q, d] != IGNORED:
                # By distance, whose bins are finest among the nearest documents.
                distance = np.sqrt(max(1 - cosines[q, d], 0) / 2)
                counts[q, min(int(distance * BINS), BINS - 1), relevant[q, d]] += 1


def summarise(counts: Histograms) -> RetrievalScores | None:
    """The scores that the histograms imply, or None if no query has a relevant document."""
    scores = [_one_query(query) for query in counts if query[:, 1].any()]
    if not scores:
        return None
    average, at_ten, chance, *curve = np.mean(scores, axis=0).tolist()
    points = [{"recall": r, "precision": p} for r, p in zip(RECALLS, curve, strict=True)]
    return {
        "queries": len(scores),
        "map": average,
        "p10": at_ten,
        "chance": chance,
        "curve": points,
    }


def _one_query(counts: NDArray[np.int32]) -> list[float]:
    documents, hits = counts.sum(axis=1, dtype=np.float64), counts[:, 1].astype(np.float64)
    seen, found = np.cumsum(documents), np.cumsum(hits)
    # The precision at the middle one of each bin's relevant documents.
    precision = (found - (hits - 1) / 2) / (seen - (documents - 1) / 2)
    ten = min(10, seen[-1])
    at_ten = np.interp(ten, np.r_[0, seen], np.r_[0, found]) / ten
    wanted = np.ceil(np.array(RECALLS) * found[-1] - 1e-9)
    bins = np.searchsorted(found, wanted)
    within = (wanted - found[bins] + hits[bins]) * (documents[bins] + 1) / (hits[bins] + 1)
    curve = wanted / (seen[bins] - documents[bins] + within)
    return [hits @ precision / found[-1], at_ten, found[-1] / seen[-1], *curve]
