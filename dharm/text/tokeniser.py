"""Count the words of many texts at once.

Arrow cuts the texts at ASCII punctuation and spaces and finds the distinct raw tokens. Most of
those are plain ASCII words already; only the others go through the rules of `words` in Python.
"""

import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.documents import Counts
from dharm.text.counting import count_entries
from dharm.text.vocabulary import Vocabulary
from dharm.text.words import LONGEST_WORD, split_words


@dataclass(frozen=True)
class Tokeniser:
    stop_words: tuple[str, ...] = field(default=(), repr=False)  # normalised
    min_length: int = 1
    digits: bool = False

    def split(self, text: str) -> list[str]:
        """The words of one text, in order. `count` gives the same words, much faster."""
        stop_words = set(self.stop_words)
        words = split_words(text, self.min_length, self.digits)
        return [word for word in words if word not in stop_words]

    def count(self, texts: Sequence[str], vocabulary: Vocabulary | None = None) -> Counts:
        """One row a text. Terms are sorted, or are those of `vocabulary`, in its order."""
        rows, tokens = _raw_tokens(texts, self.digits)
        owners, words = self._words_of(tokens.dictionary)
        terms, columns = self._columns_of(words, vocabulary)
        known = columns >= 0
        rows, columns = _expand(rows, tokens, owners[known], columns[known])
        return count_entries(len(texts), rows, columns, terms)

    def _words_of(self, tokens: pa.Array) -> tuple[NDArray[np.intp], pa.Array]:
        """The words in distinct raw tokens, and for each word the position of its token."""
        plain = pc.ascii_is_alnum(tokens).to_numpy(zero_copy_only=False)
        lengths = pc.binary_length(tokens).to_numpy()
        ready = np.flatnonzero(plain & (lengths >= self.min_length) & (lengths <= LONGEST_WORD))
        others = np.flatnonzero(~plain)
        split = [
            split_words(token, self.min_length, self.digits)
            for token in tokens.take(others).to_pylist()
        ]
        sizes = np.fromiter(map(len, split), np.intp, len(split))
        owners = np.concatenate([ready, np.repeat(others, sizes)])
        more = pa.array(list(chain.from_iterable(split)), pa.string())
        return owners, pa.concat_arrays([tokens.take(ready), more])

    def _columns_of(
        self, words: pa.Array, vocabulary: Vocabulary | None
    ) -> tuple[pa.Array, NDArray[np.int32]]:
        """The terms, and the position of each word among them: -1 for a word left out."""
        if vocabulary is not None:
            return vocabulary.words, vocabulary.positions(words)
        terms = pc.unique(words)
        stopped = pc.is_in(terms, value_set=pa.array(self.stop_words, pa.string()))
        terms = terms.filter(pc.invert(stopped)).sort()
        return terms, pc.index_in(words, value_set=terms).fill_null(-1).to_numpy()


def _byte_table(kept: str) -> bytes:
    """Lower-cases ASCII and turns it into spaces unless it is `kept`. Other bytes stay."""
    low = (chr(byte).lower() for byte in range(128))
    return "".join(c if c in kept else " " for c in low).encode() + bytes(range(128, 256))


_BYTE_TABLES = {
    False: _byte_table(string.ascii_lowercase + "'"),
    True: _byte_table(string.ascii_lowercase + "'" + string.digits),
}


def _raw_tokens(texts: Sequence[str], digits: bool) -> tuple[NDArray[np.int32], pa.DictionaryArray]:
    """(tokens,) the row of each raw token, and the token."""
    table = _BYTE_TABLES[digits]
    # JSON can hold half a surrogate pair, which UTF-8 cannot.
    encoded = [text.encode("utf-8", "replace").translate(table) for text in texts]
    lists = pc.ascii_split_whitespace(pa.array(encoded, pa.binary()).view(pa.string()))
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(lists.offsets.to_numpy()))
    return rows, lists.flatten().dictionary_encode()


def _expand(
    rows: NDArray[np.int32],
    tokens: pa.DictionaryArray,
    owners: NDArray[np.intp],
    columns: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Replace each raw token by the columns that it owns: none, one or several."""
    sizes = np.bincount(owners, minlength=len(tokens.dictionary))
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    owned = pa.ListArray.from_arrays(offsets, columns[np.argsort(owners, kind="stable")])
    found = owned.take(tokens.indices)
    return np.repeat(rows, np.diff(found.offsets.to_numpy())), found.flatten().to_numpy()
