"""All the batches of a corpus: the recent ones from its manifest, and the others from pages.

A round needs few of the older ones, so a page is read only when one of its batches is asked for.
"""

import bisect
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from dharm.store import runs
from dharm.store.batches import Batch
from dharm.store.pages import Keys, has_any, read_page_array, short, write_keyed
from dharm.store.runs import Runs
from dharm.text.counting import hash_strings
from dharm.text.documents import encodable

# So many of the newest batches stay in the manifest, and as many more gather before they are filed.
LISTED = 32
PAGE_FILES = 1024


class ArchivePage(msgspec.Struct, frozen=True):
    """A page's entry in the manifest. It has consecutive batches, whose files are its keys."""

    path: str  # within the corpus's content
    checksum: str
    batch: int  # the number of the first
    batches: int
    serials: Runs
    time: int  # when the latest was stored
    files: int
    texts: bool  # whether the files of any are one document each


@dataclass(frozen=True)
class Batches(Sequence[Batch]):
    """Indexed by number. A batch that is `listed` takes the place of its entry in a page."""

    content: str = field(default="", compare=False)
    listed: tuple[Batch, ...] = ()  # in order: the newest, and any that is not in or has changed
    pages: tuple[ArchivePage, ...] = ()
    _read: dict[str, list[Batch]] = field(default_factory=dict, compare=False, repr=False)

    def __len__(self) -> int:
        return self.listed[-1].number + 1 if self.listed else 0

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._with(self.pages))

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[one] for one in range(len(self))[number]]
        number = range(len(self))[number]
        place = bisect.bisect_left(self.listed, number, key=lambda batch: batch.number)
        if self.listed[place].number == number:
            return self.listed[place]
        page = self.pages[bisect.bisect_right(self.pages, number, key=lambda page: page.batch) - 1]
        return self.of_page(page)[number - page.batch]

    def with_batch(self, batch: Batch) -> "Batches":
        listed = {one.number: one for one in (*self.listed, batch)}
        return replace(self, listed=tuple(listed[number] for number in sorted(listed)))

    @property
    def out(self) -> list[Batch]:
        """Those that are not in."""
        return [batch for batch in self.listed if batch.state != "in"]

    @property
    def rows_out(self) -> Runs:
        return runs.joined(batch.serials for batch in self.out)

    @property
    def has_texts(self) -> bool:
        return any(page.texts for page in self.pages) or any(b.note.texts for b in self.listed)

    def is_crowded(self, thorough: bool) -> bool:
        """Whether enough of the listed ones could be filed."""
        ripe = [one for one in self.listed if one.state == "in" and one.number < len(self) - LISTED]
        return sum(map(_files, ripe)) >= (1 if thorough else LISTED)

    def holding(self, serials: Runs) -> list[Batch]:
        """Those that have one of these rows."""
        unlisted = runs.without(serials, runs.joined(batch.serials for batch in self.listed))
        some = self._with(page for page in self.pages if runs.common(page.serials, unlisted))
        bounds = np.array([(batch.first, batch.first + batch.documents - 1) for batch in some])
        places = np.searchsorted(serials, bounds.reshape(-1, 2), side="right")
        has_one = (places[:, 0] % 2 == 1) | (places[:, 0] < places[:, 1])
        return [batch for batch, wanted in zip(some, has_one, strict=True) if wanted]

    def naming(self, names: Iterable[str]) -> list[Batch]:
        """The listed ones, and at least those with a file of one of these keys or signatures."""
        keys = _keys(names)
        return self._with(page for page in self.pages if has_any(self.content, page, keys))

    def first_since(self, time: float) -> Batch | None:
        """The first that was stored at or after this time."""
        recent = [page for page in self.pages if page.time >= time][:1]
        return next((batch for batch in self._with(recent) if batch.note.time >= time), None)

    def of_page(self, page: ArchivePage) -> list[Batch]:
        if page.path not in self._read:
            lines = read_page_array(self.content, page, "table").to_pylist()
            self._read[page.path] = msgspec.convert(json.loads(f"[{','.join(lines)}]"), list[Batch])
        return self._read[page.path]

    def _with(self, pages: Iterable[ArchivePage]) -> list[Batch]:
        found = {batch.number: batch for page in pages for batch in self.of_page(page)}
        found |= {batch.number: batch for batch in self.listed}
        return [found[number] for number in sorted(found)]


def filed(batches: Batches, new_path: Callable[[], str]) -> Batches:
    """With all but the newest in pages, as they are now. Those that are out stay listed too."""
    limit, pages = len(batches) - LISTED, list(batches.pages)
    end = pages[-1].batch + pages[-1].batches if pages else 0
    if end < limit and pages and pages[-1].files < PAGE_FILES:
        end = pages.pop().batch
    for place, page in enumerate(pages):
        if any(0 <= one.number - page.batch < page.batches for one in batches.listed):
            now = [_as_filed(one) for one in batches[page.batch : page.batch + page.batches]]
            if now != batches.of_page(page):
                pages[place] = _write_page(batches.content, new_path(), now)
    gathered, files = list[Batch](), 0
    for batch in batches[end : max(limit, 0)]:
        gathered.append(_as_filed(batch))
        if (files := files + _files(batch)) >= PAGE_FILES or batch.number == limit - 1:
            pages.append(_write_page(batches.content, new_path(), gathered))
            gathered, files = [], 0
    listed = tuple(one for one in batches.listed if one.state != "in" or one.number >= limit)
    return replace(batches, listed=listed, pages=tuple(pages))


def _files(batch: Batch) -> int:
    return max(len(batch.inputs) + len(batch.note.copies), 1)


def _as_filed(batch: Batch) -> Batch:
    """A reason may quote documents, and counts only while its batch is listed."""
    return replace(batch, note=msgspec.structs.replace(batch.note, reason=None))


def _write_page(content: str, path: str, batches: Sequence[Batch]) -> ArchivePage:
    notes, last = [batch.note for batch in batches], batches[-1]
    files = [(key, seen[0]) for note in notes for key, seen in note.files.items()]
    files += [pair for note in notes for pair in note.copies.items()]
    table = pa.array([json.dumps(msgspec.to_builtins(batch)) for batch in batches], pa.string())
    return ArchivePage(
        path=path,
        checksum=write_keyed(content, path, _keys(name for pair in files for name in pair), table),
        batch=batches[0].number,
        batches=len(batches),
        serials=runs.span(batches[0].first, last.first + last.documents),
        time=max(note.time for note in notes),
        files=sum(map(_files, batches)),
        texts=any(note.texts for note in notes),
    )


def _keys(names: Iterable[str]) -> Keys:
    return short(hash_strings(pa.array(list(map(encodable, names)), pa.string())))
