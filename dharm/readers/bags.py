"""Words that another tool has counted already: from tokens such as `word:2` to `Counts`."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.readers.matrices import bad_count, wrong_counts
from dharm.readers.records import BadValue, Bag
from dharm.text.counting import count_entries
from dharm.text.documents import Counts

NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf(?:inity)?))"
_NUMBER = re.compile(NUMBER)
_NUMBERED = re.compile(rf"(?:\s*+[0-9]{{1,15}}:{NUMBER}(?!\S))*+\s*")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def numbered_bag(pairs: str) -> Bag:
    """Of text such as `3:1 17:2`."""
    if not _NUMBERED.fullmatch(pairs):
        wrong = next(pair for pair in pairs.split() if not _NUMBERED.fullmatch(pair))
        raise BadValue(
            f"{wrong[:60]!r} is not a word's number and its count, such as 17:2; "
            "the file may be cut off"
        )
    numbers = np.array(pairs.replace(":", " ").split(), np.float64)
    return Bag(numbers[::2].astype(np.int64), checked_counts(numbers[1::2]))


def named_bag(tokens: Iterable[str], counts_needed: bool = False) -> Bag:
    """Of tokens such as `word:2`, or `word` for a count of one."""
    words, counts = [], []
    for token in tokens:
        word, _, count = token.rpartition(":")
        if not (word and is_number(count)):
            if counts_needed:
                raise BadValue(
                    f"{token[:60]!r} is not a word and its count, such as word:2; "
                    "the file may be cut off"
                )
            word, count = token, "1"
        words.append(word)
        counts.append(count)
    return Bag(words, checked_counts(np.array(counts, np.float64)))


def checked_counts(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    if (wrong := wrong_counts(counts)).any():
        raise BadValue(bad_count(counts[wrong.argmax()]))
    return counts


def numbered_counts(rows: Sequence[Sequence[Bag]], words: pa.Array, ids_from: int) -> Counts | None:
    """A row holds a document's bags. None unless all their numbers are places in `words`."""
    columns = np.concatenate([np.empty(0, np.int64), *(b.terms for row in rows for b in row)])
    if len(columns) and not ids_from <= columns.min() <= columns.max() < len(words) + ids_from:
        return None
    return _summed(rows, columns - ids_from, words)


def named_counts(
    rows: Sequence[Sequence[Bag]], words: pa.Array | None, stop_words: Sequence[str]
) -> Counts:
    """Terms keep their spelling. They are sorted, or are those of `words`, in its order."""
    terms = pa.array(chain.from_iterable(bag.terms for row in rows for bag in row), pa.string())
    if words is None:
        words = terms.unique()
        unwanted = pc.utf8_lower(pa.array(stop_words, pa.string()))
        stopped = pc.is_in(pc.utf8_lower(words), value_set=unwanted)
        words = words.filter(pc.invert(stopped)).sort()
    return _summed(rows, pc.index_in(terms, value_set=words).fill_null(-1).to_numpy(), words)


def _summed(rows: Sequence[Sequence[Bag]], columns: NDArray[np.integer], words: pa.Array) -> Counts:
    """Entries in the column −1 are left out."""
    lengths = np.array([sum(len(bag.counts) for bag in row) for row in rows], np.intp)
    counts = np.concatenate([np.empty(0), *(bag.counts for row in rows for bag in row)])
    kept = columns >= 0
    owners = np.repeat(np.arange(len(rows)), lengths)
    return count_entries(len(rows), owners[kept], columns[kept], words, counts[kept])
