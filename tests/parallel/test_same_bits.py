"""The number of workers, and where they run, changes no bit of a model."""

import json
import os
import subprocess
import sys

import pytest

import dharm
from dharm.parallel import placement
from dharm.training import pools
from tests import planted
from tests.parallel.processes import OPTIONS, bits, listening_hosts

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


def test_a_tree_of_workers_on_an_existing_cluster(sharded, processes, tmp_path):
    processes.scheduler()
    for _ in range(6):
        processes.worker()
    options = {**SHORT, "batch": 0}
    with processes.client() as client:
        client.wait_for_workers(6, timeout=120)
        address = client.scheduler.address
        model = dharm.train(sharded, scheduler=address, log=tmp_path / "log", **options)
        assert len(client.nthreads()) == 6
    assert workers_in(tmp_path / "log") == {6}
    assert bits(model) == bits(dharm.train(sharded, **options))


def test_pools_that_stream_through_a_small_cache(sharded, monkeypatch):
    monkeypatch.setattr(pools, "POOL_ENTRIES", 1)
    monkeypatch.setattr(pools, "OPEN_POOLS", 2)
    options = {**SHORT, "batch": 300, "epochs": 2}
    cached = dharm.train(sharded, **options)
    monkeypatch.setattr(pools, "CACHED_POOLS", 4)
    assert bits(dharm.train(sharded, **options)) == bits(cached)
    assert bits(dharm.train(sharded, workers=2, **options)) == bits(cached)


def test_freshly_compiled_kernels_and_threaded_blas(counts, undisturbed, processes):
    fresh = {"NUMBA_CACHE_DIR": str(processes.folder / "cache"), "OPENBLAS_NUM_THREADS": "2"}
    run = processes.train(counts, env=fresh)
    with run.paused():
        assert listening_hosts(run.process.pid) <= {"127.0.0.1"}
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
