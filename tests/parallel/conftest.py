import contextlib

import pytest

import dharm
from tests import planted
from tests.parallel.processes import OPTIONS, Processes, bits


@pytest.fixture
def processes(tmp_path):
    with contextlib.closing(Processes(tmp_path)) as started:
        yield started


@pytest.fixture(scope="session")
def counts(tmp_path_factory):
    location = tmp_path_factory.mktemp("counts") / "corpus"
    return dharm.ingest(planted.counts(3200)[0], location, vocab=planted.WORDS).location


@pytest.fixture(scope="session")
def undisturbed(counts):
    return bits(dharm.train(counts, **OPTIONS))


@pytest.fixture
def pair(processes):
    processes.scheduler()
    workers = [processes.worker("--name", name) for name in ("first", "second")]
    with processes.client() as client:
        client.wait_for_workers(2, timeout=120)
    return workers
