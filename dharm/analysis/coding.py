"""Code the documents of any input on the workers, a piece at a time."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from dharm.corpus.sources import Piece, Source
from dharm.kernels.rows import Floats
from dharm.model.trained import Coder, TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded

log = logging.getLogger("dharm")

SECONDS_PER_DOCUMENT = 4e-6  # Of coding, roughly.


class CodedPiece(NamedTuple):
    """The codes of some consecutive documents."""

    ids: pa.Array
    codes: Floats  # (documents, topics)
    empty: int  # How many of them have no word that the model knows.


def coding_seconds(source: Source) -> float:
    """An estimate of the CPU time to read and code the source, by which a cluster is sized."""
    return source.seconds + SECONDS_PER_DOCUMENT * (source.documents or 0)


def blocks_named(model: TopicModel, names: tuple[str, ...], option: str) -> tuple[int, ...] | None:
    """The numbers of the blocks that hold the fields named with `option`, if it names any."""
    return tuple(sorted({model.block_named(name, option) for name in names})) or None


def code_documents(coder: Coder, source: Source, cluster: Cluster) -> Iterator[CodedPiece]:
    """The source's codes in input order. The totals are logged at the end."""
    documents = empty = 0
    for part in cluster.map(partial(_code, coder), source.on(cluster)):
        documents += len(part.ids)
        empty += part.empty
        yield part
    log.info(f"coded {documents:,} documents")
    if empty:
        log.warning(f"documents with no known word: {empty:,}; they get a neutral code")


def _code(coder: Coder, piece: Piece) -> CodedPiece:
    documents = piece.load()
    batch = coder.features.batch(documents)
    with single_threaded():
        return CodedPiece(documents.ids, coder(batch), int(coder.is_empty(batch).sum()))
