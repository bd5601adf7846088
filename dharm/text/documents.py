"""Documents in memory: what readers give, shards hold, and models take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# A "kept" field is a column that is only carried to an output, as it was written.
FieldKind = Literal["words", "tags", "category", "time", "vectors", "kept"]


def encodable(text: str) -> str:
    """With `?` for half a surrogate pair, which JSON and a command line can hold but UTF-8 not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


@dataclass(frozen=True)
class Counts:
    """One field of some documents, as a CSR matrix over its own list of terms.

    Every kind of field has this form. A row of words holds raw counts, a row of tags ones, and a
    row of a category or a time a single one. An empty row means that the field is unobserved.
    A row names a term at most once, and holds no zeros.
    """

    indptr: NDArray[np.int64]  # (documents + 1,)
    indices: NDArray[np.int32]  # (entries,) positions in `terms`, ascending within a row
    data: NDArray[np.float32]  # (entries,)
    terms: pa.Array  # distinct strings

    @staticmethod
    def of_texts(texts: pa.Array) -> "Counts":
        """Each text as its row's one term. An empty one is unobserved."""
        filled = pc.not_equal(texts, "").to_numpy(zero_copy_only=False)
        coded, indptr = texts.filter(filled).dictionary_encode(), np.append(0, np.cumsum(filled))
        ones = np.ones(len(coded), np.float32)
        return Counts(indptr, coded.indices.to_numpy(), ones, coded.dictionary)

    @property
    def rows(self) -> NDArray[np.intp]:
        """(entries,) the document of each."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))

    def texts(self) -> pa.Array:
        """Each row's terms with semicolons between, as tags are read. Null if it is unobserved."""
        rows = pa.LargeListArray.from_arrays(self.indptr, self.terms.take(self.indices))
        return pc.if_else(np.diff(self.indptr) > 0, pc.binary_join(rows, "; "), None)

    def take(self, rows: NDArray[np.integer]) -> "Counts":
        """These rows, with only the terms that they have."""
        lengths = np.diff(self.indptr)[rows]
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.repeat(self.indptr[rows] - indptr[:-1], lengths) + np.arange(indptr[-1])
        columns, used = self.indices[entries], np.zeros(len(self.terms), np.bool_)
        used[columns] = True
        indices = (np.cumsum(used, dtype=np.int32) - 1)[columns]
        return Counts(indptr, indices, self.data[entries], self.terms.filter(used))


class Vectors(Counts):
    """A field of embeddings. Its terms are the dimensions' numbers, from "0".

    An observed row has an entry for every dimension, in order, zeros too.
    """

    @classmethod
    def of(cls, matrix: NDArray[np.float32]) -> "Vectors":
        """From (documents, dimensions), where a row of zeros is unobserved."""
        observed, dimensions = matrix.any(axis=1), np.arange(matrix.shape[1], dtype=np.int32)
        return cls(
            indptr=np.concatenate([[0], np.cumsum(observed)]) * len(dimensions),
            indices=np.tile(dimensions, np.count_nonzero(observed)),
            data=matrix[observed].ravel(),
            terms=pa.array(dimensions).cast(pa.string()),
        )

    @classmethod
    def of_rows(cls, rows: Sequence[NDArray[np.float32]], dimensions: int) -> "Vectors":
        """An empty row is unobserved."""
        zeros = np.zeros(dimensions, np.float32)
        filled = np.array([row if len(row) else zeros for row in rows], np.float32)
        return cls.of(filled.reshape(len(rows), dimensions))

    def matrix(self) -> NDArray[np.float32]:
        """(documents, dimensions), with zeros in the unobserved rows."""
        matrix = np.zeros((len(self.indptr) - 1, len(self.terms)), np.float32)
        matrix[np.diff(self.indptr) > 0] = self.data.reshape(-1, len(self.terms))
        return matrix

    def take(self, rows: NDArray[np.integer]) -> "Vectors":
        """These rows, with all the terms."""
        return Vectors.of(self.matrix()[rows])


@dataclass(frozen=True)
class Documents:
    """A run of documents in input order."""

    ids: pa.Array  # (documents,) strings
    fields: dict[str, Counts]
    # A hash of the words and their counts alone, so that copies of a document share it.
    content_hash: NDArray[np.uint64]  # (documents,)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: NDArray[np.integer]) -> "Documents":
        fields = {name: counts.take(rows) for name, counts in self.fields.items()}
        return Documents(self.ids.take(rows), fields, self.content_hash[rows])

    def distinct(self) -> "Documents":
        """Without the copies of earlier ones."""
        return self.take(np.sort(np.unique(self.content_hash, return_index=True)[1]))


class Provenance(NamedTuple):
    """What a job keeps of each record beyond its fields, to know it when it comes again."""

    file: NDArray[np.uint64]  # a hash of its file's path
    text: NDArray[np.uint64]  # a hash of its title and texts as written, digits and all
    blanks: NDArray[np.uint8]  # how many of its columns of text are empty
    has_id: NDArray[np.bool_]  # False where its id is just its row number
