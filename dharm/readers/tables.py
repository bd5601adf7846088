"""CSV and TSV, and for them and for workbooks, where the header is."""

import contextlib
import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice, repeat
from operator import add, eq
from typing import Any

from dharm.readers.columns import missing_column
from dharm.readers.files import LONGEST_RECORD, InputFile
from dharm.readers.records import Request, Rows, batches
from dharm.text.schema import column_key

HEAD_ROWS = 100
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t| ]*', re.IGNORECASE)
SPACED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+')  # as R writes a header by default
# The limit is the process's own, and would refuse a cell of over 131,072 characters.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD + 1))

Row = tuple[int, list[str]]  # the number of its first line, and its cells
Samples = dict[str, list[Row]]  # the first rows under each separator, the likeliest first


@dataclass(frozen=True)
class Header:
    """What the first rows of a table show."""

    separator: str
    names: tuple[str, ...]  # of the columns, or their numbers
    cells: tuple[str, ...]  # of the header as written; none if the table has no header
    body: int  # the line at which the records begin


def read_csv(file: InputFile, request: Request) -> Iterator[Rows]:
    if not (header := file.header or csv_header(file, request)):
        return
    skipped = 0 if file.byte_range and file.byte_range.start else header.body - 1
    lines = _Lines(file, skipped)
    yield from table_rows(_csv_rows(lines, header), header)


def table_rows(rows: Iterable[Row], header: Header) -> Iterator[Rows]:
    """Of rows with a cell for each column."""
    names = list(map(str.strip, header.cells))  # Files that were joined repeat their header.
    kept = (row for row in rows if not (names and all(map(eq, map(str.strip, row[1]), names))))
    sized = ((line, sum(map(len, cells)), cells) for line, cells in kept)
    return (_rows(places, header.names, table) for places, table in batches(sized))


def _rows(places: list[int], names: Iterable[str], table: list[list[str]]) -> Rows:
    return Rows(places, tuple(names), lambda position: [cells[position] for cells in table])


def padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * (width - len(cells)))[:width]


def csv_header(file: InputFile, request: Request) -> Header | None:
    """None for a file without rows."""
    head, size = [], 0
    for pair in islice(dropwhile(lambda pair: not pair[1], enumerate(file.lines(), 1)), HEAD_ROWS):
        head.append(pair)
        if (size := size + len(pair[1])) > 1 << 20:
            break
    separators = "\t,;|" if file.format == "tsv" else ",;\t|"
    if head and (declared := SEPARATOR_LINE.fullmatch(head[0][1])):
        separators, head = declared[1], head[1:]
    elif head and SPACED_NAMES.fullmatch(head[0][1]):
        separators = " "
    samples = {separator: _sample(head, separator) for separator in separators}
    if not all(samples.values()):
        return None
    is_quoted = all(text.startswith('"') for _, text in head[:2])
    for separator, ((line, names), *body) in samples.items():
        if (is_quoted or separator == "\t") and _has_row_names(names, body):
            samples[separator][0] = line, ["", *names]
    return find_header(file, samples, request)


def _sample(head: list[tuple[int, str]], separator: str) -> list[Row]:
    """The rows of the first lines, read leniently."""
    lines = (re.sub(r'\\"(?![,;\t|]|$)', "'", text) + "\n" for _, text in head)
    reader, rows, start = csv.reader(lines, delimiter=separator), [], 0
    with contextlib.suppress(csv.Error):
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((head[start][0], cells))
            start = reader.line_num
    return rows


def _has_row_names(names: list[str], body: list[Row]) -> bool:
    """R begins each row with a name of its own, and leaves that column out of the header."""
    wider = [cells for _, cells in body if len(cells) == len(names) + 1]
    is_narrow = any(len(cells) == len(names) for _, cells in body[:-1])
    are_distinct = len({cells[0] for cells in wider}) == len(wider)
    is_filled = any(cells[-1].strip() for cells in wider)
    return len(names) > 1 and 2 * len(wider) > len(body) and are_distinct and is_filled > is_narrow


