"""Categories, tags and times: from a record's value to terms, and from terms to `Counts`."""

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dharm.readers.dates import iso_date
from dharm.readers.jsonl import DECODER
from dharm.readers.records import Bag, single
from dharm.text.counting import count_entries
from dharm.text.documents import Counts, FieldKind
from dharm.text.labels import label_key, label_keys, tidy_label
from dharm.text.listed import python_list

_iso_date = functools.lru_cache(maxsize=4096)(iso_date)


def attribute_terms(kind: FieldKind, value: Any, date_order: str | None) -> list[str]:
    """The terms of one document, none if the attribute is missing."""
    if kind == "time":
        terms = [_iso_date(single(value), date_order)]
    else:
        terms = [tidy_label(single(one)) for one in (_tags(value) if kind == "tags" else [value])]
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


def _tags(value: Any) -> list[Any]:
    if isinstance(value, list | Bag):
        return value if isinstance(value, list) else value.terms
    text = single(value).strip()
    if text.startswith("[") and text.endswith("]"):
        if (listed := _list_in(text)) is not None:
            return listed
        text = text[1:-1]
    # Commas do not part tags: they stand within names, as in "LeCun, Yann".
    return re.split("[;|\n]", text)


def _list_in(text: str) -> list[Any] | None:
    """A cell that holds a list in JSON, or in Python's notation as pandas writes it."""
    with contextlib.suppress(ValueError, RecursionError):
        return list(DECODER.decode(text))
    listed = python_list(text)
    return None if listed is None else list(map(str, listed))
