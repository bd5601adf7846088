"""The inner loop of `model.shares`, which gives the formulas."""

import numpy as np

from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import kernel


@kernel
def fit_proportions(
    indptr: Offsets,
    indices: Indices,
    data: Floats,
    table: Floats,
    first: int,
    scores: Floats,
    prior: Floats,
    mixed: int,
    rounds: int,
) -> Floats:
    """(documents, topics) by EM, over each document's `mixed` topics with the highest `scores`.

    A state's likelihood under topic k is table[state, first + k].
    """
    shares = np.zeros_like(prior)
    longest = max(np.diff(indptr).max(), 1)
    likelihoods, ratios = np.empty((mixed, longest), np.float32), np.empty(longest, np.float32)
    chosen, mixture = np.empty(mixed, np.int64), np.empty(mixed, np.float32)
    for d in range(len(prior)):
        states, weights = indices[indptr[d] : indptr[d + 1]], data[indptr[d] : indptr[d + 1]]
        _keep_best(scores[d], chosen, mixture)
        for e in range(len(states)):
            for k in range(mixed):
                likelihoods[k, e] = table[states[e], first + chosen[k]]
        for _ in range(rounds):
            for e in range(len(states)):
                ratios[e] = 1e-30
            for k in range(mixed):
                share = mixture[k]
                for e in range(len(states)):
                    ratios[e] += share * likelihoods[k, e]
            for e in range(len(states)):
                ratios[e] = weights[e] / ratios[e]
            for k in range(mixed):
                explained = np.float32(0)
                for e in range(len(states)):
                    explained += ratios[e] * likelihoods[k, e]
                # The floor keeps products away from subnormal numbers, which are slow.
                mixture[k] = max(mixture[k] * explained + prior[d, chosen[k]], np.float32(1e-9))
        total = mixture.sum()
        for k in range(mixed):
            shares[d, chosen[k]] = mixture[k] / total
    return shares


@kernel
def _keep_best(scores: Floats, places: np.ndarray, values: Floats) -> None:
    """Fill `places` and `values` with the highest scores, by insertion."""
    values[:] = -1
    places[:] = 0
    for k in range(len(scores)):
        slot = len(values) - 1
        if scores[k] > values[slot]:
            while slot and scores[k] > values[slot - 1]:
                values[slot], places[slot] = values[slot - 1], places[slot - 1]
                slot -= 1
            values[slot], places[slot] = scores[k], k
