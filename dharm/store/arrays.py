"""A zarr group of named arrays, written once and checked whenever it is read.

Every array carries a checksum. It covers the array's name and the checksum of the whole group too:
any few arrays can be read and checked alone, and one that comes from another group is noticed.
"""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from dharm.errors import DharmError, InputError
from dharm.store import chunks
from dharm.store.chunks import Array
from dharm.store.locations import join


def write_arrays(
    location: str,
    arrays: Mapping[str, Array],
    attributes: Mapping[str, Any] | None = None,
    annotations: Mapping[str, Mapping[str, Any]] | None = None,
) -> str:
    """Write a group and return its checksum. Writing the same group again harms no reader.

    A name with slashes makes subgroups. `attributes` is JSON that `read_arrays` gives back.
    `annotations` are zarr attributes for other programs, by the path of an array or a group.
    """
    annotations = annotations or {}
    digests = {name: digest_of(array) for name, array in arrays.items()}
    record = {"arrays": digests, "attributes": json.loads(json.dumps(attributes or {}))}
    checksum = checksum_of(record)
    own = {**annotations.get("", {}), "dharm": record, "checksum": checksum}
    chunks.write_group(location, own)
    for path in _subgroups(arrays):
        chunks.write_group(join(location, path), dict(annotations.get(path, {})))
    for name, array in arrays.items():
        checked = {"checksum": checksum_of([checksum, name, digests[name]])}
        chunks.write_array(join(location, name), array, {**annotations.get(name, {}), **checked})
    return checksum


def read_arrays(
    location: str, names: Iterable[str] | None = None, *, remedy: str = "restore it from a copy"
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The named arrays of a group (all by default), and its attributes.

    Strings come as Arrow arrays and numbers as NumPy arrays. `remedy` ends the error for damage.
    """
    with _damage(location, "its list of arrays", remedy):
        own = chunks.read_metadata(location)["attributes"]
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
    for name in names:
        with _damage(location, f"array {name}", remedy):
            arrays[name], attributes = chunks.read_array(join(location, name))
            if checksum_of([checksum, name, digest_of(arrays[name])]) != attributes["checksum"]:
                raise ValueError("the checksum does not match")
    return arrays


def checksum_of(value: Any) -> str:
    """The checksum of anything that JSON can hold."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


@contextlib.contextmanager
def _damage(location: str, part: str, remedy: str) -> Iterator[None]:
    """Tell damage, which the codecs report in many ways, from storage that fails to answer."""
    try:
        yield
    except (DharmError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{location} is damaged ({part}: {error}); {remedy}") from error


def _subgroups(names: Iterable[str]) -> list[str]:
    paths = [name.split("/") for name in names]
    return sorted({"/".join(path[:end]) for path in paths for end in range(1, len(path))})


def digest_of(array: Array) -> str:
    if isinstance(array, pa.Array):
        return _digest_strings(array.cast(pa.string()))
    digest = xxhash.xxh3_64(f"{array.dtype.newbyteorder('<').str}{array.shape}".encode())
    for part in chunks.in_parts(array):
        digest.update(part.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _digest_strings(strings: pa.Array) -> str:
    digest = xxhash.xxh3_64(f"string({len(strings)},)".encode())
    if len(strings):
        _, offsets, text = strings.buffers()
        ends = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
        digest.update(np.diff(ends).astype("<i4").tobytes())
        digest.update(memoryview(text or b"")[ends[0] : ends[-1]])
    return digest.hexdigest()
