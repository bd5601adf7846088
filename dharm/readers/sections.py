"""Part a large file among workers: each finds the record boundaries in its own range of bytes."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Protocol

from dharm.readers.files import InputFile, Notes, Section

SECTION_BYTES = 1 << 20
SURVEY_BYTES = 1 << 24  # for one task
_WINDOW_BYTES = 1 << 16
_LINE_END = re.compile(rb"\S[ \t]*(?:\r?\n|\r(?=[^\n]))")
# In these, the bytes of line ends, quotes and separators are never part of another character.
_SPLITTABLE = re.compile(r"utf-8|ascii|cp125\d|iso8859-\d+")


class Workers(Protocol):
    @property
    def in_process(self) -> bool: ...

    @property
    def remote(self) -> bool: ...

    def workers(self) -> list[str]: ...

    def relay(
        self,
        make: Callable[[], Iterator[Any]],
        report: Callable[[], Any],
        hear: Callable[[Any], None],
    ) -> Iterator[Any]: ...

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]: ...


@dataclass(frozen=True)
class Share:
    """The sections of a file that start in a range of bytes, or the whole file without `stop`."""

    file: InputFile
    start: int = 0
    stop: int | None = None
    layout: Any = None  # of a table

    @property
    def size(self) -> int:
        return (self.stop or self.file.size) - self.start

    def sections(self) -> list[InputFile]:
        """On a worker. Neighbouring shares meet exactly, as both make the same cut."""
        file = replace(self.file, notes=Notes(quiet=True))
        if self.stop is None:
            return [file]
        if not (cuts := list(self._cuts(self.start, self.stop))):
            return []
        cuts.append(next(self._cuts(self.stop, file.size), file.size))
        return [replace(file, section=Section(a, b, 1, self.layout)) for a, b in pairwise(cuts)]

    def _cuts(self, start: int, stop: int) -> Iterator[int]:
        for place in range(start, stop, SECTION_BYTES):
            if not place:
                yield 0
                continue
            size = min(_WINDOW_BYTES, SECTION_BYTES - 1, self.file.size - place - 1)
            window = self.file.bytes_at(place, size)
            if cut := _record_end(window, self.layout and self.layout.separator):
                yield place + cut


def shares_of(file: InputFile, layout: Any = None) -> Iterator[Share]:
    """Of a file that `splittable` gave."""
    for start in range(0, file.size, SURVEY_BYTES):
        yield Share(file, start, min(start + SURVEY_BYTES, file.size), layout)


def splittable(file: InputFile) -> InputFile | None:
    """The file with its encoding settled, if reading can start at any of its lines."""
    if file.is_compressed():
        return None
    encoding = codecs.lookup(file.find_encoding()).name
    return replace(file, encoding=encoding) if _SPLITTABLE.fullmatch(encoding) else None


def _record_end(window: bytes, separator: str | None) -> int | None:
    """Where a record seems to end. Reading the section before it shows whether that is so."""
    start, quotes = (0, 0) if separator is None else _quote_state(window, separator)
    for match in _LINE_END.finditer(window, start):
        quotes += window.count(b'"', start, match.end()) if separator else 0
        start = match.end()
        if quotes % 2 == 0:
            return start
    return None


def _quote_state(window: bytes, separator: str) -> tuple[int, int]:
    """The place of the first quote that plainly opens or closes a cell, and 1 if it closes one."""
    edge = re.escape(separator.encode()) + rb"\r\n"
    match = re.search(rb'([^"%b]"[%b])|[%b]"[^"%b]' % (edge, edge, edge, edge), window)
    return (match.start() + 1, int(match[1] is not None)) if match else (0, 0)
