"""One sheet of an Excel workbook, streamed by openpyxl."""

import contextlib
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

from dharm.errors import DharmError, InputError
from dharm.options import name_key, suggest
from dharm.readers import tables
from dharm.readers.compression import check_growth
from dharm.readers.files import InputFile, check_size
from dharm.readers.records import Record, as_read, single, text_columns
from dharm.readers.tables import Row
from dharm.text.schema import Schema

MOST_ROWS, MOST_COLUMNS = 1 << 20, 1 << 14  # Excel's own limits
# openpyxl holds the shared texts in memory, and its parser holds all of a row.
LARGEST_WORKBOOK = 1 << 31  # bytes, unpacked
_ROWS_AT_ONCE = 64
_WAY_OUT = "save it as CSV"
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}


def read(file: InputFile, schema: Schema) -> Iterator[Record]:
    with _workbook(file) as book:
        if (sheet := _chosen_sheet(file, book, schema)) is None:
            return
        rows = _rows(file, sheet)
        head = list(islice(rows, tables.HEAD_ROWS))
        layout = tables.find_layout(file, {"": _evened(head, schema)}, schema)
        width = len(layout.keys)
        fitted = ((number, _padded(cells, width)[:width]) for number, cells in chain(head, rows))
        body = (row for row in fitted if row[0] >= layout.line and row[1] != layout.header)
        yield from tables.records(body, layout)


@contextlib.contextmanager
def _workbook(file: InputFile) -> Iterator[Any]:
    import openpyxl

    with file.open() as stream:
        with _as_input_error(file):
            _check_sizes(file, zipfile.ZipFile(stream).infolist())
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with contextlib.closing(book):
            yield book


def _check_sizes(file: InputFile, parts: list[zipfile.ZipInfo]) -> None:
    """zipfile never gives more of a part than the size that the archive states."""
    for part in parts:
        check_growth(str(file), part.compress_size, part.file_size, _WAY_OUT)
    total = sum(part.file_size for part in parts)
    check_growth(str(file), file.size, total, _WAY_OUT)
    if total > LARGEST_WORKBOOK:
        raise InputError(
            f"{file} unpacks to {total:,} bytes, past the limit of {LARGEST_WORKBOOK:,}; {_WAY_OUT}"
        )


@contextlib.contextmanager
def _as_input_error(file: InputFile, place: str = "") -> Iterator[None]:
    """openpyxl has no error of its own for damage, and warns of styles, which play no part here."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (DharmError, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None):
            raise
        cause = str(error.__cause__ or error)[:200]
        raise InputError(
            f"{file}{place} is cut off, damaged or no Excel workbook ({cause}); "
            "save it again as .xlsx or as CSV"
        ) from error


def _chosen_sheet(file: InputFile, book: Any, schema: Schema) -> Any:
    """The one named now or before, or the first with a column of text, or with anything."""
    sheets = book.worksheets
    if file.sheet is not None:
        names = [sheet.title for sheet in sheets]
        sheets = [sheet for sheet in sheets if name_key(sheet.title) == name_key(file.sheet)]
        if not sheets:
            raise InputError(f"{file} has no sheet {file.sheet!r}; {suggest(file.sheet, names)}")
    else:
        sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        stored = [s for s in sheets if schema.sheet and name_key(s.title) == name_key(schema.sheet)]
        sheets = stored or sheets
    filled = {}
    for sheet in sheets:
        if head := list(islice(_rows(file, sheet), tables.HEAD_ROWS)):
            filled[sheet] = tables.find_header({"": head}, schema) is not None
    chosen = max(filled, key=filled.__getitem__, default=None)
    if chosen is not None and len(filled) > 1:
        others = ", ".join(repr(sheet.title) for sheet in filled if sheet is not chosen)
        message = f"{file}: reading the sheet {chosen.title!r}, not {others} (--sheet overrides)"
        file.notes.warn("several sheets", message)
    return chosen


def _rows(file: InputFile, sheet: Any) -> Iterator[Row]:
    """The rows that are not blank, without the empty cells at their end."""
    sheet.reset_dimensions()  # Some programs state a range that is too small.
    rows = _guarded(file, sheet.iter_rows(values_only=True))
    for number in range(1, MOST_ROWS + 2):
        if (values := next(rows, None)) is None:
            return
        if not values:
            continue
        if len(values) > MOST_COLUMNS:
            break
        cells = list(map(_text, values))
        check_size(sum(map(len, cells)), file, number, "row")
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells
    raise InputError(
        f"{file}, row {number}: a sheet's limits are {MOST_ROWS:,} rows and {MOST_COLUMNS:,} "
        f"columns; {_WAY_OUT}"
    )


def _guarded(file: InputFile, rows: Iterator[Any]) -> Iterator[Any]:
    """A few rows at a time, since the guard costs more than a blank row does."""
    for number in count(0, _ROWS_AT_ONCE):
        with _as_input_error(file, f", after row {number}," if number else ""):
            some = list(islice(rows, _ROWS_AT_ONCE))
        if not some:
            return
        yield from some


def _text(value: Any) -> str:
    if value in _ERRORS:
        return ""
    if isinstance(value, str) and "_x" in value:
        from openpyxl.utils.escape import unescape

        value = unescape(value)  # Excel writes a carriage return as _x000D_.
    return single(as_read(value))


def _evened(rows: list[Row], schema: Schema) -> list[Row]:
    """With a title above the table left short, so that it is not taken for the header."""
    width = max(len(cells) for _, cells in rows)
    has_header = not all(map(str.isdecimal, text_columns(schema)))
    return [(n, row if has_header and len(row) == 1 else _padded(row, width)) for n, row in rows]


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))
