"""What a word is: the plain rules, for one string at a time."""

import unicodedata

import regex

LONGEST_WORD = 64  # characters; longer runs of letters are encoded data, not words

_APOSTROPHES = regex.compile("[’‘ʼ´＇]")
# Symbols go before NFKC, which would join "Java™" into "javatm". U+200B is a space of no width.
_SEPARATORS = regex.compile(r"[\p{So}\u200b]")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u0640]")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_CHARACTER = regex.compile(r"\P{M}\p{M}*")
_CLITICS = regex.compile(
    r"^(?:[cdjlmnst]|qu)'(?=\w\w\w|\w\w(?<!ll|re|ve))|(?:'(?:s|d|m|ll|re|ve))+$"
)


def _word_pattern(first: str) -> "regex.Pattern[str]":
    spaced = rf"[[{first}]--[{_UNSPACED}]]"
    run = rf"{spaced}[{spaced}\p{{M}}]*"
    return regex.compile(rf"((?:[\p{{L}}&&[{_UNSPACED}]]\p{{M}}*)+)|({run}(?:'{run})*)", regex.V1)


_WORDS = {False: _word_pattern(r"\p{L}"), True: _word_pattern(r"\p{L}\p{Nd}")}


def normalise(text: str) -> str:
    """One spelling for all that differs only in case, width, composition or apostrophe."""
    if text.isascii():
        return text.lower()
    text = _INVISIBLE.sub("", _SEPARATORS.sub(" ", _APOSTROPHES.sub("'", text)))
    folded = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFKC", folded)


def split_words(text: str, min_length: int = 1, digits: bool = False) -> list[str]:
    """The normalised words of a text, in order, stop words among them."""
    words = []
    for unspaced, word in _WORDS[digits].findall(normalise(text)):
        if unspaced:
            words += _character_pairs(unspaced)
            continue
        word = _CLITICS.sub("", word) if "'" in word else word
        # In scripts without case, such as Hangul or Devanagari, two characters make a full word.
        shortest = min_length if word.isascii() or word.islower() else min(min_length, 2)
        if shortest <= len(word) - word.count("'") <= LONGEST_WORD:
            words.append(word)
    return words


def _character_pairs(run: str) -> list[str]:
    characters = _CHARACTER.findall(run)
    return list(map(str.__add__, characters, characters[1:])) or characters
