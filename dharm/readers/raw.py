"""Raw input of any kind, as a lazy series of pieces that workers can load."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Protocol

import pyarrow as pa

from dharm.errors import InputError
from dharm.readers import numbering
from dharm.readers.companions import ids_beside, read_vocabulary, vocabulary_beside
from dharm.readers.compression import COMPRESSED_SUFFIXES
from dharm.readers.contents import Contents, contents_of
from dharm.readers.copies import announced_size, is_web_address
from dharm.readers.discovery import files_in, find_files
from dharm.readers.files import InputFile, Notes
from dharm.readers.matrices import Matrix, matrix_pieces
from dharm.readers.registry import MATRIX_FORMATS, holds
from dharm.readers.sections import Workers
from dharm.readers.settings import IngestSettings
from dharm.readers.survey import Survey, are_enough_to_share, streams_among
from dharm.readers.texts import date_order_of, text_pieces
from dharm.text.documents import Documents
from dharm.text.schema import Schema
from dharm.text.vocabulary import Vocabulary, numerals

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

    def read(self, snippets: bool) -> tuple[Documents, pa.Array | None]:
        """The documents, and their snippets if asked for and there are any."""


@dataclass(frozen=True)
class Source:
    """Pieces in input order. They hold the same documents whoever reads the input."""

    plan: Callable[[Workers | None, bool], Iterator[Any]]
    schema: Schema  # every piece gives exactly these fields
    seconds: float  # about the CPU time of loading all pieces
    inputs: tuple[tuple[str, int], ...] = ()  # names and sizes in bytes
    vocabulary: pa.Array | None = None  # the fixed list, where there is one
    documents: int | None = None  # where it is known before reading
    streams: Callable[[], list[InputFile]] = list  # the files that cannot be split
    bundling: bool = False  # for text, of which `bundles` can give each such file to one worker

    def __iter__(self) -> Iterator[Piece]:
        """Pieces that this process reads."""
        return self.plan(None, False)

    def on(self, cluster: Workers) -> Iterator[Piece]:
        """Pieces for `cluster.map`, which say where the workers find their documents."""
        if streams := self._to_relay(cluster):
            return self._relayed(cluster, streams[0].notes)
        return self.plan(None if cluster.in_process else cluster, False)

    def bundles(self, cluster: Workers) -> Iterator[list[Any]]:
        """The same pieces, with those of one compressed file together, for one `Cursor` to read."""
        streams = self._to_relay(cluster)
        if streams and not (self.bundling and are_enough_to_share(len(streams), cluster)):
            yield from ([piece] for piece in self._relayed(cluster, streams[0].notes))
            return
        pieces = self.plan(None if cluster.in_process else cluster, True)
        for _, bundle in groupby(pieces, lambda piece: piece.stream or object()):
            yield list(bundle)

    def _to_relay(self, cluster: Workers) -> list[InputFile]:
        """Such files would cross the client's link. On one machine that costs nothing."""
        streams = self.streams() if not cluster.in_process and cluster.remote else []
        return streams if streams and all(list(cluster.map(InputFile.is_in_sight, streams))) else []

    def _relayed(self, cluster: Workers, notes: Notes) -> Iterator[Any]:
        """One worker does the reading that the client would."""
        plan = self.plan
        return cluster.relay(lambda: plan(None, False), lambda: notes, notes.take_over)


