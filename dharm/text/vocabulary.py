"""A fixed list of words, as the user spelt them, and how words of a text find their place in it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from dharm.text.words import WordRules, as_from_capitals, case_folded, is_unspaced, lower_case

_HAS_PARTS = regex.compile(r"[\d.&+#-]")


@dataclass(frozen=True)
class Vocabulary:
    words: pa.Array
    keys: pa.Array  # the words case-folded; of two with one key, the first gets the counts

    @classmethod
    def of(cls, words: pa.Array) -> "Vocabulary":
        return cls(words, pa.array(map(case_folded, words.to_pylist()), pa.string()))

    def exact_positions(self, words: pa.Array) -> NDArray[np.int32]:
        """The place of each word in the list, or -1."""
        return _positions(words, self.words)

    def positions(self, words: pa.Array, edition: int) -> NDArray[np.int32]:
        """As `exact_positions`, but whatever the case. `edition` of the rules gave the `words`."""
        found = _positions(words, self.keys)
        if edition == 1:
            return found
        # Case folding makes one word of `Maßen` and `Massen`, so it is the last resort.
        others = np.flatnonzero(pc.invert(pc.string_is_ascii(words)))
        folded = pa.array(map(case_folded, words.take(others).to_pylist()), pa.string())
        found = found.copy()
        found[others] = _positions(folded, self.keys)
        spellings, places = self._spellings
        better = _positions(words, spellings)
        return np.where(better < 0, found, places[better])

    def with_parts(self, texts: list[list[str]], rules: WordRules) -> list[list[str]]:
        """A word such as `covid-19` that the list lacks is replaced by its parts: `covid`."""
        if rules.edition == 1:
            return texts
        split, listed = replace(rules, edition=1).split, self._words_with_parts

        def parts(word: str) -> list[str]:
            is_whole = word.isalpha() or not _HAS_PARTS.search(word) or case_folded(word) in listed
            return [word] if is_whole else list(map(lower_case, split(word)))

        return [[part for word in words for part in parts(word)] for words in texts]

    def unreachable(self, rules: WordRules) -> list[str]:
        """The words of the list that no text can give, such as "new york"."""
        split = WordRules(rules.edition, digits=rules.digits).split
        odd = self.keys.filter(pc.invert(pc.ascii_is_alpha(self.keys))).to_pylist()
        spaced = (key for key in odd if not is_unspaced(key))
        return [key for key in spaced if list(map(case_folded, split(key))) != [key]]

    @cached_property
    def _words_with_parts(self) -> set[str]:
        return set(filter(_HAS_PARTS.search, self.keys.to_pylist()))

    @cached_property
    def _spellings(self) -> tuple[pa.Array, NDArray[np.int32]]:
        """How a text may give the words, and the place of each: as they are, as Turkish reads
        them, and from capitals. A last place of -1 stands for any other word.
        """
        odd = np.flatnonzero(pc.match_substring_regex(self.words, r"(?i:ss)|I|[[:^ascii:]]"))
        written = self.words.take(odd).to_pylist()
        small = list(map(lower_case, written))
        turkish = [lower_case(word.replace("I", "ı")) for word in written]
        spellings = pa.array([*small, *turkish, *map(as_from_capitals, small)], pa.string())
        return spellings, np.append(np.tile(odd, 3), -1).astype(np.int32)


def _positions(words: pa.Array, listed: pa.Array) -> NDArray[np.int32]:
    return pc.index_in(words, value_set=listed).fill_null(-1).to_numpy()


def numerals(first: int, count: int) -> pa.Array:
    """Numbers as text: the words of counts that have no list, and the ids of rows without any."""
    return pa.array(np.arange(first, first + count)).cast(pa.string())
