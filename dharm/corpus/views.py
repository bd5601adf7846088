"""Which documents a round trains on: views of a corpus, made by hiding rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.text.documents import Documents

REPLAYED_SHARDS = 4  # Old documents come from this many shards, or from more if they must.
SHORTFALL = 0.05  # The share by which a sample may miss its size, or slight small shards.


class Change(NamedTuple):
    """From the documents that the live model knows to those that the next is to know."""

    kept: Corpus
    added: Corpus
    removed: Corpus


def is_held_out(documents: Documents, share: float) -> NDArray[np.bool_]:
    """By content alone: no seed, order or shard changes it, and copies go together."""
    return documents.content_hash < np.uint64(share * 2.0**64)


def view(corpus: Corpus, shards: list[ShardInfo]) -> Corpus:
    return replace(corpus, shards=tuple(shard for shard in shards if shard.documents), absent=())


def change_between(before: Corpus, now: Corpus) -> Change:
    earlier, later = ({shard.name: shard for shard in one.shards} for one in (before, now))
    return Change(
        kept=view(now, [_part(s, earlier.get(s.name), shared=True) for s in now.shards]),
        added=view(now, [_part(s, earlier.get(s.name), shared=False) for s in now.shards]),
        removed=view(now, [_part(s, later.get(s.name), shared=False) for s in before.shards]),
    )


def _part(shard: ShardInfo, other: ShardInfo | None, shared: bool) -> ShardInfo:
    """The documents that another view of the shard also has, or those that it lacks."""
    if other is None or other.hidden == shard.hidden:
        return shard if (other is not None) == shared else replace(shard, documents=0)
    return shard.keeping(np.flatnonzero(np.isin(shard.shown(), other.shown()) == shared))


def newest(corpus: Corpus, documents: int) -> Corpus:
    """The last so many documents."""
    shards = []
    for shard in reversed(corpus.shards):
        if documents >= shard.documents:
            shards.append(shard)
        elif documents > 0:
            shards.append(shard.keeping(np.arange(shard.documents - documents, shard.documents)))
        documents -= shard.documents
    return view(corpus, shards[::-1])


def read_sample(
    corpus: Corpus, documents: int, cluster: Cluster, holdout: float | None = None
) -> list[Documents]:
    """About so many documents, without ids. With `holdout`, only ones that it holds out."""
    some = sample(corpus, int(documents / (holdout or 1)), np.random.default_rng(0))
    read = partial(_read, corpus.location, holdout)
    return [part for part in cluster.map(read, some.shards) if len(part)] if some.shards else []


def _read(location: str, holdout: float | None, shard: ShardInfo) -> Documents:
    documents = read_shard(location, shard, ids=False)
    return documents.take(np.flatnonzero(is_held_out(documents, holdout))) if holdout else documents


def sample(corpus: Corpus, documents: int, rng: np.random.Generator) -> Corpus:
    """About so many documents, each as likely as any other, from few shards."""
    if documents >= corpus.documents:
        return corpus
    sizes = np.array([shard.documents for shard in corpus.shards])
    draws = max(REPLAYED_SHARDS, -(-documents // int(sizes.max())) * 2)
    offset = rng.random()
    while True:
        # Systematic, so that the shards are spread over the whole history.
        marks = (offset + np.arange(draws)) * sizes.sum() / draws
        hits = np.bincount(np.searchsorted(sizes.cumsum(), marks, "right"), minlength=len(sizes))
        taken = np.minimum(-(-documents * hits // draws), sizes)
        too_small = sizes[sizes < documents // draws].sum() / sizes.sum()
        if max(1 - taken.sum() / documents, too_small) <= SHORTFALL:
            break
        draws *= 2  # Some shards cannot give a draw's worth, so each draw must be smaller.
    shards = [
        shard.keeping(np.sort(rng.permutation(shard.documents)[:count]))
        for shard, count in zip(corpus.shards, taken.tolist(), strict=True)
        if count
    ]
    return view(corpus, shards)
