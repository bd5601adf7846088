"""The inner loops of `model.shares`, which gives the formulas.

A sparse matrix comes as the three arrays of `SparseRows`.
"""

import numpy as np

from dharm.kernels.clusters import insert
from dharm.kernels.rows import Floats, Indices, Offsets, SparseRows
from dharm.kernels.simd import inlined, kernel

Rows = tuple[Offsets, Indices, Floats]


@kernel
def likeliest_topics(
    documents: Rows, votes: Rows, near: Indices, prior: Floats, topics: int
) -> tuple[Indices, Floats, Floats]:
    """Each document's topics with the highest scores, those scores, and their `prior`.

    The scores are documents · votes, plus the positive `prior` of the `near` topics. All three
    results have the shape of `near`.
    """
    (indptr, states, weights), (starts, voted, values) = documents, votes
    chosen, best, own = near.copy(), np.zeros_like(prior), np.zeros_like(prior)
    scores, scored = np.zeros(topics, np.float32), np.empty(topics + 1, np.uint32)
    last = near.shape[1] - 1
    for d in range(len(near)):
        count = 0
        for k in range(last + 1):
            count = _add_score(scores, scored, count, near[d, k], prior[d, k])
        for e in range(indptr[d], indptr[d + 1]):
            weight = weights[e]
            if weight > 1e-20:
                for v in range(np.uint64(starts[states[e]]), np.uint64(starts[states[e] + 1])):
                    count = _add_score(scores, scored, count, voted[v], weight * values[v])
        for place in range(count):
            topic = scored[place]
            if scores[topic] > best[d, last]:
                insert(chosen, best, d, np.int32(topic), scores[topic])
            scores[topic] = 0
        for k in range(last + 1):
            for j in range(last + 1):
                own[d, k] += prior[d, j] * (near[d, j] == chosen[d, k])
    return chosen, best, own


@inlined
def _add_score(scores: Floats, scored: np.ndarray, count: int, topic: int, score: float) -> int:
    """The first `count` of `scored` list the topics that have a score. Returns their new number."""
    scored[count], before = topic, scores[np.uint32(topic)]
    scores[np.uint32(topic)] = before + score
    return count + (1 if before == 0 else 0)


@kernel
def fit_proportions(
    documents: Rows, likelihoods: Floats, start: Floats, prior: Floats, rounds: int
) -> Floats:
    """Each document's shares of its few topics, by EM. `likelihoods` are (few, entries)."""
    (indptr, _, data), mixed, shares = documents, start.shape[1], start.copy()
    ratios = np.empty(len(data), np.float32)
    for d in range(len(shares)):
        first, mixture = np.uint64(indptr[d]), shares[d]
        length = np.uint64(indptr[d + 1]) - first
        for _ in range(rounds):
            for e in range(length):
                ratios[e] = 1e-30
            for k in range(mixed):
                share = mixture[k]
                for e in range(length):
                    ratios[e] += share * likelihoods[k, first + e]
            for e in range(length):
                ratios[e] = data[first + e] / ratios[e]
            for k in range(mixed):
                explained = np.float32(0)
                for e in range(length):
                    explained += ratios[e] * likelihoods[k, first + e]
                # The floor keeps products away from subnormal numbers, which are slow.
                mixture[k] = max(mixture[k] * explained + prior[d, k], np.float32(1e-9))
        mixture /= mixture.sum()
    return shares


@kernel
def product(left: Rows, right: Rows, columns: int) -> Rows:
    """left · right, in no order within a row. It takes one pass, and SciPy's takes two."""
    (indptr, inner, factors), (starts, places, values) = left, right
    room = 1
    for r in range(len(indptr) - 1):
        terms = 0
        for e in range(indptr[r], indptr[r + 1]):
            terms += starts[inner[e] + 1] - starts[inner[e]]
        room += min(terms, columns)
    ends, indices = np.zeros_like(indptr), np.empty(room, np.int32)
    data, sums = np.empty(room, np.float32), np.zeros(columns, np.float32)
    last_row, count = np.full(columns, -1, np.int32), 0
    for r in range(len(indptr) - 1):
        for e in range(indptr[r], indptr[r + 1]):
            factor = factors[e]
            for v in range(np.uint64(starts[inner[e]]), np.uint64(starts[inner[e] + 1])):
                column = np.uint32(places[v])
                indices[np.uint64(count)] = column
                count += 1 if last_row[column] != r else 0
                last_row[column] = r
                sums[column] += factor * values[v]
        ends[r + 1] = count
        for e in range(ends[r], count):
            data[e] = sums[indices[e]]
            sums[indices[e]] = 0
    return ends, indices[:count].copy(), data[:count].copy()


def values_at(documents: SparseRows, by_topic: SparseRows, states: int, chosen: Indices) -> Floats:
    """(few, entries) by_topic[k, w] for each entry's state w and its document's few `chosen` k.

    The states of a row of `by_topic` ascend.
    """
    order, spread = np.argsort(chosen.ravel()), np.zeros(states, np.float32)
    found = np.empty((chosen.shape[1], len(documents.data)), np.float32)
    _values_at(tuple(documents), tuple(by_topic), chosen.ravel(), order, spread, found)
    return found


@kernel
def _values_at(
    documents: Rows, by_topic: Rows, chosen: Indices, order: Offsets, spread: Floats, found: Floats
) -> None:
    """One topic after another, which keeps its row in the cache.

    The row is spread out over the states, unless it is so long that bisections cost less.
    """
    (indptr, states, _), (starts, columns, values), few = documents, by_topic, len(found)
    stop = 0
    while stop < len(order):
        start, topic, wanted = stop, chosen[order[stop]], 0
        while stop < len(order) and chosen[order[stop]] == topic:
            wanted += indptr[order[stop] // few + 1] - indptr[order[stop] // few]
            stop += 1
        own = columns[starts[topic] : starts[topic + 1]]
        own_values, is_long = values[starts[topic] :], len(own) > 32 * wanted
        for v in range(0 if is_long else len(own)):
            spread[np.uint32(own[v])] = own_values[v]
        for pair in order[start:stop]:
            d, row = pair // few, found[pair % few]
            for e in range(np.uint64(indptr[d]), np.uint64(indptr[d + 1])):
                if is_long:
                    place = np.searchsorted(own[:-1], states[e])
                    row[e] = own_values[place] if own[place] == states[e] else 0
                else:
                    row[e] = spread[np.uint32(states[e])]
        for v in range(0 if is_long else len(own)):
            spread[np.uint32(own[v])] = 0
