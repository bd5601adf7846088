"""The options that say how text becomes words. Importing this module is cheap."""

from dataclasses import dataclass

from dharm.options import Settings, option

DEFAULT_MIN_LENGTH = 3


@dataclass(frozen=True)
class WordSettings(Settings):
    stop_words: str | None = option(
        None, "words to leave out: english (the default), none, or a file", metavar="LIST"
    )
    min_length: int | None = option(
        None, f"leave out shorter words (default: {DEFAULT_MIN_LENGTH})", metavar="N", least=1
    )
    digits: bool = option(False, "count digits as letters, as in covid19 or 2024")
