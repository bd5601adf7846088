"""The size that an Arrow file unpacks to, which pyarrow tells only after unpacking it.

The headers are FlatBuffers, with the fields numbered as in Arrow's Message.fbs and File.fbs.
Damage gives a ValueError or a `struct.error`.
"""

import io
import struct
from collections.abc import Iterator
from typing import IO

FEATHER_START = b"ARROW1"
_CONTINUATION = b"\xff\xff\xff\xff"
_DICTIONARY, _RECORDS = 2, 3  # kinds of message


def unpacked_sizes(stream: IO[bytes]) -> Iterator[int]:
    """The bytes of each compressed buffer, and a byte for each row, which may need no buffer."""
    stream.seek(0)
    if stream.read(len(FEATHER_START)) == FEATHER_START:
        for start in _listed_messages(stream):
            stream.seek(start)
            yield from _sizes_in(_header(stream), stream)
        return
    stream.seek(0)
    while header := _header(stream):
        yield from _sizes_in(header, stream)


def _listed_messages(stream: IO[bytes]) -> list[int]:
    """Where the footer says that the dictionaries and the batches begin."""
    end = stream.seek(-4 - len(FEATHER_START), io.SEEK_END)
    stream.seek(end - (size := _number("<I", stream.read(4), 0)))
    root = _target(footer := stream.read(size), 0)
    return [
        _number("<Q", footer, at) for field in (2, 3) for at in _entries(footer, root, field, 24)
    ]


def _header(stream: IO[bytes]) -> bytes:
    """Of the message that comes next. It is empty at the end of a stream."""
    if (size := stream.read(4)) == _CONTINUATION:
        size = stream.read(4)
    return stream.read(min(_number("<I", size, 0), 1 << 26))


def _sizes_in(header: bytes, stream: IO[bytes]) -> Iterator[int]:
    """The stream stands before the message's body, and is left after it."""
    body, message = stream.tell(), _target(header, 0)
    if (kind := _scalar("B", header, message, 1)) in (_DICTIONARY, _RECORDS):
        batch = _target(header, _field(header, message, 2))
        batch = _target(header, _field(header, batch, 1)) if kind == _DICTIONARY else batch
        yield _scalar("<Q", header, batch, 0)
        is_compressed = _field(header, batch, 3)
        for at in _entries(header, batch, 2, 16) if is_compressed else ():
            start, size = struct.unpack_from("<QQ", header, at)
            if size:
                stream.seek(body + start)
                yield max(0, _number("<q", stream.read(8), 0))  # -1 if it is stored as it is
    stream.seek(body + _scalar("<Q", header, message, 3))


def _number(form: str, data: bytes, at: int) -> int:
    return int(struct.unpack_from(form, data, at)[0])


def _target(data: bytes, pointer: int) -> int:
    return pointer + _number("<I", data, pointer)


def _field(data: bytes, table: int, number: int) -> int:
    """Where a field of a table is, or 0 if it is left out."""
    places, slot = table - _number("<i", data, table), 4 + 2 * number
    offset = _number("<H", data, places + slot) if slot < _number("<H", data, places) else 0
    return offset and table + offset


def _scalar(form: str, data: bytes, table: int, number: int) -> int:
    return _number(form, data, at) if (at := _field(data, table, number)) else 0


def _entries(data: bytes, table: int, number: int, width: int) -> range:
    """Where each struct of a field that is a vector begins."""
    if not (pointer := _field(data, table, number)):
        return range(0)
    first = _target(data, pointer) + 4
    return range(first, first + width * _number("<I", data, first - 4), width)
