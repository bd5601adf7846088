"""Raw input of any kind, found and opened: files, a frame of texts, or counts in memory."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from dharm.corpus import dividing
from dharm.corpus.embedding import check_given_vectors, cost_over_reading, embedded
from dharm.corpus.pieces import matrix_pieces, text_pieces
from dharm.errors import InputError, NoSuchFile
from dharm.parallel.cluster import Cluster
from dharm.readers import dates
from dharm.readers.columns import RECORDS_SEARCHED, MissingColumn
from dharm.readers.companions import ids_beside, read_vocabulary, vocabulary_beside
from dharm.readers.compression import COMPRESSED_SUFFIXES
from dharm.readers.contents import Contents, contents_of, numbering_of
from dharm.readers.copies import announced_size, is_web_address
from dharm.readers.discovery import files_in, find_files, with_archives_opened
from dharm.readers.extent import expected_documents
from dharm.readers.files import InputFile, Notes
from dharm.readers.formats import MATRIX_FORMATS, has_named_text, holds, read
from dharm.readers.frames import Frame, is_dask_frame
from dharm.readers.in_memory import open_array
from dharm.readers.matrices import Matrix
from dharm.readers.records import Records
from dharm.readers.rows import Request
from dharm.readers.settings import IngestSettings
from dharm.store.corpus import Corpus
from dharm.store.known_vectors import Journal
from dharm.system.bars import Total, tracked
from dharm.text.documents import Documents
from dharm.text.embedder_files import find_embedder
from dharm.text.embedding import embed
from dharm.text.schema import VECTORS, Schema
from dharm.text.vocabulary import Vocabulary, numerals

log = logging.getLogger("dharm")
Result = TypeVar("Result")

# A path or glob, a list of them, a frame of texts or a count matrix. Some functions take a corpus.
Inputs = Any

# Rough costs on one core, to size a local cluster by.
_SECONDS_PER_BYTE, _SECONDS_PER_ROW, _SECONDS_PER_ENTRY = 6e-8, 5e-5, 1e-7
_COMPRESSION, _ROWS_PER_PARTITION = 3, 50_000
_TEXTS_ADVICE = (
    "A list of strings names files; for texts, pass pandas.Series(texts) or pyarrow.array(texts)"
)


class Piece(Protocol):
    """A run of documents that is cheap to make and can be sent to a worker."""

    def __len__(self) -> int: ...

    def load(self) -> Documents: ...

    def read(self, snippets: bool) -> tuple[Documents, pa.Array | None]:
        """The documents, and their snippets if asked for and there are any."""


@dataclass(frozen=True)
class Source:
    """Pieces in input order. They hold the same documents whoever reads the input."""

    # From the workers, if there are any, and whether pieces are bundled, to the pieces.
    plan: Callable[[Cluster | None, bool], Iterator[Any]]
    schema: Schema  # every piece gives exactly these fields
    seconds: float  # about the CPU time of loading all pieces
    inputs: tuple[tuple[str, int], ...] = ()  # names and sizes in bytes
    vocabulary: pa.Array | None = None  # the fixed list, where there is one
    documents: int | None = None  # where it is known before reading
    is_text: bool = False  # that goes through the tokeniser
    expected: Total = 0  # documents, for progress bars

    def keeping(self, journal: Journal) -> "Source":
        """The same, but what it embeds goes into the journal, and what is there is used again."""
        plan: Callable[..., Iterator[Any]] = self.plan
        return replace(self, plan=partial(plan, journal=journal)) if self.schema.embeds else self

    def __iter__(self) -> Iterator[Piece]:
        """Pieces that this process reads."""
        return self.plan(None, False)

    def on(self, cluster: Cluster) -> Iterator[Piece]:
        """Pieces for `cluster.map`, which may say where the workers find their documents."""
        return self.plan(None if cluster.in_process else cluster, False)

    def map(
        self, work: Callable[[Piece], Result], cluster: Cluster, doing: str
    ) -> Iterator[Result]:
        """`work` of each piece, in order, with a progress bar that says what it is `doing`."""
        sized = cluster.map(partial(_with_size, work), self.on(cluster))
        return (result for result, _ in tracked(sized, doing, self.expected, lambda one: one[1]))

    def bundles(self, cluster: Cluster) -> Iterator[list[Any]]:
        """The same pieces, with those that begin in one file together, for one cursor to read."""
        return dividing.bundles(self.plan(None if cluster.in_process else cluster, True))


def _with_size(work: Callable[[Piece], Result], piece: Piece) -> tuple[Result, int]:
    return work(piece), len(piece)


@dataclass(frozen=True)
class RawInput:
    """Found, but not yet read."""

    seconds: float
    files: list[InputFile] = field(default_factory=list)
    inputs: tuple[tuple[str, int], ...] = ()  # for the corpus's record
    matrices: list[Matrix] = field(default_factory=list)  # one for each file, or one in memory
    contents: Contents | None = None  # of another tool's lines
    frame: Frame | None = None

    @classmethod
    def find(cls, inputs: Inputs, settings: IngestSettings, schema: Schema) -> "RawInput":
        if isinstance(inputs, Frame):
            return cls(estimate_seconds(inputs), frame=inputs)
        if is_array(inputs):
            return cls(estimate_seconds(inputs), matrices=[open_array(inputs)])
        names = input_names(inputs)
        is_found = isinstance(inputs, list) and all(isinstance(one, InputFile) for one in inputs)
        with _advice_on_texts(inputs):
            found = inputs if is_found else find_files(names, settings, schema)
        files = list(with_archives_opened(found, settings, schema))
        if other := next((file for file in files if holds(file) != holds(files[0])), None):
            raise InputError(
                f"{files[0]} holds {holds(files[0])} and {other} holds {holds(other)}; "
                "give one kind, and name a list of words with --vocab"
            )
        matrices = [MATRIX_FORMATS[f.format](f) for f in files if f.format in MATRIX_FORMATS]
        contents = None if matrices else contents_of(files)
        return cls(_seconds_for(files), files, _listed(found, names), matrices, contents)

    @property
    def origins(self) -> list[InputFile | Frame]:
        return [self.frame] if self.frame else [*self.files]

    @property
    def is_numbered(self) -> bool:
        """Whether the input has numbers in place of words."""
        return bool(self.matrices or (self.files and "numbered" in holds(self.files[0])))

    def words(self, given: pa.Array | None, fitted: bool = False) -> pa.Array | None:
        """Those given, or the customary list beside numbered files. All such lists must agree.

        UCI's header states the number of words, so `fitted` leaves out any lines past it.
        """
        beside = map(vocabulary_beside, self.files if self.is_numbered and given is None else ())
        words = given
        for path in (paths := list(dict.fromkeys(filter(None, beside)))):
            if words is None:
                log.info(f"taking the words from {path} (--vocab overrides)")
                words = read_vocabulary(path)
            elif not words.equals(read_vocabulary(path)):
                raise InputError(
                    f"{paths[0]} and {path} are different lists of words; read their counts "
                    "one at a time, or name one list with --vocab"
                )
        if words is None or not fitted or {file.format for file in self.files} != {"uci"}:
            return words
        widest = max(self.matrices, key=lambda matrix: matrix.columns)
        _check_width(widest, len(words), listed=True)
        return words.slice(0, widest.columns)

    def has_columns(self, schema: Schema) -> Iterator[bool]:
        """For each file, whether it is plain text or has the columns of this schema's content."""

        def has(origin: InputFile | Frame) -> bool:
            records = 0
            try:
                for some in _read_quietly(origin, Request(schema)):
                    records += len(some)
                    if records > RECORDS_SEARCHED or any(some.fields[schema.fields[0].name][0]):
                        break
            except MissingColumn:
                return False
            return True

        return map(has, self.origins)

    def texts(
        self, request: Request, words: pa.Array | None, first_row: int, base: Corpus | None = None
    ) -> Source:
        """`base` is the corpus that they are for, which may have embedded some of them before."""
        schema = request.schema
        vocabulary = None if words is None else Vocabulary.of(words)
        pieces = partial(text_pieces, request=request, vocabulary=vocabulary, first_row=first_row)
        expected = partial(expected_documents, self.origins, request)

        def plan(
            cluster: Cluster | None, bundled: bool, journal: Journal | None = None
        ) -> Iterator[Any]:
            if schema.embeds:
                records = (some for origin in self.origins for some in read(origin, request))
                filled = embedded(records, schema, cluster, journal, base, expected)
                return pieces((some, some.sizes(schema)) for some in filled)
            return dividing.divided(self.origins, request, pieces, cluster, bundled)

        is_text = not self.files or holds(self.files[0]) == "text"
        seconds = self.seconds * cost_over_reading(schema.embedder if schema.embeds else None)
        return Source(plan, schema, seconds, self.inputs, words, is_text=is_text, expected=expected)

    def with_embedder(self, schema: Schema, name: str) -> Schema:
        """For a new corpus. The embedder is tried at once, which shows its vectors' length."""
        if self.contents or not schema.word_fields:
            raise InputError("--embed needs text, and the input has only counts or tags")
        embedder = find_embedder(name)
        schema = replace(schema, embedder=embedder, dimensions=len(embed(embedder, ["a"])[0]))
        if schema.vector_keys:
            self.with_dimensions(replace(schema, dimensions=None))  # Refuses a wrong column.
            records = (some for origin in self.origins for some in read(origin, Request(schema)))
            check_given_vectors(records, schema)
        return schema

    def dated(self, request: Request, order: str | None) -> Request:
        """With the order of day and month: as given, or as the dates show, or as it was."""
        schema = request.schema
        times = [field.name for field in schema.fields if field.kind == "time"]
        for origin in self.origins if times and not order else ():
            if isinstance(origin, Frame) or has_named_text(origin):
                cells = chain.from_iterable(r.fields[times[0]][0] for r in read(origin, request))
                if order := dates.settle_order(filter(None, (str(c).strip() for c in cells))):
                    break
        return replace(request, schema=replace(schema, date_order=order or schema.date_order))

    def with_dimensions(self, schema: Schema) -> Schema:
        """With the length of the input's first vector, unless the schema has a length."""
        if schema.vector_field is None or schema.dimensions:
            return schema
        request, lacking = Request(schema, tuple(schema.vector_keys)), []
        for origin in self.origins:
            try:
                for some in _read_quietly(origin, request):
                    vectors: list[Any] = some.fields[VECTORS][0]
                    if length := next(filter(None, map(len, vectors)), 0):
                        return replace(schema, dimensions=length)
            except MissingColumn as error:
                lacking.append(error)
        empty = f"no document has a vector in {schema.vector_keys[0]!r}; check --vectors"
        raise lacking[0] if lacking else InputError(empty)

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
        words, ids_from = numbering_of(first, self.contents, own, known, for_model)
        if known is None:  # A new corpus.
            schema = replace(schema, ids_from=ids_from, ids_format=first.format)
        files = [replace(file, ids_from=ids_from) for file in self.files]
        return replace(self, files=files).texts(Request(schema), words, first_row)

    def counts(
        self, schema: Schema, own: pa.Array | None, known: pa.Array | None, first_row: int
    ) -> Source:
        """The columns are the words `own`, or else exactly those `known`, or else numbers."""
        words = own if own is not None else known
        words = numerals(0, self.matrices[0].columns) if words is None else words
        for matrix in self.matrices:
            _check_width(matrix, len(words), listed=own is not None)
        ids = [ids_beside(file) for file in self.files] or [None]
        for file in filter(None, ids[: Notes.MOST]):
            log.info(f"taking the ids from {file}")

        def plan(cluster: Cluster | None, bundled: bool) -> Iterator[Any]:
            matrices = self.matrices
            if cluster and matrices[0].dask_array is not None:
                from dharm.corpus.dask_collections import blocks_of_array

                blocks = partial(blocks_of_array, matrices[0], cluster)
                matrices = [replace(matrices[0], blocks=blocks)]
            relayed = cluster and dividing.relayed(partial(plan, None, False), self.files, cluster)
            return relayed or matrix_pieces(
                zip(matrices, ids, strict=True), schema, words, first_row
            )

        rows = sum(m.shape[0] for m in self.matrices if isinstance(m.shape[0], int))
        return Source(plan, schema, self.seconds, self.inputs, words, expected=rows)


