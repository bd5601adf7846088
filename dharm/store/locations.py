"""Where a store is: an absolute local path or an fsspec URL, and plain file work on either."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import fsspec

from dharm.errors import DharmError, InputError

Location = str | os.PathLike[str]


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
    try:
        system, path = fsspec.url_to_fs(location)
    except (ImportError, ValueError) as error:
        hint = "; install dharm[s3]" if location.startswith("s3") else ""
        raise InputError(f"{location}: cannot open this kind of URL: {error}{hint}") from error
    system.invalidate_cache()
    return system, path


@contextlib.contextmanager
def storage_errors(location: str, action: str) -> Iterator[None]:
    """Say which store a failure of the disk or of the object store concerns."""
    try:
        yield
    except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
        raise InputError(f"{location}: cannot {action}: {error}") from error
    except Exception as error:
        # botocore's errors, such as missing credentials, are no OSError.
        if isinstance(error, OSError) or type(error).__module__.startswith("botocore"):
            raise DharmError(f"{location}: cannot {action}: {error}") from error
        raise


def read_file(location: str) -> bytes | None:
    """A file's content, or None where there is no such file."""
    system, path = file_system(location)
    with storage_errors(location, "read"):
        try:
            return bytes(system.cat_file(path))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None


def names_in(location: str) -> list[str]:
    """The sorted names in a folder; none if it is missing. A file lists itself."""
    system, path = file_system(location)
    with storage_errors(location, "list"):
        try:
            found = system.ls(path, detail=False)
        except FileNotFoundError:
            return []
    # An object store may list the marker of an empty folder, which ends in a slash.
    return sorted(name.rstrip("/").rsplit("/", 1)[-1] for name in found if name != f"{path}/")


def remove(location: str) -> None:
    """Delete a file or a whole folder, as far as possible."""
    system, path = file_system(location)
    with contextlib.suppress(DharmError, InputError), storage_errors(location, "delete"):
        system.rm(path, recursive=True)


def create_file(location: str, content: bytes) -> bool:
    """Make a file appear whole, unless it exists. Of several writers exactly one gets True."""
    with storage_errors(location, "write"):
        try:
            if is_local(location):
                _create_local(Path(location), content)
            else:
                # zarr's set_if_not_exists looks and then writes; this is one conditional request.
                system, path = file_system(location)
                system.pipe_file(path, content, mode="create")
        except FileExistsError:
            return False
    return True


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
    """Force all that lies in a local folder to disk. Object stores need nothing."""
    if is_local(location):
        for path in [*Path(location).rglob("*"), Path(location), Path(location).parent]:
            sync(path)
