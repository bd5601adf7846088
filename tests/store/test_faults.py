"""Storage that fails for a moment or fills up, and writers that die or run twice."""

import errno
import fcntl
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import zarr

import dharm
from dharm.commands.ingest import ingest
from dharm.corpus import pieces
from dharm.corpus.ingest import write_corpus
from dharm.errors import DharmError, InputError
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings
from dharm.store import locations, numbered
from dharm.store.arrays import read_arrays, write_arrays
from dharm.store.corpus import read_shard
from dharm.store.home import Home
from dharm.store.shards import write_shard
from dharm.store.staging import staged

ARRAYS = {"value": np.arange(3)}


@pytest.fixture
def fail(monkeypatch):
    """Make the next calls of a function fail, before or after they have done their work."""
    monkeypatch.setattr(locations, "RETRY_PAUSES", (0, 0, 0))

    def fail(owner, method, times, number=errno.EIO, after=False):
        real, left = getattr(owner, method), [None] * times

        def faulty(*arguments):
            if not left:
                return real(*arguments)
            left.pop()
            if after:
                real(*arguments)
            raise OSError(number, os.strerror(number))

        monkeypatch.setattr(owner, method, faulty)
        return left

    return fail


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_an_error_that_passes_is_retried(tmp_path, fail):
    faults = [fail(Path, "write_bytes", 3), fail(Path, "read_bytes", 3)]
    write_arrays(str(tmp_path), ARRAYS)
    assert read_arrays(str(tmp_path))[0]["value"].tolist() == [0, 1, 2]
    assert faults == [[], []]


def test_an_error_that_lasts_is_not_called_damage(tmp_path, fail):
    write_arrays(str(tmp_path), ARRAYS)
    fail(Path, "read_bytes", 4)
    with pytest.raises(DharmError, match=r"cannot read.*Input/output") as caught:
        read_arrays(str(tmp_path))
    assert not isinstance(caught.value, InputError)


@pytest.mark.parametrize("step", [(Path, "hardlink_to"), (os, "fsync")])
def test_a_local_writer_knows_its_own_write(tmp_path, fail, step):
    for expected in (True, False):
        left = fail(*step, 1, after=expected)
        assert numbered.create(str(tmp_path), 1, {"same": "bytes"}) is expected
        assert left == []
    assert [path.name for path in tmp_path.iterdir()] == ["000001.json"]


def test_a_share_without_locks_links_modes_or_folder_sync_works(tmp_path, monkeypatch, fail):
    def sync_files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync_files_only)
    fail(fcntl, "flock", 1000, errno.ENOLCK)
    for owner, method in [(Path, "hardlink_to"), (Path, "chmod"), (os, "chown")]:
        fail(owner, method, 1000, errno.ENOTSUP)
    for options in ({}, {"overwrite": True}, {"append": True}):
        corpus = ingest(np.eye(2), tmp_path / "c", **options)
    assert corpus.documents == 4
    assert not numbered.create(f"{corpus.location}/manifests", 2, {})
    assert [path.name for path in tmp_path.iterdir()] == ["c"]


def test_no_file_that_holds_data_is_locked(tmp_path):
    """SMB refuses to read a locked file through any other descriptor."""
    home = Home.create(tmp_path / "home")
    with (
        home.run_lock() as first,
        home.run_lock() as second,
        (tmp_path / "home/zarr.json").open() as root,
    ):
        fcntl.flock(root, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert (first, second) == (True, False)


def test_a_second_run_with_the_same_output_is_refused(tmp_path):
    with staged(tmp_path / "m", "model"), pytest.raises(InputError, match="another run is writing"):
        dharm.train(np.eye(30) + 1, tmp_path / "m", topics=2, overwrite=True)


def test_a_full_disk_is_not_retried(tmp_path, fail):
    left = fail(Path, "write_bytes", 2, errno.ENOSPC)
    with pytest.raises(DharmError, match="the disk is full"):
        write_arrays(str(tmp_path), ARRAYS)
    assert len(left) == 1


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path]
    if sys.platform != "linux" or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs Linux and the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_a_full_disk_leaves_nothing_half_written(small_disk):
    large = np.random.default_rng(0).random((400, 400))
    with pytest.raises(DharmError, match="the disk is full"):
        ingest(large, small_disk / "corpus")
    assert not list(small_disk.iterdir())
    ingest(large[:1], small_disk / "corpus")
    before = contents(small_disk)
    with pytest.raises(DharmError, match="the disk is full"):
        ingest(large, small_disk / "corpus", append=True)
    assert contents(small_disk) == before


