"""A model's words, each coded as a document that holds it alone."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dharm.analysis.search.ranking import Cosine, DocumentVectors, Hit, inverse_lengths, rank
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit


class CodedWords:
    """The codes of the words that are searched."""

    def __init__(self, model: TopicModel) -> None:
        self._words = model.words
        alone = sp.eye_array(len(self._words), dtype=np.float32, format="csr")
        codes = model.coder().for_comparing()(model.features.batch_of_matrix(alone, model.main))
        is_seen = model.layout.blocks[model.main].frequency > 0
        self._codes = DocumentVectors(codes, inverse_lengths(codes) * is_seen)

    def near(self, states: NDArray[np.integer], top: int) -> list[Hit]:
        """The other words that are nearest to the mean of these. Unused words are near nothing."""
        codes, scales = self._codes
        if not scales[states].any():
            return []
        query, others = unit(scales[None, states] @ codes[states])[0], np.ones(len(codes), np.bool_)
        others[states] = False
        rows, scores = rank(None, [Cosine(self._codes, query)], others, top)
        words = self._words.take(rows).to_pylist()
        return [{"word": word, "score": score} for word, score in zip(words, scores, strict=True)]
