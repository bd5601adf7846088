"""Coded documents in memory, ready for queries."""

import logging
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm.analysis.search.ranking import Hit, nearest, zero_rows
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.store.index import CodedShard
from dharm.text.documents import encodable

log = logging.getLogger("dharm")


class CodedDocuments:
    """The unit codes, ids and snippets of the documents that are searched.

    Where the number of documents is known, their codes are never held twice.
    """

    def __init__(
        self, parts: Iterable[CodedShard], topics: int, documents: int | None = None
    ) -> None:
        if documents is None:
            parts = list(parts)
            documents = sum(len(part.ids) for part in parts)
        # BLAS multiplies a few long columns by a vector twice as fast as many short rows.
        self._codes = np.empty((documents, topics), np.float32, order="F")
        ids, snippets, start = [], [], 0
        for part in parts:
            self._codes[start : start + len(part.ids)] = part.codes
            start += len(part.ids)
            ids.append(part.ids)
            snippets.append(part.snippets)
        self._ids = pa.chunked_array(ids, pa.string())
        self._snippets = pa.chunked_array(snippets, pa.string())
        self._empty = zero_rows(self._codes)
        if len(self._empty) == documents:
            log.warning("no document has a word that the model knows, so nothing can be found")

    def near(self, code: Floats, top: int) -> list[Hit]:
        """The documents nearest to a unit code. Nothing is near a code of zeros."""
        if not code.any():
            log.warning("the model knows no word of the query, so nothing is near it")
            return []
        return self._hits(*nearest(self._codes, code, top, self._empty))

    def like(self, id: str, top: int) -> list[Hit]:
        """The nearest documents that have another id."""
        rows = self._rows_of(id)
        if len(rows) > 1:
            log.warning(f"{len(rows):,} documents have the id {id!r}; searching with the first")
        code = self._codes[rows[0]]
        if not code.any():
            log.warning(f"document {id!r} has no word that the model knows, so nothing is like it")
            return []
        return self._hits(*nearest(self._codes, code, top, np.concatenate([self._empty, rows])))

    def _rows_of(self, id: str) -> np.ndarray:
        if not len(self._ids):
            raise InputError(f"--like: no document has the id {id!r}; there are no documents")
        wanted = encodable(id)  # A command line may hold any bytes.
        rows = pc.indices_nonzero(pc.equal(self._ids, wanted)).to_numpy().astype(np.intp)
        if not len(rows):
            first = ", ".join(map(repr, self._ids[:3].to_pylist()))
            raise InputError(f"--like: no document has the id {id!r}; the first ids are {first}")
        return rows

    def _hits(self, rows: np.ndarray, scores: list[float]) -> list[Hit]:
        return [
            {"id": self._ids[row].as_py(), "score": score, "snippet": self._snippets[row].as_py()}
            for row, score in zip(rows.tolist(), scores, strict=True)
        ]
