"""Estimate how many documents the input holds, from a few megabytes of it."""

from collections.abc import Sequence
from dataclasses import replace

from dharm.errors import DharmError
from dharm.readers.arrow import parquet_rows
from dharm.readers.files import InputFile, Notes
from dharm.readers.formats import FORMATS, read
from dharm.readers.frames import Frame, is_dask_frame
from dharm.readers.rows import Request

_FILES, _WINDOWS = 4, 16  # that are looked at, spread over the input and over a file
_BYTES = 1 << 21  # of each such file, as it is stored


def expected_documents(origins: Sequence[InputFile | Frame], request: Request) -> int | None:
    """None if the input must be read whole to tell, or has a fault, which reading will report."""
    if isinstance(frame := origins[0], Frame):
        return None if is_dask_frame(frame.data) else len(frame.data)
    files = [file for file in origins if isinstance(file, InputFile)]
    sized = [file for file in files if file.format != "files"]  # The others are one document each.
    sample = [replace(f, notes=Notes(quiet=True)) for f in sized[:: len(sized) // _FILES + 1]]
    if not all(file.format == "parquet" or FORMATS[file.format].by_lines for file in sample):
        return None
    try:
        documents = sum(_documents_in(file, request) for file in sample)
    except DharmError:
        return None
    scale = sum(file.size for file in sized) / max(sum(file.size for file in sample), 1)
    return len(files) - len(sized) + round(documents * scale)


def _documents_in(file: InputFile, request: Request) -> float:
    if file.format == "parquet":
        return parquet_rows(file)
    first = next(read(file, request), None)
    return _lines_in(file) * len(first) / first.places[-1] if first else 0


def _lines_in(file: InputFile) -> float:
    if file.size <= _BYTES or file.is_compressed():
        parts = [file]
    else:
        starts = range(0, file.size, -(-file.size // _WINDOWS))
        parts = [replace(file, byte_range=range(at, at + _BYTES // _WINDOWS)) for at in starts]
    lines = sum(block.count(b"\n") for part in parts for block in part.blocks(until=_BYTES))
    return lines * max(file.size / _BYTES, 1)
