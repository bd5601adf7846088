"""Matrix Market and UCI's bag-of-words: a header, and then a document, a word and a count a line.

SciPy's reader would hold all the entries.
"""

import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.readers.files import InputFile
from dharm.readers.matrices import Entries, Matrix, blocks_by_row, checked_counts
from dharm.readers.rows import BadValue

_LINES_TRIED = 50_000
_BANNER = re.compile(
    "%%matrixmarket matrix (?:(?P<dense>array (?:real|integer) general)|coordinate "
    "(?:real|double|(?:unsigned-)?integer|(?P<ones>pattern)) (?:general|(?P<mirrored>symmetric)))"
)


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
    lines = file.filled_lines()
    line, banner = next(lines, (1, ""))
    if not (kind := _BANNER.fullmatch(" ".join(banner.lower().split()))):
        cause = f"{banner[:60]!r} is not a Matrix Market header for counts"
        raise file.refusal(line, f"{cause}, like '%%MatrixMarket matrix coordinate real general'")
    line, text = next((pair for pair in lines if not pair[1].lstrip().startswith("%")), (line, ""))
    if kind["dense"]:
        rows, columns = _sizes(file, line, text, "rows", "columns")
        return _matrix(file, _MatrixHeader(rows, columns, rows * columns, 1, False, line))
    rows, columns, entries = _sizes(file, line, text, "rows", "columns", "entries")
    numbers, symmetric = 2 if kind["ones"] else 3, bool(kind["mirrored"])
    if symmetric and rows != columns:
        raise file.refusal(line, "a symmetric matrix must be square")
    return _matrix(file, _MatrixHeader(rows, columns, entries, numbers, symmetric, line))


def open_uci(file: InputFile) -> Matrix:
    """The numbers of documents, words and entries stand on three lines."""
    lines, sizes, line = file.filled_lines(), [], 0
    for what in ("documents", "words", "entries"):
        line, text = next(lines, (line + 1, ""))
        sizes += _sizes(file, line, text, what)
    advice = "; --ids-from says whether words are numbered from 0 or 1"
    header = _MatrixHeader(sizes[0], sizes[1], sizes[2], 3, False, line, advice=advice)
    first = [text for _, text in islice(lines, _LINES_TRIED)]
    return _matrix(file, replace(header, starts=_starts(first, header, file.ids_from)))


def _sizes(file: InputFile, line: int, text: str, *names: str) -> list[int]:
    """The numbers on a line of the header."""
    sizes = text.split()
    if len(sizes) != len(names) or not all(size.isdecimal() and len(size) < 20 for size in sizes):
        cause = f"expected the number of {' and of '.join(names)}, not {text.strip()[:60]!r}"
        raise file.refusal(line, f"{cause}; the file may be cut off, or need another --format")
    return list(map(int, sizes))


def _starts(lines: list[str], header: _MatrixHeader, ids_from: int | None) -> tuple[int, int]:
    """From 1, unless the first entries have a 0. Words then follow documents, if they can."""
    with contextlib.suppress(BadValue):
        rows, columns, _ = _numbers(lines, 3).T
        first_row = int(0 not in rows)
        first_column = 0 if 0 in columns else 1 if header.columns in columns else first_row
        return first_row, first_column if ids_from is None else ids_from
    return 1, 1


def _matrix(file: InputFile, header: _MatrixHeader) -> Matrix:
    shape, blocks = (header.rows, header.columns), partial(blocks_by_row, header.rows)
    return Matrix(str(file), shape, lambda: blocks(_entries(file, header)), header.entries)


def _entries(file: InputFile, header: _MatrixHeader) -> Iterator[Entries]:
    first, count = 1, 0
    for block in file.line_blocks():
        skipped = max(0, header.line + 1 - first)
        try:
            entries = _parse(block[skipped:], header, count)
        except BadValue:
            for number, line in enumerate(block[skipped:], first + skipped):
                try:
                    _parse([line], header, 0)
                except BadValue as error:
                    raise file.refusal(number, f"in {line.strip()[:60]!r}, {error}") from None
            raise
        first, count = first + len(block), count + len(entries[0])
        yield entries
        if header.symmetric:
            rows, columns, values = (part[entries[0] != entries[1]] for part in entries)
            yield columns, rows, values
    file.check_count(header.line, "entries", header.entries, count)


def _parse(lines: list[str], header: _MatrixHeader, before: int) -> Entries:
    """The entries on some lines. A BadValue says what is wrong, but not where."""
    table = _numbers(lines, header.numbers)
    values = np.ones(len(table)) if header.numbers == 2 else checked_counts(table[:, -1])
    if header.numbers == 1:
        columns, rows = np.divmod(before + np.arange(len(table)), max(1, header.rows))
        return rows, columns, values
    places, (row, column) = table[:, :2] - header.starts, header.starts
    inside = (places >= 0) & (places < (header.rows, header.columns))
    if not (inside & (places == np.floor(places))).all():
        raise BadValue(
            f"the header allows rows {row} to {row + header.rows - 1:,} and columns {column} to "
            f"{column + header.columns - 1:,}{header.advice}"
        )
    return places[:, 0], places[:, 1], values


def _numbers(lines: list[str], width: int) -> NDArray[Any]:
    with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
        table = np.loadtxt(lines, comments="%", ndmin=2)
        if not table.size or table.shape[1] == width:
            return table.reshape(-1, width)
    raise BadValue(f"expected {width} numbers; mend the line, or copy the file again")
