"""Search by topics: a document's direction among the hidden units, and what follows from it.

A direction is one sparse product with the model's encoder. Codes follow from it, and tell broad
subjects apart. Whitened, it also keeps the fine differences that a short query is about.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import xxhash

from dharm.analysis.search.ranking import DocumentVectors, inverse_lengths
from dharm.kernels.rows import Floats
from dharm.model.trained import Coder
from dharm.model.vectors import unit
from dharm.store.arrays import checksum_of
from dharm.text.documents import Documents, Vectors

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False)
class TopicSpace:
    """A model as search sees it."""

    coder: Coder  # of the kind "code"

    @property
    def units(self) -> int:
        return self.coder.layout.units

    @cached_property
    def table_name(self) -> str:
        """It has a checksum of all that directions depend on: not topics, names or the version."""
        coder = self.coder
        table = xxhash.xxh3_64_hexdigest(np.ascontiguousarray(coder.table[:, : self.units]).data)
        lexicons = [coder.features.lexicons[b] for b in coder.given]
        fields = [[lexicon.name, lexicon.kind, lexicon.terms.to_pylist()] for lexicon in lexicons]
        return f"topics-{checksum_of([table, coder.features.weighting, fields])}"

    def directions(self, documents: Documents) -> Floats:
        """(documents, units) of length 1, or zeros where no word is known."""
        coder = self.coder
        hidden = coder.layout.hidden_mean(coder.features.batch(documents), coder.table, coder.given)
        return unit(hidden[:, : self.units])

    def vectors(self, documents: Documents) -> Floats:
        """(documents, dimensions) as the wing sees them, of length 1, or zeros where none is."""
        wing = self.coder.layout.wing
        assert wing is not None
        vectors = np.zeros((len(documents), wing.states), np.float32)
        if isinstance(stored := documents.fields.get(wing.name), Vectors):
            rows = wing.visible(stored.matrix())
            vectors[rows.lengths() > 0] = unit(wing.dense(rows))
        return vectors

    def expected_vectors(self, directions: Floats) -> Floats:
        """What the model expects of documents that have none, from their words."""
        wing = self.coder.layout.wing
        assert wing is not None
        return unit(directions @ self.coder.table[wing.span, : self.units].T)

    def table(self, documents: Documents) -> pa.RecordBatch:
        values = self.directions(documents).ravel()
        return pa.record_batch({"direction": pa.FixedSizeListArray.from_arrays(values, self.units)})

    def directions_in(self, table: pa.RecordBatch) -> Floats:
        return table["direction"].values.to_numpy().reshape(-1, self.units)

    def codes(self, directions: Floats) -> Floats:
        """(documents, topics)"""
        axes, grouping = self.coder.coding.axes, self.coder.coding.grouping
        codes = axes.codes(directions) if axes else directions
        return grouping.codes(codes) if grouping else codes

    def topic_codes(self, directions: Floats, column: int) -> Floats:
        """(documents, 1) one column of the codes."""
        axes, grouping = self.coder.coding.axes, self.coder.coding.grouping
        parts = (
            np.flatnonzero(grouping.owners == grouping.ids[column]) if grouping else np.r_[column]
        )
        codes = axes.take(parts).codes(directions) if axes else directions[:, parts]
        return codes.sum(axis=1, keepdims=True) / np.float32(np.sqrt(len(parts)))

    @cached_property
    def whitening(self) -> Floats:
        axes = self.coder.coding.axes
        return axes.member_whitening if axes else np.eye(self.units, dtype=np.float32)

    def code_rows(self, directions: Floats) -> DocumentVectors:
        # BLAS multiplies a few long columns by a vector twice as fast as many short rows.
        codes = np.empty((len(directions), self.coder.columns), np.float32, order="F")
        for span in spans(len(directions)):
            codes[span] = self.codes(directions[span])
        return DocumentVectors(codes, inverse_lengths(codes))

    def whitened_rows(self, directions: Floats) -> DocumentVectors:
        """To be compared with `whitened_query`. They share the directions' memory."""
        scales = np.empty(len(directions), np.float32)
        for span in spans(len(directions)):
            scales[span] = inverse_lengths(directions[span] @ self.whitening)
        return DocumentVectors(directions, scales)

    def whitened_query(self, direction: Floats, examples: Floats, weights: Floats) -> Floats:
        """Half way from a text's direction to the weighted mean of some others, as in Rocchio."""
        own, *_ = whitened = unit(np.vstack([direction, examples]) @ self.whitening)
        return self.whitening @ unit(own + unit(weights[None] @ whitened[1:]))[0]


def spans(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]
