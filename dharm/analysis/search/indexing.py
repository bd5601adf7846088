"""Make documents ready for search on the workers, a shard at a time, and keep an index of them.

An index holds each shard's postings, which depend on no model. So a job's round indexes only its
new shards. Directions take one sparse product, and are stored only by a search with `--index`.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa

from dharm.analysis.coding import coding_seconds
from dharm.analysis.search.embeddings import Bytes, as_bytes
from dharm.analysis.search.postings import Postings, Stemming
from dharm.analysis.search.topic_space import TopicSpace
from dharm.corpus.sources import Piece, Source, open_source
from dharm.corpus.views import map_shards, view
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from dharm.store import locations
from dharm.store.corpus import Corpus, ShardInfo, read_shard, read_snippets
from dharm.store.home import Home
from dharm.store.index import Index
from dharm.store.staging import check_output, kind_of
from dharm.system.bars import tracked_by
from dharm.text.documents import Counts, Documents
from dharm.text.schema import Schema

log = logging.getLogger("dharm")

_SECONDS_PER_ENTRY = 1e-7  # Of making one table, roughly.


class Segment(NamedTuple):
    """The documents of one shard, or of one piece of raw input, ready for search."""

    ids: pa.Array
    snippets: pa.Array  # empty strings where none was kept
    attributes: dict[str, Counts]
    postings: Postings | None
    directions: Floats | None
    vectors: Bytes | None


@dataclass(frozen=True)
class Needs:
    """What the searches to come will use. The rest is neither read nor kept in memory."""

    stemming: Stemming | None  # for words
    stems: Sequence[str] | None  # None for all of them
    space: TopicSpace | None  # for topics
    attributes: tuple[str, ...]
    vectors: bool = False  # of the `space`'s wing

    def segment(
        self,
        documents: Documents,
        snippets: pa.Array | None,
        postings: Postings | None,
        directions: Floats | None,
        vectors: Floats | None,
    ) -> Segment:
        return Segment(
            documents.ids,
            pa.repeat("", len(documents)) if snippets is None else snippets,
            {name: documents.fields[name] for name in self.attributes},
            postings.only(self.stems) if postings and self.stems is not None else postings,
            directions,
            None if vectors is None else as_bytes(vectors),
        )


def update_home_index(home: Home, corpus: Corpus, placement: Placement, wanted: bool) -> None:
    """Index the shards that are new, and remove all that came from those that are gone.

    A round or a compaction calls this. It makes an index only if one is `wanted`, or was once.
    """
    by_version = locations.join(home.location, "indexes")  # Of format 1.
    if wanted or kind_of(home_index(home)) or locations.names_in(by_version):
        index, stemming = Index.create(home_index(home)), Stemming.of(corpus.schema)
        locations.remove_surely(by_version)
        missing = _lacking(_tidied(index, corpus, [stemming.table_name]), corpus, [stemming])
        with connect(placement, _seconds(missing), len(missing)) as cluster:
            work = partial(_index_words, corpus.location, index, stemming)
            list(map_shards(work, missing, cluster, "indexing"))


def home_index(home: Home) -> str:
    return locations.join(home.location, "index")


def kept_index(location: str) -> Index:
    """The index that `--index` names, which is made if there is none."""
    if kind_of(location) != "index":
        try:
            check_output(location, "index")
        except InputError:
            raise InputError(
                f"--index: {location} holds something that is not an index; choose another path"
            ) from None
    return Index.create(location)


def raw_segments(source: Source, needs: Needs, placement: Placement) -> Iterator[Segment]:
    with connect(placement, 2 * coding_seconds(source)) as cluster:
        yield from source.map(partial(_raw_segment, needs), cluster, "indexing")


def stored_segments(
    corpus: Corpus,
    reading: Schema,
    needs: Needs,
    placement: Placement,
    index: Index | None,
    store: bool,
) -> Iterator[Segment]:
    """A segment for each shard, from `index` as far as it goes. `store` brings that up to date.

    `reading` is the schema by which the model reads.
    """
    makers, present = [maker for maker in (needs.stemming, needs.space) if maker], set[_Key]()
    if index and store:
        present = _tidied(index, corpus, [maker.table_name for maker in makers])
    elif index:
        present = index.tables()
    missing = _lacking(present, corpus, makers) if index else corpus.shards
    wholes = open_source(view(corpus, [shard.whole() for shard in corpus.shards]), reading)
    work = partial(_stored_segment, corpus.location, needs, _Tables(index, store))
    with connect(placement, len(makers) * _seconds(missing), len(missing)) as cluster:
        segments = cluster.map(work, zip(corpus.shards, wholes, strict=True))
        doing = "indexing" if missing else "reading the index"
        yield from tracked_by(segments, doing, (shard.documents for shard in corpus.shards))
    if store and missing:
        log.info(f"indexed {sum(shard.documents for shard in missing):,} documents")


_Key = tuple[str, str]  # A shard's checksum and a table's name.


def _tidied(index: Index, corpus: Corpus, names: list[str]) -> set[_Key]:
    """Remove the tables of other shards, and those that these replace. Give what is left."""
    index.keep_only(corpus.shards)
    kinds, present = {name.partition("-")[0] for name in names}, index.tables()
    replaced = {key for key in present if key[1].partition("-")[0] in kinds and key[1] not in names}
    for key in replaced:
        index.remove(*key)
    return present - replaced


def _lacking(
    present: set[_Key], corpus: Corpus, makers: Sequence[Stemming | TopicSpace]
) -> list[ShardInfo]:
    names = [maker.table_name for maker in makers]
    return [one for one in corpus.shards if any((one.checksum, n) not in present for n in names)]


def _seconds(shards: Sequence[ShardInfo]) -> float:
    return _SECONDS_PER_ENTRY * sum(shard.whole().entries for shard in shards)


@dataclass(frozen=True)
class _Tables:
    """Gives a shard's table from the index, or else makes it, and with `store` keeps it."""

    index: Index | None
    store: bool

    def of(
        self, shard: ShardInfo, maker: Stemming | TopicSpace, load: Callable[[], Documents]
    ) -> pa.RecordBatch:
        table = self.index.read(shard, maker.table_name) if self.index else None
        if table is None:
            table = maker.table(load())
            if self.index and self.store:
                self.index.write(shard, maker.table_name, table)
        return table


