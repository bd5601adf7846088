"""What a word is: the plain rules, for one string at a time.

A store names the edition of the rules that made its words, and an edition never changes.

1. A word is a run of letters, case-folded: `GPT-4` is `gpt`, and `Straße` is `strasse`.
2. Markup and addresses go first. A word may hold digits and some marks, as in `gpt-4` and `c++`,
   and is written in small letters as its language writes them: `straße`, `ışık`, `πρόεδρος`.
"""

import functools
import re
import unicodedata
from dataclasses import dataclass

import regex

from dharm.text.markup import without_addresses, without_markup
from dharm.text.segmenters import is_fragment, korean_words, segmenter_named

EDITION = 2  # that of a new corpus
LONGEST_WORD = 64  # characters; longer runs of letters are encoded data, not words
GAP = ""  # stands where punctuation or a word was left out; no phrase reaches across it
_JOINERS = r"\x20\t\n\r\f\v\u2010\-"  # what may part the words of a phrase

_APOSTROPHES = regex.compile("[’‘ʼ´＇]")
# Symbols go before NFKC, which would join "Java™" into "javatm". U+200B is a space of no width.
_SEPARATORS = regex.compile(r"[\p{So}\u200b]")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u0640]")
_FOOTNOTES = regex.compile("[¹²³⁰⁴-⁹]")
_FINAL_SIGMA = regex.compile(r"(?<=\p{L})σ(?![\p{L}\p{M}])")
_CAPITALS_LOSE = str.maketrans({"ß": "ss", **dict(zip("άέήίόύώΐΰ", "αεηιουωϊϋ", strict=True))})

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_RUN = rf"(?:[\p{{L}}&&[{_UNSPACED}]]\p{{M}}*)+"
_UNSPACED_WORD = regex.compile(rf"[{_UNSPACED}][{_UNSPACED}\p{{M}}]*")
_FIRST_UNSPACED = "\u0e00"  # No letter before Thai needs a segmenter.
_CLITICS = regex.compile(
    r"^(?:[cdjlmnst]|qu)'(?=\w\w\w|\w\w(?<!ll|re|ve))|(?:'(?:s|d|m|ll|re|ve))+$"
)
_ELISIONS = {
    "italian": "all|dall|dell|nell|sull|coll|un|quell|quest|nessun|senz|tutt|anch",
    "french": "jusqu|lorsqu|puisqu|quoiqu",
}
_NUMBER = regex.compile(r"[\d.'\p{M}]+(?:st|nd|rd|th|s|am|pm|er?|ème|[ao])?")

TURKISH_LETTER = regex.compile("[ıİğĞ]")
_TURKISH_SUFFIX = regex.compile(r"(?<=\w\w)['’]\p{L}+")
_WITH_CAPITAL_I = regex.compile(r"\b\w*I\w*(?:-\d)?")
# No Turkish word has ı beside a vowel, and few have it before e or i: AI, Intel, COVID-19.
_NOT_TURKISH = regex.compile(r"[aeiouAEIOU]I|I[aeiouAEIOU]|[qwxQWX\d]|^I[a-z]*[ei]")


@dataclass(frozen=True)
class WordRules:
    """A text's words are `split(prepared(text))`. The fields are explained in `Tokeniser`."""

    edition: int = 1
    min_length: int = 1
    digits: bool = False
    segmenter: str = "pairs"
    languages: tuple[str, ...] = ()
    korean: bool = False

    def prepared(self, text: str) -> str:
        """The text after those rules that need all of it. `split` never looks across a space."""
        if self.edition == 1:
            return text
        text = without_markup(text)
        if "turkish" in self.languages and self._is_turkish(text):
            text = unicodedata.normalize("NFC", without_addresses(text))
            return _WITH_CAPITAL_I.sub(_with_dotless_i, _TURKISH_SUFFIX.sub("", text))
        return text

    def split(self, text: str) -> list[str]:
        """The words of a prepared text, in order, with stop words and gaps among them."""
        text = case_folded(text) if self.edition == 1 else lower_case(without_addresses(text))
        if text.isalpha() and (text.isascii() or max(text) < _FIRST_UNSPACED):  # as most tokens are
            return [self._word(text)]
        pattern = (
            _first_pattern(self.digits) if self.edition == 1 else _second_pattern(text.isascii())
        )
        words: list[str] = []
        for unspaced, word in pattern.findall(text):
            if unspaced:
                words += self._segmented(unspaced)
            elif not word:
                words.append(GAP)
            elif self.korean and "가" <= word[0] <= "힣" and 1 < len(word) <= LONGEST_WORD:
                words += (*korean_words(word), GAP)
            else:
                words.append(self._word(word))
        return words

    def _word(self, word: str) -> str:
        """Without its clitics, or a gap if it is too short, too long or a number."""
        if "'" in word:
            word = word.removesuffix("'s") if self.edition > 1 else word  # Dell's is no elision.
            word = _CLITICS.sub("", _elision_pattern(self.languages).sub("", word))
        if self.edition > 1 and word and not word.isalpha():
            if word[0].isdigit() and not self.digits and _NUMBER.fullmatch(word):
                return GAP
            if word[1:2] == "." and word[-1].isalpha() and word[0].isalpha():
                word += "."  # `U.S` is `U.S.`
        # In scripts without case, such as Hangul or Devanagari, two characters make a full word.
        shortest = self.min_length if word.isascii() or word.islower() else min(self.min_length, 2)
        return word if shortest <= len(word) - word.count("'") <= LONGEST_WORD else GAP

    def _segmented(self, run: str) -> list[str]:
        words = segmenter_named(self.segmenter)(run)
        if self.segmenter == "pairs" or self.min_length == 1:
            return words
        return [GAP if is_fragment(word) or len(word) > LONGEST_WORD else word for word in words]

    def _is_turkish(self, text: str) -> bool:
        return self.languages == ("turkish",) or TURKISH_LETTER.search(text) is not None


