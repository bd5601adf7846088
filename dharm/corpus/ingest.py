"""Turn raw files or a count matrix into a stored corpus."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.corpus.deletion import without_deleted_again
from dharm.corpus.pieces import Cursor, MatrixPiece, TextPiece
from dharm.corpus.sampling import with_fitted_tokeniser
from dharm.corpus.sources import Inputs, Source, open_for_ingest
from dharm.corpus.views import map_shards
from dharm.errors import InputError, NoDocuments
from dharm.parallel.cluster import Cluster
from dharm.readers.settings import IngestSettings
from dharm.store import runs
from dharm.store.appends import BatchWriter, new_corpus, next_batch
from dharm.store.batches import BatchNote
from dharm.store.corpus import Batch, Corpus, open_corpus
from dharm.store.known_vectors import Journal
from dharm.store.locations import Location
from dharm.store.shards import ShardInfo, read_shard, stored_words, word_hashes, write_shard
from dharm.store.staging import check_output, kind_of
from dharm.system.bars import tracked
from dharm.text.counting import hash_strings
from dharm.text.distinct import DistinctCounter
from dharm.text.schema import Schema

log = logging.getLogger("dharm")

_Task = tuple[str, TextPiece | MatrixPiece]  # where a shard goes, and what it holds


def write_corpus(
    inputs: Inputs,
    output: Location,
    settings: IngestSettings,
    cluster: Cluster,
    *,
    append: bool = False,
    overwrite: bool = False,
    vocab: Sequence[str] | None = None,
) -> Corpus:
    """`ingest`, on a cluster that is already open."""
    job = prepare_ingest(inputs, output, settings, append, overwrite, vocab)
    return job.run(contextlib.nullcontext(cluster))


def write_source(source: Source, output: Location, cluster: Cluster, snippets: bool) -> Corpus:
    """A new corpus of raw input that was opened for a model, whose tokeniser it keeps."""
    job = IngestRun(source, IngestSettings(), output, None, False, snippets, fits_tokeniser=False)
    return job.run(contextlib.nullcontext(cluster))


def write_waiting(
    inputs: Inputs,
    base: Corpus | Location,
    settings: IngestSettings,
    cluster: Cluster,
    note: BatchNote,
) -> Corpus:
    """Add a batch that no reader sees yet, to this version of a corpus or to a new one."""
    if isinstance(base, Corpus):
        job = _run_for(inputs, base.location, settings, base, False, None)
    else:
        job = prepare_ingest(inputs, base, settings, False, False, None)
    return replace(job, waiting=note).run(contextlib.nullcontext(cluster))


@dataclass(frozen=True)
class _ShardSummary:
    """What the client needs to know of a shard, with ids and words as hashes."""

    info: ShardInfo
    ids: NDArray[np.uint64]
    words: NDArray[np.uint64]
    empty: int = 0


@dataclass(frozen=True)
class IngestRun:
    source: Source
    settings: IngestSettings
    output: Location
    base: Corpus | None
    overwrite: bool
    snippets: bool
    waiting: BatchNote | None = None  # the note of a batch that is to wait
    fits_tokeniser: bool = True  # to the text of a new corpus

    def run(
        self, connection: contextlib.AbstractContextManager[Cluster], journal: Journal | None = None
    ) -> Corpus:
        """Vectors are kept until the corpus is written, or in the caller's `journal` for longer."""
        own = Journal(self.output)
        source = self.source.keeping(journal or own)
        # The workers stop first, so that none writes into a draft that is being cleared away.
        with contextlib.ExitStack() as drafts, connection as cluster:
            schema, bundles = source.schema, source.bundles(cluster)
            is_new = self.base is None and self.fits_tokeniser
            if is_new and self.source.is_text and schema.word_fields:
                schema, bundles = with_fitted_tokeniser(schema, self.settings, bundles, cluster)
            draft = drafts.enter_context(self._draft(schema))
            self._commit(draft, self._write_shards(draft, schema, bundles, cluster), cluster)
        if schema.embeds:
            own.clear()
        corpus = open_corpus(self.output)
        if self.waiting is None:
            _report(corpus)
        return corpus

    def _commit(
        self, draft: BatchWriter, written: Iterator[_ShardSummary], cluster: Cluster
    ) -> None:
        base, fixed = draft.base, self.source.vocabulary
        shards, empty = [], 0
        with DistinctCounter() as ids, DistinctCounter() as words:
            old = base.shards if self.waiting is None else ()
            recall = functools.partial(_recall, base.location, base.schema)
            for summary in map_shards(recall, old, cluster, "reading the corpus"):
                ids.add(summary.ids)
                words.add(summary.words)
            old_ids = ids.count()
            for summary in written:
                ids.add(summary.ids)
                words.add(summary.words)
                shards.append(summary.info)
                empty += summary.empty
            new_ids, distinct_words = ids.count() - old_ids, words.count()
        added = sum(info.documents for info in shards)
        self._check_not_empty(added, empty)
        inputs, count = self.source.inputs, len(fixed) if fixed else distinct_words
        batch = Batch(len(base.batches), base.rows, inputs, added, empty, added - new_ids)
        if self.waiting is None:
            draft.commit(shards, batch, count, lambda grown: without_deleted_again(grown, cluster))
        else:
            batch = replace(batch, state="waiting", note=self.waiting)
            draft.commit(shards, batch, count if fixed else None, lambda grown: grown)

    def _draft(self, schema: Schema) -> contextlib.AbstractContextManager[BatchWriter]:
        if self.base:
            return next_batch(self.base)
        return new_corpus(self.output, schema, self.source.vocabulary, self.overwrite)

    def _write_shards(
        self, draft: BatchWriter, schema: Schema, bundles: Iterator[list[Any]], cluster: Cluster
    ) -> Iterator[_ShardSummary]:
        words, traces = self.source.vocabulary, self.waiting is not None
        write = _ShardWriter(draft.content, schema, words, self.snippets, traces)
        paths = map(draft.shard_path, itertools.count())
        tasks = ([(next(paths), _with_words(piece, None)) for piece in some] for some in bundles)
        written = itertools.chain.from_iterable(cluster.map(write, tasks))
        yield from tracked(written, "ingesting", self.source.expected, lambda s: s.info.documents)

    def _check_not_empty(self, documents: int, empty: int) -> None:
        name = self.source.inputs[0][0] if len(self.source.inputs) == 1 else "the input"
        if not documents:
            raise NoDocuments(f"{name} holds no documents, so there is nothing to store")
        if empty == documents and not (self.base and self.waiting):  # A job sets it aside.
            raise InputError(f"no document of {name} has a word; {_why_empty(self.source.schema)}")


