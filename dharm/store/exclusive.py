"""Create a JSON file unless it exists, so that of several writers exactly one succeeds.

A write may succeed and lose its reply. It is then sent again, by dharm or by the storage's client,
and refused as a rival's would be. So no error is taken at its word: the file tells whose it is.
"""

import contextlib
import errno
import secrets
import time
from pathlib import Path

from dharm.store.locations import (
    UNFINISHED,
    file_system,
    fresh_name,
    is_local,
    retried,
    storage_errors,
    sync,
)

_NO_HARD_LINKS = (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL)
_ABANDONED_SECONDS = 3600.0  # A live writer keeps its draft for a moment.


def create_json(location: str, text: str) -> bool:
    """Make the file appear whole. False if it was another writer's, even with the same text."""
    if is_local(location):
        return _create_local(Path(location), text.encode())
    # Random white space makes the bytes this writer's own, and means nothing to a JSON parser.
    content = (text + "".join(secrets.choice(" \t") for _ in range(96))).encode()
    return retried(location, "write", lambda: _create_object(location, content))


def _create_object(location: str, content: bytes) -> bool:
    system, path = file_system(location)
    try:
        # zarr's set_if_not_exists looks and then writes; this is one conditional request.
        system.pipe_file(path, content, mode="create")
    except Exception as error:  # Servers and clients report a lost race in many ways.
        with contextlib.suppress(FileNotFoundError):
            return bool(system.cat_file(path) == content)
        if isinstance(error, FileExistsError):
            return False
        raise
    return True


def _create_local(path: Path, content: bytes) -> bool:
    draft = path.with_name(f".{fresh_name()}{UNFINISHED}")

    def write_draft() -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        with contextlib.suppress(FileNotFoundError):
            sync(draft)

    def link() -> bool:
        with contextlib.suppress(FileNotFoundError):  # An erasure takes any draft for a leftover.
            return _link(draft, path)
        write_draft()
        return _link(draft, path)

    try:
        retried(str(path), "write", write_draft)
        created = retried(str(path), "write", link)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    with storage_errors(str(path), "write"):
        _remove_abandoned(path.parent)
    retried(str(path), "write", lambda: sync(path.parent))
    return created


def _link(draft: Path, path: Path) -> bool:
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        return path.samefile(draft)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        return _claim_and_fill(draft, path)
    return True


def _claim_and_fill(draft: Path, path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        draft.replace(path)
    except BaseException:
        if draft.exists():
            path.unlink()
        raise
    return True


def _remove_abandoned(folder: Path) -> None:
    for draft in folder.glob(f".*{UNFINISHED}"):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()
