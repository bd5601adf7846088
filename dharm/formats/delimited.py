"""CSV and TSV, with whatever separator, title rows and quoting a spreadsheet gave them."""

import contextlib
import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from dharm.errors import InputError
from dharm.formats.files import LONGEST_RECORD, InputFile, Unfinished, check_size
from dharm.formats.records import Record, missing_column, named_columns, text_columns
from dharm.formats.schema import Schema, name_key

_HEAD_LINES = 100
_HEAD_CHARACTERS = 1 << 20
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t| ]*', re.IGNORECASE)

Row = tuple[int, list[str]]  # the number of its first line, and its cells


@dataclass(frozen=True)
class _Layout:
    separator: str
    keys: tuple[str, ...]  # of the columns; their numbers where there is no header
    line: int  # of the header, or of the first row
    header: list[str] | None


def read(file: InputFile, schema: Schema) -> Iterator[Record]:
    _allow_long_cells()
    if not (layout := file.section.layout if file.section else layout_of(file, schema)):
        return
    body: Iterator[tuple[int, str]] = enumerate(file.lines(), file.first_line)
    if not (file.section and file.section.start):
        body = _from_header(file, body, layout)
    for line, cells in _Rows(file, body, layout.separator, len(layout.keys)):
        # Files that were joined end to end repeat their header.
        if cells != layout.header:
            cells = _fitted(file, line, cells, layout)
            yield Record(line, sum(map(len, cells)), dict(zip(layout.keys, cells, strict=True)))


def layout_of(file: InputFile, schema: Schema) -> _Layout | None:
    """None for a file without rows."""
    _allow_long_cells()
    samples = _samples(file, _head(enumerate(file.lines(), 1)))
    return _find_layout(file, samples, schema) if samples else None


def _allow_long_cells() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD + 1))


def _from_header(
    file: InputFile, lines: Iterator[tuple[int, str]], layout: _Layout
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
        if len(head) >= _HEAD_LINES or size > _HEAD_CHARACTERS:
            break
    return head


def _samples(file: InputFile, head: list[tuple[int, str]]) -> dict[str, list[Row]]:
    """The first rows under each separator that the file may have, the likeliest first."""
    separators = "\t,;|" if file.format == "tsv" else ",;\t|"
    if head and (declared := _SEPARATOR_LINE.fullmatch(head[0][1])):
        separators, head = declared[1], head[1:]
    samples = {separator: _sample(head, separator) for separator in separators}
    return samples if all(samples.values()) else {}


def _find_layout(file: InputFile, samples: dict[str, list[Row]], schema: Schema) -> _Layout:
    wanted = named_columns(schema)
    names = {key for key in text_columns(schema) if not key.isdecimal()}
    # Where the text is chosen by number, only the first row can be a header.
    candidates = samples if names else {sep: rows[:1] for sep, rows in samples.items()}
    other_names = {"text", "id", *(key for key in wanted if not key.isdecimal())}
    if found := _headers(candidates, names or other_names):
        separator, row = found
        if row != samples[separator][0]:
            message = f"{file}: the header is on line {row[0]}; the lines above it are skipped"
            file.notes.warn("title rows", message)
        return _with_header(file, separator, row, wanted)
    separator = max(samples, key=lambda separator: _regularity(samples[separator]))
    rows, width = samples[separator], _usual_width(samples[separator])
    if names:
        likeliest = next(cells for _, cells in rows if len(cells) >= width)
        first = next(key for key in wanted if key in names)
        raise missing_column(file, first, [_key(cell) for cell in likeliest], schema)
    message = f"{file}: the text is chosen by number, so the first row is a document, not a header"
    file.notes.warn("no header", message)
    return _Layout(separator, tuple(str(n + 1) for n in range(width)), rows[0][0], None)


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


def _headers(samples: dict[str, list[Row]], names: set[str]) -> tuple[str, Row] | None:
    """For each separator the first row that has one of `names`; of those, the widest."""
    found = []
    for separator, rows in samples.items():
        named = (row for row in rows if names.intersection(map(_key, row[1])))
        if row := next(named, None):
            found.append((separator, row))
    return max(found, key=lambda pair: len(pair[1][1]), default=None)


def _key(cell: str) -> str:
    return name_key(cell.strip().strip('"'))


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _regularity(rows: list[Row]) -> tuple[float, int]:
    width = _usual_width(rows)
    return (width > 1) * sum(len(cells) == width for _, cells in rows) / len(rows), width


def _with_header(file: InputFile, separator: str, row: Row, wanted: list[str]) -> _Layout:
    line, cells = row
    keys = [_key(cell) for cell in cells]
    for key in [*wanted, "id"]:
        if keys.count(key) > 1:
            raise InputError(f"{file}, line {line}: two columns are named {key!r}; rename one")
        if key.isdecimal() and key not in keys and 1 <= int(key) <= len(keys):
            keys[int(key) - 1] = key
    return _Layout(separator, tuple(keys), line, cells)


def _fitted(file: InputFile, line: int, cells: list[str], layout: _Layout) -> list[str]:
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
