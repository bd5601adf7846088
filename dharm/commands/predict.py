"""Predict a label, likely tags or a period from the rest of each document."""

import os
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dharm.commands.models import Model, as_model, input_for, seconds_for
from dharm.commands.settings import PredictSettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import Inputs, Piece
from dharm.errors import InputError
from dharm.model.prediction import likeliest
from dharm.model.trained import Coder
from dharm.parallel.cluster import connect
from dharm.parallel.threads import single_threaded
from dharm.store.locations import Location
from dharm.store.outputs import TABLE_SUFFIXES, check_file_output, write_table


def predict(
    model: Model,
    inputs: Inputs,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> pa.Table | None:
    """The columns `id`, the field and `probability`. The options are those of `dharm predict`.

    Streams to `output` (.csv or .parquet), or without one returns an Arrow table. The input's own
    values of the field are ignored.
    """
    output = None if output is None else os.fspath(output)
    if output is not None:
        check_file_output(output, TABLE_SUFFIXES, overwrite)
    trained = as_model(model)
    inputs, options = adapted(inputs, options, len(trained.words))
    if options.get("field") is None:
        raise InputError("name the field to predict with --field")
    target = trained.attribute_named(str(options["field"]), "--field")
    name = trained.layout.blocks[target].name
    reading = trained.reading(b for b in trained.layout.attributes if b != target)
    source, settings, placement = input_for(trained, inputs, options, PredictSettings, reading)
    schema = pa.schema([("id", pa.string()), (name, pa.string()), ("probability", pa.float32())])
    work = partial(_predict, trained.coder("hidden"), target, settings.top, schema)
    with connect(placement, seconds_for(source)) as cluster:
        tables = cluster.map(work, source.on(cluster))
        if output is None:
            return pa.concat_tables([schema.empty_table(), *tables])
        write_table(output, tables, schema)
    return None


def _predict(coder: Coder, target: int, top: int, schema: pa.Schema, piece: Piece) -> pa.Table:
    documents = piece.load()
    with single_threaded():
        batch = coder.features.batch(documents)
        states, chances = likeliest(coder.layout, coder.table, batch, target, top)
    ids = documents.ids.take(np.repeat(np.arange(len(documents)), states.shape[1]))
    values = coder.features.lexicons[target].terms.take(states.ravel())
    return pa.table([ids, values, chances.ravel()], schema=schema)
