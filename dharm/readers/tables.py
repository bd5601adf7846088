"""Rows of cells as records: the header, title rows and columns by number, for CSV and Excel."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dharm.errors import InputError
from dharm.options import name_key
from dharm.readers.files import InputFile
from dharm.readers.missing import missing_column
from dharm.readers.records import Record, named_columns, text_columns
from dharm.text.schema import Schema

HEAD_ROWS = 100

Row = tuple[int, list[str]]  # the number of its first line, and its cells
Samples = dict[str, list[Row]]  # the first rows under each separator, the likeliest first


@dataclass(frozen=True)
class Layout:
    separator: str
    keys: tuple[str, ...]  # of the columns; their numbers where there is no header
    line: int  # of the header, or of the first row
    header: list[str] | None


def records(rows: Iterable[Row], layout: Layout) -> Iterator[Record]:
    """Of rows with a cell for each column."""
    for line, cells in rows:
        yield Record(line, sum(map(len, cells)), dict(zip(layout.keys, cells, strict=True)))


def find_layout(file: InputFile, samples: Samples, schema: Schema) -> Layout:
    wanted, names = named_columns(schema), _text_names(schema)
    if found := find_header(samples, schema):
        separator, row = found
        if row != samples[separator][0]:
            message = f"{file}: the header is on line {row[0]}; the lines above it are skipped"
            file.notes.warn("title rows", message)
        return _with_header(file, separator, row, wanted)
    separator = max(samples, key=lambda separator: _regularity(samples[separator]))
    rows, width = samples[separator], _usual_width(samples[separator])
    if names:
        header, *body = (cells for _, cells in rows if len(cells) >= width)
        header = [cell.strip().strip('"').strip() for cell in header]
        # A column with no name of its own goes by its number.
        header = [
            c if c and c not in header[:n] else str(n + 1) for n, c in enumerate(header[:1000])
        ]
        sample = [dict(zip(header, cells, strict=False)) for cells in body]
        first = next(key for key in wanted if key in names)
        raise missing_column(file, first, header, schema, sample, may_lack_header=True)
    message = f"{file}: the text is chosen by number, so the first row is a document, not a header"
    file.notes.warn("no header", message)
    return Layout(separator, tuple(str(n + 1) for n in range(width)), rows[0][0], None)


def find_header(samples: Samples, schema: Schema) -> tuple[str, Row] | None:
    """For each separator the first row that names a text column; of those, the widest."""
    names, found = _text_names(schema), []
    # Where the text is chosen by number, only the first row can be a header.
    depth = None if names else 1
    names = names or {"text", "id", *(key for key in named_columns(schema) if not key.isdecimal())}
    for separator, rows in samples.items():
        named = (row for row in rows[:depth] if names.intersection(map(_key, row[1])))
        if row := next(named, None):
            found.append((separator, row))
    return max(found, key=lambda pair: len(pair[1][1]), default=None)


def _text_names(schema: Schema) -> set[str]:
    return {key for key in text_columns(schema) if not key.isdecimal()}


def _key(cell: str) -> str:
    return name_key(cell.strip().strip('"'))


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _regularity(rows: list[Row]) -> tuple[float, int]:
    width = _usual_width(rows)
    return (width > 1) * sum(len(cells) == width for _, cells in rows) / len(rows), width


def _with_header(file: InputFile, separator: str, row: Row, wanted: list[str]) -> Layout:
    line, cells = row
    keys = [_key(cell) for cell in cells]
    for key in [*wanted, "id"]:
        if keys.count(key) > 1:
            raise InputError(f"{file}, line {line}: two columns are named {key!r}; rename one")
        if key.isdecimal() and key not in keys and 1 <= int(key) <= len(keys):
            keys[int(key) - 1] = key
    return Layout(separator, tuple(keys), line, cells)
