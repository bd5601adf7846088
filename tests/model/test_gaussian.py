"""The Gaussian block, against a tiny model whose every probability is known exactly."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dharm.model.blocks import Gaussian
from dharm.model.blocks.gaussian import directions
from dharm.model.contrastive import ContrastiveGradient
from dharm.model.layout import Conditional
from dharm.model.predictive import PredictiveGradient
from tests.model.tiny import batch_of, dense, layout_of, run, table_of

WORDS, VALUES, TOKENS, WORTH = 3, 2, 2, 3.0
SCALE = TOKENS + WORTH


def tiny():
    layout = layout_of([("multinomial", WORDS), ("gaussian", VALUES)])
    layout = replace(layout, blocks=(layout.blocks[0], replace(layout.blocks[1], worth=WORTH)))
    return layout, table_of(layout)


def numerical_gradient(function, parameters):
    gradient = np.zeros_like(parameters)
    for place in np.ndindex(parameters.shape):
        step = np.zeros_like(parameters)
        step[place] = 1e-5
        gradient[place] = (function(parameters + step) - function(parameters - step)) / 2e-5
    return gradient


def exact_log_likelihood(document, parameters):
    """The words are enumerated. y and the real values are Gaussian integrals."""
    weights, potentials = parameters[:, :-1], parameters[:, -1]

    def exponent(x):
        return potentials @ x + np.sum((x @ weights) ** 2) / (2 * SCALE) - x[WORDS:] @ x[WORDS:] / 2

    wing = weights[WORDS:]
    precision, total = np.eye(VALUES) - wing @ wing.T / SCALE, 0
    for tokens in itertools.product(range(WORDS), repeat=TOKENS):
        x = np.bincount(tokens, minlength=WORDS + VALUES).astype(float)
        linear = potentials[WORDS:] + wing @ (x @ weights) / SCALE
        total += np.exp(exponent(x) + linear @ np.linalg.solve(precision, linear) / 2)
    return exponent(document) - np.log(total) + np.log(np.linalg.det(precision)) / 2


def test_long_chains_give_the_gradient_of_the_exact_likelihood():
    (layout, table), copies = tiny(), 20_000
    document = np.array([1, 0, 1, 0.8, -1.3])
    task = ContrastiveGradient(layout, (Conditional((0, 1)),), 8, sweeps=15, raw_counts=True)
    found = run(task, batch_of(layout, np.tile(document, (copies, 1))), table)[0] / copies
    parameters = table[:, : layout.units + 1].astype(float)
    exact = numerical_gradient(lambda p: exact_log_likelihood(document, p), parameters)
    assert np.abs(exact).max() > 1
    np.testing.assert_allclose(found[:, : layout.units + 1], exact, atol=0.03)


def test_the_predictive_gradient_is_that_of_the_plain_formula():
    layout, table = tiny()
    documents = np.array([[1, 0, 1, 0.8, -1.3], [0, 2, 0.5, -0.4, 0.2], [1, 1, 0, 0, 0]])

    def objective(parameters):
        words, values = documents[:2, :WORDS], documents[:2, WORDS:]  # The last has no vector.
        hidden = words @ parameters[:WORDS, :-1] / words.sum(axis=1, keepdims=True)
        means = parameters[WORDS:, -1] + hidden @ parameters[WORDS:, :-1].T
        return -0.7 * np.sum((values - means) ** 2) / 2

    task = PredictiveGradient(layout, (Conditional((1,), 0.7),), 8)
    found = run(task, batch_of(layout, documents), table)[0][:, : layout.units + 1]
    exact = numerical_gradient(objective, table[:, : layout.units + 1].astype(float))
    np.testing.assert_allclose(found, exact, atol=1e-4)


def test_a_vector_joins_the_scale_only_where_it_is_observed():
    layout, _ = tiny()
    batch = batch_of(layout, [[1, 0, 1, 0.8, -1.3], [1, 0, 1, 0, 0]])
    assert layout.scale(batch, (0, 1)).tolist() == [SCALE, TOKENS]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(-30, 30), st.floats(0, 5))
def test_visible_units_are_standard_whatever_the_vectors_size_and_mean(seed, power, shift):
    vectors = (np.random.default_rng(seed).standard_normal((40, 6)) + shift).astype(np.float32)
    block = Gaussian("vectors", 0, (1 + directions(vectors)).sum(axis=0, dtype=float), 40, False, 2)
    values = dense(block.visible(vectors * np.float32(10.0**power)), 6)
    np.testing.assert_allclose(values.mean(axis=0), 0, atol=1e-3)
    assert np.mean(np.sum(values**2, axis=1)) == pytest.approx(block.precision, rel=1e-3)
