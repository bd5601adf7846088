"""The stages of prediction on tiny models, against exact sums and known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_expit, softmax

from dharm import tuning
from dharm.model.classifiers import calibrated, corrected
from dharm.model.prediction import Classifier, Inputs, Prediction
from tests.model.tiny import batch_of, layout_of, table_of

WORDS = 8


@pytest.fixture
def tune(monkeypatch):
    def change(**values):
        monkeypatch.setattr(tuning, "classifier", replace(tuning.classifier, **values))

    return change


def plain_prediction(kind, states, units=2, size=0.6):
    layout = layout_of([("multinomial", WORDS), (kind, states)], units)
    return Prediction(layout, table_of(layout, size=size), 1, Classifier())


def texts(documents, rng):
    return rng.poisson(rng.gamma(0.5, size=(documents, WORDS)) * rng.uniform(0.2, 5, (documents, 1)))


def with_values(prediction, words, values=None):
    values = np.zeros((len(words), prediction.block.states)) if values is None else values
    return batch_of(prediction.layout, np.hstack([words, values]))


def drawn_from(prediction, documents, rng):
    words = texts(documents, rng)
    chances = prediction.probabilities(with_values(prediction, words)).astype(float)
    if prediction.block.kind == "bernoulli":
        return with_values(prediction, words, rng.random(chances.shape) < chances)
    values = rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True))
    return with_values(prediction, words, values)


@pytest.mark.parametrize("kind", ["discrete", "bernoulli"])
def test_the_log_loss_and_its_slopes(kind):
    block, rng = plain_prediction(kind, 4).block, np.random.default_rng(0)
    logits, truth, counts = rng.normal(0, 3, (5, 4)), np.eye(4)[[0, 1, 0, 0, 1]], [1, 1, 2, 3]
    total, slopes = block.log_loss(logits, truth, np.float32(counts))
    every, same = np.repeat(logits, counts, axis=1), np.repeat(truth, counts, axis=1)
    if kind == "discrete":
        assert total == pytest.approx(-np.log(softmax(every, axis=1))[same > 0].sum())
    else:
        assert total == pytest.approx(-log_expit(np.where(same, every, -every)).sum())
    step = 1e-6 * rng.normal(size=logits.shape)
    moved, _ = block.log_loss(logits + step, truth, np.float32(counts))
    assert moved - total == pytest.approx(np.sum(slopes * step), rel=1e-3)


@pytest.mark.parametrize(("kind", "states"), [("bernoulli", 1), ("discrete", 2), ("discrete", 3)])
def test_bayesian_prediction_agrees_with_exact_integration(kind, states, tune):
    """With one hidden unit, a state has two weights, so the posterior fits on a grid."""
    tune(tolerance=1e-9)
    plain, rng = plain_prediction(kind, states, units=1), np.random.default_rng(1)
    words = texts(18, rng) + np.eye(WORDS)[0]
    truth = np.eye(max(states, 2))[np.arange(18) % max(states, 2)][:, :states]
    block = replace(plain.block, frequency=truth.sum(axis=0), observed=18)
    plain = replace(plain, layout=replace(plain.layout, blocks=(plain.layout.blocks[0], block)))
    # The rarer sign of the hidden mean keeps only a few documents, which leaves real doubt.
    batch = with_values(plain, words, truth)
    x, offsets = Inputs.of(plain.layout, plain.table, batch, 1).regressors, plain.logits(batch)

    # A softmax sees only contrasts, whose prior on an orthonormal basis is the same.
    basis = np.eye(1) if states == 1 else np.linalg.svd(np.ones((1, states)))[2][1:]
    axes = [np.linspace(-5, 5, 21)] * (2 * len(basis))
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(basis), 2)
    logits = offsets + np.einsum("gck,cs,dk->gds", grid, basis, x, optimize=True)
    chances = expit(logits) if states == 1 else softmax(logits, axis=2)
    seen = np.where(truth, chances, 1 - chances if states == 1 else 1)
    prior = -(grid**2).sum(axis=(1, 2)) / (2 * tuning.classifier.prior_variance)
    exact = np.tensordot(softmax(np.log(seen).sum(axis=(1, 2)) + prior), chances, 1)

    mode, laplace = (
        replace(plain, classifier=corrected(plain, batch, bayesian)).probabilities(batch)
        for bayesian in (False, True)
    )
    print(np.abs(laplace - exact).max(), np.abs(mode - exact).max())
    assert np.abs(laplace - exact).max() < 0.03


@pytest.mark.parametrize("kind", ["discrete", "bernoulli"])
def test_a_correction_learns_what_the_weights_lack(kind):
    plain, rng = plain_prediction(kind, 4), np.random.default_rng(0)
    true = replace(plain, classifier=Classifier(rng.normal(0, 1.5, (4, 3)).astype(np.float32)))
    batch = drawn_from(true, 4000, rng)
    frequency = np.bincount(batch[1].indices - WORDS).astype(float)
    block = replace(plain.block, frequency=frequency, observed=4000)
    plain = replace(plain, layout=replace(plain.layout, blocks=(plain.layout.blocks[0], block)))
    fitted = replace(plain, classifier=corrected(plain, batch, False))
    before, after = (np.abs(p.probabilities(batch) - true.probabilities(batch)) for p in (plain, fitted))
    assert after.mean() < 0.015 < 0.1 < before.mean()


@pytest.mark.parametrize("kind", ["discrete", "bernoulli"])
@pytest.mark.parametrize("states", [6, 3000])
def test_calibration_finds_the_true_probabilities(kind, states):
    """The larger block is fitted on a sample of its states."""
    plain, rng = plain_prediction(kind, states), np.random.default_rng(0)
    plain.table[plain.block.span, 2] = np.log(plain.block.probability)
    true = replace(plain, classifier=Classifier(calibration=np.float32([0.9, 0.5, 0, 0.5, 0.2])))
    batch = drawn_from(true, 1500, rng)
    fitted = replace(plain, classifier=calibrated(plain, batch, np.zeros(5, np.float32), rng))
    before, after = (np.abs(p.probabilities(batch) - true.probabilities(batch)) for p in (plain, fitted))
    assert after.mean() < 0.25 * before.mean()


def test_without_held_out_documents_the_calibration_is_what_was_expected():
    plain, rng = plain_prediction("discrete", 3), np.random.default_rng(0)
    expected = np.float32([0.2, 0.6, 0, 0, 0])
    assert (calibrated(plain, drawn_from(plain, 0, rng), expected, rng).calibration == expected).all()


def test_calibration_tames_weights_that_are_far_too_sure():
    plain, rng = plain_prediction("discrete", 4, size=30), np.random.default_rng(0)
    plain.table[:, 2] = 0
    batch = with_values(plain, texts(300, rng), np.eye(4)[rng.integers(4, size=300)])
    fitted = replace(plain, classifier=calibrated(plain, batch, np.zeros(5, np.float32), rng))
    assert plain.likeliest(batch, 1)[1].mean() > 0.9
    assert fitted.likeliest(batch, 1)[1].mean() < 0.4
