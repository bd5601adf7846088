"""Outputs keep their permissions, drafts are private, and a kill leaves nothing unfinished."""

import contextlib
import errno
import os
import shutil
import signal
import stat
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dharm
from dharm.store.checkpoint import Checkpoint, Checkpoints
from dharm.store.outputs import whole_file
from dharm.store.staging import check_output, kind_of, staged
from dharm.system import drafts
from tests.parallel.processes import wait_for

ACL = "system.posix_acl_access"
OTHER_GROUP = 4321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root may choose any group")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def tree(path):
    return [path, *path.rglob("*")]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def readable_by_others(folder):
    """The files that a stranger could open, starting from this folder."""
    found = []
    for path in folder.iterdir():
        if path.is_dir() and mode(path) & 0o011:
            found += readable_by_others(path)
        elif path.is_file() and mode(path) & 0o044:
            found.append(path)
    return found


WRITERS = {
    "a.csv": lambda model, corpus, path: dharm.transform(model, corpus, path, overwrite=True),
    "a.npy": lambda model, corpus, path: dharm.transform(model, corpus, path, overwrite=True),
    "a.zarr": lambda model, corpus, path: dharm.transform(model, corpus, path, overwrite=True),
    "a.html": lambda model, corpus, path: dharm.report(model, path, overwrite=True),
    "a.npz": lambda model, corpus, path: dharm.export(corpus, path, overwrite=True),
    "corpus": lambda model, corpus, path: dharm.ingest(np.eye(2), path, overwrite=True),
    "model": lambda model, corpus, path: dharm.load(model).save(path, overwrite=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_overwriting_keeps_mode_and_group(name, model, corpus, tmp_path):
    def permissions():
        return {(p.is_dir(), mode(p), p.stat().st_gid) for p in tree(tmp_path)[1:]}

    WRITERS[name](model, corpus, tmp_path / name)
    assert {mode(path) for path in tree(tmp_path)[1:]} <= {0o644, 0o755}
    for path in tree(tmp_path)[1:]:
        os.chown(path, -1, OTHER_GROUP if os.geteuid() == 0 else -1)
        path.chmod(0o2750 if path.is_dir() else 0o640)
    before = permissions()
    WRITERS[name](model, corpus, tmp_path / name)
    assert permissions() == before


def test_a_write_protected_store_is_refused_before_any_work(tmp_path, monkeypatch):
    dharm.ingest(np.eye(2), tmp_path / "c")
    monkeypatch.setattr(os, "access", lambda path, right: False)  # No mode keeps root out.
    with pytest.raises(dharm.InputError, match="write-protected"):
        check_output(tmp_path / "c", "corpus", overwrite=True)


@as_root
def test_a_group_that_cannot_be_kept_passes_no_right_to_another(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    (path := tmp_path / "a").touch(0o640)
    os.chown(path, -1, OTHER_GROUP)
    monkeypatch.setattr(os, "chown", refuse)
    with whole_file(str(path)):
        pass
    assert mode(path) == 0o600


def test_an_access_list_is_kept(tmp_path):
    """Its mask shows as the group's bits, so the mode alone would let the group in."""
    entries = [(0x01, 6, -1), (0x02, 4, 4321), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    (path := tmp_path / "a").touch()
    try:
        os.setxattr(path, ACL, access)
    except (AttributeError, OSError):
        pytest.skip("needs a file system with POSIX access lists")
    with whole_file(str(path)):
        pass
    assert os.getxattr(path, ACL) == access


def test_the_drafts_and_checkpoints_of_private_outputs_are_private(tmp_path):
    (tmp_path / "m").mkdir(0o700)
    with staged(tmp_path / "m", "model"), whole_file(str(tmp_path / "a.csv")):
        Checkpoints(tmp_path / "m").save(Checkpoint(1, {"value": np.ones(1)}, {}))
        assert readable_by_others(tmp_path) == []


def test_the_draft_of_a_shared_store_is_open_to_the_group(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m").chmod(0o770)
    with staged(tmp_path / "m", "model"):
        assert [mode(draft) for draft in tmp_path.glob(".m.partial-*")] == [0o770]


@contextlib.contextmanager
def stopped(code, folder):
    """Run code in `folder`, also its TMPDIR, until it calls `stop()`. Then kill its whole group."""
    prelude = "import os, signal\ndef stop(*_, **__): os.kill(os.getpid(), signal.SIGSTOP)\n"
    process = subprocess.Popen(
        [sys.executable, "-c", prelude + code],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder), "PYTHONPATH": str(Path(__file__).parents[2])},
        start_new_session=True,
    )
    try:
        assert os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == (
            os.CLD_STOPPED
        )
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_kill_leaves_no_draft_and_no_temporary_file(tmp_path):
    code = """
import io, numpy as np, dharm
from dharm.readers import copies
from dharm.readers import matrices
from dharm.store import outputs as writers
from dharm.store.staging import staged
from dharm.text.distinct import DistinctCounter
from dharm.commands import train
copy = copies.Copy("standard input", io.BytesIO(b"secret"))
counter = DistinctCounter(4)
counter.add(np.arange(9, dtype=np.uint64))
blocks = matrices.blocks_by_row(1, [([0], [0], [1.0])])
next(blocks)
train.fit = stop
with writers.whole_file("a.csv"), writers.whole_file("memory://a.csv"), staged("c", "corpus"):
    dharm.train(np.eye(30) + 1, topics=2)
"""
    with stopped(code, tmp_path):
        assert len(names(tmp_path)) == 5
        assert readable_by_others(tmp_path) == []
    wait_for(lambda: not names(tmp_path), "the drafts to go")


def test_a_kill_leaves_no_folder_of_a_local_cluster(tmp_path):
    code = "from dharm.parallel.local import local_cluster\nwith local_cluster(0): stop()"
    with stopped(code, tmp_path):
        assert len(names(tmp_path)) == 1
    wait_for(lambda: not names(tmp_path), "the folder to go")


# As when the machine loses power, or a whole container is killed.
UNWATCHED = "from dharm.system import drafts; drafts._WATCHER = ''\n"


def test_the_next_run_clears_a_dead_draft_but_no_live_or_foreign_one(tmp_path):
    code = "import pathlib\nwith drafts.draft_of(pathlib.Path('a')): stop()"

    def next_run():
        with drafts.draft_of(tmp_path / "b"):
            pass
        return len(names(tmp_path))

    with stopped(UNWATCHED + code, tmp_path):
        assert next_run() == 1
    foreign = shutil.copytree(*tmp_path.iterdir(), tmp_path / f".a.partial-{0:08}-{0:012}")
    assert next_run() == 1 and foreign.exists()
    os.utime(foreign, (0, 0))
    assert next_run() == 0


@as_root
def test_another_users_draft_in_a_sticky_folder_is_left_alone(tmp_path):
    tmp_path.chmod(0o1777)
    draft = tmp_path / f".a.partial-{0:08}-{0:012}"
    (draft / "ready/a").mkdir(parents=True)
    os.chown(draft, 4321, -1)
    drafts.finish_publishing(tmp_path / "a")
    assert names(tmp_path) == [draft.name]


def stop_before_renaming_to(name):
    return f"""
import pathlib
replace = pathlib.Path.replace
def stopping(source, target):
    if pathlib.Path(target).absolute() == pathlib.Path({name!r}).absolute():
        stop()
    return replace(source, target)
pathlib.Path.replace = stopping
"""


def test_a_store_opens_after_a_kill_between_its_two_renames(tmp_path):
    dharm.ingest(np.eye(2), tmp_path / "c")
    code = "import dharm, numpy; dharm.ingest(numpy.eye(3), 'c', overwrite=True)"
    with stopped(UNWATCHED + stop_before_renaming_to("c") + code, tmp_path):
        pass
    assert not (tmp_path / "c").exists()
    assert dharm.ingest(np.eye(3), tmp_path / "c", append=True).documents == 6


def test_a_reader_between_the_two_renames_harms_nothing(tmp_path, monkeypatch):
    dharm.ingest(np.eye(2), tmp_path / "c")
    replace, seen = Path.replace, []

    def read_first(source, target):
        if target == tmp_path / "c":
            monkeypatch.undo()
            seen.append(kind_of(target))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", read_first)
    assert dharm.ingest(np.eye(3), tmp_path / "c", overwrite=True).documents == 3
    assert (seen, names(tmp_path)) == (["corpus"], ["c"])


def test_a_kill_amid_an_export_leaves_files_that_belong_together(tmp_path):
    files = ["a.ids", "a.words", "a"]
    for name in files:
        (tmp_path / name).write_text("old")
    code = f"""
from dharm.store.outputs import whole_files
with whole_files({files}) as files:
    for file in files:
        file.write(b"new")
"""
    with stopped(stop_before_renaming_to("a") + code, tmp_path):
        assert not (tmp_path / "a").exists()
    wait_for(lambda: names(tmp_path) == sorted(files), "the export to be finished")
    assert {(tmp_path / name).read_text() for name in files} == {"new"}
