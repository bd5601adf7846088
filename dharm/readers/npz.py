"""A sparse matrix from `scipy.sparse.save_npz`, streamed from the archive. No pickle is read."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.files import InputFile
from dharm.readers.matrices import (
    MOST_COLUMNS,
    MOST_DOCUMENTS,
    PIECE_ENTRIES,
    Entries,
    Matrix,
    RowBlock,
    at_hand,
    blocks_by_row,
    check_type,
    cut_window,
)


def open_npz(file: InputFile) -> Matrix:
    with _archive(file := file.seekable()) as archive:
        layout = _StoredArray(archive, "format").take(1).astype(str)[0]
        member = _StoredArray(archive, "shape", whole=True)
        shape = tuple(member.take(min(member.left, 8)).tolist())
        data = _StoredArray(archive, "data")
    check_type(str(file), data.dtype)
    if layout == "csr":
        return Matrix(str(file), shape, lambda: _csr_blocks(file, shape[0]), data.left)
    if entries := {"csc": _csc_entries, "coo": _coo_entries}.get(layout):
        return Matrix(
            str(file), shape, lambda: blocks_by_row(shape[0], entries(file, shape)), data.left
        )
    raise InputError(f"{file} has the layout {layout}; save matrix.tocsr() instead")


@contextlib.contextmanager
def _archive(file: InputFile) -> Iterator[zipfile.ZipFile]:
    with file.opened_as("a sparse matrix", "write it with scipy.sparse.save_npz") as stream:
        yield zipfile.ZipFile(stream)


class _StoredArray:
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

    def take(self, count: int) -> NDArray[Any]:
        if count > self.left or count > 2 * MOST_COLUMNS:
            raise ValueError(f"{count:,} values of {self.name} are needed, {self.left:,} are left")
        self.left -= count
        return np.frombuffer(self.stream.read(count * self.dtype.itemsize), self.dtype, count)


def _pointers(member: _StoredArray, before: NDArray[Any], count: int) -> NDArray[np.int64]:
    pointers = np.concatenate([before, member.take(count).astype(np.int64)])
    if (np.diff(pointers) < 0).any():
        raise ValueError("indptr is not in ascending order")
    return pointers


def _compressed(
    archive: zipfile.ZipFile, length: int
) -> tuple[_StoredArray, _StoredArray, _StoredArray]:
    """indptr, past its leading zero; indices; and data."""
    indptr, indices = (_StoredArray(archive, name, whole=True) for name in ("indptr", "indices"))
    if indptr.left != length + 1 or indptr.take(1)[0] != 0:
        raise ValueError(f"indptr must hold {length + 1:,} values, starting with 0")
    return indptr, indices, _StoredArray(archive, "data")


def _csr_blocks(file: InputFile, rows: int) -> Iterator[RowBlock]:
    with _archive(file) as archive:
        indptr, indices, data = _compressed(archive, rows)
        window = np.zeros(1, np.int64)
        while indptr.left:
            window = _pointers(indptr, window[-1:], min(indptr.left, MOST_DOCUMENTS))
            yield from cut_window(
                window, lambda a, b: at_hand(indices.take(b - a), data.take(b - a))
            )
        if data.left:
            raise ValueError(f"{data.left:,} values belong to no row")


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
        data = _StoredArray(archive, "data")
        stacked = "coords.npy" in archive.namelist()
        names = ("coords", "coords") if stacked else ("row", "col")
        rows, columns = (_StoredArray(archive, name, whole=True) for name in names)
        if stacked:
            columns.stream.seek(data.left * columns.dtype.itemsize, 1)
        while count := min(data.left, PIECE_ENTRIES):
            yield _within(shape, rows.take(count), columns.take(count), data.take(count))


def _within(shape: tuple[int, ...], *entries: NDArray[Any]) -> Entries:
    for places, length in zip(entries[:2], shape, strict=True):
        if places.min() < 0 or places.max() >= length:
            raise ValueError(f"an entry lies outside its {shape[0]:,} × {shape[1]:,} cells")
    return entries[0], entries[1], entries[2]
