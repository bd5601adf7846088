"""Whatever happens to workers, a run ends in the same bits as an undisturbed one."""

import errno
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import dask
import psutil
import pytest

import dharm
from dharm.model.shares import Occurrence
from dharm.model.start import Covariance
from dharm.parallel.cluster import connect
from dharm.parallel.group import WorkerGroup
from dharm.parallel.internals import is_stalled
from dharm.parallel.placement import Placement
from dharm.parallel.routes import Dialer
from tests.parallel.processes import IMPATIENT, OPTIONS, bits, wait_for


def test_a_worker_freezes(counts, undisturbed, processes, pair):
    run = processes.train(counts, "--scheduler", processes.scheduler_file, env=IMPATIENT)
    with run.paused(workers=2):
        pair[0].send_signal(signal.SIGSTOP)
    status, errors = run.finish()
    assert status == 0, errors
    assert run.steps()[-1]["workers"] == 1
    assert bits(run.model) == undisturbed


def test_a_worker_retires_and_another_joins(counts, undisturbed, processes, client, pair):
    run = processes.train(counts, "--scheduler", processes.scheduler_file, halts=(6, 14))
    with run.paused(workers=2):
        assert client.retire_workers(names=["first"], close_workers=True)
        pair[0].wait(60)
    with run.paused(workers=1):
        due = time.monotonic() + 2  # The driver looks for new workers this often.
        processes.worker()
        client.wait_for_workers(2, timeout=120)
        time.sleep(max(due - time.monotonic(), 0))
    assert run.finish()[0] == 0
    assert run.steps()[-1]["workers"] == 2
    assert bits(run.model) == undisturbed


def test_one_worker_is_killed_and_then_the_last(counts, undisturbed, processes, pair):
    run = processes.train(counts, "--scheduler", processes.scheduler_file, halts=(6, 14))
    for workers in (2, 1):
        with run.paused(workers):
            pair[workers - 1].kill()
    wait_for(lambda: "waiting for a worker" in run.process.errors.read_text(), "the driver")
    processes.worker()
    assert run.finish()[0] == 0
    assert bits(run.model) == undisturbed


def test_a_host_restarts_in_the_start_and_a_worker_dies_in_the_readout(
    counts, undisturbed, processes, client, pair, monkeypatch, caplog
):
    ports = [address.rsplit(":", 1)[1] for address in client.nthreads()]

    def restart(workers):
        for worker in pair:
            worker.kill()
        wait_for(lambda: not client.nthreads(), "the workers to go")
        pair[:] = [processes.worker("--worker-port", port) for port in ports]
        client.wait_for_workers(2, timeout=120)

    def kill(workers):
        pair[ports.index(workers._addresses[0].rsplit(":", 1)[1])].kill()

    faults = {Covariance: restart, Occurrence: kill}

    def sum_step(self, weights, plain=WorkerGroup.sum_step):
        def faulty_read(rows):
            faults.pop(type(self._task), lambda workers: None)(self)
            return weights.read(rows)

        return plain(self, SimpleNamespace(read=faulty_read))

    monkeypatch.setattr(WorkerGroup, "sum_step", sum_step)
    # A restart costs one attempt, not one for each worker.
    monkeypatch.setattr("dharm.parallel.group.MOST_ATTEMPTS", 2)
    assert (
        bits(dharm.train(counts, scheduler=str(processes.scheduler_file), **OPTIONS)) == undisturbed
    )
    assert caplog.text.count("lost the worker") >= 2 and not faults


def test_a_host_that_is_cut_off_costs_no_attempt_however_many_workers_it_has(
    counts, undisturbed, processes, client, pair, monkeypatch
):
    processes.worker()
    client.wait_for_workers(3, timeout=120)
    near, tried = max(client.nthreads()), set()

    async def dial(dialer, address, plain=Dialer.dial):
        tried.add(address)
        if address != near:
            raise OSError(errno.EHOSTUNREACH, "No route to host")
        return await plain(dialer, address)

    monkeypatch.setattr(Dialer, "dial", dial)
    monkeypatch.setattr("dharm.parallel.group.MOST_ATTEMPTS", 1)
    model = dharm.train(counts, scheduler=str(processes.scheduler_file), **OPTIONS)
    assert (len(tried), bits(model)) == (3, undisturbed)


