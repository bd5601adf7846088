"""Each promise holds on a local disk and on S3, as moto and SeaweedFS serve it."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dharm.corpus import dividing
from dharm.corpus.ingest import write_corpus
from dharm.errors import DharmError, InputError
from dharm.readers.settings import IngestSettings
from dharm.store import locations, numbered
from dharm.store.appends import next_batch
from dharm.store.arrays import read_arrays, write_arrays
from dharm.store.checkpoint import Checkpoint, Checkpoints
from dharm.store.corpus import Batch, open_corpus, read_shard
from dharm.store.staging import create_group, kind_of, open_store, staged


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
    locations.replace_file(f"{folder}/papers/thesis.tex", b"mine")
    with pytest.raises(InputError, match="is not a dharm model"):
        save(f"{folder}/{name}", 1, overwrite=True)
    assert locations.read_file(f"{folder}/papers/thesis.tex") == b"mine"


def test_of_two_runs_the_first_to_finish_wins(folder):
    with pytest.raises(InputError, match="already holds"), staged(f"{folder}/m", "model"):
        save(f"{folder}/m", 1)
    assert load(f"{folder}/m") == 1


def test_of_two_writers_of_the_same_state_one_succeeds(folder):
    assert [numbered.create(folder, 1, {"n": n}) for n in (1, 1, 2)] == [True, False, False]
    assert numbered.read_newest(folder) == (1, {"n": 1})


def test_of_several_writers_at_once_one_succeeds(folder):
    with ThreadPoolExecutor(3) as pool:
        won = list(pool.map(lambda n: numbered.create(folder, 1, {"n": n}), range(3)))
    assert won.count(True) == 1
    assert numbered.read(folder, 1) == {"n": won.index(True)}


@pytest.mark.parametrize("name", ["m*", "m?", "m[12]"])
def test_removal_takes_a_name_as_it_is(folder, name):
    for one in ("m1", name):
        create_group(f"{folder}/{one}/deep")
        locations.replace_file(f"{folder}/{one}.txt", b"")
    locations.remove(f"{folder}/{name}")
    locations.remove(f"{folder}/{name}.txt")
    assert locations.names_in(folder) == ["m1", "m1.txt"]


def test_checkpoints_replace_one_another_and_leave_nothing(folder):
    checkpoints = Checkpoints(f"{folder}/m[1]")
    for step in (3, 4, 4):
        checkpoints.save(Checkpoint(step, {"value": np.array([step])}, {}))
    assert locations.names_in(checkpoints.location) == ["000000004"]
    assert checkpoints.load(checkpoints.newest_step()).arrays["value"] == [4]
    checkpoints.clear()
    assert locations.names_in(folder) == []


def test_of_two_appends_one_is_refused_and_cleared_away(folder):
    class InProcess:
        in_process = True
        map = staticmethod(map)

    def add(counts):
        return write_corpus(counts, f"{folder}/c", IngestSettings(), InProcess, append=True)

    with pytest.raises(DharmError, match="another run"), next_batch(add(np.eye(2))) as late:
        add(np.array([[0, 5]]))
        late.commit([], Batch(1, 2, (), 0, 0, 0), 2, lambda grown: grown)
    corpus = open_corpus(f"{folder}/c")
    data = [read_shard(corpus.location, info).fields["text"].data for info in corpus.shards]
    assert (corpus.version, np.concatenate(data).tolist()) == (2, [1, 1, 5])
    assert not [name for name in files(folder) if late.folder in name]


def test_workers_read_raw_input_from_a_url(folder, tmp_path, monkeypatch):
    class Workers:
        in_process, remote, map = False, False, staticmethod(map)

    monkeypatch.setattr(dividing, "LARGEST_PART", 100)
    monkeypatch.setattr(dividing, "PART_BYTES", 64)
    locations.replace_file(f"{folder}/in/a.csv", b"text\n" + b"otter river\n" * 20)
    locations.replace_file(f"{folder}/in/b/b.jsonl.gz", gzip.compress(b'{"text": "kiln"}'))
    locations.replace_file(f"{folder}/in/.cache/c.csv", b"text\nhidden")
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
    rename = Path.replace

    def fail_for_the_new(path, target):
        if path.parent.name == "ready":
            raise OSError("no space left")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", fail_for_the_new)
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
