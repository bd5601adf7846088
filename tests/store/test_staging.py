"""Each promise holds on a local disk and on S3, which moto serves on the loopback address."""

import gzip
import json
import logging
from pathlib import Path

import fsspec
import numpy as np
import pytest

from dharm.errors import DharmError, InputError
from dharm.formats import sections, survey
from dharm.formats.settings import IngestSettings
from dharm.store import locations
from dharm.store.arrays import read_arrays, write_arrays
from dharm.store.corpus import Batch, next_batch, open_corpus, read_shard
from dharm.store.staging import kind_of, open_store, staged
from dharm.workflows.ingest import write_corpus


@pytest.fixture(scope="module")
def bucket():
    s3fs = pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setitem(
            fsspec.config.conf, "s3", {"endpoint_url": endpoint, "key": "a", "secret": "b"}
        )
        fsspec.filesystem("s3").mkdir("stores")
        yield "s3://stores"
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    if request.param == "local":
        return str(tmp_path)
    return f"{request.getfixturevalue('bucket')}/{tmp_path.name}"


def save(location, value, kind="model", **options):
    with staged(location, kind, **options) as stage:
        write_arrays(f"{stage}/group", {"value": np.array([value])})


def load(location):
    return read_arrays(f"{open_store(location, 'model')}/group")[0]["value"][0]


def files(folder):
    system, path = locations.file_system(folder)
    return system.find(path)


def test_a_store_appears_only_at_the_end(folder):
    with staged(f"{folder}/m", "model") as stage:
        write_arrays(f"{stage}/group", {"value": np.array([1])})
        assert kind_of(f"{folder}/m") is None
    assert (kind_of(f"{folder}/m"), load(f"{folder}/m")) == ("model", 1)


def test_overwriting_must_be_asked_for_and_leaves_nothing_behind(folder):
    save(f"{folder}/m", 1)
    count = len(files(folder))
    with pytest.raises(InputError, match="--overwrite"):
        save(f"{folder}/m", 2)
    with pytest.raises(InputError, match="holds a model"):
        save(f"{folder}/m", 2, "corpus", overwrite=True)
    save(f"{folder}/m", 3, overwrite=True)
    assert (load(f"{folder}/m"), len(files(folder))) == (3, count)


@pytest.mark.parametrize("name", ["m", "new"])
def test_an_interrupt_changes_nothing(folder, name):
    save(f"{folder}/m", 1)
    before = files(folder)
    with pytest.raises(KeyboardInterrupt), staged(f"{folder}/{name}", "model", True) as stage:
        write_arrays(f"{stage}/group", {"value": np.array([2])})
        raise KeyboardInterrupt
    assert (load(f"{folder}/m"), files(folder)) == (1, before)


@pytest.mark.parametrize("name", ["papers", "papers/thesis.tex"])
def test_other_files_are_never_replaced(folder, name):
    locations.create_file(f"{folder}/papers/thesis.tex", b"mine")
    with pytest.raises(InputError, match="is not a dharm model"):
        save(f"{folder}/{name}", 1, overwrite=True)
    assert locations.read_file(f"{folder}/papers/thesis.tex") == b"mine"


def test_of_two_runs_the_first_to_finish_wins(folder):
    with pytest.raises(InputError, match="already holds"), staged(f"{folder}/m", "model"):
        save(f"{folder}/m", 1)
    assert load(f"{folder}/m") == 1


def test_a_file_is_created_once(folder):
    assert [locations.create_file(f"{folder}/a", text) for text in (b"1", b"2")] == [True, False]
    assert locations.read_file(f"{folder}/a") == b"1"


def test_of_two_appends_one_is_refused_and_cleared_away(folder):
    class InProcess:
        in_process = True
        map = staticmethod(map)

    def add(counts):
        return write_corpus(counts, f"{folder}/c", IngestSettings(), InProcess, append=True)

    with pytest.raises(DharmError, match="another run"), next_batch(add(np.eye(2))) as late:
        add(np.array([[0, 5]]))
        late.commit([], Batch(1, (), 0, 0, 0), 2)
    corpus = open_corpus(f"{folder}/c")
    data = [read_shard(corpus.location, info).fields["text"].data for info in corpus.shards]
    assert (corpus.version, np.concatenate(data).tolist()) == (2, [1, 1, 5])
    assert not [name for name in files(folder) if late.folder in name]


def test_workers_read_raw_input_from_a_url(folder, tmp_path, monkeypatch):
    class Workers:
        in_process, remote, map = False, False, staticmethod(map)

    monkeypatch.setattr(survey, "SMALL_BYTES", 100)
    monkeypatch.setattr(sections, "SECTION_BYTES", 64)
    locations.create_file(f"{folder}/in/a.csv", b"text\n" + b"otter river\n" * 20)
    locations.create_file(f"{folder}/in/b/b.jsonl.gz", gzip.compress(b'{"text": "kiln"}'))
    locations.create_file(f"{folder}/in/.cache/c.csv", b"text\nhidden")
    for name, tokens in [("in", 41), ("in/*.csv", 40), ("in/b/b.jsonl.gz", 1)]:
        corpus = write_corpus(f"{folder}/{name}", tmp_path / str(tokens), IngestSettings(), Workers)
        assert corpus.tokens == tokens
    with pytest.raises(InputError, match="no such file"):
        write_corpus(f"{folder}/in/no.csv", f"{folder}/none", IngestSettings(), Workers)


def test_an_empty_folder_and_a_relative_path_are_fine(tmp_path, monkeypatch):
    (tmp_path / "m").mkdir()
    monkeypatch.chdir(tmp_path)
    save("m", 1)
    assert open_store(Path("m"), "model") == str(tmp_path.resolve() / "m")


def test_a_failed_rename_restores_the_old_store(tmp_path, monkeypatch):
    save(tmp_path / "m", 1)
    rename = Path.rename

    def fail_for_the_new(path, target):
        if "partial" in path.name and path.suffix != ".old":
            raise OSError("no space left")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_for_the_new)
    with pytest.raises(DharmError, match="no space left"):
        save(tmp_path / "m", 2, overwrite=True)
    assert (load(tmp_path / "m"), [path.name for path in tmp_path.iterdir()]) == (1, ["m"])


def test_opening_the_wrong_thing(tmp_path):
    save(tmp_path / "m", 1)
    with pytest.raises(InputError, match="is a model, but a corpus is needed"):
        open_store(tmp_path / "m", "corpus")
    with pytest.raises(InputError, match="is not a dharm corpus"):
        open_store(tmp_path, "corpus")
    with pytest.raises(InputError, match="holds no corpus"):
        open_store(tmp_path / "nothing", "corpus")
    root = tmp_path / "m/zarr.json"
    root.write_text(json.dumps({"attributes": {"kind": "model", "format": 99}}))
    with pytest.raises(InputError, match="upgrade dharm"):
        open_store(tmp_path / "m", "model")
