"""zarr arrays as files. zarr makes the metadata in memory, and each file is written whole.

Chunks are coded directly, which spares zarr's event loop and a Python object a string.
"""

import functools
import json
import math
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import zarr
from numcodecs import Blosc, VLenUTF8
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from dharm.store.locations import join, read_file, replace_file

Array: TypeAlias = NDArray[Any] | pa.Array  # numbers of any shape, or strings

_CHUNK_BYTES = 32 << 20
_CHUNK_STRINGS = 1 << 20


def write_group(location: str, attributes: dict[str, Any]) -> None:
    _write_metadata(location, {"attributes": attributes, "zarr_format": 3, "node_type": "group"})


def write_array(location: str, array: Array, attributes: dict[str, Any]) -> None:
    strings = isinstance(array, pa.Array)
    values = array.to_numpy(zero_copy_only=False) if strings else np.asarray(array)  # type: ignore[union-attr]
    chunk = _chunk_shape(values)
    grid = {"name": "regular", "configuration": {"chunk_shape": chunk}}
    own = {"shape": values.shape, "chunk_grid": grid, "attributes": attributes}
    _write_metadata(location, _metadata_for(str if strings else values.dtype) | own)
    for name, rows in _chunks(values.shape, chunk):
        replace_file(join(location, name), _encoded(values[rows], chunk))


@functools.cache
def _metadata_for(dtype: Any) -> dict[str, Any]:
    """What zarr writes for an array of this type."""
    files: dict[str, Any] = {}
    codec = BloscCodec(cname="lz4", shuffle="noshuffle" if dtype is str else "shuffle")
    zarr.create_array(zarr.storage.MemoryStore(files), shape=(1,), dtype=dtype, compressors=codec)
    return dict(json.loads(files["zarr.json"].to_bytes()))


def _write_metadata(location: str, metadata: dict[str, Any]) -> None:
    replace_file(join(location, "zarr.json"), json.dumps(metadata).encode())


def _encoded(part: NDArray[Any], chunk: tuple[int, ...]) -> bytes:
    """A chunk as zarr's codecs give it. The last one is filled up to full size."""
    strings = part.dtype == object
    if part.shape != chunk:
        rest = np.full((chunk[0] - len(part), *chunk[1:]), "" if strings else 0, part.dtype)
        part = np.concatenate([part, rest])
    if strings:
        return bytes(Blosc("lz4", 5, Blosc.NOSHUFFLE).encode(VLenUTF8().encode(part)))
    little = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
    return bytes(Blosc("lz4", 5, Blosc.SHUFFLE).encode(little))


def _chunk_shape(values: NDArray[Any]) -> tuple[int, ...]:
    """Whole rows, and as few chunks as stay clear of the codec's size limit."""
    shape = tuple(max(1, length) for length in values.shape)
    if not shape:
        return ()
    row_bytes = values.itemsize * math.prod(shape[1:])
    rows = _CHUNK_STRINGS if values.dtype == object else max(1, _CHUNK_BYTES // row_bytes)
    return (min(shape[0], rows), *shape[1:])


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
    parts = ((rows, _decompress(join(location, name))) for name, rows in _chunks(shape, chunk))
    if metadata["data_type"] == "string":
        strings = [_strings(content) for _, content in parts] or [pa.array([], pa.string())]
        return pa.concat_arrays(strings)[: shape[0]], metadata["attributes"]
    values = np.empty(shape, np.dtype(metadata["data_type"]).newbyteorder("<"))
    for rows, content in parts:
        part = values[rows]  # The last chunk is stored at full size.
        part[...] = np.frombuffer(content, values.dtype, part.size).reshape(part.shape)
    return values, metadata["attributes"]


def _content(location: str) -> bytes:
    if (content := read_file(location)) is None:
        raise ValueError("it is missing")
    return content


def _decompress(location: str) -> bytes:
    content = _content(location)
    # Blosc trusts the length in its header, and would read beyond a file that is cut off.
    if len(content) < 16 or int.from_bytes(content[12:16], "little") != len(content):
        raise ValueError("a chunk is cut off")
    return bytes(Blosc().decode(content))


def _strings(content: bytes) -> pa.Array:
    """vlen-utf8: a count, then each string after its length, all numbers in four bytes.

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
