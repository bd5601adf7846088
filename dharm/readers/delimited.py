"""CSV and TSV, with whatever separator, title rows and quoting a spreadsheet gave them."""

import contextlib
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from dharm.errors import InputError
from dharm.readers import tables
from dharm.readers.files import LONGEST_RECORD, InputFile, Unfinished, check_size
from dharm.readers.records import Record
from dharm.readers.tables import Layout, Row
from dharm.text.schema import Schema

_HEAD_CHARACTERS = 1 << 20
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t| ]*', re.IGNORECASE)


def read(file: InputFile, schema: Schema) -> Iterator[Record]:
    _allow_long_cells()
    if not (layout := file.section.layout if file.section else layout_of(file, schema)):
        return
    body: Iterator[tuple[int, str]] = enumerate(file.lines(), file.first_line)
    if not (file.section and file.section.start):
        body = _from_header(file, body, layout)
    rows = _Rows(file, body, layout.separator, len(layout.keys))
    # Files that were joined end to end repeat their header.
    kept = ((n, _fitted(file, n, cells, layout)) for n, cells in rows if cells != layout.header)
    yield from tables.records(kept, layout)


def layout_of(file: InputFile, schema: Schema) -> Layout | None:
    """None for a file without rows."""
    _allow_long_cells()
    samples = _samples(file, _head(enumerate(file.lines(), 1)))
    return tables.find_layout(file, samples, schema) if samples else None


def _allow_long_cells() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD + 1))


def _from_header(
    file: InputFile, lines: Iterator[tuple[int, str]], layout: Layout
) -> Iterator[tuple[int, str]]:
    header = list(islice(lines, layout.line - 1, layout.line))
    if not header and file.goes_on:
        raise Unfinished
    return chain(header, lines)


def _head(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    head: list[tuple[int, str]] = []
    size = 0
    for pair in lines:
        if pair[1] or head:
            head.append(pair)
            size += len(pair[1])
        if len(head) >= tables.HEAD_ROWS or size > _HEAD_CHARACTERS:
            break
    return head


def _samples(file: InputFile, head: list[tuple[int, str]]) -> dict[str, list[Row]]:
    """The first rows under each separator that the file may have, the likeliest first."""
    separators = "\t,;|" if file.format == "tsv" else ",;\t|"
    if head and (declared := SEPARATOR_LINE.fullmatch(head[0][1])):
        separators, head = declared[1], head[1:]
    samples = {separator: _sample(head, separator) for separator in separators}
    return samples if all(samples.values()) else {}


def _sample(head: list[tuple[int, str]], separator: str) -> list[Row]:
    """The rows of the first lines, read leniently."""
    reader = csv.reader((text + "\n" for _, text in head), delimiter=separator)
    rows, start = [], 0
    with contextlib.suppress(csv.Error):
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((head[start][0], cells))
            start = reader.line_num
    return rows


def _fitted(file: InputFile, line: int, cells: list[str], layout: Layout) -> list[str]:
    """As many cells as there are columns."""
    width = len(layout.keys)
    if width == 1:
        return [layout.separator.join(cells)]
    if len(cells) >= width and not any(map(str.strip, cells[width:])):
        return cells[:width]
    # A header may end in separators that the rows lack.
    if len(cells) < width and not any(layout.keys[len(cells) :]):
        return cells + [""] * (width - len(cells))
    raise InputError(
        f"{file}, line {line}: this row has {len(cells)} cells, but the table has {width} columns; "
        f"the file may be cut off, or a cell with {layout.separator!r} or a line break needs quotes"
    )


class _Rows:
    """The rows that are not blank. A quote that does not enclose a cell is an ordinary sign."""

    def __init__(
        self, file: InputFile, lines: Iterable[tuple[int, str]], separator: str, width: int
    ) -> None:
        self.file, self.lines, self.separator, self.width = file, iter(lines), separator, width
        self.unread: deque[tuple[int, str]] = deque()

    def __iter__(self) -> Iterator[Row]:
        while pair := self._next_line():
            line, text = pair
            cells = self._quoted_row(line, text) if '"' in text else text.split(self.separator)
            if any(map(str.strip, cells)):
                yield line, cells

    def _next_line(self) -> tuple[int, str] | None:
        return self.unread.popleft() if self.unread else next(self.lines, None)

    def _quoted_row(self, line: int, text: str) -> list[str]:
        taken = [(line, text)]
        reader = csv.reader(
            self._continued(taken),
            delimiter=self.separator,
            strict=True,
            skipinitialspace=self.separator != "\t",
        )
        try:
            cells = next(reader)
            if self.separator != "\t" or not self._has_stray_quotes(cells, taken):
                return cells
        except csv.Error as error:
            self._check_stray(taken, str(error))
        self.unread.extendleft(reversed(taken[1:]))
        return text.split(self.separator)

    def _continued(self, taken: list[tuple[int, str]]) -> Iterator[str]:
        """The row's first line, and as many more as its quotes ask for, noted in `taken`."""
        size = len(taken[0][1])
        yield taken[0][1] + "\n"
        while pair := self._next_line():
            taken.append(pair)
            # Each line costs memory beyond its text, so a flood of blank lines meets the limit too.
            check_size(size := size + len(pair[1]) + 32, self.file, taken[0][0])
            yield pair[1] + "\n"
        if self.file.goes_on:
            raise Unfinished

    def _is_whole_row(self, text: str) -> bool:
        return text.count(self.separator) + 1 == self.width

    def _has_stray_quotes(self, cells: list[str], taken: list[tuple[int, str]]) -> bool:
        """Whether two quotes of a TSV happen to enclose tabs or rows that stand well alone."""
        changed = len(taken) > 1 or len(cells) != self.width
        return changed and self.width > 1 and all(self._is_whole_row(t) for _, t in taken if t)

    def _check_stray(self, taken: list[tuple[int, str]], cause: str) -> None:
        """Refuse a row whose quotes fail, unless its first line is a whole row without them."""
        line, text = taken[0]
        unclosed = "end of data" in cause
        if self._is_whole_row(text) and (self.separator == "\t" or not (unclosed or taken[1:])):
            return
        fault = "is never closed; the file may be cut off" if unclosed else "has a stray quote"
        raise InputError(
            f"{self.file}, line {line}: a quoted cell {fault}. "
            'Within a quoted cell, a quote is written twice ("")'
        )
