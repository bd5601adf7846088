"""A tree of any size gives the sums of a lone worker. Its workers are threads, linked by TCP."""

import contextlib
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from distributed import LocalCluster

from dharm.kernels.rows import SparseRows, take_rows
from dharm.model.sums import ChunkSum
from dharm.parallel import group
from dharm.parallel.cluster import Cluster
from dharm.parallel.group import WorkerGroup
from dharm.parallel.worker import Chunk

STATES, WIDTH, WORKERS = 300, 16, 7
TABLE = np.random.default_rng(0).standard_normal((STATES, WIDTH), np.float32)
PREPARED = {}  # An event for each chunk that a test waits for.


class Source:
    """A chunk is one document, of as many words as the chunk's size."""

    states, waited = STATES, 0.0

    def take(self, chunk):
        size = chunk.stop - chunk.start
        words = np.random.default_rng(chunk.key).permutation(STATES)[:size].astype(np.int32)
        if chunk.key in PREPARED:
            PREPARED[chunk.key].set()
        return (SparseRows(np.array([0, size]), words, np.ones(size, np.float32)),)

    def read_ahead(self, chunks):
        pass


@dataclass
class Scaling:
    """Multiplies each row by a number of any size."""

    sums: bool = True

    def prepare(self, batch, rng, index):
        rows = index.local(batch[0].indices)
        scales = (10 ** rng.uniform(-6, 5, (len(rows), 1))).astype(np.float32)
        return lambda table: ChunkSum(table * scales if self.sums else None, float(table.sum()))


class Table:
    def read(self, rows):
        return take_rows(TABLE, rows)


def planned(seed):
    rng = np.random.default_rng(seed)
    return [
        [Chunk(0, (), 0, int(rng.integers(120)), (seed, step, k)) for k in range(chunks)]
        for step, chunks in enumerate([20, 1, 5, 9])
    ]


def results(workers, *assignment):
    workers.assign(*assignment)
    while workers.has_steps:
        step = workers.sum_step(Table())
        yield step.documents, step.rows.tolist(), step.values.tobytes(), step.notes


@pytest.fixture(scope="module")
def address():
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, processes=False, **options) as dask:
        yield dask.scheduler_address


@contextlib.contextmanager
def joined(address, size):
    with contextlib.closing(Cluster(address, 0)) as cluster:
        for spare in cluster.workers()[size:]:
            cluster.exclude(spare)
        with contextlib.closing(WorkerGroup(cluster, Source())) as workers:
            yield workers


@pytest.mark.parametrize(("size", "slice_rows"), [(1, 40), (2, 1000), (4, 7), (WORKERS, 40)])
def test_a_tree_sums_as_one_process_does(address, monkeypatch, size, slice_rows):
    monkeypatch.setattr(group, "SLICE_ROWS", slice_rows)
    steps = planned(size)
    with joined(None, 1) as alone, joined(address, size) as workers:
        for assignment in (Scaling(), steps), (Scaling(), steps, 14), (Scaling(False), steps):
            next(results(workers, Scaling(), planned(0)))  # Left with two steps prepared.
            assert list(results(workers, *assignment)) == list(results(alone, *assignment))
        assert workers.size == size


def test_workers_prepare_two_steps_ahead_without_weights(address, monkeypatch):
    steps = planned(0)
    for chunk in steps[2]:
        monkeypatch.setitem(PREPARED, chunk.key, threading.Event())
    with joined(address, WORKERS) as workers:
        next(results(workers, Scaling(), steps))
        assert all(event.wait(60) for event in PREPARED.values())


def test_a_gradient_travels_in_under_half_the_bytes_of_floats(address):
    with joined(address, 1) as workers:
        workers.assign(Scaling(), [[Chunk(0, (), 0, STATES, (0,))]], WIDTH)
        workers.sum_step(Table())
        assert 0 < workers.meter.bytes < TABLE.nbytes  # Which would travel down, and up again.
