"""A model's words, each coded as a document that holds it alone."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dharm.analysis.search.ranking import Hit, nearest, zero_rows
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit


class CodedWords:
    """The unit codes of the words that are searched."""

    def __init__(self, model: TopicModel) -> None:
        self._words = model.words
        alone = sp.eye_array(len(self._words), dtype=np.float32, format="csr")
        self._codes = unit(model.coder()(model.features.batch_of_matrix(alone, model.main)))
        unseen = np.flatnonzero(model.layout.blocks[model.main].frequency == 0)
        self._excluded = np.union1d(unseen, zero_rows(self._codes))

    def near(self, states: NDArray[np.integer], top: int) -> list[Hit]:
        """The other words that are nearest to the mean of these. Unused words are near nothing."""
        used = np.setdiff1d(states, self._excluded)
        if not len(used):
            return []
        query = unit(self._codes[used].sum(axis=0, keepdims=True))[0]
        rows, scores = nearest(self._codes, query, top, np.concatenate([self._excluded, used]))
        words = self._words.take(rows).to_pylist()
        return [{"word": word, "score": score} for word, score in zip(words, scores, strict=True)]
