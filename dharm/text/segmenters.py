"""Cut a run of letters from a script without spaces into words."""

import functools
from collections.abc import Callable, Iterable, Sequence

import regex

from dharm.text.languages import UNSPACED_LANGUAGES
from dharm.text.libraries import load

PACKAGES = {"jieba": "rjieba", "icu": "icu4py"}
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


def choose_segmenter(languages: Iterable[str], sample: Sequence[str] = ()) -> str:
    unspaced = UNSPACED_LANGUAGES.intersection(languages)
    if unspaced != {"chinese"}:
        return "icu" if unspaced else "pairs"
    han = "".join(run for text in sample for run in _HAN.findall(text))
    simplified = len(han.encode("gb2312", "ignore")) // 2
    return "icu" if len(han) - simplified > TRADITIONAL_SHARE * len(han) else "jieba"


@functools.cache
def segmenter_named(name: str) -> Callable[[str], list[str]]:
    if name == "pairs":
        return _character_pairs
    library = load(PACKAGES[name])
    if name == "jieba":
        return lambda run: library.cut(run) if _HAN.fullmatch(run) else _character_pairs(run)
    return functools.partial(_by_icu, library.WordBreaker)


def is_fragment(word: str) -> bool:
    return len(word) < 3 and _FRAGMENT.fullmatch(word) is not None


def _by_icu(breaker: Callable[[str, str], Iterable[str]], run: str) -> list[str]:
    for apart, whole in _WHOLE_LETTERS.items():
        run = run.replace(apart, whole)
    return [word.translate(_LETTERS_APART) for word in breaker(run, "")]


def _character_pairs(run: str) -> list[str]:
    characters = _CHARACTER.findall(run)
    return list(map(str.__add__, characters, characters[1:])) or characters
