"""An index of a file whose entries are sorted by row, from which workers read whole rows."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.readers import matrices
from dharm.readers.files import InputFile
from dharm.readers.matrices import Block, Cells, Entries, cut_window

Reader = Callable[[InputFile], Entries]


class Tally(NamedTuple):
    section: InputFile
    entries: int  # zeros too
    rows: NDArray[np.int64]  # ascending; those with a non-zero
    lengths: NDArray[np.int64]


def tally(section: InputFile, entries: Entries) -> Tally | None:
    """None where the rows are out of order."""
    rows = entries[0][entries[2] != 0].astype(np.int64)
    if (np.diff(rows) < 0).any():
        return None
    return Tally(section, len(entries[0]), *np.unique(rows, return_counts=True))


@dataclass(frozen=True)
class RowIndex:
    sections: list[InputFile]
    starts: NDArray[np.int64]  # (sections + 1,) the non-zeros before each
    lengths: NDArray[np.uint32]  # (rows,)

    def blocks(self, read: Reader) -> Iterator[Block]:
        end = 0
        for first in range(0, len(self.lengths), matrices.MOST_DOCUMENTS):
            lengths = self.lengths[first : first + matrices.MOST_DOCUMENTS]
            indptr = end + np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
            yield from cut_window(indptr, functools.partial(self._entries, read))
            end = int(indptr[-1])

    def _entries(self, read: Reader, start: int, stop: int) -> Callable[[], Cells]:
        first = min(int(np.searchsorted(self.starts, start, "right")), len(self.sections)) - 1
        last = max(int(np.searchsorted(self.starts, stop)), first + 1)
        skip = start - int(self.starts[first])
        return functools.partial(_read_cells, read, self.sections[first:last], skip, stop - start)


def index_rows(surveys: Iterable[list[Tally | None]], rows: int, entries: int) -> RowIndex | None:
    """None unless the sections are sound, in order, and hold as many entries as promised."""
    sections, starts, lengths, last = [], [0], np.zeros(rows, np.uint32), 0
    for found in chain.from_iterable(surveys):
        if found is None or (found.rows[:1] < last).any():
            return None
        sections.append(found.section)
        starts.append(starts[-1] + int(found.lengths.sum()))
        lengths[found.rows] += found.lengths.astype(np.uint32)
        last, entries = found.rows.max(initial=last), entries - found.entries
    return None if entries else RowIndex(sections, np.array(starts), lengths)


def _read_cells(read: Reader, sections: list[InputFile], skip: int, count: int) -> Cells:
    if not sections[0].is_in_sight():
        raise sections[0].changed()
    _, columns, values = map(np.concatenate, zip(*map(read, sections), strict=True))
    kept = np.flatnonzero(values)[skip : skip + count]
    return columns[kept].astype(np.int32), values[kept]
