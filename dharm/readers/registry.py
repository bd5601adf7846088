"""The formats that dharm reads. A new one is a module, a row here, and a choice of --format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from dharm.readers import (
    delimited,
    json_shapes,
    jsonl,
    matrix_market,
    npz,
    parquet,
    plain,
    tool_lines,
    vowpal,
    xlsx,
)
from dharm.readers.files import InputFile
from dharm.readers.matrices import Matrix
from dharm.readers.records import Record, Values
from dharm.text.schema import Schema


@dataclass(frozen=True)
class TextFormat:
    """A format that gives a record for each document."""

    read: Callable[[InputFile, Schema], Iterator[Record]]  # find the records
    parse: Callable[[Any], Values] = dict  # read one
    # What a reader that starts in mid-file must know of the file's head.
    layout: Callable[[InputFile, Schema], Any] = lambda file, schema: None
    holds: Literal["text", "counts of words", "counts of numbered words"] = "text"
    # Whether every record has all columns, or may leave some out. None where they have no names.
    columns: Literal["all", "some"] | None = None
    unit: str = "line"  # what `Record.line` counts
    by_lines: bool = True  # whether reading can start at any line
    # For a format with parts of its own: those parts, and `read` from some record on.
    sections: Callable[[InputFile], list[InputFile] | None] | None = None
    read_from: Callable[[InputFile, Schema, int], Iterator[Record]] | None = None
    is_slow: bool = False  # too slow to read again for each piece, however small the file


_TABLE = TextFormat(delimited.read, layout=delimited.layout_of, columns="all")
TEXT_FORMATS = {
    "csv": _TABLE,
    "tsv": _TABLE,
    "jsonl": TextFormat(plain.filled_lines, jsonl.parse, columns="some"),
    "json": TextFormat(
        json_shapes.read, jsonl.parse, columns="some", unit="record", by_lines=False
    ),
    "xlsx": TextFormat(xlsx.read, columns="all", unit="row", by_lines=False, is_slow=True),
    "parquet": TextFormat(
        parquet.read,
        columns="all",
        unit="row",
        by_lines=False,
        sections=parquet.sections_of,
        read_from=parquet.read,
    ),
    "lines": TextFormat(plain.read_lines),
    "files": TextFormat(plain.read_file, by_lines=False),
    "mallet": TextFormat(plain.filled_lines, tool_lines.parse_mallet),
    "ldac": TextFormat(plain.filled_lines, tool_lines.parse_ldac, holds="counts of numbered words"),
    "svmlight": TextFormat(
        tool_lines.read_svmlight, tool_lines.parse_svmlight, holds="counts of numbered words"
    ),
    "low": TextFormat(
        tool_lines.read_low, tool_lines.parse_low, holds="counts of words", by_lines=False
    ),
    "vw": TextFormat(plain.filled_lines, vowpal.parse_named, holds="counts of words"),
    # Dialects, which only a file's first lines choose.
    "vw labelled": TextFormat(plain.filled_lines, vowpal.parse_labelled, holds="counts of words"),
    "svmlight words": TextFormat(
        tool_lines.read_svmlight, tool_lines.parse_svmlight_words, holds="counts of words"
    ),
}
MATRIX_FORMATS: dict[str, Callable[[InputFile], Matrix]] = {
    "npz": npz.open_matrix,
    "mtx": matrix_market.open_matrix,
    "uci": matrix_market.open_uci,
}
SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".mtx", ".mm"), "mtx"),
    **dict.fromkeys((".ldac", ".lda-c", ".blei"), "ldac"),
    **dict.fromkeys((".svmlight", ".libsvm", ".svm"), "svmlight"),
    **{f".{name}": name for name in ("csv", "json", "npz", "uci", "mallet", "low", "vw")},
}


def holds(file: InputFile) -> str:
    """Only files that hold the same kind of thing can be read together."""
    return TEXT_FORMATS[file.format].holds if file.format in TEXT_FORMATS else "a count matrix"
