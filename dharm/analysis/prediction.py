"""Predict one field of each document from its other fields."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from dharm.corpus.sources import Piece, Source
from dharm.model.prediction import likeliest
from dharm.model.trained import Coder, TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded


def prediction_schema(model: TopicModel, target: int) -> pa.Schema:
    """The columns of a table of predictions for the block `target`."""
    name = model.layout.blocks[target].name
    return pa.schema([("id", pa.string()), (name, pa.string()), ("probability", pa.float32())])


def predictions(
    model: TopicModel, target: int, top: int, source: Source, cluster: Cluster
) -> Iterator[pa.Table]:
    """Each document's `top` likeliest values of the block `target`, in input order."""
    work = partial(_predict, model.coder("hidden"), target, top, prediction_schema(model, target))
    yield from cluster.map(work, source.on(cluster))


def _predict(coder: Coder, target: int, top: int, schema: pa.Schema, piece: Piece) -> pa.Table:
    documents = piece.load()
    with single_threaded():
        batch = coder.features.batch(documents)
        states, chances = likeliest(coder.layout, coder.table, batch, target, top)
    ids = documents.ids.take(np.repeat(np.arange(len(documents)), states.shape[1]))
    values = coder.features.lexicons[target].terms.take(states.ravel())
    return pa.table([ids, values, chances.ravel()], schema=schema)
