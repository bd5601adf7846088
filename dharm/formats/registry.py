"""The formats that dharm reads. A new one is a module, a row here, and a choice of --format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from dharm.formats import delimited, jsonl, matrix_market, npz, plain
from dharm.formats.files import InputFile
from dharm.formats.matrices import Matrix
from dharm.formats.records import Record, Values
from dharm.formats.schema import Schema


@dataclass(frozen=True)
class TextFormat:
    read: Callable[[InputFile, Schema], Iterator[Record]]  # find the records
    parse: Callable[[Any], Values] = dict  # read one
    # What a reader that starts in mid-file must know of the file's head.
    layout: Callable[[InputFile, Schema], Any] = lambda file, schema: None


TEXT_FORMATS = {
    "jsonl": TextFormat(jsonl.read, jsonl.parse),
    "csv": TextFormat(delimited.read, layout=delimited.layout_of),
    "tsv": TextFormat(delimited.read, layout=delimited.layout_of),
    "lines": TextFormat(plain.read_lines),
    "files": TextFormat(plain.read_file),
}
MATRIX_FORMATS: dict[str, Callable[[InputFile], Matrix]] = {
    "npz": npz.open_matrix,
    "mtx": matrix_market.open_matrix,
}
SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".mtx", ".mm"), "mtx"),
    ".csv": "csv",
    ".npz": "npz",
}