def named_row(samples: Samples, request: Request) -> tuple[str, int] | None:
    """For each separator the first row that names a text column; of those, the widest."""
    schema, found = request.schema, []
    names = {key for key in schema.content_keys if not key.isdecimal()}
    depth = None if names else 1  # Where the text goes by number, only the first can be a header.
    names = names or {"text", "id", *(key for key in schema.named_keys if not key.isdecimal())}
    for separator, rows in samples.items():
        named = (n for n, row in enumerate(rows[:depth]) if names & set(map(_key, row[1])))
        found += [(separator, n) for n in islice(named, 1)]
    return max(found, key=lambda pair: len(samples[pair[0]][pair[1]][1]), default=None)


def find_header(file: InputFile, samples: Samples, request: Request) -> Header:
    if found := named_row(samples, request):
        return _named_header(file, found[0], samples[found[0]], found[1], request)
    separator = max(samples, key=lambda separator: _regularity(samples[separator]))
    rows, width = samples[separator], _usual_width(samples[separator])
    if wanted := [key for key in request.schema.content_keys if not key.isdecimal()]:
        first, *body = (cells for _, cells in rows if len(cells) >= width)
        first = [cell.strip().strip('"').strip() for cell in first[:1000]]
        # A column with no name of its own goes by its number.
        names = [c if c and c not in first[:n] else str(n + 1) for n, c in enumerate(first)]
        sample = _rows([], names, [padded(cells, len(names)) for cells in body])
        raise missing_column(file, wanted[0], sample, request, may_lack_header=True)
    message = f"{file}: the text is chosen by number, so the first row is a document, not a header"
    file.notes.add("no header", message)
    return Header(separator, tuple(str(n + 1) for n in range(width)), (), rows[0][0])


def _named_header(
    file: InputFile, separator: str, rows: list[Row], at: int, request: Request
) -> Header:
    line, cells = rows[at]
    if at:
        message = f"{file}: the header is on line {line}; the lines above it are skipped"
        file.notes.add("title rows", message)
    names = [cell.strip().strip('"') for cell in cells]
    for key in set(request.schema.named_keys) - set(map(_key, cells)):
        if key.isdecimal() and 1 <= int(key) <= len(names):
            names[int(key) - 1] = key
    more = [n for n in range(at + 1, min(at + 3, len(rows))) if _describes(rows[n][1], cells)]
    line, last = rows[max(more, default=at)]
    if more:
        message = f"{file}: the header goes on to line {line}; those rows are no documents"
        file.notes.add("several rows of header", message, logging.INFO)
    breaks = sum(cell.count("\n") for cell in last) if separator else 0
    return Header(separator, tuple(names), tuple(cells), line + breaks + 1)


def _describes(cells: list[str], header: list[str]) -> bool:
    """Whether it is one of the further rows of header that Qualtrics and SurveyMonkey write."""
    spelt_out = {("StartDate", "Start Date"), ("V1", "ResponseID"), ("V1", "Response ID")}
    is_spelt_out = not spelt_out.isdisjoint(zip(header, cells, strict=False))
    marks = ('{"ImportId"', "{'ImportId'", "Open-Ended Response")
    return is_spelt_out or any(cell.startswith(marks) for cell in cells)


def _key(cell: str) -> str:
    return column_key(cell.strip().strip('"'))


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _regularity(rows: list[Row]) -> tuple[float, int]:
    width = _usual_width(rows)
    return (width > 1) * sum(len(cells) == width for _, cells in rows) / len(rows), width


