"""A local cluster admits only its own run, whatever the user's Dask settings say."""

import os
import ssl
from pathlib import Path

import dask
import psutil
import pytest
import yaml

import dharm
from dharm.parallel import local
from dharm.parallel.cluster import connect
from dharm.parallel.keys import new_secret
from dharm.parallel.links import Link
from dharm.parallel.placement import Placement
from dharm.parallel.tree import FAN_OUT
from tests.parallel.processes import OPTIONS, bits, is_greeted, listeners, trusting

# Each would end a run, or open a port of it, if it were obeyed.
FOR_OTHER_CLUSTERS = {
    "scheduler": {
        "idle-timeout": "1ms",
        "no-workers-timeout": "1ms",
        "worker-ttl": "1ms",
        "blocked-handlers": ["ncores"],
        "preload": ["import socket; open_port = socket.create_server(('127.0.0.1', 0))"],
    },
    "worker": {"lifetime": {"duration": "1ms"}, "blocked-handlers": ["run"], "preload": ["gone"]},
    "client": {"preload": ["gone"], "security-loader": "gone.load"},
    "comm": {
        "require-encryption": True,
        "default-scheme": "ws",
        "compression": "gone",
        "tls": {"ca-file": "gone.pem", "ciphers": "gone", "worker": {"cert": "gone.pem"}},
    },
}


@pytest.fixture
def secrets(monkeypatch):
    """Those of the runs that a test starts."""
    made = []
    monkeypatch.setattr(local, "new_secret", lambda: made.append(new_secret()) or made[-1])
    return made


def test_every_port_demands_the_secret_of_its_run(secrets, tmp_path):
    with connect(Placement(workers=1), 0) as earlier:
        earlier.workers()
    others = listeners(os.getpid())
    with connect(Placement(workers=2), 0) as cluster:
        cluster.workers()
        for name, secret in zip(("theirs", "ours"), secrets, strict=True):
            (tmp_path / name).write_text(secret)
        callers = (trusting(tmp_path / "ours"), trusting(tmp_path / "theirs"), trusting(), None)
        addresses = listeners(os.getpid()) - others
        assert [host for host, _ in addresses] == ["127.0.0.1"] * 3
        for address in addresses:
            assert [is_greeted(address, one) for one in callers] == [True, False, False, False]
        assert list(cluster.map(abs, [-1, -2])) == [1, 2]  # Those callers did no harm.


def test_the_secret_is_in_no_file_command_or_environment(secrets, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    loaded = []

    def load(context, *paths, plain=ssl.SSLContext.load_cert_chain):
        loaded.extend(Path(path).is_fifo() for path in paths)
        plain(context, *paths)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", load)
    with connect(Placement(workers=1), 0) as cluster:
        (pid,) = cluster.client.run(os.getpid).values()
        worker = psutil.Process(pid)
        files = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
        visible = "".join([*worker.cmdline(), *worker.environ().values(), *files])
    assert secrets[0].splitlines()[-2] not in visible
    assert set(loaded) == {True}


def test_links_between_local_workers_too_go_on_without_encryption(counts, undisturbed, monkeypatch):
    kinds = set()

    async def send(link, content, plain=Link.send):
        kinds.add(type(link._comm.stream.socket))
        await plain(link, content)

    monkeypatch.setattr(Link, "send", send)
    assert bits(dharm.train(counts, workers=FAN_OUT + 1, **OPTIONS)) == undisturbed
    assert kinds and ssl.SSLSocket not in kinds


@pytest.mark.parametrize(("place", "ports"), [([], 0), (["--workers", 1], 2)])
def test_settings_for_other_clusters_change_nothing(counts, undisturbed, processes, place, ports):
    settings = processes.folder / "dask.yaml"
    settings.write_text(yaml.safe_dump({"distributed": FOR_OTHER_CLUSTERS}))
    run = processes.train(counts, *place, env={"DASK_CONFIG": str(settings)})
    with run.paused():
        assert len(listeners(run.process.pid)) == ports
    status, errors = run.finish()
    assert (status, "lost the worker" in errors) == (0, False), errors
    assert bits(run.model) == undisturbed


def test_a_programs_own_settings_come_back():
    name = "distributed.scheduler.idle-timeout"
    with dask.config.set({name: "1h"}):
        with connect(Placement(workers=1), 0) as cluster:
            assert cluster.client.cluster.scheduler.idle_timeout is None
        assert dask.config.get(name) == "1h"
