import shutil

import pytest

from tests import planted
from tests.jobs.rounds import Job


@pytest.fixture
def empty(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="session")
def _started(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("started"))
    assert job.take("first", planted.records(1500))["outcome"] == "promoted"
    return job


@pytest.fixture
def job(_started, tmp_path):
    """With version 1 live. It is a copy, so every test also shows that a job can be moved."""
    shutil.copytree(_started.folder, tmp_path / "job")
    return Job(tmp_path / "job")
