"""The options that say how text becomes words. Importing this module is cheap."""

from dataclasses import dataclass

from dharm.errors import InputError
from dharm.options import Settings, flag, option
from dharm.text.languages import named_languages

DEFAULT_MIN_LENGTH = 2


@dataclass(frozen=True)
class WordSettings(Settings):
    language: str | None = option(
        None,
        "the language of the text, such as german or de,en; it chooses the stop words, stemmer "
        "and segmenter (default: recognised from the first documents)",
        metavar="NAME",
    )
    stop_words: str | None = option(
        None,
        "words to leave out: languages such as german,english, none, or a file "
        "(default: those of the text's language)",
        metavar="LIST",
    )
    min_length: int | None = option(
        None, f"leave out shorter words (default: {DEFAULT_MIN_LENGTH})", metavar="N", least=1
    )
    digits: bool = option(False, "count bare numbers, such as 2024, as words too")
    stem: bool = option(False, "count the forms of a word as one, spelt as the commonest of them")
    phrases: bool = option(False, "count common phrases as terms, such as neural_network")
    tokenised: bool = option(
        False, "take the terms as they are: the items of a JSON list, or text cut at white space"
    )
    segmenter: str | None = option(
        None,
        "what finds the words in scripts without spaces (default: by the language)",
        choices=("jieba", "icu", "pairs"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language is not None:
            named_languages(self.language)
        for name in ("language", "digits", "stem", "segmenter") if self.tokenised else ():
            if getattr(self, name):
                raise InputError(
                    f"--tokenised takes the terms as they are, so {flag(name)} does not apply; "
                    "leave one of them out"
                )