@pytest.mark.parametrize(
    "words", [["a", "café", "猫"], ["", "a"], ["a\0\0\0b", "c"], ["x" * 256, "x" * 255], ["\1"]]
)
def test_strings_are_read_as_zarr_reads_them(tmp_path, words):
    write_arrays(str(tmp_path), {"words": pa.array(words)})
    assert read_arrays(str(tmp_path))[0]["words"].to_pylist() == words
    assert zarr.open_array(tmp_path / "words")[...].tolist() == words


def test_a_shard_can_be_written_again_but_not_where_the_corpus_is_out_of_sight(tmp_path):
    corpus = ingest(np.eye(3), tmp_path / "corpus")
    (info,), before = corpus.shards, contents(tmp_path)
    arguments = info.path, info.serials, read_shard(corpus.location, info), corpus.schema
    assert write_shard(corpus.location, *arguments) == info
    with pytest.raises(InputError, match="a worker does not see"):
        write_shard(str(tmp_path / "elsewhere"), *arguments)
    assert contents(tmp_path) == before


def test_a_corpus_out_of_sight_is_not_called_damaged(tmp_path):
    (info,) = ingest(np.eye(3), tmp_path / "corpus").shards
    with pytest.raises(DharmError, match="a worker does not see") as caught:
        read_shard(tmp_path / "not mounted", info)
    assert not isinstance(caught.value, InputError)


def test_storage_that_never_answers_is_an_error(tmp_path, monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr("dharm.training.pools.STUCK_SECONDS", 0.1)
    monkeypatch.setattr("dharm.training.pools.read_shard", lambda *_, **__: answered.wait(60))
    try:
        with pytest.raises(DharmError, match="has given a worker no answer"):
            dharm.train(np.eye(30) + 1, topics=2)
    finally:
        answered.set()


def test_a_worker_killed_while_writing_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "MOST_DOCUMENTS", 5)
    (tmp_path / "a.txt").write_text("otter river\nkiln\nclay pot\n" * 10)
    mark = tmp_path / "died"

    def die_once_in_mid_shard():
        replace = Path.replace

        def dying(draft, target):
            if "000002/X/indices" in str(target) and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return replace(draft, target)

        Path.replace = dying

    with connect(Placement(workers=2), 0) as cluster:
        cluster.client.run(die_once_in_mid_shard)
        write_corpus(tmp_path / "a.txt", tmp_path / "disturbed", IngestSettings(), cluster)
    ingest(tmp_path / "a.txt", tmp_path / "calm")
    assert mark.exists()
    assert contents(tmp_path / "disturbed") == contents(tmp_path / "calm")


def test_an_append_removes_the_shards_of_one_that_can_no_longer_finish(tmp_path):
    ingest(np.eye(2), tmp_path / "c")
    (lost := tmp_path / "c/shards/1-abc").mkdir()
    ingest(np.eye(2), tmp_path / "c", append=True)
    assert lost.exists()
    corpus = ingest(np.eye(2), tmp_path / "c", append=True)
    assert not lost.exists()
    assert [len(read_shard(corpus.location, info)) for info in corpus.shards] == [2, 2, 2]


@pytest.mark.parametrize(("owner", "method"), [(Path, "hardlink_to"), (os, "open")])
def test_a_writer_whose_draft_an_erasure_removes_writes_it_again(
    tmp_path, monkeypatch, owner, method
):
    real = getattr(owner, method)

    def after_an_erasure(*given):
        monkeypatch.setattr(owner, method, real)
        numbered.redact(str(tmp_path), dict, before=1)
        assert not list(tmp_path.iterdir())
        return real(*given)

    monkeypatch.setattr(owner, method, after_an_erasure)
    assert numbered.create(str(tmp_path), 1, {"live": 7})
    assert numbered.read_newest(str(tmp_path)) == (1, {"live": 7})
