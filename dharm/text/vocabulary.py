"""A fixed list of words, as the user spelt them, and how words of a text find their place in it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.text.words import is_unspaced, normalise, split_words


@dataclass(frozen=True)
class Vocabulary:
    words: pa.Array
    keys: pa.Array  # the words normalised; of two with one key, the first gets the counts

    @classmethod
    def of(cls, words: pa.Array) -> "Vocabulary":
        return cls(words, pa.array([normalise(word) for word in words.to_pylist()], pa.string()))

    def positions(self, words: pa.Array, exact: bool = False) -> NDArray[np.int32]:
        """The place of each word in the list, or -1. Words are normalised, unless `exact`."""
        listed = self.words if exact else self.keys
        return pc.index_in(words, value_set=listed).fill_null(-1).to_numpy()

    def unreachable(self, digits: bool) -> list[str]:
        """The words of the list that no text can give, such as "new york"."""
        odd = self.keys.filter(pc.invert(pc.ascii_is_alpha(self.keys))).to_pylist()
        return [key for key in odd if not is_unspaced(key) and split_words(key, 1, digits) != [key]]


def numerals(first: int, count: int) -> pa.Array:
    """Numbers as text: the words of counts that have no list, and the ids of rows without any."""
    return pa.array(np.arange(first, first + count)).cast(pa.string())
