"""Views of a corpus: samples, windows and differences, made in memory by hiding rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.parallel.cluster import Cluster
from dharm.store import runs
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.store.runs import Runs
from dharm.system.bars import tracked_by
from dharm.text.documents import Documents

Result = TypeVar("Result")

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
    shown = tuple(shard for shard in shards if shard.documents)
    return replace(corpus, shards=shown, absent=())


def showing(corpus: Corpus, serials: Runs) -> Corpus:
    """The view of these rows, hidden or not, as far as the corpus still stores them."""
    return view(corpus, [shard.showing(serials) for shard in corpus.stored])


def within(corpus: Corpus, serials: Runs) -> Corpus:
    """The view of those of its documents that have these serials."""
    return showing(corpus, runs.common(corpus.serials, serials))


def change_between(before: Corpus, now: Corpus) -> Change:
    old, new = before.serials, now.serials
    added, removed = runs.without(new, old), runs.without(old, new)
    return Change(within(now, old), showing(now, added), showing(before, removed))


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


def map_shards(
    work: Callable[[ShardInfo], Result], shards: Sequence[ShardInfo], cluster: Cluster, doing: str
) -> Iterator[Result]:
    """`work` of each shard, in order, with a progress bar that says what it is `doing`."""
    return tracked_by(cluster.map(work, shards), doing, (shard.documents for shard in shards))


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
