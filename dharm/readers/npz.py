"""A sparse matrix from `scipy.sparse.save_npz`, streamed from the archive. No pickle is read."""

import contextlib
import functools
import math
import struct
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.files import InputFile
from dharm.readers.matrices import (
    MOST_COLUMNS,
    MOST_DOCUMENTS,
    PIECE_ENTRIES,
    Block,
    Cells,
    Entries,
    Matrix,
    at_hand,
    blocks_by_row,
    check_filled,
    check_shape,
    check_type,
    cut_window,
)
from dharm.readers.sections import Workers


def open_matrix(file: InputFile) -> Matrix:
    with _archive(file) as archive:
        layout = _Member(archive, "format").take(1).astype(str)[0]
        member = _Member(archive, "shape", whole=True)
        shape = tuple(member.take(min(member.left, 8)).tolist())
        data = _Member(archive, "data")
        check_type(str(file), data.dtype)
        packed = any(info.compress_type != zipfile.ZIP_STORED for info in archive.infolist())
    stream = file if packed or file.is_compressed() or layout != "csr" else None
    check_shape(str(file), shape)
    check_filled(str(file), shape[0], data.left)
    if layout not in ("csr", "csc", "coo"):
        raise InputError(f"{file} has the layout {layout}; save matrix.tocsr() instead")
    if layout == "csr":
        return Matrix(
            str(file), shape[1], lambda workers: _csr_blocks(file, shape[0], workers), stream
        )
    entries = _csc_entries if layout == "csc" else _coo_entries
    return Matrix(
        str(file), shape[1], lambda _: blocks_by_row(shape[0], entries(file, shape)), stream
    )


@contextlib.contextmanager
def _archive(file: InputFile) -> Iterator[zipfile.ZipFile]:
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        try:
            yield archive
        except InputError:
            raise
        except (KeyError, ValueError, NotImplementedError, RuntimeError) as error:
            raise InputError(
                f"{file} is not a sound sparse matrix ({error.args[0]}); "
                "write it with scipy.sparse.save_npz"
            ) from error


