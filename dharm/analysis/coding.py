"""Code the documents of any input on the workers, a piece at a time."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dharm import tuning
from dharm.corpus.sources import Piece, Source
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.model.trained import Coder, TopicModel
from dharm.model.wing import concord
from dharm.parallel.cluster import Cluster
from dharm.parallel.memory import Need, check_memory
from dharm.parallel.threads import single_threaded
from dharm.system.bars import tracked
from dharm.text.documents import Documents
from dharm.training.memory import STATE_BYTES

log = logging.getLogger("dharm")

SECONDS_PER_DOCUMENT = 4e-6  # Of coding, roughly.
WIDE = 1024  # columns
ENTRIES_AT_ONCE = 1 << 23
FOREIGN_VECTORS = (
    "the vectors do not go with the words; check that they come from the same embedder as the "
    "model's, and that each is in its own text's row"
)


class CodedPiece(NamedTuple):
    """The codes of some consecutive documents."""

    ids: pa.Array
    codes: Floats  # (documents, topics)
    empty: int  # How many of them have no word that the model knows.
    has_foreign_vectors: bool


def coding_seconds(source: Source) -> float:
    """An estimate of the CPU time to read and code the source, by which a cluster is sized."""
    return source.seconds + SECONDS_PER_DOCUMENT * (source.documents or 0)


def blocks_named(model: TopicModel, names: tuple[str, ...], option: str) -> tuple[int, ...] | None:
    """The numbers of the blocks that hold the fields named with `option`, if it names any."""
    blocks = tuple(sorted({model.block_named(name, option) for name in names}))
    if not model.layout.wing and set(blocks) & set(model.layout.real):
        raise InputError(f"{option}: training left the vectors out; name another field")
    return blocks or None


def code_documents(coder: Coder, source: Source, cluster: Cluster) -> Iterator[CodedPiece]:
    """The source's codes in input order. The totals are logged at the end."""
    # A local cluster's scheduler lies in the driver, and keeps a copy of what it passes on.
    size, copies = coder.table.nbytes, 1 if cluster.remote or cluster.in_process else 2
    need = Need(copies * size, size + STATE_BYTES * len(coder.table))
    check_memory(cluster, need, "coding", lambda share: "train with fewer --max-words")
    documents = empty = foreign = 0
    for part in _coded(coder, source, cluster):
        documents += len(part.ids)
        empty += part.empty
        foreign += len(part.ids) * part.has_foreign_vectors
        yield part
    log.info(f"coded {documents:,} documents")
    if empty:
        log.warning(f"documents with no known word: {empty:,}; they get a neutral code")
    if foreign:
        log.warning(f"among {foreign:,} documents, {FOREIGN_VECTORS}")


def _coded(coder: Coder, source: Source, cluster: Cluster) -> Iterator[CodedPiece]:
    """Wide codes are far larger than their documents, so the driver makes them, a few at a time."""
    if coder.columns <= WIDE:
        yield from source.map(partial(_load_and_code, coder), cluster, "coding")
        return
    height = max(ENTRIES_AT_ONCE // coder.columns, 1)
    parts = (
        _code(coder, documents.take(rows))
        for documents in cluster.map(methodcaller("load"), source.on(cluster))
        for rows in np.array_split(np.arange(len(documents)), len(documents) // height + 1)
    )
    yield from tracked(parts, "coding", source.expected, lambda part: len(part.ids))


def _load_and_code(coder: Coder, piece: Piece) -> CodedPiece:
    return _code(coder, piece.load())


def _code(coder: Coder, documents: Documents) -> CodedPiece:
    batch = coder.features.batch(documents)
    with single_threaded():
        empty, foreign = int(coder.is_empty(batch).sum()), has_foreign_vectors(coder, [documents])
        return CodedPiece(documents.ids, coder(batch), empty, foreign)


def has_foreign_vectors(coder: Coder, parts: Sequence[Documents]) -> bool:
    """Whether a sample's vectors say other things than its words, by more than chance explains.

    A text with mostly unknown words, as in another language, says nothing of its vector.
    """
    if coder.least_concord <= 0:
        return False
    step, content = sum(map(len, parts)) // tuning.screen.documents + 1, coder.layout.content
    sample = [part.take(np.arange(0, len(part), step)) for part in parts]
    batch = coder.features.joined_batch(sample)
    whole = np.concatenate([coder.features.lengths(part, content) for part in sample])
    known = np.sum([batch[b].totals() for b in content], axis=0)
    readable = np.flatnonzero(known > tuning.screen.strange * whole)
    batch = tuple(rows.take(readable) for rows in batch)
    return concord(coder.layout, coder.table, batch)[1] < coder.least_concord
