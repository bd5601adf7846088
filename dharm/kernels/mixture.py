"""The inner loops of `model.shares`, which gives the formulas.

A matrix of states by topics comes as the three arrays of `SparseRows`, with ascending topics.
"""

import numpy as np

from dharm.kernels.clusters import insert
from dharm.kernels.rows import Floats, Indices, Offsets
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
    documents: Rows,
    table: Rows,
    topics: int,
    chosen: Indices,
    start: Floats,
    prior: Floats,
    rounds: int,
) -> Floats:
    """Each document's shares of its `chosen` topics, by EM. `table` holds the likelihoods."""
    (indptr, states, data), mixed, shares = documents, chosen.shape[1], start.copy()
    longest = 1
    for d in range(len(chosen)):
        longest = max(longest, indptr[d + 1] - indptr[d])
    likelihoods, ratios = np.empty((mixed, longest), np.float32), np.empty(longest, np.float32)
    places = np.empty(mixed, np.uint64)
    for d in range(len(chosen)):
        weights, mixture = data[indptr[d] : indptr[d + 1]], shares[d]
        for e in range(len(weights)):
            _look_up(table, topics, states[indptr[d] + e], chosen, d, places, likelihoods, e)
        for _ in range(rounds):
            for e in range(len(weights)):
                ratios[e] = 1e-30
            for k in range(mixed):
                share = mixture[k]
                for e in range(len(weights)):
                    ratios[e] += share * likelihoods[k, e]
            for e in range(len(weights)):
                ratios[e] = weights[e] / ratios[e]
            for k in range(mixed):
                explained = np.float32(0)
                for e in range(len(weights)):
                    explained += ratios[e] * likelihoods[k, e]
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


@kernel
def values_at(documents: Rows, table: Rows, topics: int, chosen: Indices) -> Floats:
    """(chosen, entries) the table's values for each entry's state and its document's topics."""
    indptr, states, _ = documents
    found = np.empty((chosen.shape[1], len(states)), np.float32)
    places = np.empty(chosen.shape[1], np.uint64)
    for d in range(len(chosen)):
        for e in range(indptr[d], indptr[d + 1]):
            _look_up(table, topics, states[e], chosen, d, places, found, e)
    return found


@inlined
def _look_up(
    table: Rows,
    topics: int,
    state: int,
    chosen: Indices,
    d: int,
    places: np.ndarray,
    found: Floats,
    e: int,
) -> None:
    """found[:, e] = table[state, chosen[d]], by bisections that run side by side without branches.

    A row that lacks only a few topics has each within so many places of its number.
    """
    indptr, columns, values = table
    first, length = indptr[state], indptr[state + 1] - indptr[state]
    span = min(length, topics - length + 1)
    for k in range(len(places)):
        places[k] = first + max(min(chosen[d, k] + 1, length) - span, 0)
    while span > 1:
        half = np.uint64(span >> 1)
        for k in range(len(places)):
            places[k] += half * np.uint64(columns[places[k] + half] <= chosen[d, k])
        span -= span >> 1
    for k in range(len(places)):
        found[k, e] = values[places[k]] * (columns[places[k]] == chosen[d, k]) if length else 0
