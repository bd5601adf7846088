"""Count each word's documents by language, so that a topic can be shown in each language."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex, padded_width
from dharm.kernels.simd import LANES
from dharm.model.sums import ChunkSum, Compute
from dharm.training.passes import Passes

MOST_LANGUAGES = 64  # Of a user's own category, which may have any number of values.


@dataclass(frozen=True)
class _Counting:
    """A task: for each word, its documents in each of the first so many languages."""

    words: tuple[int, ...]  # the blocks
    language: int  # the block
    start: int  # its first row
    languages: int

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        given = batch[self.language]
        documents, columns = np.flatnonzero(given.lengths()), given.indices - self.start
        marks = aligned_zeros(given.size, padded_width(self.languages))
        marks[documents[columns < self.languages], columns[columns < self.languages]] = 1
        return partial(self._compute, tuple(index.localise(batch[b]) for b in self.words), marks)

    def _compute(self, words: Minibatch, marks: Floats, table: Floats) -> ChunkSum:
        total = aligned_zeros(len(table), marks.shape[1])
        for rows in words:
            rows._replace(data=np.ones_like(rows.data)).add_transposed(marks, total)
        return ChunkSum(total)


def count_languages(passes: Passes) -> Floats | None:
    """A model's `word_languages`, of the documents that are visited."""
    layout, schema = passes.data.layout, passes.data.corpus.schema
    if (b := schema.language_position) is None:
        return None
    block = layout.blocks[b]
    task = _Counting(layout.content, b, block.start, min(block.states, MOST_LANGUAGES))
    sums = passes.over_all(task, aligned_zeros(layout.states, LANES)).values
    return sums[:, : task.languages].copy()
