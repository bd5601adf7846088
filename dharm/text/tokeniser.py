"""Turn texts into terms: one text by the plain rules, or many at once.

For many, a kernel cuts the texts at ASCII punctuation and spaces and finds the distinct raw tokens.
Most of those are plain ASCII words already; only the others go through `words` in Python. Stop
words and stems are then settled once for each distinct word.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.text.counting import count_entries
from dharm.text.documents import Counts
from dharm.text.libraries import check_version
from dharm.text.listed import given_terms
from dharm.text.phrases import Pairs, join_pairs, joined
from dharm.text.sequences import Sequences, translated
from dharm.text.stems import readable_stems
from dharm.text.vocabulary import Vocabulary
from dharm.text.words import GAP, LONGEST_WORD, split_words

COMPILED_FROM = 1_000_000  # characters; less is read before Numba has loaded
_ALWAYS_STORED = ("stop_words", "min_length", "digits")


@dataclass(frozen=True)
class Tokeniser:
    """All that decides a text's terms. A field's default is what a store without it means."""

    stop_words: tuple[str, ...] = field(default=(), repr=False)  # normalised, unless `tokenised`
    min_length: int = 1
    digits: bool = False
    languages: tuple[str, ...] = ()
    segmenter: str = "pairs"
    tokenised: bool = False
    stem: bool = False
    forms: tuple[str, ...] = field(default=(), repr=False)  # the words that stand for their stems
    phrases: tuple[Pairs, ...] = field(default=(), repr=False)  # the pairs joined in each round
    wordings: Pairs = field(default=(), repr=False)  # how phrases of stems are written
    versions: tuple[tuple[str, str], ...] = ()  # of the packages that segment and stem
    rules: int = 1  # the edition of the rules that say what a word is

    def split(self, text: str) -> list[str]:
        """The terms of one text, in order. `count` gives the same terms, much faster."""
        self.check_libraries()
        terms = self.terms_for(pa.array(self._words(text), pa.string())).to_pylist()
        for pairs in self.phrases:
            terms = join_pairs(terms, set(pairs))
        return self._worded([term for term in terms if term != GAP])

    def count(self, texts: Sequence[str], vocabulary: Vocabulary | None = None) -> Counts:
        """One row a text. Terms are sorted, or are those of `vocabulary`, in its order."""
        self.check_libraries()
        sequences = self.sequences(texts, gaps=bool(self.phrases))
        for pairs in self.phrases:
            sequences = joined(sequences, pairs)
        if self.wordings:
            sequences = sequences.renamed(
                pa.array(self._worded(sequences.terms.to_pylist()), pa.string())
            )
        terms, columns = self._columns_of(sequences.terms, vocabulary)
        if _is_much(texts):
            from dharm.text.scanning import counted

            return counted(sequences, columns, terms)
        found = translated(sequences.ids, columns)
        return count_entries(len(texts), sequences.rows[found >= 0], found[found >= 0], terms)

    def sequences(self, texts: Sequence[str], gaps: bool) -> Sequences:
        """The terms before phrases are joined. Without `gaps`, some gaps may be missing."""
        if self.tokenised or not _is_much(texts):
            words = Sequences.of([self._words(text) for text in texts])
            return words.renamed(self.terms_for(words.terms))
        from dharm.text.scanning import expanded, raw_tokens

        tokens = raw_tokens(texts, self.digits, gaps)
        words = self._words_of(tokens.terms)
        return expanded(tokens, words.renamed(self.terms_for(words.terms)), gaps)

    def terms_for(self, words: pa.Array) -> pa.Array:
        """The term that each word counts as: a gap for a stop word."""
        stopped = pc.is_in(words, value_set=pa.array(self.stop_words, pa.string()))
        if self.stem:
            stems = readable_stems(words.to_pylist(), self.languages, self.forms)
            words = pa.array(stems, pa.string())
        return pc.if_else(stopped, GAP, words)

    def unreachable(self, vocabulary: Vocabulary) -> list[str]:
        """The words of the list that no text can give, such as "new york"."""
        return vocabulary.unreachable(self.digits)

    def check_libraries(self) -> None:
        """Refuse to go on without a package that made the stored words."""
        for package, version in self.versions:
            check_version(package, version)

    def to_json(self) -> dict[str, Any]:
        changed = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return {name: _nested(list, getattr(self, name)) for name in (*_ALWAYS_STORED, *changed)}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> "Tokeniser":
        return cls(**{name: _nested(tuple, value) for name, value in plain.items()})

    def _words(self, text: str) -> list[str]:
        if not self.tokenised:
            return split_words(text, self.min_length, self.digits, self.segmenter, self.languages)
        terms = given_terms(text)
        if self.min_length == 1:
            return terms
        return [term if len(term) >= self.min_length else GAP for term in terms]

    def _words_of(self, tokens: pa.Array) -> Sequences:
        """A row for each distinct raw token, with its words and gaps. Terms may repeat."""
        plain = pc.ascii_is_alnum(tokens).to_numpy(zero_copy_only=False)
        lengths = pc.binary_length(tokens).to_numpy()
        fitting = plain & (lengths >= self.min_length) & (lengths <= LONGEST_WORD)
        others = Sequences.of([self._words(t) for t in tokens.filter(~plain).to_pylist()])
        sizes = np.ones(len(tokens), np.int64)
        sizes[~plain] = np.diff(others.indptr)
        ids = np.repeat(np.where(fitting, np.cumsum(fitting, dtype=np.int32) - 1, -1), sizes)
        ids[np.repeat(~plain, sizes)] = np.where(others.ids < 0, -1, others.ids + fitting.sum())
        terms = pa.concat_arrays([tokens.filter(fitting), others.terms])
        return Sequences(np.append(0, np.cumsum(sizes)), ids, terms)

    def _worded(self, terms: list[str]) -> list[str]:
        return list(map(dict(self.wordings).get, terms, terms))

    def _columns_of(
        self, words: pa.Array, vocabulary: Vocabulary | None
    ) -> tuple[pa.Array, NDArray[np.int32]]:
        """The terms, and the position of each distinct word among them: -1 for one left out."""
        if vocabulary is not None:
            return vocabulary.words, vocabulary.positions(words, exact=self.tokenised)
        order = pc.sort_indices(words).to_numpy()
        columns = np.empty(len(words), np.int32)
        columns[order] = np.arange(len(words))
        return words.take(order), columns


def _is_much(texts: Sequence[str]) -> bool:
    return sum(map(len, texts)) >= COMPILED_FROM


def _nested(container: type, value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return container(_nested(container, item) for item in value)
