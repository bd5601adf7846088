"""The terms of many texts, in the order in which they stand."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.text.words import GAP


@dataclass(frozen=True)
class Sequences:
    indptr: NDArray[np.int64]  # (documents + 1,)
    ids: NDArray[np.int32]  # (tokens,) positions in `terms`, or -1 for a gap
    terms: pa.Array  # distinct strings

    @classmethod
    def of(cls, documents: Iterable[list[str]]) -> "Sequences":
        lists = pa.array(documents, pa.list_(pa.string()))
        terms, ids = numbered(lists.flatten())
        return cls(lists.offsets.to_numpy().astype(np.int64), ids, terms)

    @property
    def rows(self) -> NDArray[np.int32]:
        """(tokens,) the document of each."""
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=np.int32), np.diff(self.indptr))

    def renamed(self, names: pa.Array) -> "Sequences":
        """With a new name for each term. Several may get the same, and some may become gaps."""
        terms, positions = numbered(names)
        return Sequences(self.indptr, translated(self.ids, positions), terms)


def numbered(words: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct words, and the position of each word among them: -1 for a gap."""
    coded = pc.if_else(pc.equal(words, GAP), None, words).dictionary_encode()
    return coded.dictionary, coded.indices.fill_null(-1).to_numpy()


def translated(ids: NDArray[np.int32], table: NDArray[np.int32]) -> NDArray[np.int32]:
    """`table[ids]`, where -1 stays -1."""
    return np.append(table, np.int32(-1))[ids]
