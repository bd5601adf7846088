"""The languages that can be named or recognised. Importing this module is cheap."""

from dataclasses import dataclass

from dharm.errors import InputError
from dharm.options import suggest


@dataclass(frozen=True)
class Language:
    code: str  # ISO 639-1
    script: str  # as Unicode names it
    stems: bool = True  # whether Snowball has a stemmer of this name


def _written_in(script: str, stemmed: str, others: str = "") -> dict[str, Language]:
    entries = (entry.split(":") for entry in f"{stemmed} {others}".split())
    return {name: Language(code, script, f"{name}:" in stemmed) for name, code in entries}


# Within a script, the first language is assumed where the words do not tell.
LANGUAGES = {
    **_written_in(
        "Latin",
        "english:en german:de french:fr spanish:es portuguese:pt italian:it dutch:nl swedish:sv "
        "danish:da norwegian:no finnish:fi polish:pl czech:cs hungarian:hu romanian:ro turkish:tr "
        "catalan:ca indonesian:id lithuanian:lt",
        "slovak:sk croatian:hr slovenian:sl latvian:lv vietnamese:vi swahili:sw tagalog:tl",
    ),
    **_written_in("Cyrillic", "russian:ru", "ukrainian:uk bulgarian:bg"),
    **_written_in("Arabic", "arabic:ar persian:fa", "urdu:ur"),
    **_written_in("Devanagari", "hindi:hi", "marathi:mr"),
    **_written_in("Greek", "greek:el"),
    **_written_in("Armenian", "armenian:hy"),
    **_written_in("Tamil", "tamil:ta"),
    **_written_in("Hebrew", "", "hebrew:he"),
    **_written_in("Bengali", "", "bengali:bn"),
    **_written_in("Gujarati", "", "gujarati:gu"),
    **_written_in("Hangul", "", "korean:ko"),
    **_written_in("Han", "", "chinese:zh"),
    **_written_in("Hiragana", "", "japanese:ja"),
    **_written_in("Thai", "", "thai:th"),
    **_written_in("Lao", "", "lao:lo"),
    **_written_in("Khmer", "", "khmer:km"),
    **_written_in("Myanmar", "", "burmese:my"),
}
UNSPACED_LANGUAGES = frozenset({"chinese", "japanese", "thai", "lao", "khmer", "burmese"})
_NAMES = {spelling: name for name, one in LANGUAGES.items() for spelling in (name, one.code)}


def languages_in(text: str) -> tuple[str, ...]:
    """The languages in a list such as `German,fr`, or none if any part is not a language."""
    parts = [part.strip().lower() for part in text.split(",")]
    known = all(part in _NAMES for part in parts)
    return tuple(dict.fromkeys(_NAMES[part] for part in parts)) if known else ()


def named_languages(text: str) -> tuple[str, ...]:
    """The value of `--language`."""
    for part in text.split(","):
        if not languages_in(part):
            hint = suggest(part.strip().lower(), LANGUAGES)
            raise InputError(f"--language: {part.strip()!r} is not a known language; {hint}")
    return languages_in(text)
