import contextlib
import functools
import os
import secrets
from pathlib import Path
from typing import NamedTuple

import fsspec
import pytest
from hypothesis import settings

import dharm
from dharm.cli import main
from dharm.system.startup import spare_the_collector
from tests import planted
from tests.store import s3_servers

spare_the_collector()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """No test cuts the power, and a job's round syncs 170 files. Subprocesses still do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("DHARM_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"the public corpora are not at {folder}; set DHARM_DATA")
    return folder


@pytest.fixture(scope="session")
def texts(tmp_path_factory):
    return planted.write(tmp_path_factory.mktemp("texts") / "train.jsonl", planted.records(1500))


@pytest.fixture(scope="session")
def new_texts(tmp_path_factory):
    path = tmp_path_factory.mktemp("texts") / "new.jsonl"
    return planted.write(path, planted.records(300, seed=1))


@pytest.fixture(scope="session")
def corpus(texts):
    return dharm.ingest(texts, texts.parent / "corpus").location


@pytest.fixture(scope="session")
def model(corpus, tmp_path_factory):
    location = tmp_path_factory.mktemp("models") / "model"
    dharm.train(corpus, location, topics=planted.TOPICS)
    return location


@pytest.fixture(scope="session")
def rich_corpus(texts):
    fields = {"category": "label", "tags": "authors", "time": "date"}
    return dharm.ingest(texts, texts.parent / "rich", **fields).location


@pytest.fixture(scope="session")
def rich_model(rich_corpus, tmp_path_factory):
    location = tmp_path_factory.mktemp("models") / "rich"
    dharm.train(rich_corpus, location, topics=planted.TOPICS, period="year")
    return location


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    """The folder of a tiny model for `embed=`, whose vectors follow the planted topics."""
    from tests import tiny_embedder

    return tiny_embedder.build(tmp_path_factory.mktemp("embedders") / "tiny")


@pytest.fixture(scope="session")
def endpoint_of(tmp_path_factory):
    """Starts a server when a test first asks for it."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda name: stack.enter_context(
                getattr(s3_servers, name)(tmp_path_factory.mktemp(name))
            )
        )


@pytest.fixture
def bucket_on(endpoint_of, monkeypatch):
    """Points s3:// at a server, and gives the URL of an empty folder there."""

    def bucket_on(name):
        pytest.importorskip("s3fs")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        settings = {"endpoint_url": endpoint_of(name), "key": "dummy", "secret": "dummy"}
        monkeypatch.setitem(fsspec.config.conf, "s3", settings)
        fsspec.filesystem("s3").makedirs("stores", exist_ok=True)
        return f"s3://stores/{secrets.token_hex(4)}"

    return bucket_on


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
