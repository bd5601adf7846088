"""The training documents as workers hold them, and the order in which steps visit them.

Shards are in input order, which may be sorted by label or date. So they are dealt like cards into
pools, each of which spans the whole corpus and fits in memory. A few pools are open at a time, and
every step takes a random slice of each. None of this depends on the number of workers.

A chunk comes from one pool, so that a worker need not read them all. But matching needs every
subject in a chunk. Where that takes more shards, a single larger pool is open instead.
"""

import enum
import itertools
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dharm.corpus.views import is_held_out
from dharm.errors import DharmError
from dharm.kernels.rows import Minibatch, Offsets, stack
from dharm.parallel.worker import Chunk
from dharm.store.corpus import Corpus, read_shard
from dharm.text.features import Features

OPEN_ENTRIES = 8_000_000  # 64 MB. A worker holds as much again, read ahead.
OPEN_POOLS = 4
STUCK_SECONDS = 900.0  # A network folder may never answer, and never fail.


class Stream(enum.IntEnum):
    """Each use of random numbers has a stream of its own."""

    WEIGHTS, SPECTRAL, STEPS, VALIDATION, READOUT, SKETCHES, NUMBER = range(7)

    def generator(self, seed: int) -> np.random.Generator:
        return np.random.default_rng((seed, self))


class Dealing(NamedTuple):
    shards: list[range]  # the positions of each pool's shards
    at_once: int  # how many pools are open


