"""The stop words of each language, and how to take those of a foreign language out of a text.

The lists are those of scikit-learn, `stop-words` and `stopwordsiso`, amended for topics.
"""

import functools
import importlib.util
import runpy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm.text.languages import LANGUAGES, UNSPACED_LANGUAGES
from dharm.text.sequences import Sequences
from dharm.text.words import EDITION, as_from_capitals, case_folded, lower_case

StopLists = tuple[tuple[str, str], ...]  # each language, with its stop words parted by spaces

# Of the terms that a text has left, the share that are another language's stop words if it is in
# that language. Turkish and Finnish have few, and English keywords hardly ever have so many.
FOREIGN_SHARE = 0.12
_LEAST_FOREIGN = 2  # It must also have so many.

_NEGATED = (
    *("ai", "are", "ca", "could", "did", "do", "does", "had", "has", "have", "is", "might"),
    *("must", "need", "sha", "should", "was", "were", "wo", "would"),
)
_ADDED = {"did", "does", "doing", "having", "just", "let", "shall", "theirs"} | {
    verb + ending for verb in _NEGATED for ending in ("n't", "nt")
}
# Words of the list that carry a subject.
_KEPT = {"bill", "computer", "cry", "fire", "interest", "mill", "system", "thick", "thin"}
_KEPT_ELSEWHERE = {
    "french": "droite force état personne personnes parole pièce sujet valeur voie",
    "italian": "comprare gente lavoro persone",
    "portuguese": "caminho corrente direita estado povo trabalhar trabalho valor",
    "russian": "жизнь люди мира суть человек",
    "spanish": "empleo estado estados fuerza poder trabajar trabajo valor",
    "ukrainian": "життя люди людина миру",
}
_ADDED_ELSEWHERE = {
    "german": "beim bereits dabei gibt immer jedoch mehr schon sei seit worden wurde wurden",
    "greek": "αλλά από αυτά αυτή αυτό αυτός είναι ένα ένας έχει έχουν ήταν κατά μετά όπως όταν ότι",
    "urdu": "سے کا کو میں نے",
}
# The second edition of the rules lets through words of two letters, and abbreviations.
_ADDED_IN_EDITION_2 = {
    "english": "a.k.a. a.m. ah al cf e.g. eh et hi i.e. im ll mr oh ok p.m. pm rt s.t. uh um ve vs "
    "w.r.t.",
    "french": "l'a n'a n'y pu",
    "german": "ab d.h. ja je u.a. z.b.",
    "italian": "c'è fa po sé",
    "turkish": "ancak arasında ayrıca az bazı daha diğer en ise kadar olan olarak olduğu olduğunu "
    "sonra tarafından var yok",
}
# `stop-words` has the more sparing lists, but for these languages its own are too poor.
_FROM_ISO = {"arabic", "chinese", "greek", "hebrew", "japanese", "romanian"}


def stop_words_of(languages: Iterable[str], edition: int = EDITION) -> frozenset[str]:
    """Spelt as that edition of the word rules spells them. A language without a list adds none."""
    return frozenset().union(*(_stop_words(language, edition) for language in languages))


def foreign_lists(own: Iterable[str]) -> StopLists:
    """The stop words of each language that has any beyond a corpus's `own`."""
    spaced = (name for name in LANGUAGES if name not in UNSPACED_LANGUAGES)
    lists = ((name, stop_words_of([name])) for name in spaced)
    return tuple((name, " ".join(sorted(words))) for name, words in lists if words.difference(own))


def may_be_foreign(words: Iterable[str], lists: StopLists) -> bool:
    """False only where `without_foreign` would leave a text of these words as it is."""
    return sum(map(_inverted(lists)[1].__contains__, words)) >= _LEAST_FOREIGN


