"""Raw input of any kind, as a lazy series of pieces that workers can load."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from dharm.documents import Documents
from dharm.errors import InputError
from dharm.formats.discovery import find_files, paths_in
from dharm.formats.files import COMPRESSED_SUFFIXES, InputFile
from dharm.formats.matrices import Matrix, matrix_pieces
from dharm.formats.registry import MATRIX_FORMATS
from dharm.formats.schema import Schema
from dharm.formats.settings import IngestSettings
from dharm.formats.texts import date_order_of, text_pieces
from dharm.text.vocabulary import Vocabulary, column_numbers

log = logging.getLogger("dharm")

# A path or glob, a list of them, or a count matrix in memory. Some functions take a corpus too.
Inputs = Any

# Rough costs on one core, to size a local cluster by.
_SECONDS_PER_BYTE = 6e-8
_SECONDS_PER_ENTRY = 1e-7
_COMPRESSION = 3


class Piece(Protocol):
    """A run of documents that is cheap to make and can be sent to a worker."""

    def load(self) -> Documents: ...


@dataclass(frozen=True)
class Source:
    """Iterate over it, once, for its pieces in input order."""

    pieces: Iterator[Any]
    schema: Schema  # every piece gives exactly these fields
    seconds: float  # about the CPU time of loading all pieces
    inputs: tuple[tuple[str, int], ...] = ()  # names and sizes in bytes
    vocabulary: pa.Array | None = None  # the fixed list, where there is one
    documents: int | None = None  # where it is known before reading

    def __iter__(self) -> Iterator[Piece]:
        return self.pieces


@dataclass(frozen=True)
class RawInput:
    """Either files of text or count matrices, found but not yet read."""

    files: list[InputFile]
    matrices: list[Matrix]
    inputs: tuple[tuple[str, int], ...]
    seconds: float
    date_order: str | None = None

    @classmethod
    def find(cls, inputs: Inputs, settings: IngestSettings, schema: Schema) -> "RawInput":
        if is_array(inputs):
            from dharm.formats.in_memory import open_array

            return cls([], [open_array(inputs)], (), estimate_seconds(inputs))
        names = input_names(inputs)
        files = find_files(names, settings, schema)
        matrices = [MATRIX_FORMATS[f.format](f) for f in files if f.format in MATRIX_FORMATS]
        if 0 < len(matrices) < len(files):
            raise InputError(
                f"{matrices[0].name} holds counts and other inputs hold text; give one kind, "
                "and name a list of words with --vocab"
            )
        seconds = _seconds_for(file.path for file in files)
        return cls(files, matrices, _listed(files, names), seconds, settings.date_order)

    def texts(
        self, schema: Schema, words: pa.Array | None, required: list[str], first_row: int
    ) -> Source:
        order = self.date_order or date_order_of(self.files, schema) or schema.date_order
        schema = replace(schema, date_order=order)
        vocabulary = None if words is None else Vocabulary.of(words)
        pieces = text_pieces(self.files, schema, vocabulary, required, first_row)
        return Source(pieces, schema, self.seconds, self.inputs, words)

    def counts(
        self, schema: Schema, own: pa.Array | None, known: pa.Array | None, first_row: int
    ) -> Source:
        """The columns are the words `own`, or else exactly those `known`, or else numbers."""
        words = own if own is not None else known
        words = column_numbers(self.matrices[0].columns) if words is None else words
        for matrix in self.matrices:
            _check_width(matrix, len(words), listed=own is not None)
        pieces = matrix_pieces(self.matrices, schema, words, first_row)
        return Source(pieces, schema, self.seconds, self.inputs, words)


def _listed(files: list[InputFile], names: list[str]) -> tuple[tuple[str, int], ...]:
    """Files that are single documents may be millions, so they are listed as one."""
    listed = [(str(f.path.absolute()), f.path.stat().st_size) for f in files if f.format != "files"]
    if sizes := [file.path.stat().st_size for file in files if file.format == "files"]:
        listed.append((f"{len(sizes)} text files from {Path(names[0]).absolute()}", sum(sizes)))
    return tuple(listed)


def _check_width(matrix: Matrix, words: int, listed: bool) -> None:
    sizes = f"{matrix.name} has {matrix.columns:,} columns, but"
    if not listed and matrix.columns != words:
        raise InputError(f"{sizes} {words:,} are expected; name its words with --vocab")
    if matrix.columns > words:
        raise InputError(
            f"{sizes} the vocabulary has only {words:,} words; it needs one for each column, "
            "and the documents must be the rows"
        )
    if matrix.columns < words:
        log.warning("%s the vocabulary has %s words; the last go unused", sizes, f"{words:,}")


def estimate_seconds(inputs: Inputs) -> float:
    """About the CPU time of reading raw input."""
    if is_array(inputs):
        return _SECONDS_PER_ENTRY * _entries_in(inputs)
    paths = (path for name in input_names(inputs) for path in paths_in(name)[1] if path.is_file())
    return _seconds_for(paths)


def _seconds_for(paths: Iterable[Path]) -> float:
    packed = (*COMPRESSED_SUFFIXES, ".npz")
    sizes = (p.stat().st_size * (_COMPRESSION if p.suffix in packed else 1) for p in paths)
    return _SECONDS_PER_BYTE * sum(sizes)


def _entries_in(array: Any) -> float:
    """The non-zeros, or a guess of a hundred a document."""
    rows = array.shape[0] if array.shape else 0
    return getattr(array, "nnz", 100 * rows if isinstance(rows, int) else 0)


def is_array(inputs: Inputs) -> bool:
    return hasattr(inputs, "shape")


def input_names(inputs: Inputs) -> list[str]:
    names = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError("the input must be a path, a list of paths, a corpus or a count matrix")
    return [os.fspath(name) for name in names]
