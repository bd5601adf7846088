"""Find the words in scripts that are written without spaces, and in Korean."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import regex

from dharm.text.languages import UNSPACED_LANGUAGES
from dharm.text.libraries import KOREAN_ANALYSER, SEGMENTERS, load

TRADITIONAL_SHARE = 0.1  # of Chinese characters outside GB 2312, above which jieba does badly

_CHARACTER = regex.compile(r"\P{M}\p{M}*")
_HAN = regex.compile(r"\p{Han}+")
# What remains of particles and endings: one letter other than Han, or two hiragana.
_FRAGMENT = regex.compile(r"\P{Han}|\p{Hiragana}{2}")
# NFKC takes these Thai and Lao letters apart, and the dictionaries know them only whole.
_WHOLE_LETTERS = {
    "\u0e4d\u0e32": "\u0e33",
    "\u0ecd\u0eb2": "\u0eb3",
    "\u0eab\u0e99": "\u0edc",
    "\u0eab\u0ea1": "\u0edd",
}
_LETTERS_APART = str.maketrans({whole: apart for apart, whole in _WHOLE_LETTERS.items()})
# Kiwi's tags for nouns, roots, verbs and adjectives, and the verbs that are mere auxiliaries.
_KOREAN_CONTENT = ("NNG", "NNP", "XR", "VV", "VA")
_KOREAN_AUXILIARIES = {
    "하다",
    "되다",
    "있다",
    "없다",
    "같다",
    "대하다",
    "위하다",
    "통하다",
    "의하다",
}


def choose_segmenter(languages: Iterable[str], sample: Sequence[str] = ()) -> str:
    """jieba for simplified Chinese alone, ICU for any other language without spaces."""
    unspaced = UNSPACED_LANGUAGES.intersection(languages)
    if unspaced != {"chinese"}:
        return "icu" if unspaced else "pairs"
    han = "".join(run for text in sample for run in _HAN.findall(text))
    simplified = len(han.encode("gb2312", "ignore")) // 2
    return "icu" if len(han) - simplified > TRADITIONAL_SHARE * len(han) else "jieba"


@functools.cache
def segmenter_named(name: str) -> Callable[[str], list[str]]:
    """A function that cuts a run of letters into words."""
    if name == "pairs":
        return _character_pairs
    library = load(SEGMENTERS[name])
    if name == "jieba":
        return lambda run: library.cut(run) if _HAN.fullmatch(run) else _character_pairs(run)
    return functools.partial(_by_icu, library.WordBreaker)


def is_fragment(word: str) -> bool:
    """Whether a segmenter's word is only a particle or an ending."""
    return len(word) < 3 and _FRAGMENT.fullmatch(word) is not None


def _by_icu(breaker: Callable[[str, str], Iterable[str]], run: str) -> list[str]:
    for apart, whole in _WHOLE_LETTERS.items():
        run = run.replace(apart, whole)
    return [word.translate(_LETTERS_APART) for word in breaker(run, "")]


def _character_pairs(run: str) -> list[str]:
    characters = _CHARACTER.findall(run)
    return list(map(str.__add__, characters, characters[1:])) or characters


@functools.lru_cache(maxsize=1 << 17)
def korean_words(run: str) -> tuple[str, ...]:
    """The nouns and verbs in a run of Hangul, as a dictionary has them: 정부 for 정부는."""
    morphemes = _kiwi().tokenize(run)
    lemmas = (one.lemma for one in morphemes if one.tag.startswith(_KOREAN_CONTENT))
    return tuple(lemma for lemma in lemmas if lemma not in _KOREAN_AUXILIARIES)


@functools.cache
def _kiwi() -> Any:
    return load(KOREAN_ANALYSER).Kiwi(num_workers=1, load_multi_dict=False, load_typo_dict=False)
