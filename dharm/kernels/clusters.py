"""The inner loops of `model.nearest` and `model.clustering`, which give the formulas."""

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import dot, inlined, kernel
from dharm.kernels.tiles import gather


@kernel
def keep_best(
    scores: Floats, rows: Offsets, labels: Indices, places: Indices, values: Floats
) -> None:
    """Offer scores[i, j], as `labels[j]`, to row `rows[i]` of the best so far, which descend."""
    for i in range(len(scores)):
        row = rows[i]
        to_beat = values[row, -1]
        for j in range(scores.shape[1]):
            if scores[i, j] > to_beat:
                insert(places, values, row, labels[j], scores[i, j])
                to_beat = values[row, -1]


@inlined
def insert(places: Indices, values: Floats, row: int, place: int, value: np.float32) -> None:
    """Into a row of descending values, whose last is dropped. There is no branch to mispredict."""
    for slot in range(values.shape[1]):
        k = np.uint64(slot)
        held, held_place = values[row, k], places[row, k]
        wins = value > held
        values[row, k] = value if wins else held
        places[row, k] = place if wins else held_place
        value = held if wins else value
        place = held_place if wins else place


@kernel
def nearest_among(vectors: Floats, centres: Floats, candidates: Indices) -> Indices:
    """(vectors,) of each one's row of `candidates`, the centre with the largest product."""
    nearest = candidates[:, 0].copy()
    for i in range(len(vectors)):
        best = np.float32(-np.inf)
        for k in range(candidates.shape[1]):
            product = dot(vectors, i, centres, candidates[i, k])
            if product > best:
                best, nearest[i] = product, candidates[i, k]
    return nearest


@kernel
def spread_out(
    vectors: Floats, columns: Floats, weights: Floats, uniforms: NDArray[np.float64]
) -> Offsets:
    """Greedy k-means++: a position for each row of `uniforms`, which has a draw for each trial.

    `columns` are the vectors, transposed and padded.
    """
    count, width = vectors.shape
    chosen, distances = np.zeros(len(uniforms), np.int64), np.float32(2) * weights
    running, dimensions = np.empty(count), np.arange(width).astype(np.int32)
    cosines = np.empty((uniforms.shape[1], columns.shape[1]), np.float32)
    for k in range(len(uniforms)):
        total, least, best = 0.0, np.float32(np.inf), 0
        for i in range(count):
            total += distances[i]
            running[i] = total
        cosines[:] = 0
        for trial in range(len(cosines)):
            drawn = np.searchsorted(running[:-1], uniforms[k, trial] * total)
            gather(columns, dimensions, vectors[drawn], 0, width, cosines, trial)
            left = np.float32(0)
            for i in range(count):
                left += _nearer(distances[i], cosines[trial, i], weights[i])
            if left < least:
                least, best, chosen[k] = left, trial, drawn
        for i in range(count):
            distances[i] = _nearer(distances[i], cosines[best, i], weights[i])
    return chosen


@inlined
def _nearer(distance: np.float32, cosine: np.float32, weight: np.float32) -> np.float32:
    other = (np.float32(1) - cosine) * weight
    other = other if other > np.float32(0) else np.float32(0)
    return other if other < distance else distance


@kernel
def cheapest_merges(sums: Floats, count: int) -> Offsets:
    """(count, 2) pairs i < j. Each adds sums[j] to sums[i], in place, and loses the least length.

    Each cluster remembers only its best partner. If that has changed, the loss is still a lower
    bound for all older pairs, so it is worked out again only when it is the least of all.
    """
    size = len(sums)
    lengths, losses = np.empty(size, np.float32), np.full(size, -np.inf, np.float32)
    partners, pairs = np.zeros(size, np.int64), np.empty((count, 2), np.int64)
    left, changed, searched = np.arange(size), np.zeros(size, np.int64), np.full(size, -1)
    for k in range(size):
        lengths[k] = np.sqrt(dot(sums, k, sums, k))
    done = 0
    while done < count:
        i = left[0]
        for other in left:
            i = other if losses[other] < losses[i] else i
        if searched[i] < changed[partners[i]]:
            losses[i], searched[i] = np.inf, done
            partners[i] = left[1] if i == left[0] else left[0]
            for j in left:
                both, product = lengths[i] + lengths[j], dot(sums, i, sums, j)
                gap = np.float32(2) * (lengths[i] * lengths[j] - product)
                joined = np.sqrt(max(both * both - gap, np.float32(0)))
                loss = gap / (both + joined + np.float32(1e-30))
                if loss < losses[i] and j != i:
                    losses[i], partners[i] = loss, j
            continue
        i, j = min(i, partners[i]), max(i, partners[i])
        pairs[done, 0], pairs[done, 1] = i, j
        for column in range(sums.shape[1]):
            sums[i, column] += sums[j, column]
        done += 1
        changed[i] = changed[j] = done
        lengths[i], losses[i], searched[i] = np.sqrt(dot(sums, i, sums, i)), -np.inf, -1
        left = left[left != j]
    return pairs
