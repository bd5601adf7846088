"""The probability of each state of an attribute, given a document's other blocks.

It is made from a logit z in up to four stages. A `Classifier` holds what the last three need.

1. The harmonium's own conditional: z = θ + w·h, where h is the other blocks' hidden mean.
2. A *correction*, z += v·x. Training shapes w for the whole objective, and v is a logistic
   regression for this attribute alone, with the prior v ~ N(0, σ²I). x holds the direction of h,
   that of the encoded content if the model has an encoder, and 1.
3. In Bayesian prediction, the probabilities are averaged over the posterior of v.
4. *Calibration*, z = θ + c + s (z − θ). The sharpness s follows how much the document tells,
   and the shift c how common the state is. Then a share ε of the probability goes by frequency
   alone, since some values have nothing to do with their documents.

Stage 3 is the predictive distribution (19) of McCallum, Wang and Pal's *Predictive Random Fields*,
approximated in these ways. Only v is uncertain: the trained model stays as it is, and y is
treated as in stage 1. The posterior of v is Laplace's, a Gaussian at the mode, from a sample of the
training documents, and with the states taken as independent (see `curvatures`). Each logit is
then a Gaussian, and the integral over those is a mean over `DRAWS` fixed, stratified points.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Minibatch, SparseRows
from dharm.model.blocks import CountBlock
from dharm.model.layout import Layout, summed
from dharm.model.vectors import unit

DRAWS = 128
DENSE_CELLS = 2**22  # Documents × states that are held at once.


class Inputs(NamedTuple):
    """What a prediction knows of some documents."""

    hidden: Floats  # (documents, units) h
    scale: Floats  # (documents,) n
    regressors: Floats  # (documents, regressors) x
    # (documents, 3) 1; log(2m / (m + the mean m)), where m is 1 + the content's weight; and the
    # share of the other attributes that the document has. log s is linear in these.
    amounts: Floats

    def evidence(self, block: CountBlock, rows: Floats) -> Floats:
        """(documents, states) z − θ of stage 1, for these rows of the table."""
        weights = rows[:, : self.hidden.shape[1]]
        evidence = self.hidden @ weights.T
        if block.has_square_term:
            evidence += np.einsum("ij,ij->i", weights, weights) / (2 * self.scale)[:, None]
        return evidence


class Calibration(NamedTuple):
    """The parts of stage 4."""

    coefficients: Floats  # (6,) three of log s, two of c, and the logit of ε

    def sharpness(self, inputs: Inputs) -> Floats:
        """(documents, 1) s. Its limit only keeps a search's wildest steps finite."""
        return np.exp(np.minimum(inputs.amounts @ self.coefficients[:3], 20))[:, None]

    def shifts(self, terms: Floats) -> Floats:
        """(states,) c, from `state_terms`."""
        return terms @ self.coefficients[3:5]

    @property
    def noise(self) -> float:
        """ε"""
        return 1 / (1 + math.exp(-np.clip(self.coefficients[5], -20, 20)))


@dataclass(frozen=True, eq=False)
class Classifier:
    """What is added to the harmonium to predict one attribute. A stage without its array is off."""

    correction: Floats | None = None  # (states, regressors) v
    covariance: Floats | None = None  # (states, regressors, regressors) of each state's v
    calibration: Floats | None = None  # the coefficients of a `Calibration`

    def logits(self, block: CountBlock, rows: Floats, inputs: Inputs) -> Floats:
        """(documents, states) before calibration, given the block's rows of the table."""
        potentials = rows[:, inputs.hidden.shape[1]]
        evidence = inputs.evidence(block, rows)
        if self.correction is not None:
            evidence += inputs.regressors @ self.correction.T
        if self.covariance is not None:
            x = inputs.regressors
            variances = np.stack([np.einsum("ij,ij->i", x @ c, x) for c in self.covariance], axis=1)
            evidence = _averaged(block, potentials + evidence, variances) - potentials
        return potentials + evidence

    def probabilities(self, block: CountBlock, rows: Floats, inputs: Inputs) -> Floats:
        """(documents, states)"""
        logits, potentials = self.logits(block, rows, inputs), rows[:, inputs.hidden.shape[1]]
        if self.calibration is None:
            return block.probabilities(logits)
        calibration = Calibration(self.calibration)
        logits = (logits - potentials) * calibration.sharpness(inputs)
        logits += potentials + calibration.shifts(state_terms(block))
        usual = block.probabilities(block.fitted_potentials().astype(np.float32)[None])
        return (1 - calibration.noise) * block.probabilities(logits) + calibration.noise * usual

    def with_units(self, order: NDArray[np.integer]) -> "Classifier":
        """For a model without an encoder, whose unit k is this one's `order[k]`."""
        columns, correction, covariance = [*order, len(order)], self.correction, self.covariance
        return replace(
            self,
            correction=None if correction is None else correction[:, columns],
            covariance=None if covariance is None else covariance[:, columns][:, :, columns],
        )


