"""Find words that come in lockstep: a text that has been pasted onto many documents.

The words of a true subject come in ever-changing mixtures. Those of spam come all together or not
at all, which makes them the easiest words to predict: a model gains by giving them a topic.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning

MOST_WORDS = 2000  # Only the commonest are compared.


class PastedText(NamedTuple):
    columns: NDArray[np.intp]  # its words, the commonest first
    rows: NDArray[np.intp]  # the documents that have most of them


def find_pasted_texts(counts: Any) -> Iterator[PastedText]:
    """`counts` is a SciPy CSR array of (distinct documents, suspect words)."""
    present = (counts > 0).astype(np.float32)
    documents = present.sum(axis=0)
    order = np.argsort(-documents, kind="stable")[:MOST_WORDS]
    order = order[documents[order] >= tuning.themes.lockstep_documents]
    present, documents = present[:, order], documents[order]
    both = (present.T @ present).toarray()
    together = both >= tuning.themes.lockstep * (documents[:, None] + documents - both)
    free = np.ones(len(order), np.bool_)
    for word in np.flatnonzero(together.sum(axis=1) >= tuning.themes.lockstep_words):
        if (own := together[word] & free).sum() >= tuning.themes.lockstep_words:
            free &= ~own
            rows = np.flatnonzero(present @ own.astype(np.float32) > own.sum() / 2)
            yield PastedText(order[own], rows)
