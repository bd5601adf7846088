"""Parquet, in small batches of the columns that are needed. Workers take whole row groups."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.errors import DharmError, InputError
from dharm.options import name_key
from dharm.readers.compression import check_growth
from dharm.readers.files import InputFile, Section, check_size
from dharm.readers.records import Record, as_read, columns_to_read
from dharm.text.schema import Schema

SECTION_BYTES = 1 << 23  # Small row groups are joined up to this size, unpacked.
# A worker decodes its row group from the start to reach a piece, so a larger one has one reader.
LARGEST_SHARED_GROUP = 1 << 28
_BATCH_ROWS, _BATCH_BYTES = 1024, 1 << 24
_WAY_OUT = "write it as JSON Lines"


def read(file: InputFile, schema: Schema, start: int = 0) -> Iterator[Record]:
    """The records after the first `start`. The very first also names the columns left unread."""
    with _opened(file) as stream:
        facts = _reader(stream).metadata
        names = _reader(stream, facts).schema_arrow.names
        chosen = columns_to_read(names, schema)
        keys = _distinct_keys(file, chosen)
        unread: dict[str, Any] = dict.fromkeys(map(name_key, names))
        groups = range(*file.section[:2]) if file.section else range(facts.num_row_groups)
        row = sum(facts.row_group(group).num_rows for group in range(groups.start))
        start += row
        for group in groups:
            if row + (rows := facts.row_group(group).num_rows) <= start:
                row += rows
                continue
            for batch in _batches(file, stream, facts, group, chosen):
                skipped = min(len(batch), max(0, start - row))
                rest = batch[skipped:].select(chosen)
                for record in _records(file, rest, keys, row + skipped, schema):
                    yield record._replace(payload=unread | record.payload) if unread else record
                    unread = {}
                row += len(batch)


def sections_of(file: InputFile) -> list[InputFile] | None:
    """Runs of row groups, or None if one of them is too large to share among workers."""
    with _opened(file) as stream:
        facts = _reader(stream).metadata
        sizes = [facts.row_group(group).total_byte_size for group in range(facts.num_row_groups)]
    if file.is_compressed() or max(sizes, default=0) > LARGEST_SHARED_GROUP:
        return None
    cuts = _cuts(np.array(sizes), SECTION_BYTES)
    return [replace(file, section=Section(a, b, 1, None)) for a, b in cuts]


def _cuts(sizes: NDArray[Any], full: int) -> Iterator[tuple[int, int]]:
    """Runs of about `full` in all."""
    starts = np.unique((np.cumsum(sizes) - sizes) // full, return_index=True)[1]
    return pairwise([*starts.tolist(), len(sizes)])


@contextlib.contextmanager
def _opened(file: InputFile) -> Iterator[Any]:
    with file.open() as stream:
        try:
            yield stream
        except (DharmError, MemoryError):
            raise
        except (pa.ArrowException, ValueError, OverflowError, KeyError) as error:
            raise InputError(
                f"{file} is cut off, damaged or not Parquet ({str(error)[:200]}); "
                "copy or write it again"
            ) from error


def _reader(stream: Any, facts: Any = None, coded: list[str] | None = None) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        stream,
        metadata=facts,
        read_dictionary=coded,
        buffer_size=1 << 20,
        pre_buffer=False,
        page_checksum_verification=True,
    )


def _distinct_keys(file: InputFile, names: list[str]) -> list[str]:
    keys = [name_key(name) for name in names]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{file}: two columns are named {repeated[0]!r}; rename one")
    return keys


def _batches(
    file: InputFile, stream: Any, facts: Any, group: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    """Batches of a bounded size, though a dictionary may repeat one long text in every row."""
    about, row_bytes, listed = facts.row_group(group), 1, []
    for column, path in _checked_chunks(facts, group, names).items():
        chunk = about.column(column)
        unpacked = chunk.total_uncompressed_size + 8 * (chunk.num_values - about.num_rows)
        check_growth(f"{file}, column {path!r}", chunk.total_compressed_size, unpacked, _WAY_OUT)
        row_bytes += unpacked // max(1, about.num_rows)
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY":
            if path in names:
                row_bytes += _longest_value(stream, facts, group, path)
            else:
                listed.append(path)  # These stay coded until each row's size has been checked.
    rows = min(_BATCH_ROWS, max(1, _BATCH_BYTES // max(1, row_bytes)))
    return _reader(stream, facts, listed).iter_batches(rows, [group], names, use_threads=False)


class _Enough(Exception):
    pass


class _Unreadable(io.RawIOBase):
    """Stands for a huge file, and stops whoever begins to read it."""

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return 1 << 62

    def read(self, size: int = -1) -> bytes:
        raise _Enough


def _checked_chunks(facts: Any, group: int, names: list[str]) -> dict[int, str]:
    """The paths of the stored columns that make up `names`, by their numbers.

    Arrow aborts the process if Python asks about a chunk whose entry in the footer is damaged.
    Its reader raises an error for the same fault, so it sees the entries first, and no data.
    """
    paths = (facts.schema.column(column).path for column in range(facts.num_columns))
    starts = tuple(name + "." for name in names)
    chunks = {n: path for n, path in enumerate(paths) if path in names or path.startswith(starts)}
    reader = _reader(_Unreadable(), facts).reader
    with contextlib.suppress(_Enough):
        next(reader.iter_batches(1, [group], list(chunks), use_threads=False), None)
    return chunks


def _longest_value(stream: Any, facts: Any, group: int, name: str) -> int:
    batches = _reader(stream, facts, [name]).iter_batches(1, [group], [name], use_threads=False)
    column: Any = next((batch.column(0) for batch in batches), None)
    return int(_sizes(column.dictionary).max(initial=0)) if hasattr(column, "dictionary") else 0


def _records(
    file: InputFile, batch: pa.RecordBatch, keys: list[str], before: int, schema: Schema
) -> Iterator[Record]:
    sizes = sum(map(_sizes, batch.columns), np.zeros(len(batch), np.int64))
    if len(batch):
        check_size(int(sizes.max()), file, before + int(sizes.argmax()) + 1, "row")
    readers = [_ids if key == schema.id_key else _values for key in keys]
    for start, stop in _cuts(sizes, _BATCH_BYTES):
        columns = zip(readers, batch[start:stop].columns, strict=True)
        rows = zip(*(read(column) for read, column in columns), strict=True)
        for at, cells in enumerate(rows, start):
            yield Record(before + at + 1, int(sizes[at]), dict(zip(keys, cells, strict=True)))


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _sizes(column: pa.Array) -> NDArray[np.int64]:
    """(rows,) about the length of each value as text."""
    if pa.types.is_dictionary(column.type):
        sizes = pa.array(_sizes(column.dictionary)).take(column.indices)
    elif isinstance(column.type, pa.MapType):
        return _sizes(column.cast(pa.list_(column.type.field(0))))
    elif _is_list(column.type):
        ends = np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy())
        running = np.concatenate([[0], np.cumsum(_sizes(column.flatten()) + 8)])
        return np.diff(running[ends], prepend=0)
    elif pa.types.is_struct(column.type):
        return sum(map(_sizes, column.flatten()), np.zeros(len(column), np.int64))
    elif _is_text(column.type) or column.type in (pa.binary(), pa.large_binary()):
        sizes = pc.binary_length(column.cast(pa.large_binary()))
    else:
        return np.full(len(column), 8, np.int64)
    return sizes.fill_null(0).to_numpy().astype(np.int64)


def _ids(column: pa.Array) -> list[Any]:
    """Bytes are written in hex, unless they are text that the writer did not mark as such."""
    if pa.types.is_fixed_size_binary(column.type):
        return [None if value is None else value.hex() for value in column.to_pylist()]
    if column.type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return [None if value is None else _text_or_hex(value) for value in column.to_pylist()]
    return _values(column)


def _text_or_hex(value: bytes) -> str:
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else value.hex()


def _values(column: pa.Array) -> list[Any]:
    """As if they had been read from JSON."""
    if pa.types.is_timestamp(column.type):  # Python has no nanoseconds.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    values: list[Any] = column.to_pylist()
    return values if _is_text(column.type) else list(map(as_read, values))
