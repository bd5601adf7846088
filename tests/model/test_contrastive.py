"""Contrastive divergence against its expectation on a model small enough to enumerate."""

import itertools

import numpy as np
import pytest
from scipy.special import expit, softmax

from dharm.model.contrastive import ContrastiveGradient
from dharm.model.layout import Conditional
from tests.model.tiny import batch_of, layout_of, run, table_of

KINDS = [("multinomial", 3), ("bernoulli", 2), ("discrete", 2)]
# A state of the whole document: two word tokens, two tags and a label.
STATES = list(itertools.product(range(3), range(3), range(2), range(2), range(2)))
VECTORS = np.array(
    [[*np.bincount([a, b], minlength=3), s, t, 1 - label, label] for a, b, s, t, label in STATES]
)
OBSERVED = STATES.index((1, 1, 1, 0, 1))
COPIES = 60_000


def token_kernel(logits, proposal, moves):
    """(states, states) of an exact draw, or of so many Metropolis-Hastings moves."""
    if moves is None:
        return np.tile(softmax(logits), (len(logits), 1))
    scores = logits - np.log(proposal)
    step = proposal * np.minimum(1, np.exp(scores[None] - scores[:, None]))
    return np.linalg.matrix_power(step + np.diag(1 - step.sum(axis=1)), moves)


def sweep_matrix(layout, table, targets, n, moves):
    """(states, states) of one Gibbs sweep, with y integrated out by quadrature."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(12)
    matrix = np.zeros((len(STATES), len(STATES)))
    for row, (state, x) in enumerate(zip(STATES, VECTORS, strict=True)):
        for i, j in np.ndindex(len(nodes), len(nodes)):
            y = x @ table[:, :2] / n + nodes[[i, j]] / np.sqrt(n)
            logits = table[:, 2] + table[:, :2] @ y
            words = token_kernel(logits[:3], layout.blocks[0].probability, moves)
            parts = [words[state[0]], words[state[1]]]
            parts += [[1 - p, p] for p in expit(logits[3:5])] + [softmax(logits[5:])]
            for part, block in enumerate([0, 0, 1, 1, 2]):
                if block not in targets:
                    parts[part] = np.eye(len(parts[part]))[state[part]]
            joint = np.einsum("a,b,c,d,e->abcde", *parts).ravel()
            matrix[row] += masses[i] * masses[j] / (2 * np.pi) * joint
    return matrix


def likelihood_statistic(x, table, n):
    return np.outer(x, np.r_[x @ table[:, :2] / n, 1])


def multi_conditional_statistic(c, table, n):
    """The first paper's rule is this for the data, less this for the sample: 2 c Mc − M c."""
    weights = table[:, :2]
    return np.c_[(2 * np.outer(c, c @ weights) - weights * c[:, None]) / n, 2 * c]


@pytest.mark.parametrize(
    ("targets", "options", "scaled"),
    [
        pytest.param((0, 1, 2), {}, False, id="ml"),
        pytest.param((0, 1, 2), {"sweeps": 3, "samples": 2}, True, id="cd-3, scaled"),
        pytest.param((0, 1, 2), {"candidates": 2, "moves": 2}, True, id="moves"),
        pytest.param(
            (0,), {"candidates": 2, "moves": 4, "sweeps": 2}, False, id="words given rest"
        ),
        pytest.param((1,), {"sweeps": 2}, False, id="tags given rest"),
        pytest.param((2,), {}, False, id="label given rest"),
        pytest.param((0, 1, 2), {"multi_conditional": True}, False, id="mcl"),
    ],
)
def test_the_mean_update_is_the_enumerated_expectation(targets, options, scaled):
    layout = layout_of(KINDS, scaled=scaled)
    table, n = table_of(layout, seed=3, size=0.5), 2 if scaled else 1
    conditionals = (Conditional(targets, 0.5),)
    task = ContrastiveGradient(
        layout, conditionals, **{"candidates": 3, **options}, raw_counts=True
    )
    update, _ = run(task, batch_of(layout, np.tile(VECTORS[OBSERVED], (COPIES, 1))), table)

    sweep = sweep_matrix(layout, table, targets, n, options.get("moves"))
    ends = np.linalg.matrix_power(sweep, task.sweeps)[OBSERVED]
    statistic = multi_conditional_statistic if task.multi_conditional else likelihood_statistic
    values = np.array([statistic(x, table, n) for x in VECTORS])
    mean = np.tensordot(ends, values, 1)
    spread = np.sqrt(np.tensordot(ends, (values - mean) ** 2, 1) / COPIES)
    expected = values[OBSERVED] - mean
    assert np.abs(expected).max() > 20 * spread.max()
    assert (np.abs(update[:, :3] / (0.5 * COPIES) - expected) < 4.5 * spread + 2e-3).all()
    assert not update[:, 3:].any()


def test_the_enumerated_sweep_keeps_the_models_own_distribution():
    """Holds the reference above to p(x) ∝ exp(θᵀx + |Wᵀx|² / 2n)."""
    layout = layout_of(KINDS)
    table = table_of(layout, seed=3, size=0.5)
    model = softmax(VECTORS @ table[:, 2] + ((VECTORS @ table[:, :2]) ** 2).sum(axis=1) / 4)
    np.testing.assert_allclose(model @ sweep_matrix(layout, table, (0, 1, 2), 2, None), model, 1e-3)
