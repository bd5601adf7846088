"""The formats that dharm reads, and `read`, which gives the typed records of a file in any."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from dharm.readers import arrow, count_lines, json_records, matrix_market, npz, plain, tables, xlsx
from dharm.readers.columns import Columns
from dharm.readers.files import InputFile
from dharm.readers.frames import Frame
from dharm.readers.matrices import Matrix
from dharm.readers.records import Records, records_of
from dharm.readers.references import read_references
from dharm.readers.rows import Request, Rows

Holds = Literal["text", "counts of words", "counts of numbered words", "a count matrix"]


@dataclass(frozen=True)
class Format:
    """A format that has a record for each document."""

    rows: Callable[[InputFile, Request], Iterator[Rows]]
    columns: Columns
    by_lines: bool = False  # whether a record begins on a new line and needs none before it
    holds: Holds = "text"


def _counts(parse: count_lines.Parser, holds: Holds, **dialect: bool) -> Format:
    rows = partial(count_lines.read_count_lines, partial(parse, **dialect))
    columns: Columns = "some" if parse is count_lines.parse_vowpal else "fixed"
    return Format(rows, columns, parse is not count_lines.parse_low, holds)


FORMATS = {
    "csv": Format(tables.read_csv, "all", by_lines=True),
    "tsv": Format(tables.read_csv, "all", by_lines=True),
    "xlsx": Format(xlsx.read_xlsx, "all"),
    "parquet": Format(arrow.read_parquet, "all"),
    "arrow": Format(arrow.read_arrow, "all"),
    "jsonl": Format(json_records.read_jsonl, "some", by_lines=True),
    "json": Format(json_records.read_json, "some"),
    "references": Format(read_references, "some"),
    "lines": Format(plain.read_lines, "fixed", by_lines=True),
    "files": Format(plain.read_file, "fixed"),
    "mallet": _counts(count_lines.parse_mallet, "text"),
    "low": _counts(count_lines.parse_low, "counts of words"),
    "ldac": _counts(count_lines.parse_ldac, "counts of numbered words"),
    "svmlight": _counts(count_lines.parse_svmlight, "counts of numbered words"),
    "vw": _counts(count_lines.parse_vowpal, "counts of words"),
    # Dialects, which only a file's first lines choose.
    "svmlight words": _counts(count_lines.parse_svmlight, "counts of words", named=True),
    "vw labelled": _counts(count_lines.parse_vowpal, "counts of words", labelled=True),
}
MATRIX_FORMATS: dict[str, Callable[[InputFile], Matrix]] = {
    "npz": npz.open_npz,
    "mtx": matrix_market.open_mtx,
    "uci": matrix_market.open_uci,
}
SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".ris", ".nbib", ".ciw"), "references"),
    **dict.fromkeys((".zip", ".tar", ".tgz"), "archive"),
    **dict.fromkeys((".mtx", ".mm"), "mtx"),
    **dict.fromkeys((".ldac", ".lda-c", ".blei"), "ldac"),
    **dict.fromkeys((".svmlight", ".libsvm", ".svm"), "svmlight"),
    **{f".{name}": name for name in ("csv", "json", "npz", "uci", "mallet", "low", "vw")},
}


def holds(file: InputFile) -> Holds:
    """Only files that hold the same kind of thing can be read together."""
    if file.format in MATRIX_FORMATS:
        return "a count matrix"
    return FORMATS[file.format].holds if file.format in FORMATS else "text"


def has_named_text(file: InputFile) -> bool:
    return file.format not in FORMATS or FORMATS[file.format].columns != "fixed"


def read(origin: InputFile | Frame, request: Request) -> Iterator[Records]:
    """The records of a file, a part of one or a frame, in batches."""
    if isinstance(origin, Frame):
        columns: Columns = "fixed" if origin.is_series else "all"
        return records_of(origin.file, origin.rows(request), request, columns, True)
    format = FORMATS[origin.format]
    batches, is_text = format.rows(origin, request), format.holds == "text"
    return records_of(origin, batches, request, format.columns, is_text)
