"""Matrix Market and UCI's bag-of-words: a header, and then a document, a word and a count a line.

SciPy's reader would hold all the entries.
"""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.files import InputFile
from dharm.readers.matrices import (
    Entries,
    Matrix,
    bad_count,
    blocks_by_row,
    check_filled,
    check_shape,
    wrong_counts,
)

_LINES_TRIED = 50_000


@dataclass(frozen=True)
class _MatrixHeader:
    rows: int
    columns: int
    entries: int
    numbers: int  # on a line: 3 with a value, 2 for a pattern of ones, 1 for a dense matrix
    symmetric: bool
    line: int  # the last of the header
    starts: tuple[int, int] = (1, 1)  # the numbers of the first row and column
    advice: str = ""  # for an entry outside them


def open_mtx(file: InputFile) -> Matrix:
    return _matrix(file, _read_header(file))


def open_uci(file: InputFile) -> Matrix:
    """The numbers of documents, words and entries stand on three lines."""
    lines = ((number, text.strip()) for number, text in file.filled_lines())
    sizes, line = [], 0
    for what in ("documents", "words", "entries"):
        line, text = next(lines, (line + 1, ""))
        if not (text.isdecimal() and len(text) < 20):
            raise InputError(
                f"{file}, line {line}: expected the number of {what}, not {text[:60]!r}; "
                "the file may be cut off, or not be UCI bag-of-words (see --format)"
            )
        sizes.append(int(text))
    advice = "; --ids-from says whether words are numbered from 0 or 1"
    header = _MatrixHeader(sizes[0], sizes[1], sizes[2], 3, False, line, advice=advice)
    first = [text for _, text in islice(lines, _LINES_TRIED)]
    return _matrix(file, replace(header, starts=_starts(first, header, file.ids_from)))


def _starts(lines: list[str], header: _MatrixHeader, ids_from: int | None) -> tuple[int, int]:
    """From 1, unless the first entries have a 0. Words then follow documents, if they can."""
    with contextlib.suppress(ValueError):
        rows, columns, _ = _numbers(lines, 3).T
        first_row = int(0 not in rows)
        first_column = 0 if 0 in columns else 1 if header.columns in columns else first_row
        return first_row, first_column if ids_from is None else ids_from
    return 1, 1


def _matrix(file: InputFile, header: _MatrixHeader) -> Matrix:
    check_shape(str(file), (header.rows, header.columns))
    check_filled(str(file), header.rows, header.entries)
    return Matrix(
        str(file), header.columns, lambda: blocks_by_row(header.rows, _entries(file, header))
    )


def _read_header(file: InputFile) -> _MatrixHeader:
    lines = file.filled_lines()
    line, banner = next(lines, (1, ""))
    numbers, symmetric = _read_banner(f"{file}, line {line}", banner)
    line, text = next((pair for pair in lines if not pair[1].lstrip().startswith("%")), (line, ""))
    sizes = [int(size) if size.isdecimal() and len(size) < 20 else -1 for size in text.split()]
    if len(sizes) != (2 if numbers == 1 else 3) or min(sizes) < 0:
        raise InputError(
            f"{file}, line {line}: expected the numbers of rows, columns and entries, "
            f"not {text[:60]!r}; the file may be cut off"
        )
    if symmetric and sizes[0] != sizes[1]:
        raise InputError(f"{file}, line {line}: a symmetric matrix must be square")
    entries = sizes[0] * sizes[1] if numbers == 1 else sizes[2]
    return _MatrixHeader(sizes[0], sizes[1], entries, numbers, symmetric, line)


def _read_banner(place: str, banner: str) -> tuple[int, bool]:
    match banner.lower().split():
        case ["%%matrixmarket", "matrix", "array", "real" | "integer", "general"]:
            return 1, False
        case [
            "%%matrixmarket",
            "matrix",
            "coordinate",
            "real" | "double" | "integer" | "unsigned-integer" | "pattern" as values,
            "general" | "symmetric" as symmetry,
        ]:
            return 2 if values == "pattern" else 3, symmetry == "symmetric"
    raise InputError(
        f"{place}: {banner[:60]!r} is not a Matrix Market header for counts; "
        "expected '%%MatrixMarket matrix coordinate real general'"
    )


def _entries(file: InputFile, header: _MatrixHeader) -> Iterator[Entries]:
    first, count = 1, 0
    for block in file.line_blocks():
        skipped = max(0, header.line + 1 - first)
        try:
            entries = _parse(block[skipped:], header, count)
        except ValueError:
            raise _first_fault(file, block[skipped:], first + skipped, header) from None
        first, count = first + len(block), count + len(entries[0])
        yield entries
        if header.symmetric:
            rows, columns, values = (part[entries[0] != entries[1]] for part in entries)
            yield columns, rows, values
    if count != header.entries:
        raise InputError(
            f"{file}: line {header.line} promises {header.entries:,} entries, but the file has "
            f"{count:,}; it may be cut off, or its header is wrong"
        )


def _parse(lines: list[str], header: _MatrixHeader, before: int) -> Entries:
    """The entries on some lines. A ValueError says what is wrong, but not where."""
    table = _numbers(lines, header.numbers)
    values = np.ones(len(table)) if header.numbers == 2 else table[:, -1]
    if (wrong := wrong_counts(values)).any():
        raise ValueError(bad_count(values[wrong.argmax()]))
    if header.numbers == 1:
        columns, rows = np.divmod(before + np.arange(len(table)), max(1, header.rows))
        return rows, columns, values
    places, (row, column) = table[:, :2] - header.starts, header.starts
    inside = (places >= 0) & (places < (header.rows, header.columns))
    if not (inside & (places == np.floor(places))).all():
        raise ValueError(
            f"the header allows rows {row} to {row + header.rows - 1:,} and columns {column} to "
            f"{column + header.columns - 1:,}{header.advice}"
        )
    return places[:, 0], places[:, 1], values


def _numbers(lines: list[str], width: int) -> NDArray[Any]:
    try:
        with warnings.catch_warnings(action="ignore"):
            table = np.loadtxt(lines, comments="%", ndmin=2)
        if not table.size or table.shape[1] == width:
            return table.reshape(-1, width)
    except ValueError:
        pass
    raise ValueError(f"expected {width} numbers; mend the line, or copy the file again")


def _first_fault(
    file: InputFile, lines: list[str], first: int, header: _MatrixHeader
) -> InputError:
    """Halve the lines until the first wrong one stands alone."""
    half = max(1, len(lines) // 2)
    try:
        _parse(lines[:half], header, 0)
    except ValueError as error:
        if half == 1:
            return InputError(f"{file}, line {first} ({lines[0].strip()[:60]!r}): {error}")
        return _first_fault(file, lines[:half], first, header)
    return _first_fault(file, lines[half:], first + half, header)
