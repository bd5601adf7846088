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

Hashes = NDArray[np.uint64]
_ODD = np.uint64(0x9E3779B97F4A7C15)  # Keeps an id's hash and a content's from trading places.


class _Marks(NamedTuple):
    """Of some stored rows, hidden ones too."""

    shard: NDArray[np.int64]  # its number
    row: NDArray[np.int64]
    id: Hashes
    content: Hashes  # of all fields
    numbered: NDArray[np.bool_]  # whether its id is just its row number

    def take(self, chosen: NDArray[Any]) -> "_Marks":
        columns: list[Any] = [column[chosen] for column in self]
        return _Marks(*columns)


class Repeats:
    """How the documents of the `waiting` batches relate to all others, and to each other."""

    def __init__(self, corpus: Corpus, waiting: Collection[int], cluster: Cluster) -> None:
        self._corpus, stored = corpus, corpus.stored
        firsts = accumulate((shard.rows for shard in stored), initial=0)
        tasks = [
            (shard, first, any(_share_a_file(corpus, shard.batch, b) for b in waiting))
            for shard, first in zip(stored, firsts, strict=False)
            if shard.batch in waiting or corpus.batches[shard.batch].state == "in"
        ]
        mark = partial(_mark, corpus.location)
        new = _joined(cluster.map(partial(mark, None), [t for t in tasks if t[0].batch in waiting]))
        old = [task for task in tasks if task[0].batch not in waiting]
        marks = _joined([new, *(cluster.map(partial(mark, np.sort(new.id)), old) if old else ())])
        self._marks = marks.take(np.lexsort((marks.row, marks.shard)))
        self._batch = np.array([shard.batch for shard in stored])[self._marks.shard]
        self._is_new = np.isin(self._batch, list(waiting))

    def known(self) -> dict[int, NDArray[np.int64]]:
        """By shard, the waiting rows that the corpus has had before, with the same id and content.

        A row without an id of its own is known if an earlier reading of its file had its content.
        """
        marks, order = self._marks, np.argsort(self._is_new, kind="stable")
        known = np.ones(len(order), np.bool_)
        known[order[np.unique((marks.id * _ODD + marks.content)[order], return_index=True)[1]]] = 0
        for batch in np.unique(self._batch[self._is_new & marks.numbered]).tolist():
            earlier = [b for b in range(batch) if _share_a_file(self._corpus, b, batch)]
            own = np.flatnonzero((self._batch == batch) & marks.numbered)
            known[own] |= np.isin(marks.content[own], marks.content[np.isin(self._batch, earlier)])
        return _by_shard(marks.take(known & self._is_new))

    def replaced(self, corpus: Corpus) -> dict[int, NDArray[np.int64]]:
        """By shard, the rows that `corpus` shows although it shows a later one with their id."""
        shown, marks = np.zeros(len(self._batch), np.bool_), self._marks
        for shard in corpus.shards:
            own = slice(*np.searchsorted(marks.shard, [int(shard.name), int(shard.name) + 1]))
            shown[own] = np.searchsorted(shard.hidden, marks.row[own], side="right") % 2 == 0
        # A row number is no claim to replace a document that has that number as its id.
        marks = marks.take(shown & ~(marks.numbered & self._is_new))
        older = np.ones(len(marks.id), np.bool_)
        older[len(older) - 1 - np.unique(marks.id[::-1], return_index=True)[1]] = False
        return _by_shard(marks.take(older))


def _share_a_file(corpus: Corpus, first: int, second: int) -> bool:
    files = (corpus.batches[b].note.get("files", {}).keys() for b in (first, second))
    return not next(files).isdisjoint(next(files))


def _mark(location: str, wanted: Hashes | None, task: tuple[ShardInfo, int, bool]) -> _Marks:
    """Of the rows with one of the sorted ids `wanted`, or of all if the task says so."""
    shard, first, everything = task
    whole = replace(shard, documents=shard.rows, hidden=())
    ids = read_shard(location, whole, fields=()).ids
    hashes, rows = hash_strings(ids), np.arange(len(ids))
    if wanted is not None and not everything:
        rows = rows[wanted[np.searchsorted(wanted, hashes) % len(wanted)] == hashes]
    content = np.zeros(0, np.uint64)
    if len(rows):
        content = content_hash(read_shard(location, whole, ids=False).fields.values())[rows]
    numbered = pc.equal(ids.take(rows), pa.array(first + rows).cast(pa.string()))
    number = np.full(len(rows), int(shard.name))
    return _Marks(number, rows, hashes[rows], content, numbered.to_numpy(zero_copy_only=False))


def _joined(parts: Iterable[_Marks]) -> _Marks:
    return _Marks(*map(np.concatenate, zip(*parts, strict=True)))


def _by_shard(marks: _Marks) -> dict[int, NDArray[np.int64]]:
    shards, starts = np.unique(marks.shard, return_index=True)
    return dict(zip(shards.tolist(), np.split(marks.row, starts)[1:], strict=True))


def rows_with(
    corpus: Corpus, ids: list[str], cluster: Cluster
) -> tuple[dict[int, NDArray[np.int64]], set[str]]:
    """By shard, the rows that have these ids, in any batch; and the ids that were found."""
    stored = corpus.stored
    found = list(cluster.map(partial(_find, corpus.location, pa.array(ids, pa.string())), stored))
    rows = {int(s.name): rows for s, (rows, _) in zip(stored, found, strict=True) if len(rows)}
    return rows, {id for _, some in found for id in some}


def _find(location: str, ids: pa.Array, shard: ShardInfo) -> tuple[NDArray[np.int64], list[str]]:
    own = read_shard(location, shard, fields=()).ids
    found = np.flatnonzero(pc.is_in(own, ids).to_numpy(zero_copy_only=False))
    return shard.shown()[found], own.take(found).to_pylist()


def hiding(corpus: Corpus, rows: dict[int, NDArray[np.int64]], cluster: Cluster) -> Corpus:
    """With these stored rows hidden too. It is not stored yet."""
    shards = corpus.stored
    changed = [
        shards[number].keeping(np.flatnonzero(~np.isin(shards[number].shown(), hidden)))
        for number, hidden in rows.items()
    ]
    for shard in cluster.map(partial(_resized, corpus.location, corpus.schema), changed):
        shards[int(shard.name)] = shard
    return corpus.with_stored(shards, corpus.batches)


def _resized(location: str, schema: Schema, shard: ShardInfo) -> ShardInfo:
    content = [field.name for field in schema.content_fields]
    return replace(shard, **content_size(read_shard(location, shard, content, ids=False), schema))