def prepare_ingest(
    inputs: Inputs,
    output: Location,
    settings: IngestSettings,
    append: bool,
    overwrite: bool,
    vocab: Sequence[str] | None,
) -> IngestRun:
    """Make every check that needs no workers."""
    if append and overwrite:
        raise InputError("--append adds to a corpus and --overwrite replaces it: give only one")
    base = open_corpus(output) if append and kind_of(output) else None
    if base is None:
        check_output(output, "corpus", overwrite)
    return _run_for(inputs, output, settings, base, overwrite, vocab)


def _run_for(
    inputs: Inputs,
    output: Location,
    settings: IngestSettings,
    base: Corpus | None,
    overwrite: bool,
    vocab: Sequence[str] | None,
) -> IngestRun:
    # A corpus that was made to hold no text gains none by an append.
    snippets = settings.snippets and (base is None or base.snippets)
    source = open_for_ingest(inputs, settings, base, vocab)
    return IngestRun(source, settings, output, base, overwrite, snippets)


def _with_words(piece: Any, words: pa.Array | None) -> Any:
    return replace(piece, words=words) if isinstance(piece, MatrixPiece) else piece


@dataclass(frozen=True)
class _ShardWriter:
    """What all pieces share. It may be larger than one of them, so it travels only once."""

    content: str
    schema: Schema  # with the tokeniser as it was fitted after the pieces were cut
    words: pa.Array | None
    snippets: bool
    traces: bool  # Only a job keeps provenance, and a matrix has none.

    def __call__(self, tasks: list[_Task]) -> list[_ShardSummary]:
        """Safe to run twice, even at once: each file is replaced whole, by the same bytes."""
        cursor: Cursor = {}
        return [self._write(path, piece, cursor) for path, piece in tasks]

    def _write(self, path: str, piece: TextPiece | MatrixPiece, cursor: Cursor) -> _ShardSummary:
        schema, texts, provenance = self.schema, None, None
        if isinstance(piece, TextPiece):
            piece = replace(piece, request=replace(piece.request, schema=schema))
            documents, texts = piece.documents(records := piece.records(cursor), self.snippets)
            provenance = piece.provenance(records) if self.traces else None
        else:
            documents = _with_words(piece, self.words).load()
        serials = runs.span(piece.first_row, piece.first_row + len(documents))
        info = write_shard(self.content, path, serials, documents, schema, texts, provenance)
        fields = [documents.fields[field.name] for field in schema.content_fields]
        lengths = np.sum([np.diff(field.indptr) for field in fields], axis=0)
        words = word_hashes(schema, (field.terms for field in fields))
        empty = int((lengths == 0).sum())
        return _ShardSummary(info, hash_strings(documents.ids), words, empty)


def _recall(location: str, schema: Schema, info: ShardInfo) -> _ShardSummary:
    ids = read_shard(location, info, fields=()).ids
    return _ShardSummary(info, hash_strings(ids), stored_words(location, schema, info))


def _why_empty(schema: Schema) -> str:
    if not schema.word_fields:
        return "check that --tags names the right column, or name the text with --text"
    if schema.fixed_vocabulary:
        return "all counts are zero, or no word of --vocab occurs in the text"
    if schema.tokeniser.tokenised:
        return "check that --text names the right column, and see --stop-words and --min-length"
    return (
        "check that --text names the right column, and see --stop-words, "
        f"--min-length (now {schema.tokeniser.min_length}) and --digits"
    )


def _report(corpus: Corpus) -> None:
    batch = corpus.batches[-1]
    added = f"added {batch.documents:,} documents; " if batch.number else ""
    log.info(
        f"{added}the corpus has {corpus.documents:,} documents, {corpus.words:,} distinct words "
        f"and {corpus.tokens:,.0f} tokens"
    )
    if batch.empty:
        log.warning(f"documents without a word: {batch.empty:,}; they keep their rows and ids")
    if batch.repeated_ids:
        log.warning(f"documents with a repeated id: {batch.repeated_ids:,}; all of them are kept")
