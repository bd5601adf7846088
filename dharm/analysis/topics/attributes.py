"""Topics by the values of a label or tags field, of which there may be very many."""

from typing import TypedDict

import numpy as np

from dharm.analysis.topics.top_rows import commonest, leading_topics
from dharm.model import sparse
from dharm.model.trained import TopicModel

LISTED_VALUES = 250_000  # About 30 bytes each.
TOPICS_PER_VALUE = 6  # Half as many in a field of more than
FEW_VALUES = 5_000
VALUES_PER_TOPIC = 5


class Breakdown(TypedDict):
    """A field's commonest values with their leading topics, and each topic's leading values."""

    name: str
    total: int  # The field's values, listed or not.
    values: list[str]
    documents: list[int]  # For each of `values`.
    topics: list[tuple[int, ...]]  # For each of `values`, as `leading_topics` gives them.
    byTopic: list[list[tuple[str, int]]]  # (value, documents), drawn from all values.


def breakdown(model: TopicModel, b: int) -> Breakdown:
    """How the topics are spread over the values of the block `b`."""
    block, terms = model.layout.blocks[b], model.features.lexicons[b].terms
    counts = model.occurrence[block.span]
    listed = commonest(block.frequency, LISTED_VALUES)
    each = TOPICS_PER_VALUE if block.states <= FEW_VALUES else TOPICS_PER_VALUE // 2
    return {
        "name": block.name,
        "total": block.states,
        "values": terms.take(listed).to_pylist(),
        "documents": np.rint(block.frequency[listed]).astype(np.int64).tolist(),
        "topics": leading_topics(sparse.rows_summing_to(counts[listed]), each),
        "byTopic": [
            [
                (value, round(documents))
                for value, documents in zip(terms.take(rows).to_pylist(), n.tolist(), strict=True)
                if round(documents)
            ]
            for rows, n in sparse.largest_by_row(counts.T.tocsr(), VALUES_PER_TOPIC)
        ],
    }
