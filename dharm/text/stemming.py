"""Reduce words to their Snowball stems, and spell each stem as its commonest word."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

import regex

from dharm.text.languages import LANGUAGES
from dharm.text.libraries import STEMMER, load

MOST_FORMS = 50_000  # words that a tokeniser stores to spell others by


def stems_of(words: Sequence[str], languages: tuple[str, ...]) -> list[str]:
    """Each word is stemmed as the first of the languages that is written in its script."""
    # A stemmer is quick to make, and must not be shared between threads.
    stemmer = load(STEMMER).Stemmer
    by_script: dict[str, Callable[[str], str]] = {
        LANGUAGES[name].script: stemmer(name, 0).stemWord
        for name in reversed(languages)
        if LANGUAGES[name].stems
    }
    by_letter = {
        letter: stem
        for script, stem in by_script.items()
        for letter in regex.findall(rf"\p{{{script}}}", "".join({word[:1] for word in words}))
    }
    return [by_letter.get(word[:1], str)(word) or word for word in words]


def readable_stems(
    words: Sequence[str], languages: tuple[str, ...], forms: tuple[str, ...]
) -> list[str]:
    """For each word, the one of `forms` that has its stem, or else the stem."""
    spelling = _spellings(forms, languages)
    return [spelling.get(stem, stem) for stem in stems_of(words, languages)]


@functools.lru_cache(maxsize=4)
def _spellings(forms: tuple[str, ...], languages: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(stems_of(forms, languages), forms, strict=True))


def commonest_forms(counts: Mapping[str, float], languages: tuple[str, ...]) -> Iterable[str]:
    """The commonest word of each stem, where that is not the stem itself."""
    words = sorted(counts, key=lambda word: (-counts[word], len(word), word))
    forms: dict[str, str] = {}
    for word, stem in zip(words, stems_of(words, languages), strict=True):
        forms.setdefault(stem, word)
    return [word for stem, word in forms.items() if word != stem][:MOST_FORMS]
