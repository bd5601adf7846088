"""Predict one field of each document from its other fields."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from dharm.corpus.sources import Piece, Source
from dharm.model.prediction import Prediction
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.text.features import Features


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
