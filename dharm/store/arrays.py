"""A zarr group of named arrays, written once and checked whenever it is read.

zarr reads a missing chunk as zeros, so every array carries a checksum. It covers the array's name
and the checksum of the whole group too: any few arrays can be read and checked alone, and one
that comes from another group is noticed.
"""

import contextlib
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from dharm.errors import DharmError, InputError
from dharm.store.locations import is_local, storage_errors

Array = NDArray[Any] | pa.Array  # numbers of any shape, or strings

_CHUNK_BYTES = 32 << 20
_CHUNK_STRINGS = 1 << 20


def write_arrays(
    location: str,
    arrays: Mapping[str, Array],
    attributes: Mapping[str, Any] | None = None,
    annotations: Mapping[str, Mapping[str, Any]] | None = None,
) -> str:
    """Write a new group and return its checksum.

    A name with slashes makes subgroups. `attributes` is JSON that `read_arrays` gives back.
    `annotations` are zarr attributes for other programs, by the path of an array or a group.
    """
    annotations = annotations or {}
    digests = {name: _digest(array) for name, array in arrays.items()}
    record = {"arrays": digests, "attributes": json.loads(json.dumps(attributes or {}))}
    checksum = checksum_of(record)
    with storage_errors(location, "write"):
        store = _store(location, read_only=False)
        own = {**annotations.get("", {}), "dharm": record, "checksum": checksum}
        zarr.create_group(store, attributes=own, zarr_format=3)
        for path in _subgroups(arrays):
            zarr.create_group(store, path=path, attributes=dict(annotations.get(path, {})))
        for name, array in arrays.items():
            seal = checksum_of([checksum, name, digests[name]])
            _write_array(store, name, array, {**annotations.get(name, {}), "checksum": seal})
    return checksum


def read_arrays(
    location: str, names: Iterable[str] | None = None, *, remedy: str = "restore it from a copy"
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The named arrays of a group (all by default), and its attributes.

    Strings come as Arrow arrays and numbers as NumPy arrays. `remedy` ends the error for damage.
    """
    with _damage(location, "its list of arrays", remedy):
        store = _store(location, read_only=True)
        own: Any = zarr.open_group(store, mode="r", zarr_format=3, use_consolidated=False).attrs
        record, checksum = own["dharm"], own["checksum"]
        if checksum_of(record) != checksum:
            raise ValueError("the checksum does not match")
    wanted = record["arrays"] if names is None else names
    return read_known(location, wanted, checksum, remedy=remedy), record["attributes"]


def read_known(
    location: str, names: Iterable[str], checksum: str, *, remedy: str
) -> dict[str, Any]:
    """The named arrays of the group that has this checksum. Nothing else is opened."""
    arrays = {}
    with _damage(location, "its folder", remedy):
        store = _store(location, read_only=True)
    for name in names:
        with _damage(location, f"array {name}", remedy):
            stored = zarr.open_array(store, path=name, mode="r", zarr_format=3)
            arrays[name] = _from_stored(np.asarray(stored[...]))
            if checksum_of([checksum, name, _digest(arrays[name])]) != stored.attrs["checksum"]:
                raise ValueError("the checksum does not match")
    return arrays


def checksum_of(value: Any) -> str:
    """The checksum of anything that JSON can hold."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


@contextlib.contextmanager
def _damage(location: str, part: str, remedy: str) -> Iterator[None]:
    """Tell damage, which the codecs report in many ways, from storage that fails to answer."""
    try:
        with storage_errors(location, "read"):
            try:
                yield
            except FileNotFoundError as error:
                raise ValueError("it is missing") from error
    except (DharmError, InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{location} is damaged ({part}: {error}); {remedy}") from error


def _store(location: str, read_only: bool) -> Any:
    if is_local(location):
        return zarr.storage.LocalStore(location, read_only=read_only)
    return zarr.storage.FsspecStore.from_url(location, read_only=read_only)


def _subgroups(names: Iterable[str]) -> list[str]:
    paths = [name.split("/") for name in names]
    return sorted({"/".join(path[:end]) for path in paths for end in range(1, len(path))})


def _write_array(store: Any, name: str, array: Array, attributes: dict[str, Any]) -> None:
    strings = isinstance(array, pa.Array)
    values = np.array(array.to_pylist(), dtype=object) if strings else np.asarray(array)  # type: ignore[union-attr]
    stored = zarr.create_array(
        store,
        name=name,
        shape=values.shape,
        chunks=_chunk_shape(values),
        dtype=str if strings else values.dtype,
        compressors=BloscCodec(cname="lz4", shuffle="noshuffle" if strings else "shuffle"),
        attributes=attributes,
        config={"write_empty_chunks": True},
    )
    stored[...] = values


def _chunk_shape(values: NDArray[Any]) -> tuple[int, ...]:
    """Whole rows, and as few chunks as stay clear of the codec's size limit."""
    shape = tuple(max(1, length) for length in values.shape)
    if not shape:
        return ()
    row_bytes = values.itemsize * math.prod(shape[1:])
    rows = _CHUNK_STRINGS if values.dtype == object else max(1, _CHUNK_BYTES // row_bytes)
    return (min(shape[0], rows), *shape[1:])


def _from_stored(values: NDArray[Any]) -> Array:
    if values.dtype.kind not in "OT":
        return values
    try:
        strings = pa.array(values, pa.string())
    except pa.ArrowException:  # older releases do not know NumPy's string type
        strings = pa.array(values.tolist(), pa.string())
    return strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings


def _digest(array: Array) -> str:
    if isinstance(array, pa.Array):
        return _digest_strings(array.cast(pa.string()))
    values = np.asarray(array)
    values = values.astype(values.dtype.newbyteorder("<"), order="C", copy=False)
    digest = xxhash.xxh3_64(f"{values.dtype.str}{values.shape}".encode())
    digest.update(values.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _digest_strings(strings: pa.Array) -> str:
    digest = xxhash.xxh3_64(f"string({len(strings)},)".encode())
    if len(strings):
        _, offsets, text = strings.buffers()
        ends = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
        digest.update(np.diff(ends).astype("<i4").tobytes())
        digest.update(memoryview(text or b"")[ends[0] : ends[-1]])
    return digest.hexdigest()