def state_terms(block: CountBlock) -> Floats:
    """(states, 2) 1, and the log of each state's frequency less its mean. c is linear in these."""
    logs = np.log(block.probability)
    terms = [np.ones(block.states), logs - logs @ block.probability]
    return np.column_stack(terms).astype(np.float32)


def _averaged(block: CountBlock, means: Floats, variances: Floats) -> Floats:
    """The logits of the mean probabilities, where the logits given are independent Gaussians."""
    quantiles = np.array([NormalDist().inv_cdf(k / DRAWS) for k in range(1, DRAWS, 2)], np.float32)
    half = np.random.default_rng(0).permuted(np.tile(quantiles, (means.shape[1], 1)), axis=1).T
    deviations, total = np.sqrt(np.maximum(variances, 0)), np.zeros_like(means)
    for draw in (*half, *-half):
        total += block.probabilities(means + deviations * draw)
    return block.logits(total / np.float32(DRAWS))


@dataclass(frozen=True, eq=False)
class Prediction:
    """Predicts the block `target` of any documents from their other blocks."""

    layout: Layout
    table: Floats
    target: int
    classifier: Classifier
    encoder: Floats | None = None

    @property
    def block(self) -> CountBlock:
        block = self.layout.blocks[self.target]
        assert isinstance(block, CountBlock)
        return block

    def inputs(self, batch: Minibatch) -> Inputs:
        """The batch's own block `target` plays no part."""
        layout, target = self.layout, self.target
        length = 1 + np.sum([batch[b].totals() for b in layout.content], axis=0)
        amounts = np.zeros((len(length), 3), np.float32)
        amounts[:, 0] = 1
        amounts[:, 1] = np.log(2 * length / (length + 1 + layout.length))
        if others := [batch[b].lengths() > 0 for b in layout.attributes if b != target]:
            amounts[:, 2] = np.mean(others, axis=0)
        rest = [b for b in range(len(layout.blocks)) if b != target]
        hidden = layout.hidden_mean(batch, self.table, rest)[:, : layout.units]
        vectors = [hidden]
        if self.encoder is not None:
            vectors.append(summed(batch, self.encoder, layout.coded)[:, : layout.units])
        regressors = np.hstack([*map(unit, vectors), amounts[:, :1]])
        return Inputs(hidden, layout.scale(batch, rest), regressors, amounts)

    def probabilities(self, batch: Minibatch) -> Floats:
        """(documents, states)"""
        rows = self.table[self.block.span]
        return self.classifier.probabilities(self.block, rows, self.inputs(batch))

    def parts(self, batch: Minibatch) -> Iterator[Minibatch]:
        """The batch in order, in at least one part, each with few enough dense probabilities."""
        size, stride = batch[0].size, max(DENSE_CELLS // self.block.states, 1)
        for first in range(0, max(size, 1), stride):
            yield tuple(rows.take(np.arange(first, min(first + stride, size))) for rows in batch)

    def likeliest(self, batch: Minibatch, count: int) -> tuple[NDArray[np.intp], Floats]:
        """Each document's `count` likeliest states, best first, and their probabilities."""
        count, states, chances = min(count, self.block.states), [], []
        for dense in map(self.probabilities, self.parts(batch)):
            top = np.sort(np.argpartition(-dense, count - 1, axis=1)[:, :count], axis=1)
            order = np.argsort(-np.take_along_axis(dense, top, axis=1), axis=1, kind="stable")
            states.append(np.take_along_axis(top, order, axis=1))
            chances.append(np.take_along_axis(dense, states[-1], axis=1))
        return np.concatenate(states), np.concatenate(chances)


def indicators(observed: SparseRows, block: CountBlock, states: NDArray[np.intp]) -> Floats:
    """(documents, states) 1 where a document has a state. These ascend, and include all it has."""
    dense = np.zeros((observed.size, len(states)), np.float32)
    columns = np.searchsorted(states, observed.indices - block.start)
    dense[np.repeat(np.arange(observed.size), observed.lengths()), columns] = 1
    return dense
