"""Text that is tokenised already."""

import json
from collections.abc import Iterable


class Listed(str):
    """A text that came as a list, and remembers its items: they may have spaces within."""

    terms: list[str]

    def __new__(cls, terms: Iterable[str]) -> "Listed":
        terms = list(terms)
        text = super().__new__(cls, " ".join(terms))
        text.terms = terms
        return text


def given_terms(text: str) -> list[str]:
    """The items of a list, or of a cell that holds a JSON list; else cut at white space."""
    items = text.terms if isinstance(text, Listed) else _items_of(text.strip())
    if items is None:
        return text.split()
    # A term takes one line in a list of words.
    return [" ".join(parts) for item in items if (parts := item.split())]


def _items_of(text: str) -> list[str] | None:
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        items = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None
    if not all(isinstance(item, str) for item in items):
        return None
    return [item.encode("utf-8", "replace").decode() for item in items]
