"""Fit the stages of `model.prediction` to documents that have the predicted attribute."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.candidates import inclusion_probabilities
from dharm.model.minimum import Doubles, minimum
from dharm.model.prediction import Calibration, Classifier, Prediction, indicators, state_terms


def corrected(plain: Prediction, batch: Minibatch, bayesian: bool) -> Classifier:
    """With the correction's posterior mode, and if `bayesian` its covariance.

    The training documents `batch` need not have the states in the corpus's proportions: the fit
    moves θ to theirs, so the correction does not learn them.
    """
    block, observed, variance = plain.block, batch[plain.target], tuning.classifier.prior_variance
    inputs = plain.inputs(batch)
    truth, x = indicators(observed, block, np.arange(block.states)), inputs.regressors
    sampled = replace(block, frequency=truth.sum(axis=0, dtype=np.float64), observed=observed.size)
    offsets = Classifier().logits(block, plain.table[block.span], inputs)
    offsets += (sampled.fitted_potentials() - block.fitted_potentials()).astype(np.float32)

    # The search runs on x's principal axes, each scaled by a guess of its curvature for a state.
    squares, axes = np.linalg.eigh((x.T @ x).astype(np.float64))
    rates = tuning.classifier.curvature * sampled.frequency[:, None] / observed.size
    steps, turned = (1 / variance + rates * squares.clip(0)) ** -0.5, x @ axes.astype(np.float32)

    def loss(point: Doubles) -> tuple[float, Doubles]:
        v = point.reshape(steps.shape) * steps
        data = block.log_loss(offsets + turned @ v.T.astype(np.float32), truth)
        gradient = (data.slopes.T @ turned + v / variance) * steps
        return data.total + np.sum(v * v) / (2 * variance), gradient.ravel()

    mode = minimum(loss, steps.size, tuning.classifier.tolerance).reshape(steps.shape) * steps
    correction = (mode @ axes.T).astype(np.float32)
    if not bayesian:
        return Classifier(correction)
    curvatures = block.curvatures(block.probabilities(offsets + x @ correction.T))
    prior = np.eye(len(axes)) / variance
    covariances = [np.linalg.inv((x.T * own) @ x + prior) for own in curvatures.T]
    return Classifier(correction, np.array(covariances, np.float32))


def calibrated(
    prediction: Prediction, batch: Minibatch, expected: Floats, rng: np.random.Generator
) -> Classifier:
    """With the calibration of least log loss on held-out documents, under a prior at `expected`."""
    block, classifier = prediction.block, prediction.classifier
    states, counts = _standing_for_all(prediction, batch, rng)
    inputs = prediction.inputs(batch)
    truth = indicators(batch[prediction.target], block, states)
    rows = prediction.table[block.start + states]
    potentials = rows[:, prediction.layout.units]
    evidence = classifier.logits(block, rows, inputs) - potentials
    terms, deviations = state_terms(block)[states], np.array(tuning.classifier.deviations)
    by_frequency = np.broadcast_to(block.fitted_potentials()[states], truth.shape)
    usual = np.exp(-block.log_loss(by_frequency.astype(np.float32), truth, counts).values)

    def loss(point: Doubles) -> tuple[float, Doubles]:
        calibration = Calibration((expected + point * deviations).astype(np.float32))
        scaled, noise = evidence * calibration.sharpness(inputs), calibration.noise
        own = block.log_loss(scaled + (potentials + calibration.shifts(terms)), truth, counts)
        signal = (1 - noise) * np.exp(-own.values)
        mixed = signal + noise * usual
        credit = signal / mixed  # The probability that a value is not noise.
        slopes = own.slopes * credit
        gradient = np.r_[
            np.einsum("ij,ij->i", slopes, scaled) @ inputs.amounts,
            slopes.sum(axis=0) @ terms,
            own.sum(credit - (1 - noise)),
        ]
        return float(point @ point) / 2 - own.sum(np.log(mixed)), gradient * deviations + point

    # The loss is nearly flat where ε is small, and a looser search would stop there.
    found = expected + minimum(loss, len(deviations), tolerance=1e-6) * deviations
    return replace(classifier, calibration=found.astype(np.float32))


def _standing_for_all(
    prediction: Prediction, batch: Minibatch, rng: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    """The states that the batch has and a sample of the others, and how many each stands for.

    A block that is small enough for a correction is taken whole.
    """
    block = prediction.block
    mass = block.probability**tuning.steps.candidate_power
    inclusion = inclusion_probabilities(mass, tuning.classifier.states)
    inclusion[batch[prediction.target].indices - block.start] = 1
    states = np.flatnonzero(rng.random(block.states) < inclusion)
    return states, (1 / inclusion[states]).astype(np.float32)