def test_a_storage_error_passes(counts, undisturbed, processes, client, pair):
    def fail_now_and_then(dask_worker):
        plain, dask_worker.reads = Path.read_bytes, 0

        def read_bytes(path):
            dask_worker.reads += str(path).startswith(counts)
            if str(path).startswith(counts) and dask_worker.reads % 3 == 1:
                raise OSError(errno.EIO, "Input/output error")
            return plain(path)

        Path.read_bytes = read_bytes

    client.run(fail_now_and_then)
    assert (
        bits(dharm.train(counts, scheduler=str(processes.scheduler_file), **OPTIONS)) == undisturbed
    )
    assert min(client.run(lambda dask_worker: dask_worker.reads).values()) > 3


def test_a_worker_that_dask_has_paused_is_not_waited_for(processes, client, monkeypatch):
    monkeypatch.setattr("dharm.parallel.mapping.comm_timeout", lambda: 1)
    _, roomy = processes.worker("--memory-limit", "10MB"), processes.worker()
    wait_for(lambda: sorted(client.run(is_stalled).values()) == [False, True], "the pause")
    placement = Placement(scheduler=str(processes.scheduler_file))
    with connect(placement, 0) as cluster:
        assert list(cluster.map(lambda _: os.getpid(), range(4))) == [roomy.pid] * 4
    roomy.kill()
    with connect(placement, 0) as cluster, pytest.raises(dharm.DharmError, match="--memory-limit"):
        list(cluster.map(abs, range(4)))


def test_a_local_worker_is_replaced(counts, undisturbed, processes):
    run = processes.train(counts, "--workers", 1, halts=["round"])
    with run.paused():
        (child,) = psutil.Process(run.process.pid).children()
        child.kill()
    status, errors = run.finish()
    assert status == 0
    assert "lost the worker" in errors
    assert "waiting for a worker" in errors
    assert bits(run.model) == undisturbed


def test_a_frozen_workers_tasks_go_to_the_others(processes, pair, monkeypatch):
    # The workers are called on after a second, and still have the whole timeout to answer.
    monkeypatch.setattr("dharm.parallel.mapping.comm_timeout", lambda: 1)
    placement = Placement(scheduler=str(processes.scheduler_file))

    def slowly(number):
        time.sleep(0.1)
        return number, os.getpid()

    results = []
    with (
        dask.config.set({"distributed.comm.timeouts.tcp": "11s"}),
        connect(placement, 0) as cluster,
    ):
        for result in cluster.map(slowly, range(30)):
            results.append(result)
            if len(results) == 6:
                pair[0].send_signal(signal.SIGSTOP)
    assert [number for number, _ in results] == list(range(30))
    assert pair[0].pid in {pid for _, pid in results}
    assert {pid for _, pid in results[-15:]} == {pair[1].pid}


@pytest.mark.parametrize(
    ("file", "text", "found"),
    [
        ("version.py", '__version__ = "0.0.1"', "0.0.1"),
        ("__init__.py", "raise ModuleNotFoundError('gone')", "none that works (gone)"),
    ],
)
def test_a_worker_with_another_version_or_none_is_refused(
    cli, counts, processes, client, file, text, found
):
    other = processes.folder / "other/dharm"
    other.mkdir(parents=True)
    (other / "__init__.py").touch()
    (other / file).write_text(text)
    processes.worker(env={"PYTHONPATH": str(other.parent)})
    model = processes.folder / "model"
    status, _, errors = cli("train", counts, "-o", model, "--scheduler", processes.scheduler_file)
    assert status == 1
    assert f"has {found}; install the same version" in errors
    assert not model.exists()
