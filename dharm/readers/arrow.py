"""Parquet and Arrow files, in small batches of the columns that are wanted."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.readers.compression import check_growth
from dharm.readers.files import InputFile
from dharm.readers.rows import BATCH_RECORDS, Request, Rows
from dharm.text.schema import column_key

_CODEC_MARKS = (0x184D2204, 0xFD2FB528)  # with which LZ4 and zstd begin
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_BATCH_BYTES = 1 << 24
_WAY_OUT = "write it as JSON Lines"  # past a limit
_IF_DAMAGED = "copy or write it again"


def read_parquet(file: InputFile, request: Request) -> Iterator[Rows]:
    with file.opened_as("Parquet", _IF_DAMAGED) as stream:
        facts = _parquet(stream).metadata
        names = _parquet(stream, facts).schema_arrow.names
        chosen = request.to_read(names)
        groups = file.row_groups or range(facts.num_row_groups)
        row = sum(facts.row_group(group).num_rows for group in range(groups.start))
        for group in groups:
            for batch in _batches(file, stream, facts, group, chosen):
                yield from rows_of_arrow(file, batch, row, request, names)
                row += len(batch)


def read_arrow(file: InputFile, request: Request) -> Iterator[Rows]:
    """Arrow's own formats: Feather, and the streams in which Hugging Face saves a dataset."""
    with file.opened_as("Arrow", _IF_DAMAGED) as stream:
        is_feather, stored = stream.read(6) == b"ARROW1", stream.seek(0, io.SEEK_END)
        stream.seek(max(0, stored - len(_END_OF_STREAM)))
        if not is_feather and stream.read() != _END_OF_STREAM:  # Arrow would take what there is.
            raise ValueError("it lacks the mark that ends a stream")
        stream.seek(0)
        watched, row = _Watched(str(file), stream, stored), 0
        reader = (pa.ipc.open_file if is_feather else pa.ipc.open_stream)(watched)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if is_feather else reader
        for batch in batches:
            watched.count(len(batch))  # Rows may need no buffer.
            batch.validate(full=True)
            yield from rows_of_arrow(file, batch, row, request)
            row += len(batch)


def row_group_sizes(file: InputFile) -> list[int]:
    """In bytes, unpacked."""
    with file.opened_as("Parquet", _IF_DAMAGED) as stream:
        facts = _parquet(stream).metadata
        return [facts.row_group(group).total_byte_size for group in range(facts.num_row_groups)]


def parquet_rows(file: InputFile) -> int:
    with file.opened_as("Parquet", _IF_DAMAGED) as stream:
        return _parquet(stream).metadata.num_rows


