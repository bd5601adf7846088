"""Predict a label, likely tags or a period from the rest of each document."""

from __future__ import annotations

import os

import pyarrow as pa

from dharm.analysis.coding import coding_seconds
from dharm.analysis.prediction import prediction_schema, predictions
from dharm.commands.arguments import Inputs, NoneIfWritten, Strings, Words
from dharm.commands.opening import Model, as_model
from dharm.commands.reading import input_for
from dharm.commands.settings import OutputSettings, PredictSettings
from dharm.errors import InputError
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location
from dharm.store.outputs import TABLE_SUFFIXES, check_file_output, write_table


@public(OutputSettings, PredictSettings, IngestSettings, Placement)
def predict(
    model: Model,
    inputs: Inputs,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    field: str | None = None,
    top: int = PredictSettings.top,
    text: Strings = (),
    id: str | None = None,
    vocab: Words | None = None,
    format: str | None = None,
    sheet: str | None = None,
    ids_from: int | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
) -> pa.Table | NoneIfWritten:
    """Predict a field of `model` for `inputs`: the columns `id`, the field and `probability`.

    Streams to `output` (.csv or .parquet), or without one returns an Arrow table. `field` must be
    given. The input's own values of it are ignored.
    """
    keywords = dict(locals())
    settings, placement = PredictSettings.among(keywords), Placement.among(keywords)
    output = None if output is None else os.fspath(output)
    if output is not None:
        check_file_output(output, TABLE_SUFFIXES, overwrite)
    trained = as_model(model)
    if settings.field is None:
        raise InputError("name the field to predict with --field")
    target = trained.attribute_named(settings.field, "--field")
    reading = trained.reading(b for b in trained.layout.attributes if b != target)
    source = input_for(trained, inputs, keywords, reading)
    schema = prediction_schema(trained, target)
    with connect(placement, coding_seconds(source)) as cluster:
        tables = predictions(trained, target, settings.top, source, cluster)
        if output is None:
            return pa.concat_tables([schema.empty_table(), *tables])
        write_table(output, tables, schema)
    return None
