"""Where a store is: an absolute local path or an fsspec URL, and plain file work on either."""

import contextlib
import errno
import logging
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import fsspec

from dharm.errors import DharmError, InputError
from dharm.readers.access import check_bucket, is_remote_error, url_system
from dharm.system import permissions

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
_NO_FOLDER_SYNC = (
    errno.EINVAL,
    errno.ENOTSUP,
    errno.ENOSYS,
    errno.EBADF,
    errno.EACCES,
    errno.EPERM,
)
_DELETIONS_AT_ONCE = 32
# s3fs would ask for each file's size first, to fetch it in parts. A store's files are too small.
_READING = {"s3": {"max_concurrency": 1}}
UNFINISHED = ".unfinished"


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
        check_bucket(location)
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
    about_login = any(word in type(error).__name__ for word in ("Credentials", "Authentication"))
    return is_remote_error(error) and not about_login


def read_file(location: str) -> bytes | None:
    """A file's content, or None where there is no such file."""

    def read() -> bytes | None:
        try:
            if is_local(location):
                return Path(location).read_bytes()
            system, path = url_system(location, **_READING.get(location.partition(":")[0], {}))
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


def size(location: str) -> int:
    """The bytes of all files in a folder."""
    system, path = file_system(location)
    found = retried(location, "list", lambda: system.find(path, detail=True))
    return sum(facts["size"] for name, facts in found.items() if not name.endswith(UNFINISHED))


def idle_seconds(location: str) -> float:
    """How long ago the last of a folder's files, in the order of their names, was written."""
    system, path = file_system(location)
    with contextlib.suppress(DharmError, NotImplementedError), storage_errors(location, "read"):
        names = system.find(path)
        last = max((name for name in names if name != f"{path}/zarr.json"), default=path)
        return time.time() - float(system.modified(last).timestamp())
    return 0


def remove_surely(location: str) -> None:
    """As `remove`, but a failure is raised: for what must not stay on the disk."""
    delete = _remove_local if is_local(location) else _remove_objects

    def attempt() -> None:
        with contextlib.suppress(FileNotFoundError):
            delete(location)

    retried(location, "delete", attempt)


def remove(location: str) -> None:
    """Delete a file or a whole folder, as far as possible. The name is never read as a pattern."""
    with contextlib.suppress(DharmError):
        remove_surely(location)


def _remove_local(location: str) -> None:
    path = Path(location)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _remove_objects(location: str) -> None:
    """Delete objects one by one, as fsspec's `rm` expands `*`, `?` and `[` in names."""
    system, path = file_system(location)
    found = system.find(path, withdirs=True, detail=True)
    files = {name for name, facts in found.items() if facts["type"] != "directory"}
    above = {name[:at] for name in found for at in range(len(path), len(name)) if name[at] == "/"}
    folders = {path, *found, *above} - files

    def delete(name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            system.rm_file(name)

    with ThreadPoolExecutor(_DELETIONS_AT_ONCE) as pool:
        list(pool.map(delete, files))
        # Some servers keep empty folders, which must go from the deepest up.
        for depth in sorted({name.count("/") for name in folders}, reverse=True):
            list(pool.map(delete, [name for name in folders if name.count("/") == depth]))


def replace_file(location: str, content: bytes, synced: bool = False) -> None:
    """Make a file appear whole, in place of any that is there. If `synced`, after a crash too."""
    if is_local(location):
        return retried(location, "write", lambda: _replace_local(Path(location), content, synced))
    system, path = file_system(location)
    retried(location, "write", lambda: system.pipe_file(path, content))


def _replace_local(path: Path, content: bytes, synced: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{fresh_name()}{UNFINISHED}")
    try:
        draft.write_bytes(content)
        if synced:
            permissions.inherit(draft, path)
            sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Force one local file to disk, or one folder's list of names where the file system can."""
    try:
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if not (error.errno in _NO_FOLDER_SYNC and path.is_dir()):
            raise


def sync_tree(location: str) -> None:
    """Force a finished local folder to disk, without what writers that died have left in it."""
    if not is_local(location):
        return
    with storage_errors(location, "write"):
        for path in [*Path(location).rglob("*"), Path(location), Path(location).parent]:
            if path.suffix == UNFINISHED:
                path.unlink(missing_ok=True)
            else:
                sync(path)
