import contextlib
import functools
import secrets

import fsspec
import pytest

from tests.store import s3_servers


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


@pytest.fixture(params=["moto", "seaweed"])
def bucket(request, bucket_on):
    return bucket_on(request.param)


@pytest.fixture(params=["local", "moto", "seaweed"])
def folder(request, bucket_on, tmp_path):
    return str(tmp_path) if request.param == "local" else bucket_on(request.param)
