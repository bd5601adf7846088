"""Vectors that have been computed before, found by the hash of their document's text."""

import dataclasses
import re
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.store import locations, runs
from dharm.store.arrays import checksum_of, read_arrays, write_arrays
from dharm.store.corpus import Corpus
from dharm.store.locations import Location, is_local, join, locate
from dharm.store.pages import read_page_array, shares_a_key, short
from dharm.store.record import read_page
from dharm.store.shards import ShardInfo, read_provenance, read_shard
from dharm.text.documents import Vectors
from dharm.text.embedder import Embedder
from dharm.text.schema import VECTORS

SAVE_SECONDS = 30.0
_OURS = re.compile(r"[0-9a-f]{16}-[0-9a-f]+")  # the embedder's checksum, and a fresh name

Hashes = NDArray[np.uint64]
Matrix = NDArray[np.float32]


class Journal:
    """The vectors that unfinished runs have computed, in a folder beside their output."""

    def __init__(self, output: Location) -> None:
        self.location = f"{locate(output)}.embedding"
        self._unsaved: dict[int, NDArray[np.float32]] = {}
        self._saved = time.monotonic()

    def parts(self, embedder: Embedder) -> list[str]:
        names = locations.names_in(self.location)
        if foreign := [name for name in names if not _OURS.fullmatch(name)]:
            raise InputError(
                f"{self.location} is where unfinished vectors go, but it holds {foreign[0]}; "
                "move it, or choose another output"
            )
        return [join(self.location, name) for name in names if name.startswith(_mark(embedder))]

    def add(self, embedder: Embedder, vectors: dict[int, NDArray[np.float32]]) -> None:
        self._unsaved |= vectors
        if time.monotonic() - self._saved >= SAVE_SECONDS:
            self.save(embedder)

    def save(self, embedder: Embedder) -> None:
        if not self._unsaved:
            return
        if is_local(self.location):  # A vector gives much of its text away.
            with locations.storage_errors(self.location, "write"):
                Path(self.location).mkdir(mode=0o700, exist_ok=True)
        texts, vectors = np.array([*self._unsaved], np.uint64), np.stack([*self._unsaved.values()])
        part = join(self.location, f"{_mark(embedder)}-{locations.fresh_name()}")
        write_arrays(part, {"texts": texts, "vectors": vectors})
        self._unsaved, self._saved = {}, time.monotonic()

    def clear(self) -> None:
        if all(map(_OURS.fullmatch, locations.names_in(self.location))):
            locations.remove(self.location)


def _mark(embedder: Embedder) -> str:
    return checksum_of(vars(dataclasses.replace(embedder, name="", revision=None)))


class KnownVectors:
    """What a journal holds, and the shards of a job's corpus. Only the hashes stay in memory."""

    def __init__(self, embedder: Embedder, journal: Journal | None, corpus: Corpus | None) -> None:
        self._hashes: list[Hashes] = []
        self._readers: list[Callable[[], Matrix]] = []
        for part in journal.parts(embedder) if journal else ():
            try:
                self._hashes.append(read_arrays(part)[0]["texts"])
            except InputError:  # A kill has cut it short.
                continue
            self._readers.append(partial(_of_part, part))
        self._corpus, self._unread = corpus, {}
        if corpus:
            self._unread = {
                one: read_page_array(corpus.content, one, "keys") for one in corpus.record
            }
            for shard in corpus.stored:
                if shard.provenance and shard.serials[-1] > corpus.history.matched:
                    self._hashes.append(read_provenance(corpus.location, shard).text)
                    self._readers.append(partial(_of_shard, corpus.location, shard.whole()))
        self._open: tuple[int, Matrix] | None = None

    def _read_record(self, corpus: Corpus, texts: Hashes) -> None:
        """Take in the stored rows of those pages of the record that may have one of these texts."""
        for page in [
            page for page, keys in self._unread.items() if shares_a_key(keys, short(texts))
        ]:
            del self._unread[page]
            table = read_page(corpus.content, page)
            table = table[table["has_provenance"]]
            serials = runs.of(table["row"])
            for shard in (
                some for one in corpus.stored if (some := one.showing(serials)).documents
            ):
                self._hashes.append(table["text"][runs.contains(shard.shown_serials, table["row"])])
                self._readers.append(partial(_of_shard, corpus.location, shard))
            vars(self).pop("_index", None)

    @cached_property
    def _index(self) -> tuple[Hashes, NDArray[np.intp], NDArray[np.intp]]:
        """The distinct hashes in order, the place of each among all rows, and each part's start."""
        hashes, places = np.unique(np.concatenate(self._hashes), return_index=True)
        return hashes, places, np.cumsum([0, *map(len, self._hashes)])

    def find(self, texts: Hashes) -> dict[int, NDArray[np.float32]]:
        """The vectors of those of the texts that have one."""
        if self._corpus:
            self._read_record(self._corpus, texts)
        if not self._readers:
            return {}
        hashes, places, _ = self._index
        nearest = np.searchsorted(hashes, texts).clip(max=len(hashes) - 1)
        known = nearest[hashes[nearest] == texts]
        found = {int(hashes[n]): self._row(places[n]) for n in known[np.argsort(places[known])]}
        return {text: vector for text, vector in found.items() if vector.any()}

    def _row(self, place: int) -> NDArray[np.float32]:
        """A file that comes again has its old order, so the last part read is kept."""
        starts = self._index[2]
        part = int(np.searchsorted(starts, place, side="right")) - 1
        if self._open is None or self._open[0] != part:
            self._open = part, self._readers[part]()
        return self._open[1][place - starts[part]].copy()


def _of_part(part: str) -> Matrix:
    return read_arrays(part, ["vectors"])[0]["vectors"]


def _of_shard(location: str, shard: ShardInfo) -> Matrix:
    vectors = read_shard(location, shard, [VECTORS], ids=False).fields[VECTORS]
    assert isinstance(vectors, Vectors)
    return vectors.matrix()
