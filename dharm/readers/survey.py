"""A first pass over texts, which finds each record's size and place so that pieces can be cut.

Workers make it, and later read their pieces themselves. The client reads what they cannot, and then
sends the records along. The sizes are the same either way, and so are the pieces.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, tee
from operator import attrgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers import sections
from dharm.readers.files import InputFile, Unfinished
from dharm.readers.records import Record
from dharm.readers.registry import TEXT_FORMATS
from dharm.readers.runs import Measured, Run, checked_head, checked_records, records_of
from dharm.readers.sections import Share, Workers
from dharm.text.schema import Schema

# Each piece of a file that cannot be split is read from the file's start, so it must be small.
SMALL_BYTES = 1 << 22
_FEEDS = 8  # about as many workers as one process can decompress for
_LARGEST_GROUP = 1024  # of files in a task, or of records in a run

Item = TypeVar("Item")


@dataclass(frozen=True)
class _Found:
    """What a worker found in a file or a section. Without `sizes` it could not read it through."""

    file: InputFile
    sizes: NDArray[np.int32] | None = None
    lines: int = 0
    unfinished: bool = False


@dataclass(frozen=True)
class Survey:
    schema: Schema
    required: Sequence[str]

    def on_client(self, files: Iterable[InputFile]) -> Iterator[Measured]:
        for file in files:
            checked = checked_records(file, self.schema, self.required)
            for records in _grouped(checked, attrgetter("size"), sections.SECTION_BYTES):
                yield Run(file, 0, len(records), records), _sizes(records)

    def on_workers(
        self, files: list[InputFile], workers: Workers, bundled: bool
    ) -> Iterator[Measured]:
        """`bundled` promises that one task will read the pieces of a file that cannot be split."""
        streams = set(streams_among(files))
        if bundled and are_enough_to_share(len(streams), workers):
            streams.clear()
        for on_client, group in groupby(files, streams.__contains__):
            if on_client:
                yield from self.on_client(group)
            else:
                shares = (share for file in group for share in self._shares(file))
                yield from self._measured(shares, workers)

    def _shares(self, file: InputFile) -> Iterable[Share]:
        format = TEXT_FORMATS[file.format]
        if file.size <= SMALL_BYTES or not (parts := _parts(file)):
            return [Share(file)]
        whole = parts[0] if format.by_lines else file
        deque(checked_head(whole, records_of(whole, self.schema), self.schema, self.required), 0)
        if format.by_lines:
            return sections.shares_of(whole, format.layout(whole, self.schema))
        return map(Share, parts)

    def _measured(self, shares: Iterable[Share], workers: Workers) -> Iterator[Measured]:
        tasks, sent = tee(_grouped(shares, attrgetter("size"), sections.SURVEY_BYTES))
        answers = chain.from_iterable(workers.map(self._survey, sent))
        pairs = zip(chain.from_iterable(tasks), answers, strict=True)
        for first, answer in pairs:
            more = _rest_of_file(first, pairs, in_sight=answer is not None)
            if answer is None:
                first.file.note_unseen()
                deque(more, 0)
                yield from self.on_client([first.file])
            else:
                yield from self._joined(first.file, chain(answer, more), workers)

    def _joined(
        self, file: InputFile, findings: Iterator[_Found], workers: Workers
    ) -> Iterator[Measured]:
        """Number the lines, and mend the cuts that fell within a record."""
        line = 1
        for found in findings:
            while found.unfinished:
                longer = _extended(found.file, next(findings).file)
                (found,) = workers.map(self._read, [longer])
            part = found.file.from_line(line)
            if found.sizes is None:
                # Only now is the fault's line known.
                (found,) = workers.map(self._read_or_refuse, [part])
            assert found.sizes is not None
            file.notes.take_over(found.file.notes)
            yield Run(part, 0, len(found.sizes)), found.sizes
            line += found.lines

    def _survey(self, shares: list[Share]) -> list[list[_Found] | None]:
        """None for a share whose file this worker does not see."""
        return [
            list(map(self._read, share.sections())) if share.file.is_in_sight() else None
            for share in shares
        ]

    def _read(self, file: InputFile) -> _Found:
        try:
            return self._read_or_refuse(file)
        except Unfinished:
            return _Found(file, unfinished=True)
        except InputError:
            return _Found(file)

    def _read_or_refuse(self, file: InputFile) -> _Found:
        if file.section is None:
            return _Found(file, _sizes(checked_records(file, self.schema, self.required)))
        sizes = _sizes(records_of(file, self.schema))
        return _Found(file, sizes, file.count_lines() if TEXT_FORMATS[file.format].by_lines else 0)


def are_enough_to_share(streams: int, workers: Workers) -> bool:
    """Whether so many files that cannot be split keep the workers busy, at one file each."""
    return streams >= 2 and streams >= min(len(workers.workers()), _FEEDS)


def streams_among(files: Iterable[InputFile]) -> list[InputFile]:
    """The large texts that can only be read from their start."""
    large = (f for f in files if f.size > SMALL_BYTES or TEXT_FORMATS[f.format].is_slow)
    return [file for file in large if file.format != "files" and _parts(file) is None]


def _parts(file: InputFile) -> list[InputFile] | None:
    """The file's own sections, or itself if it can be cut at any line. None if neither."""
    format = TEXT_FORMATS[file.format]
    if format.sections:
        return format.sections(file)
    return [split] if format.by_lines and (split := sections.splittable(file)) else None


def _rest_of_file(
    share: Share, pairs: Iterator[tuple[Share, list[_Found] | None]], in_sight: bool
) -> Iterator[_Found]:
    """What was found in the later shares of the same file."""
    while share.stop not in (None, share.file.size):
        share, answer = next(pairs)
        if answer is None and in_sight:
            raise share.file.changed()
        yield from answer or ()


def _extended(file: InputFile, following: InputFile) -> InputFile:
    assert file.section and following.section
    return replace(file, section=file.section._replace(stop=following.section.stop))


def _sizes(records: Iterable[Record]) -> NDArray[np.int32]:
    return np.fromiter((record.size for record in records), np.int32)


def _grouped(items: Iterable[Item], size: Callable[[Item], int], full: int) -> Iterator[list[Item]]:
    group, total = [], 0
    for item in items:
        group.append(item)
        total += size(item)
        if len(group) == _LARGEST_GROUP or total >= full:
            yield group
            group, total = [], 0
    if group:
        yield group
