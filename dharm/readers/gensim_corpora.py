"""gensim's kind of corpus, in which a document is a list of (id, count), and its dictionaries."""

import itertools
import numbers
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy  # It loads `sparse` when that is first used.
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.in_memory import LazyCounts, blocks_of
from dharm.readers.matrices import MOST_COLUMNS

_RUN_DOCUMENTS = 1024
_PAIR = np.dtype([("id", np.float64), ("count", np.float64)])


def holds_bags(documents: list[Any] | tuple[Any, ...]) -> bool:
    """Whether these are lists of pairs, and not the rows of a dense matrix or paths."""
    for document in documents:
        if not isinstance(document, list | tuple):
            return False
        if document:
            return isinstance(document[0], list | tuple)
    return bool(documents)


def words_by_id(mapping: Mapping[Any, Any]) -> list[str]:
    """From a mapping of ids to words, as gensim has it, or of words to ids, as scikit-learn has."""
    pairs = list(mapping.items())
    if not all(isinstance(key, numbers.Integral) for key, _ in pairs):
        pairs = [(value, key) for key, value in pairs]
    words = {int(id): word for id, word in pairs if isinstance(id, numbers.Integral)}
    for id in range(len(pairs)):
        if id not in words:
            raise InputError(
                f"the vocabulary has {len(pairs):,} words, but none with the id {id}; ids must "
                "run from 0 without a gap, as they do after a Dictionary's compactify()"
            )
    listed = (words[id] for id in range(len(pairs)))
    return [w.decode(errors="replace") if isinstance(w, bytes) else str(w) for w in listed]


def read_bags(documents: Iterable[Any], columns: int | None, drop_beyond: bool) -> LazyCounts:
    """Read the documents once, into a temporary file, so that a generator can be read again.

    Without `columns`, the highest id sets the width. With them, a higher one is dropped or refused.
    """
    spool, rows, width = _Spool(), 0, 1
    stream = iter(documents)
    while run := list(itertools.islice(stream, _RUN_DOCUMENTS)):
        bags = [_pairs(bag, row) for row, bag in enumerate(run, rows)]
        owners = np.repeat(np.arange(len(run)), list(map(len, bags)))
        pairs = np.concatenate(bags)
        _check_ids(pairs["id"], rows + owners, None if drop_beyond else columns)
        kept = pairs["id"] < (MOST_COLUMNS if columns is None else columns)
        ids = pairs["id"][kept].astype(np.int32)
        spool.add(pairs["count"][kept], ids, np.searchsorted(owners[kept], range(len(run) + 1)))
        rows, width = rows + len(run), max(width, int(ids.max(initial=0)) + 1)
    shape = (rows, width if columns is None else columns)
    return LazyCounts(shape, np.dtype(np.float64), lambda: blocks_of(spool.parts(shape[1])))


def _pairs(bag: Any, row: int) -> NDArray[Any]:
    try:
        listed = list(bag.items() if isinstance(bag, Mapping) else bag)
        if not (listed and isinstance(listed[0], str)):
            return np.array([(id, count) for id, count in listed], _PAIR)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"document {row} (from 0) is not a list of (id, count): {repr(bag)[:60]}; "
        "count words with Dictionary.doc2bow or CountVectorizer, or write the texts to a file"
    )


def _check_ids(ids: NDArray[np.float64], rows: NDArray[np.integer], columns: int | None) -> None:
    limit = MOST_COLUMNS if columns is None else columns
    wrong = ~((ids >= 0) & (ids < limit) & (ids == np.floor(ids)))
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"document {rows[at]} (from 0) has the word id {ids[at]:.15g}, but ids run from 0 to "
            f"{limit - 1:,}; give the dictionary that the corpus was made with as the vocabulary"
        )


class _Spool:
    """Runs of CSR rows in a file that has no name, and goes when this object does."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="dharm-")  # noqa: SIM115
        self._starts: list[int] = []
        weakref.finalize(self, self._file.close)

    def add(self, *arrays: NDArray[Any]) -> None:
        self._starts.append(self._file.tell())
        for array in arrays:
            np.save(self._file, array, allow_pickle=False)

    def parts(self, columns: int) -> Iterator[Any]:
        for start in self._starts:
            self._file.seek(start)
            data, indices, indptr = (np.load(self._file) for _ in range(3))
            yield scipy.sparse.csr_array((data, indices, indptr), (len(indptr) - 1, columns))
