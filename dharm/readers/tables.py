"""CSV and TSV, and for them and for workbooks, where the header is."""

import contextlib
import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice
from operator import eq

from dharm.readers.columns import missing_column
from dharm.readers.files import LONGEST_RECORD, InputFile
from dharm.readers.rows import Request, Rows, batches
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
    if header := file.header or csv_header(file, request):
        yield from table_rows(_csv_rows(file, header), header)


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


def _csv_rows(file: InputFile, header: Header) -> Iterator[Row]:
    """The rows that are not blank, with as many cells as there are columns."""
    separator, width = header.separator, len(header.names)
    lines = _Lines(file, 1 if file.byte_range and file.byte_range.start else header.body)
    reader = _reader(lines, separator)
    while True:
        lines.begin_row()
        cells, fault = _next_row(reader)
        if not lines.row:
            return
        if len(cells) != width or (separator == "\t" and len(lines.row) > 1):
            cells = _with_other_quoting(lines, separator, width, cells, fault)
        if not any(map(str.strip, cells)):
            continue
        if len(cells) != width and width == 1:
            cells = [separator.join(cells)]
        # A row may end in separators that the header lacks, and the other way round.
        elif any(map(str.strip, cells[width:])) or any(header.names[len(cells) :]):
            raise file.refusal(
                lines.number,
                f"this row has {len(cells)} cells, but the table has {width} columns; the file "
                f"may be cut off, or a cell with {separator!r} or a line break needs quotes",
            )
        yield lines.number, cells if len(cells) == width else padded(cells, width)


class _Lines(Iterator[str]):
    """A file's lines, for `csv`. Those of the current row can be read again in another way."""

    def __init__(self, file: InputFile, first: int) -> None:
        self.file, self._rest = file, islice(file.lines(), first - 1, None)
        self.number, self._size = first, 0  # of the row's first line, and of the row
        self.row: list[str] = []
        self._again: deque[str] = deque()

    def __next__(self) -> str:
        if (line := self._again.popleft() if self._again else next(self._rest, None)) is None:
            if self.row and self.file.goes_on:
                raise self.file.refusal(self.number, "this part of the file ends in a quoted cell")
            raise StopIteration
        if self.row:  # A line costs memory beyond its text, so blank ones meet the limit too.
            self.file.check_size(self._size + len(line), self.number)
        self._size += len(line) + 32
        self.row.append(line)
        return line + "\n"

    def begin_row(self) -> None:
        self.number, self.row, self._size = self.number + len(self.row), [], 0

    def rewind(self) -> "_Lines":
        self._again.extendleft(reversed(self.row))
        self.row, self._size = [], 0
        return self


def _reader(lines: _Lines, separator: str, escape: str | None = None) -> Iterator[list[str]]:
    skips = separator not in "\t "
    return csv.reader(
        lines, delimiter=separator, strict=True, escapechar=escape, skipinitialspace=skips
    )


def _next_row(reader: Iterator[list[str]]) -> tuple[list[str], str]:
    """Its cells, or else what is wrong with it."""
    try:
        return next(reader, []), ""
    except csv.Error as error:
        return [], str(error)


def _with_other_quoting(
    lines: _Lines, separator: str, width: int, cells: list[str], fault: str
) -> list[str]:
    """Where quotes in a cell are not doubled, they follow a backslash or are plain characters."""
    taken, is_tsv, is_open = lines.row, separator == "\t", "end of" in fault
    if len(cells) != width and any('\\"' in line for line in taken):
        if len(escaped := _next_row(_reader(lines.rewind(), separator, "\\"))[0]) == width:
            return escaped
        _next_row(_reader(lines.rewind(), separator))  # Back to where the first reading ended.
    # Web of Science, for one, ends each row with a separator that the header lacks.
    are_whole = [
        line.rstrip(separator).count(separator) < width <= line.count(separator) + 1
        for line in filter(None, taken)
    ]
    # Two stray quotes of a TSV may happen to enclose tabs or rows that stand well alone.
    if not (fault or (is_tsv and width > 1 and all(are_whole))):
        return cells
    if fault and not (are_whole[0] and (is_tsv or not (is_open or taken[1:]))):
        cause = "is never closed; the file may be cut off" if is_open else "has a stray quote"
        advice = 'Within a quoted cell, a quote is written twice ("")'
        raise lines.file.refusal(lines.number, f"a quoted cell {cause}. {advice}")
    return next(lines.rewind())[:-1].split(separator)
