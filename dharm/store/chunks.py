"""zarr arrays as files. zarr makes the metadata in memory, and each file is written whole.

Chunks are coded directly, which spares zarr's event loop and a Python object a string.
"""

import functools
import json
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zarr
from numcodecs import Blosc, VLenUTF8
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from dharm.store.locations import join, read_file, replace_file

Array: TypeAlias = NDArray[Any] | pa.Array  # numbers of any shape, or strings

_CHUNK_BYTES = 8 << 20  # The copies that coding makes of it stay in the cache.
_CHUNK_STRINGS = 1 << 20


def write_group(location: str, attributes: dict[str, Any]) -> None:
    _write_metadata(location, {"attributes": attributes, "zarr_format": 3, "node_type": "group"})


def write_array(location: str, array: Array, attributes: dict[str, Any]) -> None:
    shape, chunk = _shapes(array)
    grid = {"name": "regular", "configuration": {"chunk_shape": chunk}}
    own = {"shape": shape, "chunk_grid": grid, "attributes": attributes}
    dtype = str if isinstance(array, pa.Array) else array.dtype
    _write_metadata(location, _metadata_for(dtype) | own)
    for name, rows in _chunks(shape, chunk):
        replace_file(join(location, name), _encoded(array[rows], chunk))


def in_parts(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """The rows of each chunk, in order and as they are stored. No large array is copied whole."""
    for _, rows in _chunks(*_shapes(values)):
        yield np.ascontiguousarray(values[rows], values.dtype.newbyteorder("<"))


@functools.cache
def _metadata_for(dtype: Any) -> dict[str, Any]:
    """What zarr writes for an array of this type."""
    files: dict[str, Any] = {}
    codec = BloscCodec(cname="lz4", shuffle="noshuffle" if dtype is str else "shuffle")
    zarr.create_array(zarr.storage.MemoryStore(files), shape=(1,), dtype=dtype, compressors=codec)
    return dict(json.loads(files["zarr.json"].to_bytes()))


def _write_metadata(location: str, metadata: dict[str, Any]) -> None:
    replace_file(join(location, "zarr.json"), json.dumps(metadata).encode())


def _encoded(part: Array, chunk: tuple[int, ...]) -> bytes:
    """A chunk as zarr's codecs give it. The last one is filled up to full size."""
    if isinstance(part, pa.Array):
        return bytes(Blosc("lz4", 5, Blosc.NOSHUFFLE).encode(_vlen_utf8(part, chunk[0])))
    if part.shape != chunk:
        part = np.concatenate([part, np.zeros((chunk[0] - len(part), *chunk[1:]), part.dtype)])
    little = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
    return bytes(Blosc("lz4", 5, Blosc.SHUFFLE).encode(little))


def _vlen_utf8(strings: pa.Array, count: int) -> bytes:
    """The count, then each string after its length, all numbers in four bytes."""
    texts = strings.cast(pa.binary()).fill_null(b"")
    lengths = pa.py_buffer(pc.binary_length(texts).to_numpy().astype("<u4"))
    heads = pa.Array.from_buffers(pa.binary(4), len(texts), [None, lengths]).cast(pa.binary())
    _, ends, body = pc.binary_join_element_wise(heads, texts, b"").buffers()
    size = np.frombuffer(ends, np.int32)[len(texts)]
    return b"".join([count.to_bytes(4, "little"), body[:size], bytes(4 * (count - len(texts)))])


def _shapes(array: Array) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of an array and of its chunks: whole rows, and at least one."""
    if isinstance(array, pa.Array):
        return (len(array),), (max(min(len(array), _CHUNK_STRINGS), 1),)
    if not array.shape:
        return (), ()
    rows, *others = (max(1, length) for length in array.shape)
    most = max(1, _CHUNK_BYTES // (array.itemsize * math.prod(others)))
    return array.shape, (min(rows, most), *others)


def _chunks(shape: tuple[int, ...], chunk: tuple[int, ...]) -> list[tuple[str, Any]]:
    """Each chunk's file and rows."""
    if not shape:
        return [("c", ...)]
    starts = range(0, shape[0] if all(shape) else 0, chunk[0])
    others = "/0" * (len(shape) - 1)
    return [(f"c/{n}{others}", slice(at, at + chunk[0])) for n, at in enumerate(starts)]


def read_metadata(location: str) -> Any:
    return json.loads(_content(join(location, "zarr.json")))


def read_array(location: str) -> tuple[Array, dict[str, Any]]:
    """An array that `write_array` wrote, and its attributes. Damage may raise anything."""
    metadata = read_metadata(location)
    shape = tuple(metadata["shape"])
    chunk = tuple(metadata["chunk_grid"]["configuration"]["chunk_shape"])
    files = [join(location, name) for name, _ in _chunks(shape, chunk)]
    if metadata["data_type"] == "string":
        strings = [_strings(_decompressed(file)) for file in files] or [pa.array([], pa.string())]
        return pa.concat_arrays(strings)[: shape[0]], metadata["attributes"]
    dtype = np.dtype(metadata["data_type"]).newbyteorder("<")
    # The last chunk is stored at full size.
    parts = np.empty((len(files), math.prod(chunk)), dtype)
    for file, part in zip(files, parts, strict=True):
        _decompressed(file, part)
    return parts.ravel()[: math.prod(shape)].reshape(shape), metadata["attributes"]


def _content(location: str) -> bytes:
    if (content := read_file(location)) is None:
        raise ValueError("it is missing")
    return content


def _decompressed(location: str, out: NDArray[Any] | None = None) -> Any:
    content = _content(location)
    # Blosc trusts the length in its header, and would read beyond a file that is cut off.
    if len(content) < 16 or int.from_bytes(content[12:16], "little") != len(content):
        raise ValueError("a chunk is cut off")
    if out is not None and int.from_bytes(content[4:8], "little") != out.nbytes:
        raise ValueError("a chunk has the wrong size")
    return Blosc().decode(content, out)


def _strings(content: bytes) -> pa.Array:
    """The reverse of `_vlen_utf8`.

    The length of a string of 1 to 255 bytes shows as three zeros after a byte that is not zero.
    Where the lengths so found do not lead from one to the next, the codec does the work.
    """
    body = np.frombuffer(content, np.uint8, offset=4)
    zero = body == 0
    heads = np.flatnonzero(~zero[:-3] & zero[1:-2] & zero[2:-1] & zero[3:])
    bounds = np.concatenate([[0], heads + 4 + body[heads]])
    counted = len(heads) == int.from_bytes(content[:4], "little")
    if not (counted and np.array_equal(bounds, np.append(heads, len(body)))):
        return pa.array(VLenUTF8().decode(content), pa.string())
    # Lengths and strings alternate in this array, and every second entry is taken.
    offsets = np.append(np.column_stack([heads, heads + 4]), len(body)).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(body)]
    mixed = pa.Array.from_buffers(pa.binary(), 2 * len(heads), buffers)
    return mixed.take(np.arange(1, len(mixed), 2)).view(pa.string())
