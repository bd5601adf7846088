"""Take documents out of a corpus by their ids, for good."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.corpus.counting import recounted
from dharm.corpus.fingerprints import Wanted, read_fingerprints, resemble
from dharm.corpus.snapshots import id_kind
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus
from dharm.store.shards import ShardInfo, read_shard

log = logging.getLogger("dharm")


def without_ids(corpus: Corpus, ids: list[str], cluster: Cluster) -> tuple[Corpus, set[str]]:
    """The corpus without these ids in any batch, not yet stored, and the ids that were found."""
    find = partial(_find, corpus.location, pa.array(ids, pa.string()))
    changed, found = [], set[str]()
    for shard, (rows, own) in zip(corpus.stored, cluster.map(find, corpus.stored), strict=True):
        changed += [_without(shard, rows)] if own else []
        found.update(own)
    return recounted(corpus, changed, cluster), found


def absent_ids(corpus: Corpus) -> set[str]:
    """The ids that were deleted, less any that another document has, as row numbers may."""
    deleted = corpus.deleted_ids()
    wanted = pa.array(deleted, pa.string())
    return deleted.difference(*(_find(corpus.location, wanted, one)[1] for one in corpus.shards))


def _find(location: str, ids: pa.Array, shard: ShardInfo) -> tuple[NDArray[np.intp], list[str]]:
    own = read_shard(location, shard, fields=()).ids
    is_wanted = pc.is_in(own, ids)
    return shard.shown()[is_wanted.to_numpy(zero_copy_only=False)], own.filter(
        is_wanted
    ).to_pylist()


def _without(shard: ShardInfo, rows: NDArray[np.integer]) -> ShardInfo:
    left = shard.keeping(np.flatnonzero(~np.isin(shard.shown(), rows)))
    return replace(left, deleted=tuple(sorted({*shard.deleted, *rows.tolist()})))


def without_deleted_again(corpus: Corpus, cluster: Cluster) -> Corpus:
    """The corpus without those rows of its last batch that bring a deleted document back.

    This is for an append, where ids may repeat. A job knows its documents by their identities.
    """
    if not (earlier := {shard.batch for shard in corpus.stored if shard.deleted}):
        return corpus
    new = read_fingerprints(corpus, {len(corpus.batches) - 1}, cluster)
    wanted = Wanted(np.unique(new["id"][new["has_id"]]), np.unique(new["words"]))
    gone = read_fingerprints(corpus, earlier, cluster, wanted)
    if not len(gone := np.sort(gone[gone["deleted"]], order="id")):
        return corpus
    namesakes = gone[np.searchsorted(gone["id"], new["id"]) % len(gone)]
    has_keys = id_kind(new) == "keys"
    by_id = (namesakes["id"] == new["id"]) & (has_keys | resemble(new, namesakes))
    by_content = np.isin(new["stored"], gone["stored"]) & ~(new["has_id"] & has_keys)
    if not len(rows := new["row"][(by_id & new["has_id"]) | by_content]):
        return corpus
    warn_of_deleted(len(rows))
    changed = [
        _without(shard, own - first)
        for shard, first in corpus.first_rows()
        if len(own := rows[(first <= rows) & (rows < first + shard.rows)])
    ]
    return recounted(corpus, changed, cluster)


def warn_of_deleted(count: int) -> None:
    log.warning(f"deleted documents that came again: {count:,}; they stay deleted")
