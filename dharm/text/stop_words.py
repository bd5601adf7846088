"""Stop words of scikit-learn, `stop-words` and `stopwordsiso`, amended for topics."""

import functools
import importlib.util
import runpy
from collections.abc import Iterable
from pathlib import Path

from dharm.text.languages import LANGUAGES
from dharm.text.words import normalise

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
# `stop-words` has the more sparing lists, but for these languages its own are too poor.
_FROM_ISO = {"arabic", "chinese", "greek", "hebrew", "japanese", "romanian"}


def stop_words_of(languages: Iterable[str]) -> frozenset[str]:
    """Normalised. A language without a list adds nothing."""
    return frozenset().union(*map(_stop_words, languages))


@functools.cache
def _stop_words(language: str) -> frozenset[str]:
    if language == "english":
        return english_stop_words()
    entries = "\n".join([*_listed(language), *_ADDED_ELSEWHERE.get(language, "").split()])
    words = {entry.strip() for entry in normalise(entries).split("\n")}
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
