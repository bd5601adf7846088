"""Categories, tags and times: from a record's value to terms, and from terms to `Counts`."""

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import regex

from dharm.readers.dates import iso_date
from dharm.readers.json_stream import DECODER
from dharm.readers.records import Cell
from dharm.readers.rows import Bag, as_text
from dharm.text.counting import count_entries
from dharm.text.documents import Counts, FieldKind
from dharm.text.labels import label_key, label_keys, tidy_label
from dharm.text.listed import python_list

_SURNAME_AND_INITIALS = regex.compile(r"[^;|\n]{2,60} (-?\p{Lu}\.?){1,4}( Jr\.?)?")
_iso_date = functools.lru_cache(maxsize=4096)(iso_date)


def attribute_terms(kind: FieldKind, cell: Cell, date_order: str | None) -> list[str]:
    """The terms of one document, none if the attribute is missing."""
    if kind == "time":
        terms = [_iso_date(as_text(cell), date_order)]
    else:
        terms = [tidy_label(as_text(one)) for one in (_tags(cell) if kind == "tags" else [cell])]
    return [term for term in terms if term]


def attribute_counts(rows: Sequence[Sequence[str]]) -> Counts:
    """Ones for each row's terms. Of the spellings with one key, the first is kept."""
    columns: dict[str, int] = {}
    first: dict[str, tuple[int, str]] = {}
    for term in dict.fromkeys(term for row in rows for term in row):
        columns[term] = first.setdefault(label_key(term), (len(first), term))[0]
    distinct = [{columns[term] for term in row} for row in rows]
    return count_entries(
        len(rows),
        np.repeat(np.arange(len(rows)), np.array([len(row) for row in distinct], np.intp)),
        np.array([column for row in distinct for column in row], np.int64),
        pa.array([term for _, term in first.values()], pa.string()),
    )


def by_key(counts: Counts) -> Counts:
    """With each label's key as its term: the spelling that is kept varies between shards."""
    return replace(counts, terms=label_keys(counts.terms))


def unobserved(documents: int) -> Counts:
    nothing = np.empty(0, np.int64)
    return count_entries(documents, nothing, nothing, pa.array([], pa.string()))


def _tags(cell: Cell) -> list[Any]:
    if isinstance(cell, list | Bag):
        return cell if isinstance(cell, list) else cell.words
    text = as_text(cell).strip()
    if text.startswith("[") and text.endswith("]"):
        if (listed := _list_in(text)) is not None:
            return listed
        text = text[1:-1]
    # A comma may stand within a name, as in "LeCun, Yann". It parts only the likes of "Ng A.".
    names = text.removesuffix(", et al.").split(", ")
    is_authors = len(names) > 1 and all(map(_SURNAME_AND_INITIALS.fullmatch, names))
    return names if is_authors else re.split("[;|\n]", text)


def _list_in(text: str) -> list[Any] | None:
    """A cell that holds a list in JSON, or in Python's notation as pandas writes it."""
    with contextlib.suppress(ValueError, RecursionError):
        return list(DECODER.decode(text))
    listed = python_list(text)
    return None if listed is None else list(map(str, listed))
