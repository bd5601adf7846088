import pytest


@pytest.fixture(params=["moto", "seaweed"])
def bucket(request, bucket_on):
    return bucket_on(request.param)


@pytest.fixture(params=["local", "moto", "seaweed"])
def folder(request, bucket_on, tmp_path):
    return str(tmp_path) if request.param == "local" else bucket_on(request.param)