def runs_of(sizes: Sequence[int] | NDArray[Any], full: int) -> Iterator[tuple[int, int]]:
    """The bounds of runs whose sizes come to about `full`."""
    starts = np.unique((np.cumsum(sizes) - sizes) // full, return_index=True)[1]
    return pairwise([*starts.tolist(), len(sizes)])


def rows_of_arrow(
    file: InputFile, table: Any, before: int, request: Request, names: Sequence[str] = ()
) -> Iterator[Rows]:
    """Of a table or a batch with `before` rows before it. `names` may add columns left unread."""
    own = table.schema.names
    names, wanted = [*own, *(name for name in names if name not in own)], request.to_read(own)

    def rows(batch: pa.RecordBatch, first: int) -> Rows:
        def column(position: int) -> list[Any]:
            if position >= len(own):
                return [None] * len(batch)
            key, schema = column_key(own[position]), request.schema
            with file.parsed_as("sound", _IF_DAMAGED):
                if key in schema.vector_keys:  # NumPy's arrays spare an object for each number.
                    return list(batch.column(position).to_numpy(zero_copy_only=False))
                return (_ids if key == schema.id_key else _values)(batch.column(position))

        return Rows(range(first + 1, first + len(batch) + 1), names, column)

    for batch in pa.table(table).to_batches(BATCH_RECORDS):
        chosen = (one for name, one in zip(own, batch.columns, strict=True) if name in wanted)
        sizes = sum(map(_sizes, chosen), np.zeros(len(batch), np.int64))
        if len(batch):
            file.check_size(int(sizes.max()), before + int(sizes.argmax()) + 1)
        yield from (rows(batch[a:b], before + a) for a, b in runs_of(sizes, _BATCH_BYTES))
        before += len(batch)


class _Watched:
    """An Arrow file that refuses to give what would unpack past the limit.

    Arrow tells a batch's size only after unpacking it. But each compressed buffer begins, at a
    multiple of eight bytes, with its unpacked size and then its codec's mark.
    """

    def __init__(self, name: str, stream: IO[bytes], stored: int) -> None:
        self._name, self._stream, self._stored, self._unpacked = name, stream, stored, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def read(self, size: int) -> bytes:
        skipped, data = -self._stream.tell() % 8, self._stream.read(min(size, self._stored))
        words = np.frombuffer(aligned := memoryview(data)[skipped:], "<u8", len(aligned) // 8)
        sizes = words[:-1][np.isin(words[1:] & 0xFFFFFFFF, _CODEC_MARKS)]
        self.count(int(sizes[sizes < 1 << 40].sum()))  # A larger one is chance, or damage.
        return data

    def count(self, size: int) -> None:
        self._unpacked += size
        check_growth(self._name, self._stored, self._unpacked, _WAY_OUT)


def _parquet(stream: Any, facts: Any = None, coded: list[str] | None = None) -> Any:
    from pyarrow.parquet import ParquetFile

    options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
    return ParquetFile(stream, metadata=facts, read_dictionary=coded, **options)


def _batches(
    file: InputFile, stream: Any, facts: Any, group: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    """Batches of a bounded size, though a dictionary may repeat one long text in every row."""
    about, row_bytes, nested = facts.row_group(group), 1, []
    for column, path in _checked_chunks(facts, group, names).items():
        chunk = about.column(column)
        size = chunk.total_uncompressed_size + 8 * (chunk.num_values - about.num_rows)
        check_growth(f"{file}, column {path!r}", chunk.total_compressed_size, size, _WAY_OUT)
        row_bytes += size // max(1, about.num_rows)
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY":
            if path not in names:
                nested.append(path)  # These stay coded until each row's size has been checked.
                continue
            reader = _parquet(stream, facts, [path])
            for first in islice(reader.iter_batches(1, [group], [path], use_threads=False), 1):
                longest = _sizes(getattr(first.column(0), "dictionary", first.column(0)))
                row_bytes += int(longest.max(initial=0))
    rows = min(BATCH_RECORDS, max(1, _BATCH_BYTES // max(1, row_bytes)))
    return _parquet(stream, facts, nested).iter_batches(rows, [group], names, use_threads=False)


class _Unreadable(io.RawIOBase):
    """Stands for a huge file, and stops whoever begins to read it."""

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return 1 << 62

    def read(self, size: int = -1) -> bytes:
        raise BlockingIOError


def _checked_chunks(facts: Any, group: int, names: list[str]) -> dict[int, str]:
    """The paths of the stored columns that make up `names`, by their numbers.

    Arrow aborts the process if Python asks about a chunk whose entry in the footer is damaged.
    Its reader raises an error for the same fault, so it sees the entries first, and no data.
    """
    paths = (facts.schema.column(column).path for column in range(facts.num_columns))
    starts = tuple(name + "." for name in names)
    chunks = {n: path for n, path in enumerate(paths) if path in names or path.startswith(starts)}
    reader = _parquet(_Unreadable(), facts).reader
    with contextlib.suppress(BlockingIOError):
        next(reader.iter_batches(1, [group], list(chunks), use_threads=False), None)
    return chunks


def _sizes(column: pa.Array) -> NDArray[np.int64]:
    """(rows,) about the length of each value as text."""
    if pa.types.is_dictionary(kind := column.type):
        sizes = pa.array(_sizes(column.dictionary)).take(column.indices)
    elif isinstance(kind, pa.MapType):
        return _sizes(column.cast(pa.list_(kind.field(0))))
    elif isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        ends = np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy())
        running = np.concatenate([[0], np.cumsum(_sizes(column.flatten()) + 8)])
        return np.diff(running[ends], prepend=0)
    elif pa.types.is_struct(kind):
        return sum(map(_sizes, column.flatten()), np.zeros(len(column), np.int64))
    elif kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
        sizes = pc.binary_length(column.cast(pa.large_binary()))
    else:
        return np.full(len(column), 8, np.int64)
    return sizes.fill_null(0).to_numpy().astype(np.int64)


def _ids(column: pa.Array) -> list[Any]:
    """Bytes are written in hex, unless they are text that the writer did not mark as such."""
    is_fixed = pa.types.is_fixed_size_binary(column.type)

    def shown(value: bytes) -> str:
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() and not is_fixed else value.hex()

    return [shown(value) if isinstance(value, bytes) else value for value in _values(column)]


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # Python has no nanoseconds.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return list(column.to_pylist())
