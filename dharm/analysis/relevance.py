"""Which documents are relevant to a query: those with its label, one of its tags, or its time."""

import re
from dataclasses import dataclass

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from dharm.analysis.retrieval import IGNORED
from dharm.errors import InputError
from dharm.text.documents import Counts, FieldKind
from dharm.text.features import term_keys
from dharm.text.periods import YEAR, as_number

Values = list[str]  # One document's.

_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*([dwmy]?)")
_YEARS = {"": 1.0, "d": 1 / YEAR, "w": 7 / YEAR, "m": 1 / 12, "y": 1.0}
_SLACK_DAYS = {"": 1e-6, "d": 0.8, "w": 0.8, "m": 3, "y": 1.5}  # Months and years vary in length.


def parse_window(text: str) -> float:
    """The length of a span such as 30d, in the unit of plain numbers, or in years for dates."""
    if not (match := _SPAN.fullmatch(text.strip())):
        raise InputError(
            f"--window must be a number, or a span such as 30d, 6m or 3y, not {text!r}"
        )
    return float(match[1]) * _YEARS[match[2]] + _SLACK_DAYS[match[2]] / YEAR


@dataclass(frozen=True)
class Relevance:
    """The rule by which one field makes a document relevant to a query.

    It works on the field's own terms, so values that training never saw count like any other.
    """

    field: str
    kind: FieldKind
    unit: str | None = None  # Times in one such period are alike,
    window: float | None = None  # unless there is a window.

    def values(self, counts: Counts, rows: NDArray[np.intp]) -> list[Values]:
        """The field's values in these documents, as `marks` takes them."""
        keys = self._keys(counts)
        return [
            [keys[k] for k in counts.indices[counts.indptr[r] : counts.indptr[r + 1]]] for r in rows
        ]

    def marks(self, queries: list[Values], counts: Counts) -> NDArray[np.int8]:
        """(queries, documents) 1 if relevant, 0 if not, and IGNORED if the field is missing."""
        keys = self._keys(counts)
        shape = (len(counts.indptr) - 1, len(keys))
        documents = scipy.sparse.csr_array((counts.data, counts.indices, counts.indptr), shape)
        alike = _same(queries, keys) if self.window is None else _near(queries, keys, self.window)
        marks = ((alike @ documents.T).toarray() > 0).astype(np.int8)
        marks[:, np.diff(counts.indptr) == 0] = IGNORED
        return marks

    def _keys(self, counts: Counts) -> list[str]:
        terms = counts.terms
        keys: list[str] = (
            terms if self.window is not None else term_keys(terms, self.kind, self.unit)
        ).to_pylist()
        return keys


def _near(queries: list[Values], keys: list[str], window: float) -> scipy.sparse.csr_array:
    asked = np.array([as_number(values[0]) for values in queries])
    gaps = np.abs(asked[:, None] - np.array([as_number(key) for key in keys]))
    return scipy.sparse.csr_array(gaps <= window, dtype=np.float32)


def _same(queries: list[Values], keys: list[str]) -> scipy.sparse.csr_array:
    columns: dict[str, list[int]] = {}
    for column, key in enumerate(keys):
        columns.setdefault(key, []).append(column)
    pairs = [
        (q, column)
        for q, values in enumerate(queries)
        for value in filter(None, values)
        for column in columns.get(value, ())
    ]
    places = tuple(np.array(pairs, np.int64).reshape(-1, 2).T)
    return scipy.sparse.csr_array(
        (np.ones(len(pairs), np.float32), places), (len(queries), len(keys))
    )
