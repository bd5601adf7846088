"""Predict one field of each document from its other fields, and score such predictions."""

import operator
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.corpus.sources import Piece, Source
from dharm.kernels.rows import Minibatch
from dharm.model.prediction import Prediction, indicators
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.text.documents import Documents
from dharm.text.features import Features

BINS = 10  # Of equal width, for the calibration error.


def prediction_schema(model: TopicModel, target: int) -> pa.Schema:
    """The columns of a table of predictions for the block `target`."""
    name = model.layout.blocks[target].name
    return pa.schema([("id", pa.string()), (name, pa.string()), ("probability", pa.float32())])


def predictions(
    model: TopicModel, target: int, top: int, source: Source, cluster: Cluster
) -> Iterator[pa.Table]:
    """Each document's `top` likeliest values of the block `target`, in input order."""
    schema = prediction_schema(model, target)
    work = partial(_predict, model.features, model.prediction(target), top, schema)
    yield from source.map(work, cluster, "predicting")


def _predict(
    features: Features, prediction: Prediction, top: int, schema: pa.Schema, piece: Piece
) -> pa.Table:
    documents = piece.load()
    with single_threaded():
        states, chances = prediction.likeliest(features.batch(documents), top)
    ids = documents.ids.take(np.repeat(np.arange(len(documents)), states.shape[1]))
    values = features.lexicons[prediction.target].terms.take(states.ravel())
    return pa.table([ids, values, chances.ravel()], schema=schema)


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
