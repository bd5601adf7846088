"""Texts that are already in Python: data frames, series, Arrow tables and Hugging Face datasets."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from dharm.errors import InputError
from dharm.readers.arrow import rows_of_arrow
from dharm.readers.files import InputFile
from dharm.readers.rows import BATCH_RECORDS, Request, Rows


@dataclass(frozen=True, eq=False)
class Frame:
    """Another library's table or series, whose rows are documents."""

    data: Any
    file: InputFile = field(default_factory=lambda: InputFile("the data frame", "frame"))

    @classmethod
    def of(cls, data: Any) -> "Frame":
        """What offers only a stream is taken whole, since a stream may be readable just once."""
        if hasattr(data, "iloc") or hasattr(data, "with_format") or is_dask_frame(data):
            return cls(data)
        try:
            column = data if isinstance(data, pa.Array) else pa.chunked_array(data)
        except pa.ArrowException as error:
            raise InputError(f"the data frame cannot be read by Arrow: {error}") from error
        is_table = pa.types.is_struct(column.type)
        return cls(pa.Table.from_struct_array(column) if is_table else column)

    @property
    def is_series(self) -> bool:
        return (
            isinstance(self.data, pa.Array | pa.ChunkedArray) or getattr(self.data, "ndim", 2) == 1
        )

    def rows(self, request: Request) -> Iterator[Rows]:
        """A series is the column of text, whatever its name."""
        before = 0
        for part in _tables(self.data, request.keys[0]):
            if isinstance(part, pa.Table):
                yield from rows_of_arrow(self.file, part, before, request)
            else:
                yield from _rows_of_pandas(part, before)
            before += len(part)


def is_table(data: Any) -> bool:
    """Whether `Frame` can read it. Looking at the class computes nothing."""
    marks = ("__arrow_c_stream__", "__arrow_c_array__", "iloc", "with_format")
    return any(hasattr(type(data), mark) for mark in marks) or is_dask_frame(data)


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "divisions")


def _tables(data: Any, main: str) -> Iterator[Any]:
    """As tables of Arrow or of pandas."""
    if is_dask_frame(data):
        for partition in data.to_delayed():
            yield from _tables(partition.compute(), main)
    elif isinstance(data, pa.Table):
        yield data
    elif isinstance(data, pa.Array | pa.ChunkedArray):
        yield pa.table({main: data})
    elif hasattr(type(data), "with_format"):
        yield from data.with_format("arrow").iter(BATCH_RECORDS)
    else:
        table = data.to_frame(main) if data.ndim == 1 else data
        named = [name for name in table.index.names if name is not None and name not in table]
        yield table.reset_index(named) if named else table


def _rows_of_pandas(table: Any, before: int) -> Iterator[Rows]:
    """Arrow refuses a column of mixed types, such as texts among which one is a number."""

    def rows(part: Any, first: int) -> Rows:
        places = range(first + 1, first + len(part) + 1)
        return Rows(places, list(map(str, part.columns)), lambda n: part.iloc[:, n].tolist())

    starts = range(0, len(table), BATCH_RECORDS)
    return (rows(table.iloc[at : at + BATCH_RECORDS], before + at) for at in starts)
