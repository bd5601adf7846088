"""The libraries that find words in scripts without spaces, in Korean, and that stem them.

Their dictionaries decide what a word is, so a tokeniser stores their versions.
"""

import functools
import importlib
import importlib.util
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import metadata
from types import ModuleType
from typing import Any

import regex

from dharm.errors import InputError
from dharm.text.languages import LANGUAGES, UNSPACED_LANGUAGES

log = logging.getLogger("dharm")

SEGMENTERS = {"jieba": "rjieba", "icu": "icu4py"}  # the package of each
STEMMER = "PyStemmer"
KOREAN_ANALYSER = "kiwipiepy"
_MODULES = {"icu4py": "icu4py.breakers", STEMMER: "Stemmer"}

MOST_FORMS = 50_000  # words that a tokeniser stores to spell others by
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


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def load(package: str) -> ModuleType:
    try:
        return importlib.import_module(_MODULES.get(package, package))
    except ImportError as error:
        raise InputError(
            f"these words are made by the package {package}, which cannot be loaded ({error}); "
            f"run `pip install {package}`, on the workers too"
        ) from error


@functools.cache
def installed_version(package: str) -> str:
    load(package)
    return metadata.version(package)


@functools.cache
def check_version(package: str, stored: str) -> None:
    """Warns once in a process."""
    if (installed := installed_version(package)) != stored:
        log.warning(
            f"the stored words were made by {package} {stored}, and {installed} is installed, so "
            f"a few new words may differ; `pip install {package}=={stored}` rules that out"
        )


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
