"""Code documents for search: in memory, or by way of a stored index that is never stale."""

import logging
from functools import partial

import pyarrow as pa

from dharm.analysis.coding import coding_seconds
from dharm.analysis.search.documents import CodedDocuments
from dharm.corpus.sources import Piece, Source, open_source
from dharm.errors import InputError
from dharm.model.trained import Coder, TopicModel
from dharm.model.vectors import unit
from dharm.parallel.cluster import Cluster, connect
from dharm.parallel.placement import Placement
from dharm.parallel.threads import single_threaded
from dharm.store import index
from dharm.store.corpus import Corpus
from dharm.store.index import CodedShard, CodedShardInfo, IndexOrigin
from dharm.store.staging import check_output, kind_of, open_store

log = logging.getLogger("dharm")


def write_index(model: TopicModel, corpus: Corpus, location: str, cluster: Cluster) -> None:
    """Store the corpus's codes, in place of any index at `location`.

    Each worker holds one shard at a time, and no codes pass through this process.
    """
    pieces = open_source(corpus, model.reading(()))
    with index.new_index(location) as content:
        listed = list(cluster.map(partial(_write, model.coder(), content), enumerate(pieces)))
        index.write_manifest(content, _origin(model, corpus), listed)


def read_index(model: TopicModel, corpus: Corpus, location: str) -> CodedDocuments | None:
    """The index at `location`, if one is there, whole, and of this model and this corpus."""
    if kind_of(location) != "index":
        return None
    open_store(location, "index")  # A newer format is refused, where damage is mended.
    try:
        stored, wanted = index.open_index(location), _origin(model, corpus)
        if stored.origin == wanted:
            return CodedDocuments(stored.parts(), model.topics, corpus.documents)
    except InputError as error:
        log.warning(f"{error}; coding the documents again")
        return None
    other = "another model" if stored.origin.model != wanted.model else "other documents"
    log.info(f"{location} was made from {other}; coding the documents again")
    return None


def kept_index(
    model: TopicModel, corpus: Corpus, location: str, source: Source, placement: Placement
) -> CodedDocuments:
    """Read the index, after making or refreshing it if need be."""
    if documents := read_index(model, corpus, location):
        return documents
    if kind_of(location) != "index":
        _check_free(location)
    with connect(placement, coding_seconds(source)) as cluster:
        write_index(model, corpus, location, cluster)
    log.info(f"indexed {corpus.documents:,} documents at {location}")
    documents = read_index(model, corpus, location)
    return documents or coded_in_memory(model, source, placement)  # Another run took it.


def coded_in_memory(model: TopicModel, source: Source, placement: Placement) -> CodedDocuments:
    """Code the source for one process's searches, and store nothing."""
    with connect(placement, coding_seconds(source)) as cluster:
        parts = cluster.map(partial(_code, model.coder()), source.on(cluster))
        return CodedDocuments(parts, model.topics, source.documents)


def _check_free(location: str) -> None:
    try:
        check_output(location, "index")
    except InputError:
        raise InputError(
            f"--index: {location} holds something that is not an index; choose another path"
        ) from None


def _origin(model: TopicModel, corpus: Corpus) -> IndexOrigin:
    return IndexOrigin(index.model_identity(model), corpus.identity)


def _code(coder: Coder, piece: Piece) -> CodedShard:
    documents, snippets = piece.read(snippets=True)
    with single_threaded():
        codes = unit(coder(coder.features.batch(documents)))
    return CodedShard(
        codes, documents.ids, pa.repeat("", len(codes)) if snippets is None else snippets
    )


def _write(coder: Coder, content: str, task: tuple[int, Piece]) -> CodedShardInfo:
    number, piece = task
    return index.write_part(content, number, _code(coder, piece))
