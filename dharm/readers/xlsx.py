"""One sheet of an Excel workbook, streamed by openpyxl."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

from dharm.errors import InputError
from dharm.options import name_key, suggest
from dharm.readers.compression import check_growth
from dharm.readers.files import InputFile
from dharm.readers.rows import Request, Rows, as_text
from dharm.readers.tables import HEAD_ROWS, Row, find_header, named_row, padded, table_rows

MOST_ROWS, MOST_COLUMNS = 1 << 20, 1 << 14  # Excel's own limits
LARGEST_WORKBOOK = 1 << 31  # bytes, unpacked; openpyxl holds the shared texts in memory
_KIND, _WAY_OUT = "an Excel workbook", "save it again as .xlsx or as CSV"
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}


def read_xlsx(file: InputFile, request: Request) -> Iterator[Rows]:
    import openpyxl

    with file.opened_as(_KIND, _WAY_OUT) as stream:
        _check_sizes(file, zipfile.ZipFile(stream).infolist())
        with warnings.catch_warnings(action="ignore"):  # of styles, which play no part here
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        if (sheet := _chosen_sheet(file, book.worksheets, request)) is None:
            return
        rows = _rows(file, sheet)
        head = list(islice(rows, HEAD_ROWS))
        width = max(len(cells) for _, cells in head)
        # A title above the table stays short, so that it is not taken for the header.
        shortest = 1 if all(map(str.isdecimal, request.schema.content_keys)) else 2
        even = [(n, padded(cells, width) if len(cells) >= shortest else cells) for n, cells in head]
        header = find_header(file, {"": even}, request)
        body = ((n, padded(cells, len(header.names))) for n, cells in chain(head, rows))
        yield from table_rows((row for row in body if row[0] >= header.body), header)


def _check_sizes(file: InputFile, parts: list[zipfile.ZipInfo]) -> None:
    """zipfile never gives more of a part than the size that the archive states."""
    total = sum(part.file_size for part in parts)
    for packed, size in [*((p.compress_size, p.file_size) for p in parts), (file.size, total)]:
        check_growth(str(file), packed, size, "save it as CSV")
    if total > LARGEST_WORKBOOK:
        limit = f"past the limit of {LARGEST_WORKBOOK:,}"
        raise InputError(f"{file} unpacks to {total:,} bytes, {limit}; save it as CSV")


def _chosen_sheet(file: InputFile, sheets: list[Any], request: Request) -> Any:
    """The one named now or before, or the first with a column of text, or with anything."""
    name = file.sheet or request.schema.sheet or ""
    named = [sheet for sheet in sheets if name_key(sheet.title) == name_key(name)]
    if file.sheet is not None and not named:
        titles = [sheet.title for sheet in sheets]
        raise InputError(f"{file} has no sheet {file.sheet!r}; {suggest(file.sheet, titles)}")
    has_text = {}
    for sheet in named or [sheet for sheet in sheets if sheet.sheet_state == "visible"]:
        if head := list(islice(_rows(file, sheet), HEAD_ROWS)):
            has_text[sheet] = named_row({"": head}, request) is not None
    chosen = max(has_text, key=has_text.__getitem__, default=None)
    if chosen is not None and len(has_text) > 1:
        others = ", ".join(repr(sheet.title) for sheet in has_text if sheet is not chosen)
        message = f"{file}: reading the sheet {chosen.title!r}, not {others} (--sheet overrides)"
        file.notes.add("several sheets", message)
    return chosen


def _rows(file: InputFile, sheet: Any) -> Iterator[Row]:
    """The rows that are not blank, without the empty cells at their end."""
    from openpyxl.utils.escape import unescape  # Excel writes a carriage return as _x000D_.

    sheet.reset_dimensions()  # Some programs state a range that is too small.
    for number, values in enumerate(_guarded(file, sheet.iter_rows(values_only=True)), 1):
        if number > MOST_ROWS or len(values) > MOST_COLUMNS:
            limits = f"a sheet's limits are {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns"
            raise file.refusal(number, f"{limits}; save it as CSV")
        cells = ["" if value in _ERRORS else unescape(as_text(value)) for value in values]
        file.check_size(sum(map(len, cells)), number)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _guarded(file: InputFile, rows: Iterator[Any]) -> Iterator[Any]:
    """A few rows at a time, since the guard costs more than a blank row does."""
    for number in count(0, 64):
        place = f", after row {number}," if number else ""
        with file.parsed_as(_KIND, _WAY_OUT, place), warnings.catch_warnings(action="ignore"):
            some = list(islice(rows, 64))
        if not some:
            return
        yield from some
