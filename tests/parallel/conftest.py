import contextlib

import pytest

import dharm
from tests import planted
from tests.parallel.forking import Forking
from tests.parallel.processes import OPTIONS, bits, wait_for


@pytest.fixture
def processes(tmp_path):
    with contextlib.closing(Forking(tmp_path)) as started:
        yield started


@pytest.fixture(scope="session")
def counts(tmp_path_factory):
    location = tmp_path_factory.mktemp("counts") / "corpus"
    return dharm.ingest(planted.counts(3200)[0], location, vocab=planted.WORDS).location


@pytest.fixture(scope="session")
def undisturbed(counts):
    return bits(dharm.train(counts, **OPTIONS))


@pytest.fixture(scope="module")
def _scheduler_file(tmp_path_factory):
    with contextlib.closing(Forking(tmp_path_factory.mktemp("scheduler"))) as started:
        started.scheduler()
        yield started.scheduler_file


@pytest.fixture
def client(processes, _scheduler_file):
    """Of a scheduler without workers, which a module's tests share and `processes` will use."""
    processes.scheduler_file = _scheduler_file
    with processes.client() as client:
        wait_for(lambda: not client.nthreads(), "the last test's workers to go")
        yield client


@pytest.fixture
def pair(processes, client):
    workers = [processes.worker("--name", name) for name in ("first", "second")]
    client.wait_for_workers(2, timeout=120)
    return workers
