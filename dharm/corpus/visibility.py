"""Hide documents that have come before, that are replaced, or that a user deletes.

No shard is rewritten: the manifest lists the rows that readers leave out.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.formats.schema import Schema
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.store.shards import content_size
from dharm.text.counting import content_hash, hash_strings
from dharm.workflows.ingest import count_words

Hashes = NDArray[np.uint64]
Flags = NDArray[np.bool_]
_ODD = np.uint64(0x9E3779B97F4A7C15)  # Keeps an id's hash and a content's from trading places.


class _Marks(NamedTuple):
    """Of some stored rows, hidden ones too."""

    shard: NDArray[np.int64]  # its number
    row: NDArray[np.int64]
    id: Hashes
    content: Hashes  # of all fields
    numbered: Flags  # whether its shard's ids are just row numbers
    deleted: Flags
    hidden: Flags

    def take(self, chosen: NDArray[Any]) -> "_Marks":
        columns: list[Any] = [column[chosen] for column in self]
        return _Marks(*columns)


class Repeats:
    """Which rows to show of some batches that come or go, and of all that share ids with them.

    That follows from the stored rows alone, so dropping a batch undoes what it did to others.
    """

    def __init__(
        self, corpus: Corpus, changing: Collection[int], replacing: bool, cluster: Cluster
    ) -> None:
        self._replacing, self._kin = replacing, _sharing_files(corpus, changing)
        stored = corpus.stored
        tasks = list(zip(stored, accumulate((s.rows for s in stored), initial=0), strict=False))
        own = [task for task in tasks if task[0].batch in self._kin]
        others = [task for task in tasks if task[0].batch not in self._kin]
        mark = partial(_mark, corpus.location)
        marks = _joined(cluster.map(partial(mark, None), own))
        marks = _joined([marks, *cluster.map(partial(mark, np.sort(marks.id)), others)])
        self._marks = marks.take(np.lexsort((marks.row, marks.shard)))
        self._batch = np.array([shard.batch for shard in stored])[self._marks.shard]

    def applied(self, corpus: Corpus) -> list[ShardInfo]:
        """The shards whose hidden rows must change, given which batches `corpus` has in."""
        marks, stored = self._marks, corpus.stored
        shown = self._shown(np.array([b.state == "in" for b in corpus.batches])[self._batch])
        changed = []
        for number in np.unique(marks.shard[shown == marks.hidden]).tolist():
            own = slice(*np.searchsorted(marks.shard, [number, number + 1]))
            rows = np.zeros(stored[number].rows, np.bool_)
            rows[stored[number].shown()] = True
            rows[marks.row[own]] = shown[own]
            changed.append(stored[number].whole().keeping(np.flatnonzero(rows)))
        return changed

    def _shown(self, active: Flags) -> Flags:
        marks = self._marks
        keys = marks.id * _ODD + marks.content
        allowed = ~np.isin(keys, keys[marks.deleted])
        shown = _firsts(keys, active & allowed)
        # A row without an id of its own is a repeat if an earlier reading of its file had it.
        for batch in np.unique(self._batch[marks.numbered]).tolist():
            own = marks.numbered & (self._batch == batch)
            if batch not in self._kin:
                shown &= ~(own & marks.hidden)
                continue
            earlier = marks.deleted | (active & (self._batch < batch))
            earlier &= np.isin(self._batch, list(self._kin[batch]))
            shown[own] &= ~np.isin(marks.content[own], marks.content[earlier])
        if self._replacing:  # A row number is no claim to replace a document with that id.
            last = _firsts(marks.id[::-1], (shown & ~marks.numbered)[::-1])[::-1]
            shown &= last | ~np.isin(marks.id, marks.id[last])
        return np.where(active, shown, allowed)


def _firsts(keys: Hashes, among: Flags) -> Flags:
    places, first = np.flatnonzero(among), np.zeros(len(keys), np.bool_)
    first[places[np.unique(keys[places], return_index=True)[1]]] = True
    return first


def _sharing_files(corpus: Corpus, batches: Collection[int]) -> dict[int, set[int]]:
    """For these batches and all that files link them to: the others that read one of its files."""
    readers: dict[str, set[int]] = {}
    for batch in corpus.batches:
        for name in batch.note.get("files", ()):
            readers.setdefault(name, set()).add(batch.number)
    kin, left = dict[int, set[int]](), set(batches)
    while left:
        number = left.pop()
        files = corpus.batches[number].note.get("files", ())
        kin[number] = {other for name in files for other in readers[name]} - {number}
        left |= kin[number] - kin.keys()
    return kin


def _mark(location: str, wanted: Hashes | None, task: tuple[ShardInfo, int]) -> _Marks:
    """Of the rows with one of the sorted ids `wanted`, or of all."""
    shard, first = task
    ids = read_shard(location, shard.whole(), fields=()).ids
    hashes, rows = hash_strings(ids), np.arange(len(ids))
    numbered = ids.equals(pa.array(first + rows).cast(ids.type))
    if wanted is not None:
        rows = rows[wanted[np.searchsorted(wanted, hashes) % len(wanted)] == hashes]
    content = np.zeros(0, np.uint64)
    if len(rows):
        content = content_hash(read_shard(location, shard.whole(), ids=False).fields.values())[rows]
    flags = (
        np.full(len(rows), numbered),
        np.isin(rows, shard.deleted),
        ~np.isin(rows, shard.shown()),
    )
    return _Marks(np.full(len(rows), int(shard.name)), rows, hashes[rows], content, *flags)


def _joined(parts: Iterable[_Marks]) -> _Marks:
    return _Marks(*map(np.concatenate, zip(*parts, strict=True)))


def without_ids(
    corpus: Corpus, ids: list[str], cluster: Cluster
) -> tuple[list[ShardInfo], set[str]]:
    """The shards that change if these ids are deleted from every batch; and the ids found."""
    delete = partial(_delete, corpus.location, pa.array(ids, pa.string()))
    stored = corpus.stored
    shards, found = zip(*cluster.map(delete, stored), strict=True)
    changed = [new for new, old in zip(shards, stored, strict=True) if new.deleted != old.deleted]
    return changed, {id for some in found for id in some}


def _delete(location: str, ids: pa.Array, shard: ShardInfo) -> tuple[ShardInfo, list[str]]:
    own = read_shard(location, shard.whole(), fields=()).ids
    rows = np.flatnonzero(pc.is_in(own, ids).to_numpy(zero_copy_only=False))
    rows = rows[~np.isin(rows, shard.deleted)].tolist()
    left = shard.keeping(np.flatnonzero(~np.isin(shard.shown(), rows)))
    found = [own[row].as_py() for row in np.intersect1d(rows, shard.shown()).astype(int)]
    return replace(left, deleted=tuple(sorted((*shard.deleted, *rows)))), found


def with_shards(corpus: Corpus, changed: Iterable[ShardInfo]) -> Corpus:
    shards = {shard.name: shard for shard in (*corpus.stored, *changed)}
    return corpus.with_stored(shards.values(), corpus.batches)


def recounted(corpus: Corpus, changed: list[ShardInfo], cluster: Cluster) -> Corpus:
    """With these shards in place and every count exact. It is not stored yet."""
    resize = partial(_resized, corpus.location, corpus.schema)
    corpus = with_shards(corpus, cluster.map(resize, changed))
    return replace(corpus, words=count_words(corpus, cluster))


def _resized(location: str, schema: Schema, shard: ShardInfo) -> ShardInfo:
    content = [field.name for field in schema.content_fields]
    return replace(shard, **content_size(read_shard(location, shard, content, ids=False), schema))
