"""What a word is: the plain rules, for one string at a time."""

import functools
import unicodedata

import regex

from dharm.text.segmenters import is_fragment, segmenter_named

LONGEST_WORD = 64  # characters; longer runs of letters are encoded data, not words
GAP = ""  # stands where punctuation or a word was left out; no phrase reaches across it
JOINERS = " \t\n\r\f\v-"  # what may part the words of a phrase

_APOSTROPHES = regex.compile("[’‘ʼ´＇]")
# Symbols go before NFKC, which would join "Java™" into "javatm". U+200B is a space of no width.
_SEPARATORS = regex.compile(r"[\p{So}\u200b]")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u0640]")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_WORD = regex.compile(rf"[{_UNSPACED}][{_UNSPACED}\p{{M}}]*")
_CLITICS = regex.compile(
    r"^(?:[cdjlmnst]|qu)'(?=\w\w\w|\w\w(?<!ll|re|ve))|(?:'(?:s|d|m|ll|re|ve))+$"
)
_ELISIONS = {
    "italian": "all|dall|dell|nell|sull|coll|un|quell|quest|nessun|senz|tutt|anch",
    "french": "jusqu|lorsqu|puisqu|quoiqu",
}


@functools.cache
def _word_pattern(digits: bool) -> "regex.Pattern[str]":
    """Its groups are a run of an unspaced script and a word. With neither, it found a gap."""
    first = r"\p{L}\p{Nd}" if digits else r"\p{L}"
    spaced = rf"[[{first}]--[{_UNSPACED}]]"
    run = rf"{spaced}[{spaced}\p{{M}}]*"
    unspaced = rf"(?:[\p{{L}}&&[{_UNSPACED}]]\p{{M}}*)+"
    return regex.compile(rf"({unspaced})|({run}(?:'{run})*)|[^\u2010{JOINERS}]", regex.V1)


@functools.cache
def _elision_pattern(languages: tuple[str, ...]) -> "regex.Pattern[str]":
    prefixes = [_ELISIONS[language] for language in languages if language in _ELISIONS]
    return regex.compile(f"^(?:{'|'.join(prefixes)})'")


def normalise(text: str) -> str:
    """One spelling for all that differs only in case, width, composition or apostrophe."""
    if text.isascii():
        return text.lower()
    text = _INVISIBLE.sub("", _SEPARATORS.sub(" ", _APOSTROPHES.sub("'", text)))
    folded = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFKC", folded)


def split_words(
    text: str,
    min_length: int = 1,
    digits: bool = False,
    segmenter: str = "pairs",
    languages: tuple[str, ...] = (),
) -> list[str]:
    """The normalised words of a text, in order, with stop words and gaps among them."""
    words = []
    for unspaced, word in _word_pattern(digits).findall(normalise(text)):
        if unspaced:
            words += _segmented(unspaced, segmenter, min_length)
            continue
        if "'" in word:
            word = _CLITICS.sub("", _elision_pattern(languages).sub("", word))
        # In scripts without case, such as Hangul or Devanagari, two characters make a full word.
        shortest = min_length if word.isascii() or word.islower() else min(min_length, 2)
        words.append(word if shortest <= len(word) - word.count("'") <= LONGEST_WORD else GAP)
    return words


def is_unspaced(word: str) -> bool:
    """Whether all of it is in a script that is written without spaces."""
    return _UNSPACED_WORD.fullmatch(word) is not None


def _segmented(run: str, segmenter: str, min_length: int) -> list[str]:
    words = segmenter_named(segmenter)(run)
    if segmenter == "pairs" or min_length == 1:
        return words
    return [GAP if is_fragment(word) or len(word) > LONGEST_WORD else word for word in words]
