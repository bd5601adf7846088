"""Divide the reading of texts among workers, whatever their format.

A piece's bounds depend on the sizes of the records alone, so these must be known first. Workers
measure the parts of files that can be read by themselves, and later each reads the records of its
own piece. What cannot be split is read by one process, which deals the records out. That process
also takes over any file that a worker fails on, and so gives the true line of a fault.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.parallel.cluster import Cluster
from dharm.readers.arrow import row_group_sizes, runs_of
from dharm.readers.files import InputFile, Notes
from dharm.readers.formats import FORMATS, read
from dharm.readers.frames import Frame
from dharm.readers.records import Records, Request, batches
from dharm.readers.tables import csv_header

PART_BYTES = 1 << 21  # that a file is cut into
# A worker reads a part from its start to reach its own records, so larger ones have one reader.
LARGEST_PART = 1 << 22
TASK_BYTES = 1 << 24  # that a worker measures at a time
_WINDOW_BYTES = 1 << 16  # in which the start of a record is sought
_FEEDS = 8  # about as many workers as one reader keeps busy
# In these, the bytes of line ends, quotes and separators are never part of another character.
_SPLITTABLE = re.compile(r"(?i)utf-?8|ascii|(cp|windows-)125\d|iso-?8859-\d+|latin-?1")

Sizes = NDArray[np.int32]  # (records,) in characters
Cursor = dict[tuple[InputFile, int], Iterator[Records]]  # open files, by their next record


class Run(Protocol):
    """Records that follow one another: a `Records`, or where a worker finds some."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice) -> Any: ...


@dataclass(frozen=True)
class FileRun:
    """Records that are still in their file, or in a part of it."""

    file: InputFile
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "FileRun":
        return FileRun(self.file, self.rows[rows])

    def read(self, request: Request, cursor: Cursor) -> Iterator[Records]:
        """A run that goes on where the cursor's last one ended needs no second pass."""
        if not self.file.is_in_sight():
            raise changed(self.file)
        rest = cursor.pop((self.file, self.rows.start), None)
        rest, left = rest or _after(self.rows.start, read(self.file, request)), len(self)
        while left:
            if (records := next(rest, None)) is None:
                raise changed(self.file)
            yield records[:left]
            rest = chain([records[left:]], rest) if left < len(records) else rest
            left -= min(left, len(records))
        cursor.clear()
        cursor[self.file, self.rows.stop] = rest


def changed(file: InputFile) -> InputError:
    return InputError(
        f"{file} changed while it was read, or the workers do not all see the same file; "
        "run again when it is complete, from a shared folder or a URL"
    )


def read_here(
    origins: Iterable[InputFile | Frame], request: Request
) -> Iterator[tuple[Run, Sizes]]:
    return ((one, one.sizes(request.schema)) for origin in origins for one in read(origin, request))


def _after(count: int, records: Iterator[Records]) -> Iterator[Records]:
    for some in records:
        if count < len(some):
            yield some[count:] if count else some
        count = max(0, count - len(some))


class FilePart(NamedTuple):
    """A file, or some of it, that can be read by itself."""

    number: int  # of the file among the inputs
    file: InputFile
    size: int  # in bytes

    @property
    def is_large(self) -> bool:
        return self.size > LARGEST_PART and self.file.format != "files"


def parts_of(files: Sequence[InputFile], request: Request) -> list[FilePart]:
    return [FilePart(n, *part) for n, file in enumerate(files) for part in _split(file, request)]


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


def are_enough_to_share(large: int, cluster: Cluster) -> bool:
    """Whether so many large parts keep the workers busy, at one part each."""
    return large >= 2 and large >= min(len(cluster.workers()), _FEEDS)


def read_on_workers(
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
        records = read(part.file, request)
        if is_sent:
            taken_over.add(part.number)
            records = _after(done[part.number], read(part.file.whole(), request))
        for some in records:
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
