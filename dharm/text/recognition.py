"""Recognise the languages of a sample: by script, and within a script by stop words."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence

import regex

from dharm.text.languages import LANGUAGES
from dharm.text.markup import without_markup
from dharm.text.stop_words import stop_words_of
from dharm.text.words import TURKISH_LETTER, WordRules

LEAST_SHARE = 0.05  # of the documents, for Latin script or a second language to count
_GLANCED_CHARACTERS = 300
_LEAST_COVER = 0.08  # of the words, that are stop words of a language before it is believed
_LEAST_DISTINCT = 4  # stop words of the language, in the sample or in one document
# A Chinese character or a Korean syllable stands for about three letters.
_LETTERS = {"Han": 3, "Hiragana": 3, "Hangul": 3}
_KANA = r"\p{Hiragana}\p{Katakana}"


def start_of(text: str) -> str:
    """As much of its prose as shows a text's language."""
    return without_markup(text).lstrip()[:_GLANCED_CHARACTERS]


def recognise(texts: Sequence[str]) -> tuple[str, ...]:
    """The languages of the texts, commonest script first. None where nothing shows them."""
    groups = defaultdict(list)
    for text in texts:
        if script := script_of(text):
            groups[script].append(text)
    least = LEAST_SHARE * sum(map(len, groups.values()))
    scripts = sorted(groups, key=lambda script: -len(groups[script]))
    # Another script's stop words and segmenter do no harm to the rest, so two texts are enough.
    common = [s for s in scripts if len(groups[s]) >= (least if s == "Latin" else min(least, 2))]
    return tuple(name for script in common for name in _languages(script, groups[script], least))


@functools.cache
def _script_runs() -> "regex.Pattern[str]":
    scripts = {one.script: rf"\p{{{one.script}}}" for one in LANGUAGES.values()}
    scripts |= {"Hiragana": _KANA}
    return regex.compile("|".join(f"(?P<{name}>[{signs}]+)" for name, signs in scripts.items()))


def script_of(text: str) -> str | None:
    """The script of most letters. Japanese is known by its kana, even where Han prevails."""
    if text.isascii():
        return "Latin" if text.lower() != text.upper() else None
    letters: Counter[str] = Counter()
    for run in _script_runs().finditer(text):
        script = str(run.lastgroup)
        letters[script] += len(run[0]) * _LETTERS.get(script, 1)
    if letters["Hiragana"] > letters["Han"] / 10:
        letters["Hiragana"] += letters.pop("Han", 0)
    return letters.most_common(1)[0][0] if letters else None


def _languages(script: str, texts: list[str], least: float) -> list[str]:
    names = [name for name, language in LANGUAGES.items() if language.script == script]
    if len(names) == 1:
        return names
    # Single letters are stop words of many languages, and symbols in all.
    documents = [list(filter(None, WordRules(min_length=2).split(text))) for text in texts]
    lists = {name: stop_words_of([name], edition=1) for name in names}
    first, counts = _best(documents, lists)
    total = sum(map(len, documents))
    if len(counts) < _LEAST_DISTINCT or counts.total() < _LEAST_COVER * total:
        if script != "Latin":
            return names[:1]
        # Turkish has few stop words, but letters of its own.
        is_turkish = 2 * sum(bool(TURKISH_LETTER.search(text)) for text in texts) >= len(texts)
        return ["turkish"] if is_turkish else []
    found = [first]
    while name := _next_language(documents, lists, stop_words_of(found, edition=1), least):
        found.append(name)
    return found


def _best(documents: list[list[str]], lists: dict[str, frozenset[str]]) -> tuple[str, Counter[str]]:
    """The language whose stop words cover most, and the counts of those.

    The root favours many different stop words over one that happens to be a name.
    """
    counts = Counter(word for words in documents for word in words)
    hits = {name: sorted(counts.keys() & words) for name, words in lists.items()}
    best = max(hits, key=lambda name: sum(counts[word] ** 0.5 for word in hits[name]))
    return best, Counter({word: counts[word] for word in hits[best]})


def _next_language(
    documents: list[list[str]],
    lists: dict[str, frozenset[str]],
    known: frozenset[str],
    least: float,
) -> str | None:
    """A language that fits enough documents far better than those found so far."""
    distinct = [set(words) for words in documents]
    needed = [max(_LEAST_DISTINCT, 1.5 * len(words & known)) for words in distinct]
    strange = [
        words
        for words, some, enough in zip(documents, distinct, needed, strict=True)
        if any(len(some & listed) >= enough for listed in lists.values())
    ]
    if len(strange) < least:
        return None
    name, counts = _best(strange, {name: words - known for name, words in lists.items()})
    return name if counts else None