def without_foreign(
    terms: Sequences, texts: Sequence[str], own: Iterable[str], lists: StopLists
) -> Sequences:
    """With gaps for a language's stop words, in just those texts that are in that language.

    So a German text among English ones loses `die` and `war`, and the English ones keep them.
    `terms` are those of `texts`, which have lost the corpus's `own` stop words already.
    """
    words, languages_of = _inverted(lists)
    is_listed = np.append(pc.is_in(terms.terms, value_set=words), False)
    places = np.flatnonzero(is_listed.take(terms.ids))
    bounds = np.searchsorted(places, terms.indptr)
    gaps = np.searchsorted(np.flatnonzero(terms.ids < 0), terms.indptr)
    least = np.maximum(FOREIGN_SHARE * np.diff(terms.indptr - gaps), _LEAST_FOREIGN)
    candidates = np.flatnonzero(np.diff(bounds) >= least)
    if not len(candidates):
        return terms
    native = {word: _weight(word) for word in own}
    ids, listed = terms.ids.copy(), terms.terms.take(terms.ids[places])
    for row in candidates.tolist():
        found = listed[bounds[row] : bounds[row + 1]].to_pylist()
        votes: defaultdict[str, float] = defaultdict(float)
        for word in sorted(set(found)):
            weight = _weight(word)
            for name in languages_of[word]:
                votes[name] += weight
        language = max(votes, key=votes.__getitem__)
        is_stop = [language in languages_of[word] for word in found]
        if votes[language] <= 1 or sum(is_stop) < least[row]:
            continue
        natives = filter(native.__contains__, texts[row].lower().split())
        against = sum(native[w] for w in natives if language not in languages_of.get(w, ()))
        if sum(is_stop) > against:
            ids[places[bounds[row] : bounds[row + 1]][is_stop]] = -1
    return Sequences(terms.indptr, ids, terms.terms)


def _weight(word: str) -> float:
    """How much a stop word says of the language: `ai` and `eu` are French, but not only."""
    return min(len(word.encode()) - 1, 2) / 2


@functools.lru_cache(maxsize=4)
def _inverted(lists: StopLists) -> tuple[pa.Array, dict[str, list[str]]]:
    """All the words of the lists, and the languages of each."""
    languages_of = defaultdict(list)
    for language, words in lists:
        for word in words.split():
            languages_of[word].append(language)
    return pa.array(languages_of.keys(), pa.string()), dict(languages_of)


@functools.cache
def _stop_words(language: str, edition: int) -> frozenset[str]:
    added = _ADDED_IN_EDITION_2.get(language, "").split() if edition > 1 else ()
    if language == "english":
        return english_stop_words().union(added)
    entries = "\n".join([*_listed(language), *_ADDED_ELSEWHERE.get(language, "").split(), *added])
    if edition == 1:
        entries = case_folded(entries)
    else:
        entries = lower_case(entries)
        entries += "\n" + as_from_capitals(entries)
    words = {entry.strip() for entry in entries.split("\n")}
    single = {word for word in words if word[:1].isalpha() and " " not in word}
    return frozenset(single.difference(_KEPT_ELSEWHERE.get(language, "").split()))


def _listed(language: str) -> Iterable[str]:
    import stop_words

    if language in stop_words.AVAILABLE_LANGUAGES and language not in _FROM_ISO:
        return stop_words.get_stop_words(language)
    import stopwordsiso

    return stopwordsiso.stopwords(LANGUAGES[language].code)


def english_stop_words() -> frozenset[str]:
    return (_scikit_learn_list() | _ADDED) - _KEPT


def _scikit_learn_list() -> frozenset[str]:
    """Importing scikit-learn takes a second, so its one file with the list is run by itself."""
    spec = importlib.util.find_spec("sklearn")
    if spec and spec.origin:
        path = Path(spec.origin).parent / "feature_extraction" / "_stop_words.py"
        if path.is_file() and (words := runpy.run_path(str(path)).get("ENGLISH_STOP_WORDS")):
            return frozenset(words)
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(ENGLISH_STOP_WORDS)
