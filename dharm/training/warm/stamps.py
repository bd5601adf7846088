"""Find a *stamp*: a run of words that has been pasted onto otherwise unrelated documents.

The words of a true subject come in ever-changing mixtures. Those of spam come all together or not
at all, which makes them the easiest words to predict: a model gains by giving them a topic.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LOCKSTEP = 0.8  # The Jaccard index of the documents of two words that come together.
LEAST_WORDS = 4  # Fewer in lockstep are a name, such as "Gravitational Wave Observatory".
LEAST_DOCUMENTS = 10
MOST_WORDS = 2000  # Only the commonest are compared.


class Stamp(NamedTuple):
    columns: NDArray[np.intp]  # its words, the commonest first
    rows: NDArray[np.intp]  # the documents that have most of them


def find_stamps(counts: Any) -> Iterator[Stamp]:
    """`counts` is a SciPy CSR array of (distinct documents, suspect words)."""
    present = (counts > 0).astype(np.float32)
    documents = present.sum(axis=0)
    order = np.argsort(-documents, kind="stable")[:MOST_WORDS]
    order = order[documents[order] >= LEAST_DOCUMENTS]
    present, documents = present[:, order], documents[order]
    both = (present.T @ present).toarray()
    together = both >= LOCKSTEP * (documents[:, None] + documents - both)
    free = np.ones(len(order), np.bool_)
    for word in np.flatnonzero(together.sum(axis=1) >= LEAST_WORDS):
        if (own := together[word] & free).sum() >= LEAST_WORDS:
            free &= ~own
            rows = np.flatnonzero(present @ own.astype(np.float32) > own.sum() / 2)
            yield Stamp(order[own], rows)
