"""Turn texts into terms: one text by the plain rules, or many at once.

For many, a kernel cuts the texts at ASCII punctuation and spaces and finds the distinct raw tokens.
Most of those are plain ASCII words already; only the others go through `WordRules`. Stop
words and stems are then settled once for each distinct word.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property, lru_cache
from itertools import chain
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
from dharm.text.stemming import readable_stems
from dharm.text.stop_words import StopLists, may_be_foreign, without_foreign
from dharm.text.vocabulary import Vocabulary
from dharm.text.words import GAP, LONGEST_WORD, WordRules, as_from_capitals

COMPILED_FROM = 1_000_000  # characters; fewer are read in less time than Numba takes to load
# Common raw tokens that are not just letters, and that the second edition of the rules makes one
# word (`brca1`, `gpt-4`, `e-mail`, `7b`) or one gap (a number, an address).
_ONE_WORD = (
    r"^(?:[a-z][a-z0-9]+|[a-z]{2,}-[0-9]+[abkmo]?|[a-z]-[a-z]{2,}|[0-9]+(?:\.[0-9]+)?[bdkmx])"
    r"(?:'s|'*)$"
)
_NO_WORD = (
    r"^(?:[^a-z[:^ascii:]]+|https?://[a-z0-9/._~#?=&%-]*"
    r"|[<>]*[a-z0-9._-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+>*)$"
)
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
    rules: int = 1  # the edition of `WordRules`
    korean: bool = False  # whether Korean words lose their particles and endings
    # The words that capitals spell otherwise: `straße` here makes `STRASSE` that word.
    spellings: tuple[str, ...] = field(default=(), repr=False)
    foreign_stop_words: StopLists = field(default=(), repr=False)  # for texts in other languages

    @property
    def word_rules(self) -> WordRules:
        return WordRules(
            self.rules, self.min_length, self.digits, self.segmenter, self.languages, self.korean
        )

    def split(self, text: str) -> list[str]:
        """The terms of one text, in order. `count` gives the same, much faster for many."""
        self.check_libraries()
        [text], [words] = self._plain_words([text], None)
        terms = list(map(self._replacements.get, words, words))
        if may_be_foreign(terms, self.foreign_stop_words):
            native = self._without_foreign(Sequences.of([terms]), [text])
            terms = [term if id >= 0 else GAP for term, id in zip(terms, native.ids, strict=True)]
        if self.stem:
            terms = readable_stems(terms, self.languages, self.forms)
        for pairs in self.phrases:
            terms = join_pairs(terms, set(pairs))
        return self._with_wordings([term for term in terms if term != GAP])

    def count(self, texts: Sequence[str], vocabulary: Vocabulary | None = None) -> Counts:
        """One row a text. Terms are sorted, or are those of `vocabulary`, in its order."""
        self.check_libraries()
        sequences = self.sequences(texts, bool(self.phrases), vocabulary)
        for pairs in self.phrases:
            sequences = joined(sequences, pairs)
        if self.wordings:
            sequences = sequences.renamed(
                pa.array(self._with_wordings(sequences.terms.to_pylist()), pa.string())
            )
        terms, columns = self._columns_of(sequences.terms, vocabulary)
        if _is_large(texts):
            from dharm.text.scanning import counted

            return counted(sequences, columns, terms)
        found = translated(sequences.ids, columns)
        return count_entries(len(texts), sequences.rows[found >= 0], found[found >= 0], terms)

    def sequences(
        self, texts: Sequence[str], gaps: bool, vocabulary: Vocabulary | None = None
    ) -> Sequences:
        """The terms before phrases are joined. Without `gaps`, some gaps may be missing."""
        if self.tokenised or not _is_large(texts):
            return self._plain_sequences(texts, vocabulary)
        from dharm.text.scanning import expanded, raw_tokens

        rules, marks = self.word_rules, self.rules > 1
        texts = list(map(rules.prepared, texts))
        tokens = raw_tokens(texts, self.digits or marks, gaps, marks)
        words = self._without_stop_words(self._words_of(tokens.terms, vocabulary), vocabulary)
        return self.stemmed(self._without_foreign(expanded(tokens, words, gaps), texts))

    def stemmed(self, words: Sequences) -> Sequences:
        """With the commonest form of each word, if this tokeniser stems."""
        if not self.stem:
            return words
        stems = readable_stems(words.terms.to_pylist(), self.languages, self.forms)
        return words.renamed(pa.array(stems, pa.string()))

    def unreachable(self, vocabulary: Vocabulary) -> list[str]:
        """The words of the list that no text can give, such as "new york"."""
        return vocabulary.unreachable(self.word_rules)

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

    def _plain_sequences(self, texts: Sequence[str], vocabulary: Vocabulary | None) -> Sequences:
        """`sequences`, without the kernel."""
        texts, words = self._plain_words(texts, vocabulary)
        terms = self._without_stop_words(Sequences.of(words), vocabulary)
        return self.stemmed(self._without_foreign(terms, texts))

    def _plain_words(
        self, texts: Sequence[str], vocabulary: Vocabulary | None
    ) -> tuple[Sequence[str], list[list[str]]]:
        """The texts as the rules prepare them, and their words and gaps."""
        if not self.tokenised:
            texts = list(map(self.word_rules.prepared, texts))
            split = cache(self.word_rules.split)  # Most of what stands between spaces recurs.
            words = [list(chain.from_iterable(map(split, text.split(" ")))) for text in texts]
            words = self._with_parts(words, vocabulary)
        elif (least := self.min_length) > 1:
            words = [[w if len(w) >= least else GAP for w in given_terms(text)] for text in texts]
        else:
            words = list(map(given_terms, texts))
        return texts, words

    @cached_property
    def _replacements(self) -> dict[str, str]:
        """What `_without_stop_words` makes of each word that it changes."""
        words = pa.array({*self.stop_words, *map(as_from_capitals, self.spellings)}, pa.string())
        alone = Sequences(np.array([0, len(words)]), np.arange(len(words), dtype=np.int32), words)
        changed = self._without_stop_words(alone, None)
        terms = [*changed.terms.to_pylist(), GAP]
        return {word: terms[id] for word, id in zip(words.to_pylist(), changed.ids, strict=True)}

    def _with_parts(self, words: list[list[str]], vocabulary: Vocabulary | None) -> list[list[str]]:
        return words if vocabulary is None else vocabulary.with_parts(words, self.word_rules)

    def _words_of(self, tokens: pa.Array, vocabulary: Vocabulary | None) -> Sequences:
        """A row for each distinct raw token, with its words and gaps. Terms may repeat."""
        if self.rules > 1 and vocabulary is None and not self.digits:
            tokens, whole = _simplified(tokens)
        else:
            whole = pc.ascii_is_alpha(tokens).to_numpy(zero_copy_only=False)
        lengths = pc.binary_length(tokens).to_numpy()
        fitting = whole & (lengths >= self.min_length) & (lengths <= LONGEST_WORD)
        odd = ~whole
        split = list(map(self.word_rules.split, tokens.filter(odd).to_pylist()))
        others = Sequences.of(self._with_parts(split, vocabulary))
        sizes = np.ones(len(tokens), np.int64)
        sizes[odd] = np.diff(others.indptr)
        ids = np.repeat(np.where(fitting, np.cumsum(fitting, dtype=np.int32) - 1, -1), sizes)
        ids[np.repeat(odd, sizes)] = np.where(others.ids < 0, -1, others.ids + fitting.sum())
        terms = pa.concat_arrays([tokens.filter(fitting), others.terms])
        return Sequences(np.append(0, np.cumsum(sizes)), ids, terms)

    def _without_stop_words(self, words: Sequences, vocabulary: Vocabulary | None) -> Sequences:
        """With gaps for stop words, and with `spellings` restored unless there is a vocabulary."""
        terms = words.terms
        if self.spellings and vocabulary is None:
            from_capitals, written = _spelling_table(self.spellings)
            terms = pc.coalesce(written.take(pc.index_in(terms, value_set=from_capitals)), terms)
        stopped = pc.is_in(terms, value_set=pa.array(self.stop_words, pa.string()))
        return words.renamed(pc.if_else(stopped, GAP, terms))

    def _without_foreign(self, terms: Sequences, texts: Sequence[str]) -> Sequences:
        if not self.foreign_stop_words:
            return terms
        return without_foreign(terms, texts, self.stop_words, self.foreign_stop_words)

    def _with_wordings(self, terms: list[str]) -> list[str]:
        return list(map(dict(self.wordings).get, terms, terms))

    def _columns_of(
        self, words: pa.Array, vocabulary: Vocabulary | None
    ) -> tuple[pa.Array, NDArray[np.int32]]:
        """The terms, and the position of each distinct word among them: -1 for one left out."""
        if vocabulary is not None:
            if self.tokenised:
                return vocabulary.words, vocabulary.exact_positions(words)
            return vocabulary.words, vocabulary.positions(words, self.rules)
        order = pc.sort_indices(words).to_numpy()
        columns = np.empty(len(words), np.int32)
        columns[order] = np.arange(len(words))
        return words.take(order), columns


@lru_cache(maxsize=4)
def _spelling_table(spellings: tuple[str, ...]) -> tuple[pa.Array, pa.Array]:
    from_capitals = as_from_capitals("\n".join(spellings)).split("\n")
    return pa.array(from_capitals, pa.string()), pa.array(spellings, pa.string())


def _simplified(tokens: pa.Array) -> tuple[pa.Array, NDArray[np.bool_]]:
    """Replace each raw token that is plainly one word or one gap by that, and mark those tokens.

    Only the rest need `WordRules`, which takes ten times as long.
    """
    whole = np.array(pc.ascii_is_alpha(tokens))
    odd = pa.array(~whole)
    others = tokens.filter(odd)
    is_word, is_gap = (pc.match_substring_regex(others, one) for one in (_ONE_WORD, _NO_WORD))
    words = pc.list_element(pc.split_pattern(others, "'"), 0)
    others = pc.if_else(is_word, words, pc.if_else(is_gap, GAP, others))
    whole[~whole] = pc.or_(is_word, is_gap)
    return pc.replace_with_mask(tokens, odd, others), whole


def _is_large(texts: Sequence[str]) -> bool:
    return sum(map(len, texts)) >= COMPILED_FROM


def _nested(container: type, value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return container(_nested(container, item) for item in value)
