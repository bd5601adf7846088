"""Divide the reading of texts among workers, whatever their format.

A piece's bounds depend on the sizes of the records alone, so these must be known first. Workers
measure the parts of files that can be read by themselves, and later each reads the records of its
own piece. What cannot be split is read by one process, which deals the records out. That process
also takes over any file that a worker fails on, and so gives the true line of a fault.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple

import numpy as np

from dharm.corpus.pieces import FileRun, Run, Sizes, TextPiece, after
from dharm.errors import InputError
from dharm.parallel.cluster import Cluster
from dharm.readers.arrow import row_group_sizes, runs_of
from dharm.readers.files import InputFile, Notes
from dharm.readers.formats import FORMATS, read
from dharm.readers.frames import Frame, is_dask_frame
from dharm.readers.rows import Request, batches
from dharm.readers.tables import csv_header

PART_BYTES = 1 << 21  # that a file is cut into
# A worker reads a part from its start to reach its own records, so larger ones have one reader.
LARGEST_PART = 1 << 22
TASK_BYTES = 1 << 24  # that a worker measures at a time
_WINDOW_BYTES = 1 << 16  # in which the start of a record is sought
_FEEDS = 8  # about as many workers as one reader keeps busy
# In these, the bytes of line ends, quotes and separators are never part of another character.
_SPLITTABLE = re.compile(r"(?i)utf-?8|ascii|(cp|windows-)125\d|iso-?8859-\d+|latin-?1")


def divided(
    origins: Sequence[InputFile | Frame],
    request: Request,
    cut: Callable[[Iterator[tuple[Run, Sizes]]], Iterator[TextPiece]],
    cluster: Cluster | None,
    bundled: bool,
) -> Iterator[Any]:
    """The pieces that `cut` makes of the origins, which are files or one frame.

    `bundled` says that the pieces will be sent as `bundles`.
    """
    files = [one for one in origins if isinstance(one, InputFile)]
    if cluster and isinstance(frame := origins[0], Frame) and is_dask_frame(frame.data):
        from dharm.corpus.dask_collections import runs_of_frame
        from dharm.parallel.held import can_compute

        if can_compute(cluster, frame.data):
            return cut(runs_of_frame(frame, request, cluster))
    if not (cluster and files):
        records = (some for origin in origins for some in read(origin, request))
        return cut((some, some.sizes(request.schema)) for some in records)
    parts = [FilePart(n, *part) for n, file in enumerate(files) for part in _split(file, request)]
    large = [part.file for part in parts if part.is_large]
    # A reader for each large part is better than one for all, if they keep the workers busy.
    is_shared = bundled and len(large) > 1 and len(large) >= min(len(cluster.workers()), _FEEDS)
    in_one_process = partial(divided, files, request, cut, None, False)
    pieces = None if is_shared else relayed(in_one_process, large, cluster)
    return pieces or cut(_read_on_workers(parts, request, cluster, is_shared))


def bundles(pieces: Iterable[Any]) -> Iterator[list[Any]]:
    """The pieces that begin in one file, or one part of it, together, for one cursor to read."""
    groups = groupby(pieces, lambda piece: getattr(piece, "file", None) or object())
    return (list(some) if isinstance(key, InputFile) else [next(some)] for key, some in groups)


class FilePart(NamedTuple):
    """A file, or some of it, that can be read by itself."""

    number: int  # of the file among the inputs
    file: InputFile
    size: int  # in bytes

    @property
    def is_large(self) -> bool:
        return self.size > LARGEST_PART and self.file.format != "files"


def _split(file: InputFile, request: Request) -> list[tuple[InputFile, int]]:
    if file.format == "xlsx":  # Even a small one is slow to read.
        return [(file, LARGEST_PART + 1)]
    if file.size <= LARGEST_PART or file.is_compressed():
        return [(file, file.size)]
    if file.format == "parquet" and (sizes := row_group_sizes(file)):
        runs = runs_of(sizes, PART_BYTES)  # Arrow reads some four times as fast as others.
        return [(replace(file, row_groups=range(a, b)), sum(sizes[a:b]) // 4) for a, b in runs]
    if not (FORMATS[file.format].by_lines and _SPLITTABLE.fullmatch(code := file.find_encoding())):
        return [(file, file.size)]
    file = replace(file, encoding=code)
    file = replace(
        file, header=csv_header(file, request) if file.format in ("csv", "tsv") else None
    )
    spans = (range(file.size)[at : at + PART_BYTES] for at in range(0, file.size, PART_BYTES))
    return [(replace(file, byte_range=span), len(span)) for span in spans]


def _read_on_workers(
    parts: list[FilePart], request: Request, cluster: Cluster, large_too: bool
) -> Iterator[tuple[Run, Sizes]]:
    """With `large_too`, all the pieces of a large part must be read with one cursor."""
    taken_over: set[int] = set()
    sent = [(n, part) for n, part in enumerate(parts) if large_too or not part.is_large]
    tasks = batches(((n, part.size, part) for n, part in sent), TASK_BYTES)
    needed = ([None if part.number in taken_over else part for part in some] for _, some in tasks)
    answers = chain.from_iterable(cluster.map(partial(_measure_all, request), needed))
    done = dict.fromkeys((part.number for part in parts), 0)  # records
    for part in parts:
        is_sent = large_too or not part.is_large
        answer = next(answers) if is_sent else None
        if part.number in taken_over:
            continue
        if isinstance(answer, _Measured):
            part.file.notes.take_over(answer.file.notes)
            done[part.number] += len(answer.sizes)
            yield FileRun(answer.file, range(len(answer.sizes))), answer.sizes
            continue
        if answer == "unseen":
            message = f"the workers do not see {part.file}, so it is read here and sent to them"
            part.file.notes.add("no path that the workers see", message)
        if is_sent:
            taken_over.add(part.number)
        file, passed = (part.file.whole(), done[part.number]) if is_sent else (part.file, 0)
        for some in after(passed, read(file, request)):
            done[part.number] += len(some)
            yield some, some.sizes(request.schema)


_Failure = Literal["unseen", "failed", "skipped"]


class _Measured(NamedTuple):
    file: InputFile  # with its bounds moved to those of records, and with the worker's notes
    sizes: Sizes


def _measure_all(request: Request, parts: list[FilePart | None]) -> list[_Measured | _Failure]:
    return [_measure(part.file, request) if part else "skipped" for part in parts]


def _measure(file: InputFile, request: Request) -> _Measured | _Failure:
    if not file.is_in_sight():
        return "unseen"
    file = replace(file, notes=Notes(quiet=True))
    try:
        if span := file.byte_range:
            start, stop = map(partial(_record_start, file), (span.start, span.stop))
            file = replace(file, byte_range=range(start, stop))
            if start >= stop:  # One long record covers the part.
                return _Measured(file, np.empty(0, np.int32)) if start == stop else "failed"
        sizes = [records.sizes(request.schema) for records in read(file, request)]
    except InputError:
        return "failed"
    return _Measured(file, np.concatenate([np.empty(0, np.int32), *sizes]))


def _record_start(file: InputFile, place: int) -> int:
    """Where the next record seems to begin. Reading the part before it shows whether that is so."""
    if place in (0, file.size):
        return place
    for size in (_WINDOW_BYTES, 64 * _WINDOW_BYTES):
        span = range(place, min(place + size, file.size))
        window = b"".join(replace(file, byte_range=span).blocks())
        start, quotes = _first_quote(window, file.header.separator) if file.header else (0, 0)
        for match in re.compile(rb"[\r\n](?=[ \t]*\S)").finditer(window, start):
            quotes += window.count(b'"', start, match.end()) if file.header else 0
            if quotes % 2 == 0:
                return place + match.end()
            start = match.end()
        if span.stop == file.size:
            return file.size
    raise InputError(f"{file} has no start of a record after byte {place:,}")


def _first_quote(window: bytes, separator: str) -> tuple[int, int]:
    """The place of the first quote that plainly opens or closes a cell, and 1 if it closes one."""
    edge = re.escape(separator.encode()) + rb"\r\n"
    match = re.search(rb'([^"%b]"[%b])|[%b]"[^"%b]' % (edge, edge, edge, edge), window)
    return (match.start() + 1, int(match[1] is not None)) if match else (0, 0)


def relayed(
    plan: Callable[[], Iterator[Any]], files: Sequence[InputFile], cluster: Cluster
) -> Iterator[Any] | None:
    """The plan's pieces, made on a worker so that these files need not cross the client's link.

    None on one machine, where that costs nothing, and where the workers do not see the files.
    """
    if not (files and cluster.remote and all(list(cluster.map(InputFile.is_in_sight, files)))):
        return None
    notes = files[0].notes
    return cluster.relay(plan, lambda: notes, notes.take_over)
