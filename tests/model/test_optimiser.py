import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dharm import tuning
from dharm.errors import DivergenceError
from dharm.kernels.rows import widen
from dharm.model.optimiser import Optimiser, StepRule, annealed_rates

ROWS, TOPICS = 12, 5
EVERY = np.arange(ROWS, dtype=np.int32)


def dense_twin(table, rule, steps):
    """Every row takes every step."""
    w, m = table[:, : TOPICS + 1].astype(float), np.zeros((ROWS, TOPICS + 1))
    v, visits = np.zeros((2, ROWS))
    s = np.full(ROWS, 0.0 if rule.adaptive else rule.plain_size)
    for rate, (rows, values) in zip(rule.rates, steps, strict=True):
        g = np.zeros_like(w)
        g[rows] = values
        g[:, TOPICS] *= rule.potential_rate
        g[list(rule.pinned)] = 0
        if rule.adaptive:
            visits[rows] += 1
            v[rows] += (1 - tuning.steps.square_decay) * (
                (g[rows] ** 2).sum(axis=1) / TOPICS - v[rows]
            )
            s[rows] = 1 / (
                np.sqrt(v[rows] / (1 - tuning.steps.square_decay ** visits[rows])) + 1e-6
            )
        m = rule.momentum * m + (1 - rule.momentum) * s[:, None] * g
        w[:, :TOPICS] *= np.exp(-rate * s * rule.prior)[:, None]
        w += rate * m
    return w


@given(
    seed=st.integers(0, 999),
    momentum=st.sampled_from([0.0, 0.5, 0.95]),
    prior=st.sampled_from([0.0, 0.01, 2.0]),
    adaptive=st.booleans(),
    potential_rate=st.sampled_from([0.0, 1.0]),
    share=st.sampled_from([0.03, 0.3, 1.0]),
)
def test_catching_up_lazily_matches_a_dense_twin(
    seed, momentum, prior, adaptive, potential_rate, share
):
    rng = np.random.default_rng(seed)
    rule = StepRule(
        annealed_rates(0.1, 60), momentum, prior, adaptive, 0.3, TOPICS, potential_rate, (4,)
    )
    table = widen(rng.standard_normal((ROWS, TOPICS + 1)))
    table[4, :TOPICS] = 0
    used = [EVERY[rng.random(ROWS) < share] for _ in rule.rates]
    steps = [(rows, rng.standard_normal((len(rows), TOPICS + 1))) for rows in used]
    expected = dense_twin(table, rule, steps)
    watched, unwatched = Optimiser(table.copy(), rule), Optimiser(table.copy(), rule)
    for rows, gradient in steps:
        for optimiser in (watched, unwatched):
            optimiser.read(rows)
            optimiser.apply(rows, widen(gradient))
        watched.peek(EVERY)
    assert watched.peek(EVERY).tobytes() == unwatched.read(EVERY).tobytes()
    np.testing.assert_allclose(watched.read(EVERY)[:, : TOPICS + 1], expected, atol=2e-4)
    assert (watched.table[4] == table[4]).all()


@pytest.mark.parametrize("adaptive", [True, False])
def test_weights_come_to_rest_at_the_posterior_mode(adaptive):
    """For the log-likelihood −(w − 3)² and a prior of precision 1, the mode is 2."""
    rule = StepRule(annealed_rates(0.05, 2000), 0.5, 1.0, adaptive, 1.0, TOPICS)
    optimiser = Optimiser(widen(np.zeros((ROWS, TOPICS + 1))), rule)
    for _ in rule.rates:
        optimiser.apply(EVERY, widen(-2 * (optimiser.read(EVERY)[:, : TOPICS + 1] - 3)))
    np.testing.assert_allclose(optimiser.read(EVERY)[:, :TOPICS], 2, atol=0.01)


def test_weights_that_run_away_are_divergence():
    rule = StepRule(annealed_rates(1e5, 1), 0.0, 0.0, True, 1.0, TOPICS)
    optimiser = Optimiser(widen(np.zeros((ROWS, TOPICS + 1))), rule)
    with pytest.raises(DivergenceError):
        optimiser.apply(EVERY, widen(np.ones((ROWS, TOPICS + 1))))