class _Member:
    """One array of the archive, read flat from front to back."""

    def __init__(self, archive: zipfile.ZipFile, name: str, whole: bool = False) -> None:
        self.name, self.stream = name, archive.open(f"{name}.npy")
        old = npy.read_magic(self.stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, _, self.dtype = read_header(self.stream)
        self.left = math.prod(shape)
        if self.dtype.hasobject or self.dtype.itemsize > 64:
            raise ValueError(f"{name} holds pickled objects, which are never loaded")
        if whole and self.dtype.kind not in "iu":
            raise ValueError(f"{name} does not hold whole numbers")

    def claim(self, count: int) -> None:
        if count > self.left or count > 2 * MOST_COLUMNS:
            raise ValueError(f"{count:,} values of {self.name} are needed, {self.left:,} are left")
        self.left -= count

    def take(self, count: int) -> NDArray[Any]:
        self.claim(count)
        return np.frombuffer(self.stream.read(count * self.dtype.itemsize), self.dtype, count)


def _pointers(member: _Member, before: NDArray[Any], count: int) -> NDArray[np.int64]:
    pointers = np.concatenate([before, member.take(count).astype(np.int64)])
    if (np.diff(pointers) < 0).any():
        raise ValueError("indptr is not in ascending order")
    return pointers


def _compressed(archive: zipfile.ZipFile, length: int) -> tuple[_Member, _Member, _Member]:
    """indptr, past its leading zero; indices; and data."""
    indptr, indices = (_Member(archive, name, whole=True) for name in ("indptr", "indices"))
    if indptr.left != length + 1 or indptr.take(1)[0] != 0:
        raise ValueError(f"indptr must hold {length + 1:,} values, starting with 0")
    return indptr, indices, _Member(archive, "data")


def _csr_blocks(file: InputFile, rows: int, workers: Workers | None) -> Iterator[Block]:
    with _archive(file) as archive:
        indptr, indices, data = _compressed(archive, rows)
        places = _places(file, archive, [indices, data], workers) if workers else None

        def entries(start: int, stop: int) -> Callable[[], Cells]:
            if places is None:
                return at_hand(indices.take(stop - start), data.take(stop - start))
            indices.claim(stop - start)
            data.claim(stop - start)
            return functools.partial(_read_cells, file, places, start, stop)

        window = np.zeros(1, np.int64)
        while indptr.left:
            window = _pointers(indptr, window[-1:], min(indptr.left, MOST_DOCUMENTS))
            yield from cut_window(window, entries)
        if data.left:
            raise ValueError(f"{data.left:,} values belong to no row")


class _Place(NamedTuple):
    offset: int  # of a member's first value in the file
    dtype: np.dtype[Any]


def _places(
    file: InputFile, archive: zipfile.ZipFile, members: list[_Member], workers: Workers
) -> list[_Place] | None:
    """Where workers can read the members' values themselves, if they can."""
    infos = [archive.getinfo(f"{member.name}.npy") for member in members]
    if file.is_compressed() or any(info.compress_type != zipfile.ZIP_STORED for info in infos):
        return None
    if not all(list(workers.map(functools.partial(_verify, file), [m.name for m in members]))):
        file.note_unseen()
        return None
    places = []
    for member, info in zip(members, infos, strict=True):
        # A local header has 30 bytes, of which the last four give the lengths of two more fields.
        lengths = struct.unpack("<HH", file.bytes_at(info.header_offset + 26, 4))
        offset = info.header_offset + 30 + sum(lengths) + member.stream.tell()
        places.append(_Place(offset, member.dtype))
    return places


def _verify(file: InputFile, name: str) -> bool:
    """Whether the file is in sight. Only reading a member to its end checks its CRC."""
    if not file.is_in_sight():
        return False
    with _archive(file) as archive:
        member = _Member(archive, name)
        while member.left:
            member.take(min(member.left, PIECE_ENTRIES))
    return True


def _read_cells(file: InputFile, places: list[_Place], start: int, stop: int) -> Cells:
    if not file.is_in_sight():
        raise file.changed()
    indices, data = (
        np.frombuffer(
            file.bytes_at(at + start * kind.itemsize, (stop - start) * kind.itemsize), kind
        )
        for at, kind in places
    )
    return indices, data


def _csc_entries(file: InputFile, shape: tuple[int, ...]) -> Iterator[Entries]:
    with _archive(file) as archive:
        indptr, indices, data = _compressed(archive, shape[1])
        pointers = _pointers(indptr, np.zeros(1, np.int64), shape[1])
        for start in range(0, pointers[-1], PIECE_ENTRIES):
            places = np.arange(start, min(start + PIECE_ENTRIES, pointers[-1]))
            columns = np.searchsorted(pointers, places, side="right") - 1
            yield _within(shape, indices.take(len(places)), columns, data.take(len(places)))


def _coo_entries(file: InputFile, shape: tuple[int, ...]) -> Iterator[Entries]:
    with _archive(file) as archive:
        data = _Member(archive, "data")
        stacked = "coords.npy" in archive.namelist()
        names = ("coords", "coords") if stacked else ("row", "col")
        rows, columns = (_Member(archive, name, whole=True) for name in names)
        if stacked:
            columns.stream.seek(data.left * columns.dtype.itemsize, 1)
        while count := min(data.left, PIECE_ENTRIES):
            yield _within(shape, rows.take(count), columns.take(count), data.take(count))


def _within(shape: tuple[int, ...], *entries: NDArray[Any]) -> Entries:
    for places, length in zip(entries[:2], shape, strict=True):
        if places.min() < 0 or places.max() >= length:
            raise ValueError(f"an entry lies outside its {shape[0]:,} × {shape[1]:,} cells")
    return entries[0], entries[1], entries[2]