@dataclass(frozen=True)
class RawInput:
    """Either files of text or count matrices, found but not yet read."""

    files: list[InputFile]
    matrices: list[Matrix]
    inputs: tuple[tuple[str, int], ...]
    seconds: float
    date_order: str | None = None
    contents: Contents | None = None  # of another tool's lines

    @classmethod
    def find(cls, inputs: Inputs, settings: IngestSettings, schema: Schema) -> "RawInput":
        if is_array(inputs):
            from dharm.readers.in_memory import open_array

            return cls([], [open_array(inputs)], (), estimate_seconds(inputs))
        names = input_names(inputs)
        is_found = isinstance(inputs, list) and all(isinstance(one, InputFile) for one in inputs)
        files = inputs if is_found else find_files(names, settings, schema)
        _check_one_kind(files)
        matrices = [_open_matrix(file) for file in files if file.format in MATRIX_FORMATS]
        contents = None if matrices else contents_of(files, schema)
        listed, seconds = _listed(files, names), _seconds_for(files)
        return cls(files, matrices, listed, seconds, settings.date_order, contents)

    @property
    def is_numbered(self) -> bool:
        """Whether the input has numbers in place of words."""
        return bool(self.matrices or (self.contents and self.contents.is_numbered))

    def words_beside(self) -> pa.Array | None:
        """The customary list of words beside numbered files. All such lists must agree."""
        found = map(vocabulary_beside, self.files if self.is_numbered else ())
        if not (paths := list(dict.fromkeys(filter(None, found)))):
            return None
        log.info(f"taking the words from {paths[0]} (--vocab overrides)")
        words = read_vocabulary(paths[0])
        for path in paths[1:]:
            if not words.equals(read_vocabulary(path)):
                raise InputError(
                    f"{paths[0]} and {path} are different lists of words; read their counts "
                    "one at a time, or name one list with --vocab"
                )
        return words

    def fitted(self, words: pa.Array | None) -> pa.Array | None:
        """UCI's header states the number of words, so lines past it in the list are no words."""
        if words is None or {file.format for file in self.files} != {"uci"}:
            return words
        widest = max(self.matrices, key=lambda matrix: matrix.columns)
        _check_width(widest, len(words), listed=True)
        return words.slice(0, widest.columns)

    def texts(
        self, schema: Schema, words: pa.Array | None, required: list[str], first_row: int
    ) -> Source:
        order = self.date_order or date_order_of(self.files, schema) or schema.date_order
        schema = replace(schema, date_order=order)
        vocabulary = None if words is None else Vocabulary.of(words)
        survey, files = Survey(schema, required), self.files

        def plan(workers: Workers | None, bundled: bool) -> Iterator[Piece]:
            runs = (
                survey.on_workers(files, workers, bundled) if workers else survey.on_client(files)
            )
            return text_pieces(runs, schema, vocabulary, first_row)

        streams = functools.partial(streams_among, files)
        is_text = holds(files[0]) == "text"
        return Source(
            plan, schema, self.seconds, self.inputs, words, streams=streams, bundling=is_text
        )

    def numbered_lines(
        self,
        schema: Schema,
        own: pa.Array | None,
        known: pa.Array | None,
        first_row: int,
        for_model: bool,
    ) -> Source:
        """Numbers are places in the words `own`, or else in those `known`, or else the words."""
        assert self.contents is not None
        first = self.files[0]
        is_same_list = known is not None and (own is None or own.equals(known))
        if first.ids_from is None and is_same_list and first.format == schema.ids_format:
            first = replace(first, ids_from=schema.ids_from)
        if own is not None:
            found = numbering.by_list(first, self.contents, own, warn=not for_model)
        elif known is not None:
            found = numbering.like(first, self.contents, known, is_closed=not for_model)
        else:
            found = numbering.as_written(first, self.contents)
        if known is None:  # A new corpus.
            schema = replace(schema, ids_from=found.ids_from, ids_format=first.format)
        files = [file.counting_from(found.ids_from) for file in self.files]
        return replace(self, files=files).texts(schema, found.words, [], first_row)

    def counts(
        self, schema: Schema, own: pa.Array | None, known: pa.Array | None, first_row: int
    ) -> Source:
        """The columns are the words `own`, or else exactly those `known`, or else numbers."""
        words = own if own is not None else known
        words = numerals(0, self.matrices[0].columns) if words is None else words
        for matrix in self.matrices:
            _check_width(matrix, len(words), listed=own is not None)

        def plan(workers: Workers | None, bundled: bool) -> Iterator[Piece]:
            return matrix_pieces(self.matrices, schema, words, first_row, workers)

        streams = [matrix.stream for matrix in self.matrices if matrix.stream]
        return Source(plan, schema, self.seconds, self.inputs, words, streams=streams.copy)


def _check_one_kind(files: list[InputFile]) -> None:
    if other := next((file for file in files if holds(file) != holds(files[0])), None):
        raise InputError(
            f"{files[0]} holds {holds(files[0])} and {other} holds {holds(other)}; give one kind, "
            "and name a list of words with --vocab"
        )


def _open_matrix(file: InputFile) -> Matrix:
    if ids := ids_beside(file):
        file.notes.tell("ids beside them", f"taking the ids from {ids}")
    return replace(MATRIX_FORMATS[file.format](file), ids=ids)


def _listed(files: list[InputFile], names: list[str]) -> tuple[tuple[str, int], ...]:
    """Files that are single documents may be millions, so they are listed as one."""
    listed = [(f.path if f.copy else f.location, f.size) for f in files if f.format != "files"]
    if sizes := [file.size for file in files if file.format == "files"]:
        first = (
            files[0].path if files[0].copy else InputFile(names[0], folder=files[0].folder).location
        )
        listed.append((f"{len(sizes)} text files from {first}", sum(sizes)))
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
    return sum(_seconds_for(_sized(name)) for name in input_names(inputs))


def _sized(name: str) -> list[InputFile]:
    if is_web_address(name):  # It is downloaded when it is read.
        return [InputFile(name, size=announced_size(name))]
    return files_in(name, InputFile(""))[0]


def _seconds_for(files: Iterable[InputFile]) -> float:
    packed = (*COMPRESSED_SUFFIXES, ".npz", ".parquet", ".xlsx")
    sizes = (file.size * (_COMPRESSION if file.path.endswith(packed) else 1) for file in files)
    return _SECONDS_PER_BYTE * sum(sizes)


def _entries_in(array: Any) -> float:
    """The non-zeros, or a guess of a hundred a document."""
    rows = array.shape[0] if array.shape else 0
    return getattr(array, "nnz", 100 * rows if isinstance(rows, int) else 0)


def is_array(inputs: Inputs) -> bool:
    return hasattr(inputs, "shape")


def input_names(inputs: Inputs) -> list[str]:
    names = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    names = [name.path if isinstance(name, InputFile) else name for name in names]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError("the input must be a path, a list of paths, a corpus or a count matrix")
    paths = [os.fspath(name) for name in names]
    for path in paths:
        is_long = max(map(len, path.encode(errors="replace").split(b"/"))) > 255
        if "\n" in path or "\0" in path or (is_long and not is_web_address(path)):
            raise InputError(
                f"{path[:40]!r}… is text where a path belongs; write the texts to a file, "
                "or count them with CountVectorizer"
            )
    return paths
