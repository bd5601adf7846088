"""Tell which language each document of a multilingual corpus is in."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import regex

from dharm.text.languages import LANGUAGES
from dharm.text.recognition import script_of, start_of
from dharm.text.stop_words import stop_words_of
from dharm.text.words import TURKISH_LETTER, lower_case

_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")  # Single letters are stop words of many languages.
# Evidence is counted in distinct stop words. Turkish has few, but letters of its own.
_HEAD_START, _TURKISH_LETTERS = 1, 3


def language_of(texts: Iterable[str], expected: Sequence[str]) -> str | None:
    """The language of one document's texts, or None where nothing shows it.

    Of the languages that share its script, that with the most stop words in it wins. Those
    `expected` of the corpus have a head start, but a corpus's sample does not show all it has.
    """
    text = " ".join(map(start_of, texts))
    names, languages_of = _written_in(script_of(text))
    if len(names) == 1:
        return names[0]
    words = languages_of.keys() & _WORD.findall(lower_case(text))
    votes = Counter(name for word in words for name in languages_of[word])
    if "turkish" in names and TURKISH_LETTER.search(text):
        votes["turkish"] += _TURKISH_LETTERS
    own = [name for name in expected if name in names]
    votes.update(dict.fromkeys(own, _HEAD_START))
    most = max(votes.values(), default=0)
    best = [name for name in own if votes[name] == most]
    if not best and most > _HEAD_START:
        best = [name for name in votes if votes[name] == most]
    return best[0] if len(best) == 1 else None


@functools.cache
def _written_in(script: str | None) -> tuple[list[str], dict[str, list[str]]]:
    """The languages of a script, and for each of their stop words those that have it."""
    names = [name for name, language in LANGUAGES.items() if language.script == script]
    languages_of = defaultdict(list)
    for name in names if len(names) > 1 else ():
        for word in stop_words_of([name]):
            languages_of[word].append(name)
    return names, dict(languages_of)
