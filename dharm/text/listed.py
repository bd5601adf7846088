"""Text that is tokenised already."""

import ast
import contextlib
import json
import warnings
from collections.abc import Iterable
from typing import Any

from dharm.text.documents import encodable

_LONGEST_LITERAL = 100_000  # characters; Python's parser needs much memory for each


class Listed(str):
    """A text that came as a list, and remembers its items: they may have spaces within."""

    terms: list[str]

    def __new__(cls, terms: Iterable[str]) -> "Listed":
        terms = list(terms)
        text = super().__new__(cls, " ".join(terms))
        text.terms = terms
        return text


def given_terms(text: str) -> list[str]:
    """The items of a list, or of a cell that holds one; else cut at white space."""
    items = text.terms if isinstance(text, Listed) else _items_of(text.strip())
    if items is None:
        return text.split()
    # A term takes one line in a list of words.
    return [" ".join(parts) for item in items if (parts := item.split())]


def python_list(text: str) -> list[Any] | None:
    """A list in Python's notation, as pandas writes it to a cell, with its numbers as text."""
    faults = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    if len(text) <= _LONGEST_LITERAL:
        with contextlib.suppress(*faults), warnings.catch_warnings(action="ignore"):
            items = (item for item in ast.literal_eval(text) if item is not None)
            return [str(item) if isinstance(item, int | float) else item for item in items]
    return None


def _items_of(text: str) -> list[str] | None:
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        items = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        items = python_list(text)
    if items is None or not all(isinstance(item, str) for item in items):
        return None
    return list(map(encodable, items))