def case_folded(text: str) -> str:
    """One spelling for all that differs only in case, width, composition or apostrophe."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", _tidied(text).casefold().replace("i\u0307", "i"))


def lower_case(text: str) -> str:
    """Like `case_folded`, but ß stays, and sigma has its final form at the end of a word."""
    if text.isascii():
        return text.lower()
    text = _tidied(_FOOTNOTES.sub(",", text)).lower().replace("i\u0307", "i").replace("\u2010", "-")
    if "σ" in text or "ς" in text:
        text = _FINAL_SIGMA.sub("ς", text.replace("ς", "σ"))
    return unicodedata.normalize("NFKC", text)


def as_from_capitals(text: str) -> str:
    """What lower-case text becomes if it is written in capitals and read again."""
    return text.translate(_CAPITALS_LOSE)


def is_unspaced(word: str) -> bool:
    """Whether all of it is in a script that is written without spaces."""
    return _UNSPACED_WORD.fullmatch(word) is not None


def _tidied(text: str) -> str:
    if not text.isalpha() or "ʼ" in text or "\u0640" in text:
        text = _INVISIBLE.sub("", _SEPARATORS.sub(" ", _APOSTROPHES.sub("'", text)))
    return unicodedata.normalize("NFKC", text)


def _with_dotless_i(match: "regex.Match[str]") -> str:
    word = match[0]
    return word if word.isascii() and _NOT_TURKISH.search(word) else word.replace("I", "ı")


@functools.cache
def _first_pattern(digits: bool) -> "regex.Pattern[str]":
    """Its groups are a run of an unspaced script and a word. With neither, it found a gap."""
    first = r"\p{L}\p{Nd}" if digits else r"\p{L}"
    spaced = rf"[[{first}]--[{_UNSPACED}]]"
    run = rf"{spaced}[{spaced}\p{{M}}]*"
    return regex.compile(rf"({_UNSPACED_RUN})|({run}(?:'{run})*)|[^{_JOINERS}]", regex.V1)


@functools.cache
def _second_pattern(is_ascii: bool) -> "re.Pattern[str] | regex.Pattern[str]":
    """It has the groups of `_first_pattern`. `scanning` must flag each mark that it joins.

    ASCII needs no Unicode properties, so `re` can match it, which is twice as fast.
    """
    start = "[a-z0-9]" if is_ascii else rf"[[\p{{L}}\p{{Nd}}]--[{_UNSPACED}가-힣]]"
    inner = start if is_ascii else rf"[{start}\p{{M}}]"
    run = rf"{start}{inner}*+"
    version = rf"(?:(?<=\d)\.(?=\d){run})*"
    word = rf"""
      [a-z]{{2,}}+(?!{inner}|[-'&+])                        # a plain word, found quickly
    | [가-힣]++                                             # apart, as in `AI는`
    | [a-z](?:\.[a-z](?!{inner}))++\.?                      # u.s.
    | [a-z]{{1,2}}&[a-z]{{1,2}}(?!{inner})                  # r&d
    | [a-z]++\+\+(?![a-z]) | [a-z]\#(?![a-z])               # c++, c#
    | (?:(?!(?:anti|long|mid|non|post|pre|pro)-)[a-z]{{2,}}+-(?=[a-z]{{2}}))?
      (?:[a-z]{{2,}}+|[a-z](?=-\d\d))-(?!\dd)(?=\d){run}{version}   # gpt-4, sars-cov-2, f-16
    | (?:(?<!{inner}-)[a-z]-(?=[a-z]{{2}}))?                # e-mail
      {run}(?:'{run})*{version}                             # don't, brca1, pm2.5
    """
    if is_ascii:
        return re.compile(rf"()({word})|[^{_JOINERS}]", re.VERBOSE | re.ASCII)
    return regex.compile(rf"({_UNSPACED_RUN})|({word})|[^{_JOINERS}]", regex.V1 | regex.VERBOSE)


@functools.cache
def _elision_pattern(languages: tuple[str, ...]) -> "regex.Pattern[str]":
    prefixes = [_ELISIONS[language] for language in languages if language in _ELISIONS]
    return regex.compile(f"^(?:{'|'.join(prefixes)})'")