class _Lines:
    """A file's lines. Those of the current row can be read again in another way."""

    def __init__(self, file: InputFile, skipped: int) -> None:
        self.file, self._blocks = file, file.line_blocks()
        self._ahead: deque[str] = deque()
        self.number = 1  # of the current row's first line
        self.row: list[str] = []
        while self.number <= skipped and self._next() is not None:
            self.number += 1

    def plain_rows(self, separator: str, width: int) -> Iterator[Row]:
        """Quickly, the rows that are at hand, up to the first that needs a closer look."""
        self.number, self.row, taken = self.number + len(self.row), [], 0
        reader = _reader(map(add, self._ahead, repeat("\n")), separator)
        with contextlib.suppress(csv.Error):
            for cells in reader:
                if len(cells) != width or (separator == "\t" and reader.line_num > taken + 1):
                    break
                if any(map(str.strip, cells)):
                    yield self.number + taken, cells
                taken = reader.line_num
        self.number += taken
        for _ in range(taken):
            self._ahead.popleft()

    def next_row(self) -> str | None:
        """Its first line."""
        self.row = [] if (line := self._next()) is None else [line]
        return line

    def rewind(self) -> None:
        self._ahead.extendleft(reversed(self.row[1:]))
        del self.row[1:]

    def of_row(self) -> Iterator[str]:
        """The row's first line, and as many more as its quotes ask for."""
        self.rewind()
        size = len(self.row[0])
        yield self.row[0] + "\n"
        while (line := self._next()) is not None:
            self.row.append(line)
            # Each line costs memory beyond its text, so a flood of blank lines meets the limit too.
            self.file.check_size(size := size + len(line) + 32, self.number)
            yield line + "\n"
        if self.file.goes_on:
            raise self.file.refusal(self.number, "this part of the file ends in a quoted cell")

    def _next(self) -> str | None:
        self._ahead = self._ahead or deque(next(self._blocks, ()))
        return self._ahead.popleft() if self._ahead else None


def _reader(lines: Iterator[str], separator: str, escape: str | None = None) -> Any:
    skips = separator not in "\t "
    return csv.reader(
        lines, delimiter=separator, strict=True, escapechar=escape, skipinitialspace=skips
    )


def _csv_rows(lines: _Lines, header: Header) -> Iterator[Row]:
    """The rows that are not blank, with as many cells as there are columns."""
    separator, width = header.separator, len(header.names)
    while True:
        yield from lines.plain_rows(separator, width)
        if (line := lines.next_row()) is None:
            return
        cells = _quoted_row(lines, separator, width) if '"' in line else line.split(separator)
        if not any(map(str.strip, cells)):
            continue
        if len(cells) != width and width == 1:
            cells = [separator.join(cells)]
        # A row may end in separators that the header lacks, and the other way round.
        elif any(map(str.strip, cells[width:])) or any(header.names[len(cells) :]):
            raise lines.file.refusal(
                lines.number,
                f"this row has {len(cells)} cells, but the table has {width} columns; the file "
                f"may be cut off, or a cell with {separator!r} or a line break needs quotes",
            )
        yield lines.number, cells if len(cells) == width else padded(cells, width)


def _quoted_row(lines: _Lines, separator: str, width: int) -> list[str]:
    """Quotes in a cell are doubled, or follow a backslash, or else are ordinary characters."""

    def parsed(escape: str | None) -> list[str]:
        return list(next(_reader(lines.of_row(), separator, escape)))

    def is_whole(line: str) -> bool:
        """Web of Science, for one, ends each row with a separator that the header lacks."""
        return line.rstrip(separator).count(separator) < width <= line.count(separator) + 1

    try:
        cells, fault = parsed(None), ""
    except csv.Error as error:
        cells, fault = [], str(error)
    if len(cells) == width and len(lines.row) == 1:
        return cells
    taken = list(lines.row)
    if len(cells) != width and any('\\"' in line for line in taken):
        with contextlib.suppress(csv.Error):
            if len(escaped := parsed("\\")) == width:
                return escaped
    if not fault:
        # Two stray quotes of a TSV may happen to enclose tabs or rows that stand well alone.
        if not (separator == "\t" and width > 1 and all(map(is_whole, filter(None, taken)))):
            return cells if lines.row == taken else parsed(None)
    elif not (is_whole(taken[0]) and (separator == "\t" or not ("end of" in fault or taken[1:]))):
        cause = (
            "is never closed; the file may be cut off" if "end of" in fault else "has a stray quote"
        )
        advice = 'Within a quoted cell, a quote is written twice ("")'
        raise lines.file.refusal(lines.number, f"a quoted cell {cause}. {advice}")
    lines.rewind()
    return taken[0].split(separator)
