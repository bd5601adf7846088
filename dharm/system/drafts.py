"""Hidden folders for unfinished work, which do not outlast their process however it ends.

The draft of an output NAME is the folder `.NAME.partial-HOST-RANDOM` beside it. The work is done
in its `new`. To publish, `new` is renamed `ready`, the old output moves to `old`, and what is in
`ready` moves out. From the moment that the old output is gone, anyone may finish the job.

A draft is cleared by its owner; if that is killed, by a small process that outlives it; and if both
are killed, by the next run that makes a draft in the same folder. The watcher runs this file, which
therefore imports only the standard library.
"""

import contextlib
import functools
import os
import re
import secrets
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

# Some network file systems keep locks to one machine, or have none. Then only age tells.
ABANDONED_SECONDS = 30 * 86_400.0
_SECONDS_TO_LOCK = 10.0
_NAME = re.compile(r"\..+\.partial-[0-9a-f]{8}-[0-9a-f]{12}")
# It detaches itself, and reads the paths of drafts until their owner ends, however that happens.
_WATCHER = """
import os, sys
if os.fork():
    os._exit(0)
for draft in filter(os.path.lexists, sys.stdin.buffer.read().split(b"\\0")):
    import pathlib, runpy
    runpy.run_path(sys.argv[1])["_clear"](pathlib.Path(os.fsdecode(draft)))
"""


@contextlib.contextmanager
def draft_of(target: Path, mode: int = 0o700) -> Iterator[Path]:
    """An empty folder, in a draft with this mode. `publish` moves its entries beside `target`."""
    target = target.absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    clear_abandoned(target.parent)
    draft = target.with_name(f".{target.name}.partial-{_host()}-{secrets.token_hex(6)}")
    with _cleared_at_the_end(draft), contextlib.ExitStack() as stack:
        draft.mkdir(mode)
        lock(draft / "new", stack)
        (draft / "new").mkdir()
        yield draft / "new"


def clear_abandoned(folder: Path, seconds: float = ABANDONED_SECONDS) -> list[Path]:
    """As far as possible. Returns the drafts that should now be gone."""
    abandoned = []
    for draft in _drafts_in(folder):
        with contextlib.suppress(OSError):
            if _is_abandoned(draft, seconds):
                abandoned.append(draft)
                _clear(draft)
    return abandoned


def temporary_folder() -> contextlib.AbstractContextManager[Path]:
    """An empty folder in TMPDIR that only this user can enter."""
    return draft_of(Path(tempfile.gettempdir(), "dharm"))


def publish(folder: Path, replace: bool) -> None:
    """Move the entries of a folder from `draft_of` into place, the one named as its target last.

    With `replace`, the old target leaves first, so it is never seen beside new companions.
    """
    draft, target = folder.parent, _target_of(folder.parent)
    names = _names(folder)
    ready, old = folder.rename(draft / "ready"), draft / "old"
    try:
        if replace:
            target.rename(old)
        _move_out(ready, target)
    except BaseException:
        if _names(ready) == names:  # Nothing has moved, so all can be as it was.
            ready.rename(folder)
            if os.path.lexists(old) and not os.path.lexists(target):
                old.rename(target)
        raise


def finish_publishing(target: Path) -> None:
    """If `target` is missing because a run has stopped in the middle of `publish`, bring it in."""
    if not os.path.lexists(target):
        for draft in _drafts_of(target):
            _finish(draft)


def is_being_written(target: Path) -> bool:
    """Whether a live run has a draft of `target`, as far as locks can tell."""
    return any(_is_free(draft) is False for draft in _drafts_of(target))


def lock(path: Path, stack: contextlib.ExitStack) -> bool | None:
    """Claim a local path until `stack` closes. False if another holds it, None without locks.

    The lock is on a hidden file beside it, because on SMB a locked file cannot be read.
    """
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        file = stack.enter_context(path.with_name(f".{path.name}.lock").open("ab"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError) else None
    return True


@contextlib.contextmanager
def _cleared_at_the_end(draft: Path) -> Iterator[None]:
    owner = os.getpid()
    if sys.platform != "win32":
        with contextlib.suppress(BrokenPipeError):
            os.write(_pipe_to_watcher(), os.fsencode(draft) + b"\0")
    try:
        yield
    finally:
        if os.getpid() == owner:  # and not a fork of it
            _clear(draft)


@functools.cache
def _pipe_to_watcher() -> int:
    """Starts this process's one watcher."""
    reading, writing = os.pipe()
    subprocess.run(
        [sys.executable, "-I", "-S", "-c", _WATCHER, __file__],
        stdin=reading,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,  # A signal to the owner's process group must spare it.
    )
    os.close(reading)
    return writing


def _leave_the_watcher() -> None:
    """Close a fork's pipe to its parent's watcher, which must not wait for the fork to end."""
    if _pipe_to_watcher.cache_info().currsize:
        os.close(_pipe_to_watcher())
        _pipe_to_watcher.cache_clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_the_watcher)


def _clear(draft: Path) -> None:
    with contextlib.suppress(OSError):
        _finish(draft)
    with contextlib.suppress(OSError):
        (draft / "ready").rename(draft / "new")  # Half deleted, it must not pass for whole.
    shutil.rmtree(draft, ignore_errors=True)


def _finish(draft: Path) -> None:
    if not os.path.lexists(target := _target_of(draft)):
        _move_out(draft / "ready", target)


def _move_out(ready: Path, target: Path) -> None:
    for name in sorted(_names(ready), key=lambda name: name == target.name):
        with contextlib.suppress(FileNotFoundError):  # A reader has moved it meanwhile.
            (ready / name).replace(target.with_name(name))


def _is_abandoned(draft: Path, seconds: float) -> bool:
    age = time.time() - draft.stat().st_mtime
    if age > seconds:
        return _is_free(draft) is not False
    # The owner takes the lock before it puts anything else into its draft.
    begun = age > _SECONDS_TO_LOCK or bool(_names(draft) - {".new.lock"})
    return begun and draft.name.split("-")[-2] == _host() and _is_free(draft) is True


def _is_free(draft: Path) -> bool | None:
    with contextlib.ExitStack() as stack:
        return lock(draft / "new", stack)


def _drafts_in(folder: Path) -> list[Path]:
    named = (folder / name for name in _names(folder) if _NAME.fullmatch(name))
    return [draft for draft in named if _is_ours_to_touch(draft)]


def _is_ours_to_touch(draft: Path) -> bool:
    """False for another user's draft in a sticky folder such as /tmp, which may be a trap."""
    with contextlib.suppress(FileNotFoundError):
        facts, sticky = draft.lstat(), draft.parent.stat().st_mode & stat.S_ISVTX
        return stat.S_ISDIR(facts.st_mode) and not (sticky and facts.st_uid != os.geteuid())
    return False


def _drafts_of(target: Path) -> list[Path]:
    return [draft for draft in _drafts_in(target.parent) if _target_of(draft) == target]


def _target_of(draft: Path) -> Path:
    return draft.with_name(draft.name[1:].rpartition(".partial-")[0])


def _names(folder: Path) -> set[str]:
    """The names in a folder; none if it is missing or another user's."""
    try:
        return {entry.name for entry in folder.iterdir()}
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return set()


def _host() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"
