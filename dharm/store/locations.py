"""Where a store is: an absolute local path or an fsspec URL, and plain file work on either."""

import contextlib
import errno
import itertools
import logging
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import fsspec

from dharm.errors import DharmError, InputError
from dharm.formats.access import is_remote_error, url_system

log = logging.getLogger("dharm")
Location = str | os.PathLike[str]
Result = TypeVar("Result")

RETRY_PAUSES = (0.05, 0.3, 1.5)  # seconds
_FULL = (errno.ENOSPC, errno.EDQUOT)
_REFUSED = (errno.EROFS, errno.ENAMETOOLONG, errno.EFBIG)
_LASTING = (
    PermissionError,
    FileNotFoundError,
    FileExistsError,
    NotADirectoryError,
    IsADirectoryError,
)
_UNFINISHED = ".unfinished"


def locate(location: Location) -> str:
    """The form that means the same place in every process, whatever its working folder."""
    text = os.fspath(location).removeprefix("file://")
    if not text:
        raise InputError("an empty path was given where a corpus or a model belongs")
    return str(Path(text).expanduser().resolve()) if is_local(text) else text.rstrip("/")


def is_local(location: str) -> bool:
    return "://" not in location


def join(*parts: str) -> str:
    return "/".join(part for part in parts if part)


def fresh_name() -> str:
    """A name that no other run picks."""
    return secrets.token_hex(6)


def file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a location and the path within it, with no listing remembered."""
    if is_local(location):
        return fsspec.filesystem("file"), location
    return url_system(location)


@contextlib.contextmanager
def storage_errors(location: str, action: str) -> Iterator[None]:
    """Say which store a failure of the disk or of the object store concerns."""
    try:
        yield
    except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
        raise InputError(f"{location}: cannot {action}: {error}") from error
    except Exception as error:
        if getattr(error, "errno", None) in _FULL:
            raise DharmError(
                f"{location}: cannot {action}: the disk is full, or its quota is used up; "
                "free some space or choose another output"
            ) from error
        if isinstance(error, OSError) or is_remote_error(error):
            raise DharmError(f"{location}: cannot {action}: {error}") from error
        raise


def retried(location: str, action: str, work: Callable[[], Result]) -> Result:
    """Do some file work that is safe to repeat, and again after a failure that may pass."""
    with storage_errors(location, action):
        for pause in RETRY_PAUSES:
            try:
                return work()
            except Exception as error:
                if not _may_pass(error):
                    raise
                log.warning("%s: cannot %s: %s; trying again", location, action, error)
            time.sleep(pause)
        return work()


def _may_pass(error: Exception) -> bool:
    if isinstance(error, OSError):
        return not isinstance(error, _LASTING) and error.errno not in (*_FULL, *_REFUSED)
    return is_remote_error(error) and "Credentials" not in type(error).__name__


def read_file(location: str) -> bytes | None:
    """A file's content, or None where there is no such file."""

    def read() -> bytes | None:
        try:
            if is_local(location):
                return Path(location).read_bytes()
            system, path = file_system(location)
            return bytes(system.cat_file(path))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    return retried(location, "read", read)


def names_in(location: str) -> list[str]:
    """The sorted names in a folder; none if it is missing. A file lists itself."""
    system, path = file_system(location)

    def listing() -> list[str]:
        try:
            return list(system.ls(path, detail=False))
        except FileNotFoundError:
            return []

    found = retried(location, "list", listing)
    # An object store may list the marker of an empty folder, which ends in a slash.
    return sorted(name.rstrip("/").rsplit("/", 1)[-1] for name in found if name != f"{path}/")


def remove(location: str) -> None:
    """Delete a file or a whole folder, as far as possible."""
    system, path = file_system(location)
    with contextlib.suppress(DharmError):
        retried(location, "delete", lambda: system.rm(path, recursive=True))


def replace_file(location: str, content: bytes) -> None:
    """Make a file appear whole, in place of any that is there. It is not synced."""
    if is_local(location):
        return retried(location, "write", lambda: _replace_local(Path(location), content))
    system, path = file_system(location)
    retried(location, "write", lambda: system.pipe_file(path, content))


def _replace_local(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{fresh_name()}{_UNFINISHED}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def create_file(location: str, content: bytes) -> bool:
    """Make a file appear whole, unless it exists. Of several writers exactly one gets True."""
    attempts = itertools.count()

    def create() -> bool:
        again = next(attempts) > 0
        try:
            if is_local(location):
                _create_local(Path(location), content)
            else:
                # zarr's set_if_not_exists looks and then writes; this is one conditional request.
                system, path = file_system(location)
                system.pipe_file(path, content, mode="create")
        except FileExistsError:
            # An attempt that seemed to fail may have written it.
            return again and read_file(location) == content
        return True

    return retried(location, "write", create)


def _create_local(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{fresh_name()}")
    try:
        draft.write_bytes(content)
        sync(draft)
        _link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def _link(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:
        # Some file systems have no hard links. Claim the name, then fill it in one step.
        path.touch(exist_ok=False)
        draft.replace(path)


def lock(path: Path, stack: contextlib.ExitStack) -> bool | None:
    """Lock a local file until `stack` closes. False if another holds it, None without locks."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(stack.enter_context(path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError) else None
    return True


def sync(path: Path) -> None:
    """Force one local file, or one folder's list of names, to disk."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(location: str) -> None:
    """Force a finished local folder to disk, without what writers that died have left in it."""
    if not is_local(location):
        return
    with storage_errors(location, "write"):
        for path in [*Path(location).rglob("*"), Path(location), Path(location).parent]:
            if path.suffix == _UNFINISHED:
                path.unlink(missing_ok=True)
            else:
                sync(path)