def deal_shards(corpus: Corpus, is_sorted: Callable[[], bool]) -> Dealing:
    """`is_sorted` says whether shards differ in subject. A corpus that fits is one pool anyway."""
    entries = corpus.entries + corpus.documents * (corpus.schema.dimensions or 0)
    at_once = 1 if entries <= OPEN_ENTRIES or is_sorted() else OPEN_POOLS
    pools = min(max(-(-entries * at_once // OPEN_ENTRIES), 1), len(corpus.shards))
    return Dealing([range(first, len(corpus.shards), pools) for first in range(pools)], at_once)


class Pools:
    """A worker's source of chunks: it keeps the pools used last, and reads the next ahead."""

    def __init__(
        self, corpus: Corpus, dealing: Dealing, features: Features, holdout: float
    ) -> None:
        self._location = corpus.location
        self._shards = [[corpus.shards[s] for s in pool] for pool in dealing.shards]
        self.at_once = dealing.at_once
        self._features = features
        self._holdout = holdout
        self._reader: ThreadPoolExecutor | None = None
        self._cache: OrderedDict[int, Future[_Pool]] = OrderedDict()
        self.waited = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": OrderedDict(), "_reader": None}

    @property
    def states(self) -> int:
        return sum(len(lexicon.terms) for lexicon in self._features.lexicons)

    def take(self, chunk: Chunk) -> Minibatch:
        started = time.perf_counter()
        loading = self._request(chunk.pool)
        if not wait([loading], STUCK_SECONDS).done:
            raise DharmError(
                f"{self._location}: cannot read: its storage has given a worker no answer for "
                f"{STUCK_SECONDS:.0f} s"
            )
        self.waited += time.perf_counter() - started
        return loading.result().take(chunk)

    def read_ahead(self, chunks: Sequence[Chunk]) -> None:
        """Start on the pools that will follow those of these chunks, as far as there is room."""
        upcoming = dict.fromkeys(pool for chunk in chunks for pool in chunk.upcoming)
        for pool in itertools.islice(upcoming, self.at_once):
            self._request(pool)

    def _request(self, pool: int) -> "Future[_Pool]":
        if pool not in self._cache:
            while len(self._cache) >= 2 * self.at_once:
                self._cache.popitem(last=False)
            self._reader = self._reader or ThreadPoolExecutor(1, "dharm-reader")
            self._cache[pool] = self._reader.submit(self._load, pool)
        self._cache.move_to_end(pool)
        return self._cache[pool]

    def _load(self, pool: int) -> "_Pool":
        batches, training = [], []
        for shard in self._shards[pool]:
            documents = read_shard(self._location, shard, ids=False)
            batches.append(self._features.batch(documents))
            training.append(~is_held_out(documents, self._holdout))
        batch = tuple(stack(parts) for parts in zip(*batches, strict=True))
        return _Pool(batch, np.flatnonzero(np.concatenate(training)))


class _Pool:
    def __init__(self, batch: Minibatch, training: Offsets) -> None:
        self._batch = batch
        self._training = self._order = training
        self._shuffle: tuple[int, ...] | None = None

    def take(self, chunk: Chunk) -> Minibatch:
        if chunk.shuffle != self._shuffle:
            self._shuffle = chunk.shuffle
            self._order = np.random.default_rng(chunk.shuffle).permutation(self._training)
        chosen = np.sort(self._order[chunk.start : chunk.stop])
        return tuple(rows.take(chosen) for rows in self._batch)


@dataclass(frozen=True)
class StepPlan:
    """Cuts epochs into steps of about `batch` documents, and those into chunks."""

    sizes: tuple[int, ...]  # the training documents of each pool
    at_once: int  # how many of those are open
    batch: int
    chunk: int
    key: tuple[int, ...]

    def steps(self, first: int, stop: int) -> Iterator[list[Chunk]]:
        """The steps first … stop − 1, counted through one epoch after another."""
        endless = itertools.chain.from_iterable(map(self.epoch, itertools.count()))
        return itertools.islice(endless, first, stop)

    def steps_per_epoch(self) -> int:
        return sum(self._steps_in(window) for window in self._windows(0))

    def epoch(self, epoch: int) -> Iterator[list[Chunk]]:
        """Steps that visit every training document once."""
        for window, following in itertools.pairwise([*self._windows(epoch), []]):
            steps = self._steps_in(window)
            later = self._step(epoch, following, 0) if following else []
            for number in range(steps):
                chunks = self._step(epoch, window, number)
                # Reading ahead starts half way, so that a pass which stops early has not wasted it.
                yield _with_upcoming(chunks, later) if number >= steps // 2 else chunks

    def _step(self, epoch: int, window: list[int], number: int) -> list[Chunk]:
        steps = self._steps_in(window)
        return [chunk for pool in window for chunk in self._chunks(epoch, pool, number, steps)]

    def _windows(self, epoch: int) -> list[list[int]]:
        order = np.random.default_rng((*self.key, 0, epoch)).permutation(len(self.sizes))
        pools = [int(pool) for pool in order if self.sizes[pool]]
        # A step so large that it spans several windows has all their pools open in turn.
        span = max(self.at_once, round(self.batch * len(pools) / sum(self.sizes)))
        windows = -(-len(pools) // span)
        return [sorted(pools[first::windows]) for first in range(windows)]

    def _steps_in(self, window: list[int]) -> int:
        sizes = [self.sizes[pool] for pool in window]
        return min(max(round(sum(sizes) / self.batch), 1), max(sizes))

    def _chunks(self, epoch: int, pool: int, number: int, steps: int) -> Iterator[Chunk]:
        start, stop = (self.sizes[pool] * k // steps for k in (number, number + 1))
        count = max(round((stop - start) / self.chunk), 1)
        edges = (start + (stop - start) * k // count for k in range(count + 1))
        for low, high in itertools.pairwise(edges):
            if low < high:
                shuffle = (*self.key, 1, epoch, pool)
                yield Chunk(pool, shuffle, low, high, (*self.key, 2, epoch, pool, low))


def _with_upcoming(chunks: list[Chunk], later: list[Chunk]) -> list[Chunk]:
    """Tell each chunk which pools its worker should read ahead.

    Workers get runs of neighbouring chunks in every step. So the worker that has the k-th share of
    `chunks` will have the k-th share of the `later` step too.
    """
    marked = []
    for k, chunk in enumerate(chunks):
        first, end = k * len(later) // len(chunks), -(-(k + 1) * len(later) // len(chunks))
        pools = dict.fromkeys(other.pool for other in later[first:end])
        marked.append(chunk._replace(upcoming=tuple(pools)))
    return marked
