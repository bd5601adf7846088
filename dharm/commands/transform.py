"""Code documents: one row for each, in input order."""

from __future__ import annotations

import os
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dharm.analysis.coding import CodedPiece, blocks_named, code_documents, coding_seconds
from dharm.commands.arguments import Inputs, NoneIfWritten, Strings, Words
from dharm.commands.opening import Model, as_model
from dharm.commands.reading import input_for
from dharm.commands.settings import OutputSettings, TransformSettings
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings
from dharm.store.codes import write_codes
from dharm.store.locations import Location
from dharm.store.outputs import TABLE_SUFFIXES, check_file_output, write_npy, write_table
from dharm.system.memory import memory_limit

SUFFIXES = (".npy", *TABLE_SUFFIXES, ".zarr")


@public(OutputSettings, TransformSettings, IngestSettings, Placement)
def transform(
    model: Model,
    inputs: Inputs,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    stamp: bool = False,
    kind: str = TransformSettings.kind,
    given: Strings = (),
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
) -> Floats | NoneIfWritten:
    """Code `inputs` (a corpus, raw files or data in memory) with `model`: a row for each document.

    Streams to `output` (.npy, .csv, .parquet or .zarr), or without one returns the codes as an
    array, (documents, topics). By default, raw files are read as the model's were.
    """
    keywords = dict(locals())
    settings, placement = TransformSettings.among(keywords), Placement.among(keywords)
    output = None if output is None else os.fspath(output)
    suffix = None if output is None else check_file_output(output, SUFFIXES, overwrite)
    trained = as_model(model)
    blocks = blocks_named(trained, settings.given, "--given")
    source = input_for(trained, inputs, keywords, trained.reading(blocks or (), wing=not blocks))
    coder = trained.coder(settings.kind, blocks)
    columns, version = coder.columns, trained.version if settings.stamp else None
    ids = trained.ids if coder.coding.grouping else range(columns)
    del trained  # Its other table is as large as the coder's.
    size = 4 * columns * (source.documents or 0)
    if output is None and 2 * size > memory_limit():  # Joining the parts copies them.
        raise InputError(
            f"these codes would take {size / 1e9:,.1f} GB, over half of the memory; "
            "pass an output file, or use `assign` for each document's leading topics"
        )
    with connect(placement, coding_seconds(source)) as cluster:
        parts = code_documents(coder, source, cluster)
        if output is None:
            return np.concatenate([np.zeros((0, columns), np.float32), *(p.codes for p in parts)])
        if suffix == ".npy":
            write_npy(output, (part.codes for part in parts), columns)
        elif suffix == ".zarr":
            write_codes(output, ((part.ids, part.codes) for part in parts), columns, overwrite)
        else:
            _write_columns(output, parts, ids, version)
    return None


def _write_columns(
    output: str, parts: Iterable[CodedPiece], topics: Iterable[int], version: int | None
) -> None:
    stamps = [] if version is None else [pa.scalar(version, pa.int32())]
    schema = pa.schema(
        [
            ("id", pa.string()),
            *(("version", stamp.type) for stamp in stamps),
            *((f"topic_{k}", pa.float32()) for k in topics),
        ]
    )
    columns = (
        [p.ids, *(pa.repeat(s, len(p.ids)) for s in stamps), *p.codes.T.copy()] for p in parts
    )
    write_table(output, (pa.table(some, schema=schema) for some in columns), schema)
