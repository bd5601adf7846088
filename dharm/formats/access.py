"""The bytes at a path or a URL, and what a failure to get them means."""

import contextlib
import errno
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dharm.errors import DharmError, InputError
from dharm.formats.compression import is_decompression_error

_READ_AHEAD_BYTES = 1 << 18


def is_url(path: str) -> bool:
    return "://" in path


def url_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL and the path within it, with no listing remembered."""
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        hint = "; install dharm[s3]" if url.startswith("s3") else ""
        raise InputError(f"{url}: cannot open this kind of URL: {error}{hint}") from error
    system.invalidate_cache()
    return system, path


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Tell a wrong path, damage, and storage that fails to answer from one another."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        cause = error.strerror or ("no access" if isinstance(error, PermissionError) else "no file")
        raise InputError(f"{name}: {cause}; check the path") from error
    except Exception as error:
        if _is_storage_fault(error):
            raise DharmError(f"{name}: cannot read: {error}; check the storage") from error
        if _is_damage(error):
            raise InputError(
                f"{name} is cut off or damaged ({error}); copy or download it again"
            ) from error
        raise


def is_remote_error(error: Exception) -> bool:
    """The errors of an object store's client, such as missing credentials, are no OSError."""
    return type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))


def _is_damage(error: Exception) -> bool:
    return is_decompression_error(error) or isinstance(error, zipfile.BadZipFile | OSError)


def _is_storage_fault(error: Exception) -> bool:
    """Decompressors raise OSError too, but with no number, or for a seek to a wrong place."""
    numbered = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return is_remote_error(error) or numbered or isinstance(error, TimeoutError | ConnectionError)


def open_bytes(location: str) -> Any:
    if not is_url(location):
        return Path(location).open("rb")
    system, path = url_system(location)
    return system.open(path, "rb", block_size=_READ_AHEAD_BYTES)


def exists(location: str) -> bool:
    if not is_url(location):
        return os.path.exists(location)  # noqa: PTH110 (Path.exists fails on a long name.)
    system, path = url_system(location)
    with reading(location):
        return bool(system.exists(path))


def read_on(blocks: Iterator[bytes], line: int) -> bytes:
    try:
        return next(blocks, b"")
    except Exception as error:
        if _is_storage_fault(error) or not _is_damage(error):
            raise
        raise EOFError(f"after line {line - 1:,}: {error}") from error
