"""gensim's kind of corpus, in which a document is a list of (id, count), and its dictionaries."""

import itertools
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.in_memory import NAME
from dharm.readers.matrices import MOST_COLUMNS, EntriesOnDisk, Matrix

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


def read_bags(documents: Iterable[Any], columns: int | None, drop_beyond: bool) -> Matrix:
    """Read the documents once, into a temporary file, so that a generator can be read again.

    Without `columns`, the highest id sets the width. With them, a higher one is dropped or refused.
    """
    disk, rows, width = EntriesOnDisk(), 0, 1
    stream, limit = iter(documents), MOST_COLUMNS if columns is None else columns
    while run := list(itertools.islice(stream, _RUN_DOCUMENTS)):
        bags = [_pairs(bag, row) for row, bag in enumerate(run, rows)]
        owners = rows + np.repeat(np.arange(len(run)), list(map(len, bags)))
        ids, counts = (pairs := np.concatenate(bags))["id"], pairs["count"]
        _check_ids(ids, owners, MOST_COLUMNS if drop_beyond else limit)
        kept = ids < limit
        disk.add((owners[kept], ids[kept], counts[kept]))
        rows, width = rows + len(run), max(width, int(ids.max(initial=0)) + 1)
    return Matrix(NAME, (rows, width if columns is None else columns), lambda: disk.blocks(rows))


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


def _check_ids(ids: NDArray[np.float64], rows: NDArray[np.integer], limit: int) -> None:
    wrong = ~((ids >= 0) & (ids < limit) & (ids == np.floor(ids)))
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"document {rows[at]} (from 0) has the word id {ids[at]:.15g}, but ids run from 0 to "
            f"{limit - 1:,}; give the dictionary that the corpus was made with as the vocabulary"
        )
