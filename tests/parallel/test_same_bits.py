"""The number of workers, and where they run, changes no bit of a model."""

import json
import os
import subprocess
import sys

import pytest

import dharm
from dharm.parallel import placement
from dharm.training import data, pools
from dharm.training.pools import Stream
from dharm.training.progress import Progress
from tests import planted
from tests.benchmarks.scale import zipf
from tests.parallel.processes import OPTIONS, bits, listeners, logged_steps

SHORT = {"topics": 6, "batch": 1536, "epochs": 6, "period": "year"}


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("sharded"), planted.records(3300)
    fields = {"category": "label", "tags": "authors", "time": "date"}
    for first in range(0, len(rows), 550):
        path = planted.write(folder / "part.jsonl", rows[first : first + 550])
        corpus = dharm.ingest(path, folder / "corpus", append=True, **fields)
    return corpus


def workers_in(log):
    return {json.loads(line).get("workers") for line in log.read_text().splitlines()} - {None}


@pytest.mark.parametrize(("objective", "workers"), [("pl", 1), ("ml", 2), ("pl", 3)])
def test_local_worker_processes(sharded, tmp_path, objective, workers):
    options = {**SHORT, "objective": objective}
    model = dharm.train(sharded, workers=workers, log=tmp_path / "log", **options)
    assert workers_in(tmp_path / "log") == {workers}
    assert bits(model) == bits(dharm.train(sharded, **options))


def test_a_tree_of_workers_on_an_existing_cluster(sharded, processes, tmp_path, monkeypatch):
    processes.scheduler()
    workers = {worker.pid: worker for worker in (processes.worker() for _ in range(6))}
    options = {**SHORT, "batch": 0}
    with processes.client() as client:
        client.wait_for_workers(6, timeout=120)
        address = client.scheduler.address
        model = dharm.train(sharded, scheduler=address, log=tmp_path / "log", **options)
        assert len(client.nthreads()) == 6
        # In the order of their addresses, the first has the second below it, and then the third.
        pids = [pid for _, pid in sorted(client.run(os.getpid).items())]
    assert workers_in(tmp_path / "log") == {6}
    assert bits(model) == bits(dharm.train(sharded, **options))

    def after(self, step, *others, plain=Progress.after):
        if victim := {2: pids[1], 4: pids[0]}.get(step):
            workers[victim].kill()
        return plain(self, step, *others)

    monkeypatch.setattr(Progress, "after", after)
    disturbed = dharm.train(sharded, scheduler=address, log=tmp_path / "faults", **options)
    assert min(workers_in(tmp_path / "faults")) == 4
    assert bits(disturbed) == bits(model)


def test_pools_that_stream_through_a_small_cache(sharded, monkeypatch):
    monkeypatch.setattr(pools, "OPEN_ENTRIES", 1)
    monkeypatch.setattr(data, "is_sorted_by_subject", lambda *_: False)
    monkeypatch.setattr(pools, "OPEN_POOLS", 2)
    options = {**SHORT, "batch": 300, "epochs": 2}
    assert bits(dharm.train(sharded, workers=2, **options)) == bits(dharm.train(sharded, **options))


@pytest.mark.parametrize("batch", [300, 1100], ids=["several steps a window", "one"])
def test_only_the_first_pools_are_waited_for(sharded, monkeypatch, batch):
    monkeypatch.setattr(pools, "OPEN_ENTRIES", 1)
    monkeypatch.setattr(data, "is_sorted_by_subject", lambda *_: False)
    monkeypatch.setattr(pools, "OPEN_POOLS", 2)
    late = []

    def take(self, chunk, plain=pools.Pools.take):
        if chunk.key[1] == Stream.STEPS and chunk.pool not in self._cache:
            late.append(chunk.pool)
        return plain(self, chunk)

    monkeypatch.setattr(pools.Pools, "take", take)
    options = {**SHORT, "batch": batch, "epochs": 1, "start": "random", "readout": "weights"}
    dharm.train(sharded, **options)
    assert (len(sharded.shards), len(late)) == (6, 2)


def test_a_step_moves_only_the_rows_that_it_uses(tmp_path):
    matrix, log = zipf.counts(600, 50_000, 0), tmp_path / "log"
    dharm.train(matrix, topics=4, units=4, batch=16, epochs=0.2, candidates=64, min_df=1, log=log)
    counted, started, *_ = map(json.loads, log.read_text().splitlines())
    steps = logged_steps(log)
    assert max(step["rows"] for step in steps) < counted["states"] / 5
    moved = (steps[-1]["bytes"] - started["bytes"]) / len(steps)
    assert moved < 4 * 4 * counted["states"]


def test_freshly_compiled_kernels_and_threaded_blas(counts, undisturbed, processes):
    fresh = {"NUMBA_CACHE_DIR": str(processes.folder / "cache"), "OPENBLAS_NUM_THREADS": "2"}
    run = processes.train(counts, env=fresh)
    with run.paused():
        assert not listeners(run.process.pid)
    assert run.finish()[0] == 0
    assert bits(run.model) == undisturbed
    assert list((processes.folder / "cache").rglob("*.nbc"))


def test_a_script_needs_no_main_guard(counts, processes):
    script, options = processes.folder / "script.py", {**OPTIONS, "epochs": 2}
    script.write_text(f"import dharm\ndharm.train({counts!r}, 'model', workers=1, **{options})\n")
    assert processes.start(script).wait(120) == 0
    assert bits(processes.folder / "model") == bits(dharm.train(counts, **options))


@pytest.mark.parametrize(
    ("seconds", "most", "expected"), [(1, None, 0), (13, None, 3), (1e4, None, 8), (1e4, 1, 0)]
)
def test_a_local_cluster_is_sized_to_the_job(monkeypatch, seconds, most, expected):
    monkeypatch.setattr(placement, "usable_cores", lambda: 8)
    assert placement.local_processes(seconds, most) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity on this system")
def test_cores_outside_the_affinity_mask_do_not_count():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from dharm.parallel.placement import usable_cores; print(usable_cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
