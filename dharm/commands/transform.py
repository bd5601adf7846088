"""Code documents: one row for each, in input order."""

import logging
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dharm.commands.models import Model, as_model, blocks_named, input_for, seconds_for
from dharm.commands.settings import TransformSettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import Inputs, Piece
from dharm.kernels.rows import Floats
from dharm.model.trained import Coder
from dharm.parallel.cluster import connect
from dharm.parallel.threads import single_threaded
from dharm.store.codes import write_codes
from dharm.store.locations import Location
from dharm.store.outputs import TABLE_SUFFIXES, check_file_output, write_npy, write_table

log = logging.getLogger("dharm")

SUFFIXES = (".npy", *TABLE_SUFFIXES, ".zarr")


class Coded(NamedTuple):
    ids: pa.Array
    codes: Floats
    empty: int


def transform(
    model: Model,
    inputs: Inputs,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Floats | None:
    """Code a corpus, raw files or a count matrix. The options are those of `dharm transform`.

    Streams to `output` (.npy, .csv, .parquet or .zarr), or without one returns the codes as an
    array, (documents, topics).
    """
    output = None if output is None else os.fspath(output)
    suffix = None if output is None else check_file_output(output, SUFFIXES, overwrite)
    trained = as_model(model)
    inputs, options = adapted(inputs, options, len(trained.words))
    given = blocks_named(
        trained, TransformSettings(given=options.get("given", ())).given, "--given"
    )
    reading = trained.reading(given or ())
    source, settings, placement = input_for(trained, inputs, options, TransformSettings, reading)
    coder = trained.coder(settings.kind, given)
    topics = trained.layout.topics
    with connect(placement, seconds_for(source)) as cluster:
        parts = _counted(cluster.map(partial(_code, coder), source.on(cluster)))
        if output is None:
            return np.concatenate([np.zeros((0, topics), np.float32), *(p.codes for p in parts)])
        if suffix == ".npy":
            write_npy(output, (part.codes for part in parts), topics)
        elif suffix == ".zarr":
            write_codes(output, ((part.ids, part.codes) for part in parts), topics, overwrite)
        else:
            _write_columns(output, parts, topics, trained.version if settings.stamp else None)
    return None


def _write_columns(output: str, parts: Iterable[Coded], topics: int, version: int | None) -> None:
    stamps = [] if version is None else [pa.scalar(version, pa.int32())]
    schema = pa.schema(
        [
            ("id", pa.string()),
            *(("version", stamp.type) for stamp in stamps),
            *((f"topic_{k}", pa.float32()) for k in range(topics)),
        ]
    )
    columns = (
        [p.ids, *(pa.repeat(s, len(p.ids)) for s in stamps), *p.codes.T.copy()] for p in parts
    )
    write_table(output, (pa.table(some, schema=schema) for some in columns), schema)


def _code(coder: Coder, piece: Piece) -> Coded:
    documents = piece.load()
    batch = coder.features.batch(documents)
    with single_threaded():
        return Coded(documents.ids, coder(batch), int(coder.is_empty(batch).sum()))


def _counted(parts: Iterable[Coded]) -> Iterator[Coded]:
    documents = empty = 0
    for part in parts:
        documents += len(part.ids)
        empty += part.empty
        yield part
    log.info(f"coded {documents:,} documents")
    if empty:
        log.warning(f"documents with no known word: {empty:,}; they get a neutral code")
