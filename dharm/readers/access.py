"""The bytes at a path or a URL, and what a failure to get them means."""

import contextlib
import errno
import os
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dharm.errors import DharmError, InputError
from dharm.readers.compression import is_decompression_error

_READ_AHEAD_BYTES = 1 << 18
# The packages that speak to S3, Google Cloud Storage and Azure.
_CLIENTS = {"s3fs", "botocore", "aiobotocore", "aiohttp", "gcsfs", "google", "adlfs", "azure"}
_BUCKET_SCHEMES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://", "abfss://")


class DamagedFile(InputError):
    """A file is cut off, or its bytes do not unpack."""


def is_url(path: str) -> bool:
    return "://" in path


def url_system(url: str, **options: Any) -> tuple[Any, str]:
    """The fsspec file system of a URL and the path within it, with no listing remembered."""
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        hint = "; install dharm[s3]" if url.startswith("s3") else ""
        raise InputError(f"{url}: cannot open this kind of URL: {error}{hint}") from error
    except Exception as error:
        if is_remote_error(error):
            raise DharmError(f"{url}: cannot reach the storage: {error}") from error
        raise
    system.invalidate_cache()
    return system, path


def check_bucket(location: str) -> None:
    """Refuse a URL whose bucket is missing, which clients report as they do a missing file."""
    if not location.startswith(_BUCKET_SCHEMES):
        return
    system, path = url_system(location)
    bucket = path.lstrip("/").partition("/")[0]
    try:
        with contextlib.suppress(FileNotFoundError):
            system.info(bucket)
            return
        system.ls(bucket)  # Some clients have no information on an empty bucket either.
    except FileNotFoundError:
        raise InputError(
            f"{location}: the bucket {bucket} does not exist; create it, or check its name "
            "and the endpoint"
        ) from None
    except Exception as error:
        if not is_remote_error(error):  # The right to use a bucket is not one to ask about it.
            raise


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Tell a wrong path, damage, and storage that fails to answer from one another."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        check_bucket(name)
        cause = error.strerror or ("no access" if isinstance(error, PermissionError) else "no file")
        raise InputError(f"{name}: {cause}; check the path") from error
    except Exception as error:
        if is_storage_fault(error):
            raise DharmError(f"{name}: cannot read: {error}; check the storage") from error
        if is_decompression_error(error):
            raise DamagedFile(
                f"{name} is cut off or damaged ({error}); copy or download it again"
            ) from error
        raise


def is_remote_error(error: Exception) -> bool:
    """Whether an object store's client raised it. Many such errors are no OSError."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = [type(error).__module__, *(f.f_globals.get("__name__", "") for f in frames[-1:])]
    return any(module.partition(".")[0] in _CLIENTS for module in modules)


def is_storage_fault(error: Exception) -> bool:
    """Decompressors raise OSError too, but with no number, or for a seek to a wrong place."""
    numbered = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return is_remote_error(error) or numbered or isinstance(error, TimeoutError | ConnectionError)


def open_bytes(location: str) -> Any:
    if not is_url(location):
        stream: Any = Path(location).open("rb")  # noqa: SIM115
        stream.raw.name = ""  # xopen would trust its suffix above its content.
        return stream
    system, path = url_system(location)
    return system.open(path, "rb", block_size=_READ_AHEAD_BYTES)


def exists(location: str) -> bool:
    if not is_url(location):
        return os.path.exists(location)  # noqa: PTH110 (Path.exists fails on a long name.)
    system, path = url_system(location)
    with reading(location):
        return bool(system.exists(path))
