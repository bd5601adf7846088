"""Stream a corpus's counts into one matrix, whose columns all shards share."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from dharm.readers.compression import COMPRESSORS
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.store.matrix_outputs import Size, write_matrix_market, write_npz
from dharm.system.bars import tracked
from dharm.text.counting import count_entries, pool_counts
from dharm.text.documents import Counts
from dharm.text.labels import label_key
from dharm.text.schema import Field


def write_counts(
    corpus: Corpus,
    fields: tuple[Field, ...],
    suffix: str,
    matrix: IO[bytes],
    words: IO[bytes],
    ids: IO[bytes],
) -> Size:
    """Write the pooled counts of `fields` in the format of `suffix`, and name columns and rows."""
    columns = _Columns(corpus, fields)
    _write_lines(words, columns.terms)
    _write_matrix(matrix, suffix, columns.rows(ids), columns.size)
    return columns.size


class _Columns:
    """One list of terms for all shards, found in a first pass. Spellings of a label are one."""

    def __init__(self, corpus: Corpus, fields: tuple[Field, ...]) -> None:
        self._corpus, self._names = corpus, [field.name for field in fields]
        self._key = str if fields[0].kind in ("words", "time") else label_key
        fixed = corpus.vocabulary() if fields[0].kind == "words" else None
        spellings = {} if fixed is None else {word: word for word in fixed.to_pylist()}
        entries = 0
        for shard in self._shards("listing the words"):
            counts = self._counts(shard, None)
            terms = counts.terms.to_pylist()
            entries += self._entries(counts, terms)
            for term in terms:
                spellings.setdefault(self._key(term), term)
        keys = sorted(spellings) if fixed is None else list(spellings)
        self.terms = [spellings[key] for key in keys]
        self.size = Size(corpus.documents, len(keys), entries)
        self._places = {key: place for place, key in enumerate(keys)}

    def rows(self, ids: IO[bytes]) -> Iterator[Counts]:
        """Each shard with `indices` into the whole list. Its ids are written on the way."""
        for shard in self._shards("exporting"):
            counts = self._counts(shard, ids)
            places = [self._places[self._key(term)] for term in counts.terms.to_pylist()]
            yield _moved(counts, places)

    def _shards(self, doing: str) -> Iterator[ShardInfo]:
        return tracked(self._corpus.shards, doing, self._corpus.documents, lambda s: s.documents)

    def _entries(self, counts: Counts, terms: list[str]) -> int:
        """Pooled fields of tags may spell one tag in two ways, which then share an entry."""
        own: dict[str, int] = {}
        places = [own.setdefault(self._key(term), len(own)) for term in terms]
        return len((counts if len(own) == len(terms) else _moved(counts, places)).data)

    def _counts(self, shard: ShardInfo, ids: IO[bytes] | None) -> Counts:
        documents = read_shard(self._corpus.location, shard, self._names, ids=ids is not None)
        if ids is not None:
            _write_lines(ids, documents.ids.to_pylist())
        return pool_counts([documents.fields[name] for name in self._names])


def _moved(counts: Counts, places: list[int]) -> Counts:
    """With each term's entries at its place, in ascending order within a row."""
    used, order = np.unique(np.array(places, np.int32), return_inverse=True)
    documents = len(counts.indptr) - 1
    rows = np.repeat(np.arange(documents), np.diff(counts.indptr))
    moved = count_entries(documents, rows, order[counts.indices], pa.array(used), counts.data)
    return Counts(moved.indptr, moved.terms.to_numpy()[moved.indices], moved.data, counts.terms)


def _write_lines(file: IO[bytes], texts: Iterable[str]) -> None:
    """A line break within an id becomes a space, so that lines and rows stay in step."""
    file.write("".join(" ".join(text.splitlines()) + "\n" for text in texts).encode())


def _write_matrix(file: IO[bytes], suffix: str, parts: Iterable[Counts], size: Size) -> None:
    if suffix == ".npz":
        return write_npz(file, parts, size)
    with COMPRESSORS.get(suffix, contextlib.nullcontext)(file) as stream:
        write_matrix_market(stream, parts, size)
