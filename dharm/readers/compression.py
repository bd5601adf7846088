"""Compressed files: known by their first bytes when read, and by their suffix when written."""

import gzip
import lzma
import zlib
from functools import partial
from typing import IO, Any

from xopen import xopen

from dharm.errors import InputError

# Anything may grow to FREE_BYTES. Beyond that, it may grow MOST_GROWTH times; text grows 3 to 10.
FREE_BYTES = 1 << 27
MOST_GROWTH = 500

COMPRESSORS: dict[str, Any] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),  # xopen's would be larger.
    **{
        f".{name}": partial(xopen, mode="wb", compresslevel=level, threads=0, format=name)
        for name, level in (("bz2", 9), ("xz", 1), ("zst", 3))
    },
}
COMPRESSED_SUFFIXES = (*COMPRESSORS, ".gzip", ".zstd")


def unpacked(stored: IO[bytes]) -> IO[bytes]:
    """The stream itself if it is not compressed."""
    is_pzstd = stored.read(4) == b"\x50\x2a\x4d\x18"  # It begins with a frame that is skipped.
    stored.seek(0)
    return xopen(stored, "rb", threads=0, format="zst" if is_pzstd else None)


def is_decompression_error(error: Exception) -> bool:
    known = isinstance(error, OSError | EOFError | zlib.error | lzma.LZMAError)
    return known or type(error).__name__ in ("ZstdError", "IsalError")


def check_growth(name: str, packed: int, size: int, way_out: str) -> None:
    """Refuse a decompression bomb: a compressed file, an archive, a workbook or Parquet."""
    if size > max(FREE_BYTES, MOST_GROWTH * packed):
        raise InputError(
            f"{name}: {packed:,} bytes unpack to {size:,}, past the limit of {MOST_GROWTH} "
            f"times their size; if the file is sound, {way_out}"
        )


def without_compression(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in COMPRESSED_SUFFIXES else name