def _read_quietly(origin: InputFile | Frame, request: Request) -> Iterator[Records]:
    """For a look ahead, whose warnings the true reading will give if they apply."""
    if isinstance(origin, InputFile):
        origin = replace(origin, notes=Notes(quiet=True))
    return read(origin, request)


def _listed(files: list[InputFile], names: list[str]) -> tuple[tuple[str, int], ...]:
    """Files that are single documents may be millions, so they are listed as one."""
    listed = [(f.path if f.copy else f.location, f.size) for f in files if f.format != "files"]
    if sizes := [file.size for file in files if file.format == "files"]:
        first = files[0].path if files[0].copy else replace(files[0], path=names[0]).location
        if first == files[0].location and not files[0].copy:  # An id must leave with its document.
            first = first.rpartition("/")[0]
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
    if isinstance(inputs, Frame):
        if is_dask_frame(data := inputs.data):
            return float(_SECONDS_PER_ROW * _ROWS_PER_PARTITION * data.npartitions)
        return _SECONDS_PER_ROW * (len(data) if hasattr(data, "__len__") else 0)
    if is_array(inputs):  # Its non-zeros, or a guess of a hundred a document.
        rows = inputs.shape[0] if inputs.shape and isinstance(inputs.shape[0], int) else 0
        return float(_SECONDS_PER_ENTRY * getattr(inputs, "nnz", 100 * rows))
    with _advice_on_texts(inputs):
        return sum(_seconds_for(_sized(name)) for name in input_names(inputs))


