"""A model's words, each coded as a document that holds it alone."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dharm.analysis.ranking import nearest, zero_rows
from dharm.model.readout import unit
from dharm.model.trained import TopicModel


class CodedWords:
    def __init__(self, model: TopicModel) -> None:
        self._words = model.words
        alone = sp.eye_array(len(self._words), dtype=np.float32, format="csr")
        self._codes = unit(model.coder()(model.features.batch_of_matrix(alone, model.main)))
        unseen = np.flatnonzero(model.layout.blocks[model.main].frequency == 0)
        self._barred = np.union1d(unseen, zero_rows(self._codes))

    def near(self, states: NDArray[np.integer], top: int) -> list[dict[str, Any]]:
        """The other words that are nearest to the mean of these. Unused words are near nothing."""
        used = np.setdiff1d(states, self._barred)
        if not len(used):
            return []
        query = unit(self._codes[used].sum(axis=0, keepdims=True))[0]
        rows, scores = nearest(self._codes, query, top, np.concatenate([self._barred, used]))
        words = self._words.take(rows).to_pylist()
        return [{"word": word, "score": score} for word, score in zip(words, scores, strict=True)]
