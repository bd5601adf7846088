"""Compressed files: known by their first bytes when read, and by their suffix when written."""

import bz2
import gzip
import importlib
import lzma
import sys
import zlib
from collections.abc import Callable
from typing import IO, Any

from isal import igzip, isal_zlib

from dharm.errors import InputError

# Anything may grow to FREE_BYTES. Beyond that, it may grow MOST_GROWTH times; text grows 3 to 10.
FREE_BYTES = 1 << 27
MOST_GROWTH = 500


def _zstd(file: IO[bytes], mode: str = "rb") -> Any:
    module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    return importlib.import_module(module).open(file, mode)


COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb", preset=1),  # noqa: SIM115
    ".zst": lambda file: _zstd(file, "wb"),
}
COMPRESSED_SUFFIXES = (*COMPRESSORS, ".gzip", ".zstd")
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": igzip.open,  # over twice as fast as zlib
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # pzstd begins with a frame that readers skip.
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


def decompressor(start: bytes) -> Any:
    return next((f for magic, f in _DECOMPRESSORS.items() if start.startswith(magic)), None)


def is_decompression_error(error: Exception) -> bool:
    known = isinstance(error, EOFError | zlib.error | isal_zlib.error | lzma.LZMAError)
    return known or type(error).__name__ == "ZstdError"


def check_growth(name: str, packed: int, unpacked: int, way_out: str) -> None:
    """Refuse a decompression bomb, whether it is a compressed file, a workbook or Parquet."""
    if unpacked > max(FREE_BYTES, MOST_GROWTH * packed):
        raise InputError(
            f"{name}: {packed:,} bytes unpack to {unpacked:,}, past the limit of {MOST_GROWTH} "
            f"times their size; if the file is sound, {way_out}"
        )


def without_compression(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in COMPRESSED_SUFFIXES else name