def _sized(name: str) -> list[InputFile]:
    if is_web_address(name):  # It is downloaded when it is read.
        return [InputFile(name, size=announced_size(name))]
    return files_in(name, InputFile(""))[0]


def _seconds_for(files: Iterable[InputFile]) -> float:
    packed = (*COMPRESSED_SUFFIXES, ".npz", ".parquet", ".xlsx", ".zip", ".tgz")
    sizes = (file.size * (_COMPRESSION if file.path.endswith(packed) else 1) for file in files)
    return _SECONDS_PER_BYTE * sum(sizes)


def is_array(inputs: Inputs) -> bool:
    return hasattr(inputs, "shape")


def input_names(inputs: Inputs) -> list[str]:
    names = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    names = [name.path if isinstance(name, InputFile) else name for name in names]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(
            "the input must be a path, a list of paths, a corpus, a count matrix, or a data frame "
            "or series of texts (of a lazy polars frame, pass its collect())"
        )
    paths = [os.fspath(name) for name in names]
    for path in paths:
        is_long = max(map(len, path.encode(errors="replace").split(b"/"))) > 255
        if "\n" in path or "\0" in path or (is_long and not is_web_address(path)):
            raise InputError(f"{path[:40]!r}… is text where a path belongs. {_TEXTS_ADVICE}")
    return paths


@contextlib.contextmanager
def _advice_on_texts(inputs: Inputs) -> Iterator[None]:
    try:
        yield
    except NoSuchFile as error:
        names = input_names(inputs)
        if len(names) > 1 and not any(map(os.path.exists, names)) and " " in "".join(names):
            raise NoSuchFile(f"{error}. {_TEXTS_ADVICE}") from None
        raise
