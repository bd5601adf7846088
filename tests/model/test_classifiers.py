"""The stages of prediction on tiny models, against exact sums and known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_expit, softmax

from dharm import tuning
from dharm.model.classifiers import calibrated, corrected
from dharm.model.prediction import Classifier, Prediction
from tests.model.tiny import batch_of, layout_of, table_of

WORDS = 8
USUAL = np.float32(tuning.classifier.calibration)


@pytest.fixture
def tune(monkeypatch):
    def change(**values):
        monkeypatch.setattr(tuning, "classifier", replace(tuning.classifier, **values))

    return change


def plain_prediction(kind, states, units=2, size=0.6):
    layout = layout_of([("multinomial", WORDS), (kind, states)], units)
    return Prediction(layout, table_of(layout, size=size), 1, Classifier())


def texts(documents, rng):
    return rng.poisson(
        rng.gamma(0.5, size=(documents, WORDS)) * rng.uniform(0.2, 5, (documents, 1))
    )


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
    loss = block.log_loss(logits, truth, np.float32(counts))
    total, slopes = loss.total, loss.slopes
    every, same = np.repeat(logits, counts, axis=1), np.repeat(truth, counts, axis=1)
    if kind == "discrete":
        assert total == pytest.approx(-np.log(softmax(every, axis=1))[same > 0].sum())
    else:
        assert total == pytest.approx(-log_expit(np.where(same, every, -every)).sum())
    step = 1e-6 * rng.normal(size=logits.shape)
    moved = block.log_loss(logits + step, truth, np.float32(counts)).total
    assert moved - total == pytest.approx(np.sum(slopes * step), rel=1e-3)


@pytest.mark.parametrize(("kind", "states"), [("bernoulli", 1), ("discrete", 2), ("discrete", 3)])
def test_bayesian_prediction_agrees_with_exact_integration(kind, states, tune):
    """With one hidden unit, a state has two weights, so the posterior fits on a grid."""
    tune(tolerance=1e-9)
    plain = plain_prediction(kind, states, units=1)
    plain.table[:, :2] = 0
    plain.table[:2, 0], plain.table[WORDS, 1] = (1, -1), 1.5
    # Twelve documents have the first word. None has the second, whose hidden mean is opposite.
    truth = np.eye(max(states, 2))[np.arange(12) % max(states, 2)][:, :states]
    block = replace(plain.block, frequency=truth.sum(axis=0), observed=12)
    plain = replace(plain, layout=replace(plain.layout, blocks=(plain.layout.blocks[0], block)))
    batch = with_values(plain, np.eye(WORDS)[[0] * 12], truth)
    both, x = with_values(plain, np.eye(WORDS)[:2]), np.array([[1, 1], [-1, 1]])

    # A softmax sees only contrasts, whose prior on an orthonormal basis is the same.
    basis = np.eye(1) if states == 1 else np.linalg.svd(np.ones((1, states)))[2][1:]
    axes = [np.linspace(-6, 6, 25)] * (2 * len(basis))
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(basis), 2)
    logits = plain.table[block.span, 1] + np.einsum("gck,cs,dk->gds", grid, basis, x, optimize=True)
    chances = expit(logits) if states == 1 else softmax(logits, axis=2)
    likelihood = np.log(chances[:, 0]) @ truth.sum(axis=0)
    if states == 1:
        likelihood += np.log1p(-chances[:, 0, 0]) * (1 - truth).sum()
    prior = -(grid**2).sum(axis=(1, 2)) / (2 * tuning.classifier.prior_variance)
    exact = np.tensordot(softmax(likelihood + prior), chances, 1)

    mode, laplace = (
        np.abs(replace(plain, classifier=fitted).probabilities(both) - exact).max()
        for fitted in (corrected(plain, batch, False), corrected(plain, batch, True))
    )
    assert laplace < 0.03 < 0.1 < mode


@pytest.mark.parametrize("kind", ["discrete", "bernoulli"])
def test_a_correction_learns_what_the_weights_lack(kind):
    plain, rng = plain_prediction(kind, 4), np.random.default_rng(0)
    true = replace(plain, classifier=Classifier(rng.normal(0, 1.5, (4, 3)).astype(np.float32)))
    batch = drawn_from(true, 4000, rng)
    frequency = np.bincount(batch[1].indices - WORDS).astype(float)
    block = replace(plain.block, frequency=frequency, observed=4000)
    plain = replace(plain, layout=replace(plain.layout, blocks=(plain.layout.blocks[0], block)))
    fitted = replace(plain, classifier=corrected(plain, batch, False))
    before, after = (
        np.abs(p.probabilities(batch) - true.probabilities(batch)) for p in (plain, fitted)
    )
    assert after.mean() < 0.02 < 0.1 < before.mean()


@pytest.mark.parametrize("kind", ["discrete", "bernoulli"])
@pytest.mark.parametrize("states", [6, 3000])
def test_calibration_finds_the_true_probabilities(kind, states):
    """The larger block is fitted on a sample of its states."""
    plain, rng = plain_prediction(kind, states), np.random.default_rng(0)
    plain.table[plain.block.span, 2] = np.log(plain.block.probability)
    true = replace(
        plain, classifier=Classifier(calibration=np.float32([0.9, 0.5, 0, 0.5, 0.2, -2]))
    )
    batch = drawn_from(true, 1500, rng)
    fitted = replace(plain, classifier=calibrated(plain, batch, USUAL, rng))
    before, after = (
        np.abs(p.probabilities(batch) - true.probabilities(batch)) for p in (plain, fitted)
    )
    assert after.mean() < 0.25 * before.mean()


def test_without_held_out_documents_the_calibration_is_what_was_expected():
    plain, rng = plain_prediction("discrete", 3), np.random.default_rng(0)
    expected = np.float32([0.5, 0.1, 0, 0, 0, -3])
    assert (
        calibrated(plain, drawn_from(plain, 0, rng), expected, rng).calibration == expected
    ).all()


def test_calibration_tames_weights_that_are_far_too_sure():
    plain, rng = plain_prediction("discrete", 4, size=30), np.random.default_rng(0)
    plain.table[:, 2] = 0
    batch = with_values(plain, texts(300, rng), np.eye(4)[rng.integers(4, size=300)])
    fitted = replace(plain, classifier=calibrated(plain, batch, USUAL, rng))
    assert plain.likeliest(batch, 1)[1].mean() > 0.9
    assert fitted.likeliest(batch, 1)[1].mean() < 0.5
