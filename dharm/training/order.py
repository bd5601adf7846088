"""Whether a corpus's order follows its subjects, as when it is sorted by label or by source."""

import numpy as np

from dharm import tuning
from dharm.kernels.rows import Minibatch, side_by_side
from dharm.model.layout import Layout


def is_sorted_by_subject(sample: Minibatch, layout: Layout) -> bool:
    """Whether documents that follow one another in a sample are more alike than any two are."""
    return bool(sample) and _likeness(sample, layout) > tuning.steps.sorted_likeness


def _likeness(sample: Minibatch, layout: Layout) -> float:
    """The mean TF-IDF cosine of neighbours, as a multiple of the mean over all pairs."""
    rows = side_by_side([sample[b] for b in layout.content])
    frequency, document = layout.frequency(), np.repeat(np.arange(rows.size), rows.lengths())
    values = rows.data * np.log1p(frequency.max() / np.maximum(frequency[rows.indices], 1))
    values /= np.sqrt(np.bincount(document, values**2))[document]
    # By word and then by document, so that a word which two neighbours share comes twice in a row.
    order = np.argsort(rows.indices, kind="stable")
    word, document, values = rows.indices[order], document[order], values[order]
    shared = (np.diff(word) == 0) & (np.diff(document) == 1)
    neighbours = values[:-1][shared] @ values[1:][shared]
    pairs = (np.square(np.bincount(word, values)).sum() - values @ values) / 2
    return float(neighbours / pairs * rows.size / 2) if neighbours else 0.0