def _index_words(location: str, index: Index, stemming: Stemming, shard: ShardInfo) -> None:
    _Tables(index, True).of(shard, stemming, partial(_all_words, location, shard, stemming))


def _all_words(location: str, shard: ShardInfo, stemming: Stemming) -> Documents:
    return read_shard(location, shard.whole(), stemming.fields, ids=False)


def _stored_segment(
    location: str, needs: Needs, tables: _Tables, task: tuple[ShardInfo, Piece]
) -> Segment:
    (shard, whole), postings, directions, vectors = task, None, None, None
    if stemming := needs.stemming:
        table = tables.of(shard, stemming, partial(_all_words, location, shard, stemming))
        postings = Postings.of(table, shard.rows)
        postings = postings.take(shard.shown()) if shard.hidden else postings
    load = cache(whole.load)
    if space := needs.space:
        directions = space.directions_in(tables.of(shard, space, load))[shard.shown()]
        vectors = space.vectors(load())[shard.shown()] if needs.vectors else None
    documents = read_shard(location, shard, needs.attributes)
    return needs.segment(documents, read_snippets(location, shard), postings, directions, vectors)


def _raw_segment(needs: Needs, piece: Piece) -> Segment:
    documents, snippets = piece.read(snippets=True)
    stemming = needs.stemming
    postings = Postings.of(stemming.table(documents), len(documents)) if stemming else None
    directions = needs.space.directions(documents) if needs.space else None
    vectors = needs.space.vectors(documents) if needs.space and needs.vectors else None
    return needs.segment(documents, snippets, postings, directions, vectors)
