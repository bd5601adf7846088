"""Score the predictions of a label, tags or a period against the documents' own values."""

import operator
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Minibatch
from dharm.model.prediction import Prediction, indicators
from dharm.text.documents import Documents

BINS = 10  # Of equal width, for the calibration error.


@dataclass(frozen=True)
class Outcomes:
    """How one attribute was predicted for the documents that have it. These add up over pieces."""

    scored: int
    right: int  # Those that have their likeliest value.
    unseen: int  # Those whose values the model does not know, which can only be missed.
    loss: float  # The summed log loss of the others.
    # (BINS,) by the likeliest value's probability: its sum, less the number that are right.
    excess: NDArray[np.float64]

    @classmethod
    def of(cls, prediction: Prediction, documents: Documents, batch: Minibatch) -> "Outcomes":
        block, total = prediction.block, cls(0, 0, 0, 0.0, np.zeros(BINS))
        scored = np.flatnonzero(np.diff(documents.fields[block.name].indptr))
        for part in prediction.parts(tuple(rows.take(scored) for rows in batch)):
            truth = indicators(part[prediction.target], block, np.arange(block.states))
            chances, known = prediction.probabilities(part), truth.any(axis=1)
            best = np.arange(len(chances)), chances.argmax(axis=1)
            bins = np.minimum(chances[best] * BINS, BINS - 1).astype(np.intp)
            total += cls(
                scored=len(truth),
                right=int(truth[best].sum()),
                unseen=int(np.sum(~known)),
                loss=block.log_loss(block.logits(chances[known]), truth[known]).total,
                excess=np.bincount(bins, chances[best] - truth[best], BINS).astype(np.float64),
            )
        return total

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(*map(operator.add, astuple(self), astuple(other)))

    @property
    def accuracy(self) -> float:
        return self.right / self.scored

    @property
    def calibration_error(self) -> float:
        return float(np.abs(self.excess).sum() / self.scored)

    @property
    def log_loss(self) -> float | None:
        return self.loss / (self.scored - self.unseen) if self.scored > self.unseen else None
