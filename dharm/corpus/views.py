"""Views of a corpus: samples, windows and differences, made in memory by hiding rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.text.documents import Documents

SHORTFALL = 0.05  # The share by which a sample may miss its size, or slight small shards.


class Change(NamedTuple):
    """How the documents of one view of a corpus differ from those of an earlier one."""

    kept: Corpus
    added: Corpus
    removed: Corpus


def is_held_out(documents: Documents, share: float) -> NDArray[np.bool_]:
    """Which documents are held out. Only their content decides, so copies go together."""
    return documents.content_hash < np.uint64(share * 2.0**64)


def view(corpus: Corpus, shards: list[ShardInfo]) -> Corpus:
    """The corpus with only these shards."""
    return replace(corpus, shards=tuple(shard for shard in shards if shard.documents), absent=())


def change_between(before: Corpus, now: Corpus) -> Change:
    kept, added = _split(now, before)
    return Change(view(now, kept), view(now, added), view(now, _split(before, now)[1]))


def _split(corpus: Corpus, other: Corpus) -> tuple[list[ShardInfo], list[ShardInfo]]:
    """A view's shards, cut to the documents that another view also has, and to those it lacks."""
    others, shared, own = {shard.name: shard for shard in other.shards}, [], []
    for shard in corpus.shards:
        if shard.name not in others:
            own.append(shard)
        elif others[shard.name].hidden == shard.hidden:
            shared.append(shard)
        else:
            is_shared = np.isin(shard.shown(), others[shard.name].shown())
            shared.append(shard.keeping(np.flatnonzero(is_shared)))
            own.append(shard.keeping(np.flatnonzero(~is_shared)))
    return shared, own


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
    draws = max(tuning.warm_start.replayed_shards, -(-documents // int(sizes.max())) * 2)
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
