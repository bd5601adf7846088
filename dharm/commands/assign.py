"""Give each document its topic: a table in input order."""

from __future__ import annotations

import json
import logging
import os
from dataclasses import replace

import pyarrow as pa

from dharm.analysis.assignment import COLUMNS, assignments
from dharm.analysis.coding import coding_seconds
from dharm.commands.arguments import Inputs, NoneIfWritten, Strings, Words
from dharm.commands.opening import Model, as_model, home_of
from dharm.commands.reading import input_for
from dharm.commands.settings import AssignSettings, OutputSettings
from dharm.errors import InputError
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location
from dharm.store.outputs import TABLE_SUFFIXES, check_file_output, write_table
from dharm.text.schema import Field, column_key

log = logging.getLogger("dharm")

# Without this, pandas turns the topics' ids into floats as soon as one document has none.
_WHOLE_TOPICS = {"name": "topic", "pandas_type": "int32", "numpy_type": "Int32", "metadata": None}
_FOR_PANDAS = {"pandas": json.dumps({"index_columns": [], "columns": [_WHOLE_TOPICS]})}


@public(OutputSettings, AssignSettings, IngestSettings, Placement)
def assign(
    model: Model,
    inputs: Inputs | None = None,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    keep: Strings = (),
    top: int = AssignSettings.top,
    stamp: bool = False,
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
    """Give each document of `inputs` a topic of `model`, or none if it fits none.

    The columns are `id`, `topic`, `label`, `share`, `fit` and `words`. Streams to `output` (.csv
    or .parquet), or without one returns an Arrow table, whose `to_pandas()` gives a data frame.
    If `model` is a job's home, the inputs are by default its corpus.
    """
    keywords = dict(locals())
    settings, placement = AssignSettings.among(keywords), Placement.among(keywords)
    output = None if output is None else os.fspath(output)
    if output is not None:
        check_file_output(output, TABLE_SUFFIXES, overwrite)
    trained = as_model(model)
    if inputs is None and (inputs := home_of(model)) is None:
        raise InputError("name the documents after the model: a corpus, or raw files")
    reading, stamps = trained.reading(()), [pa.field("version", pa.int32())] * settings.stamp
    kept = _kept_fields(settings.keep, [*COLUMNS.names, *(stamp.name for stamp in stamps)])
    reading = replace(reading, fields=(*reading.fields, *kept.values()))
    source = input_for(trained, inputs, keywords, reading)
    schema = pa.schema([*COLUMNS, *((name, pa.string()) for name in kept), *stamps], _FOR_PANDAS)
    with connect(placement, coding_seconds(source)) as cluster:
        fields = {name: field.name for name, field in kept.items()}
        tables = assignments(trained, settings.top, fields, source, cluster)
        if settings.stamp:
            version = pa.scalar(trained.version, pa.int32())
            tables = (one.append_column("version", pa.repeat(version, len(one))) for one in tables)
        if output is None:
            return pa.concat_tables([schema.empty_table(), *tables])
        write_table(output, tables, schema)
    return None


def _kept_fields(columns: tuple[str, ...], taken: list[str]) -> dict[str, Field]:
    """The field that reads each of the input's `columns`, by its name in the output."""
    kept: dict[str, Field] = {}
    for column in {column_key(column): column.strip() for column in columns}.values():
        name = column
        while column_key(name) in map(column_key, [*taken, *kept]):
            name = f"input_{name}"
        if name != column:
            log.info(f"the input's column {column!r} is kept as {name!r}")
        kept[name] = Field(f"kept {name}", "kept", (column,))
    return kept
