"""Take documents out of a corpus by their ids, for good. Compaction then erases them."""

import logging
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.corpus.counting import recounted
from dharm.corpus.fingerprints import read_fingerprints, resemble
from dharm.corpus.repeats import rows_like
from dharm.corpus.snapshots import id_kind
from dharm.corpus.views import map_shards
from dharm.parallel.cluster import Cluster
from dharm.store import runs
from dharm.store.corpus import Corpus
from dharm.store.runs import Runs
from dharm.store.shards import ShardInfo, read_shard

log = logging.getLogger("dharm")


def without_ids(corpus: Corpus, ids: list[str], cluster: Cluster) -> tuple[Corpus, set[str]]:
    """The corpus without these ids in any batch, not yet stored, and the ids that were found."""
    history = corpus.history
    held = runs.union(corpus.serials, corpus.batches.rows_out, history.lapsed)
    held = runs.without(held, history.deleted)
    shards = [some for shard in corpus.stored if (some := shard.showing(held)).documents]
    find = partial(_find, corpus.location, pa.array(ids, pa.string()))
    found = list(map_shards(find, shards, cluster, "looking for the ids"))
    serials = runs.joined(runs.of(rows) for rows, _ in found)
    left = _without(corpus, serials, cluster)
    left = left.with_history(unerased=runs.union(history.unerased, serials))
    return left, {id for _, own in found for id in own}


def absent_ids(corpus: Corpus, ids: set[str], cluster: Cluster) -> set[str]:
    """These ids, less any that a document of the corpus has, as row numbers may."""
    find = partial(_find, corpus.location, pa.array(ids, pa.string()))
    return ids.difference(*(own for _, own in cluster.map(find, corpus.shards if ids else ())))


def _find(location: str, ids: pa.Array, shard: ShardInfo) -> tuple[NDArray[np.int64], list[str]]:
    own = read_shard(location, shard, fields=()).ids
    is_wanted = pc.is_in(own, ids).to_numpy(zero_copy_only=False)
    return runs.members(shard.shown_serials)[is_wanted], own.filter(is_wanted).to_pylist()


def _without(corpus: Corpus, serials: Runs, cluster: Cluster) -> Corpus:
    left = runs.without(corpus.serials, serials)
    changed = [new for old in corpus.shards if (new := old.showing(left)).hidden != old.hidden]
    corpus = corpus.with_history(deleted=runs.union(corpus.history.deleted, serials))
    return recounted(corpus, changed, cluster)


def without_deleted_again(corpus: Corpus, cluster: Cluster) -> Corpus:
    """The corpus without those rows of its last batch that bring a deleted document back.

    This is for an append, where ids may repeat. A job knows its documents by their identities.
    """
    if not corpus.history.deleted:
        return corpus
    new = read_fingerprints(corpus, corpus.batches[-1].serials, cluster)
    stored = read_fingerprints(corpus, corpus.history.deleted, cluster)
    gone = np.concatenate([rows_like(corpus, new, cluster), stored])
    if not len(gone := gone[gone["deleted"]]):
        return corpus
    gone = gone[np.argsort(gone["id"], kind="stable")]
    namesakes = gone[np.searchsorted(gone["id"], new["id"]) % len(gone)]
    has_keys = id_kind(new) == "keys"
    by_id = (namesakes["id"] == new["id"]) & (has_keys | resemble(new, namesakes))
    by_content = np.isin(new["stored"], gone["stored"]) & ~(new["has_id"] & has_keys)
    if not len(rows := new["row"][(by_id & new["has_id"]) | by_content]):
        return corpus
    warn_of_deleted(len(rows))
    return _without(corpus, runs.of(rows), cluster)


def warn_of_deleted(count: int) -> None:
    log.warning(f"deleted documents that came again: {count:,}; they stay deleted")
