"""Topics by the values of a label or tags field, of which there may be very many."""

from typing import Any

import numpy as np

from dharm.model.trained import TopicModel
from dharm.report.leaders import Leaders, as_shares, leading_topics, most, slabs

LISTED_VALUES = 5_000
TOPICS_PER_VALUE = 3
VALUES_PER_TOPIC = 5
LEAST_SHARE = 0.03


def breakdown(model: TopicModel, b: int) -> dict[str, Any]:
    """The commonest values with their leading topics, and `byTopic`, which draws on all values.

    `byTopic` has, for each topic, [value, documents] for the values with most documents in it.
    """
    block, terms = model.layout.blocks[b], model.features.lexicons[b].terms
    counts = model.occurrence[block.span]
    leaders = Leaders(model.layout.topics, VALUES_PER_TOPIC)
    for slab in slabs(*counts.shape):
        leaders.offer(slab.start, counts[slab])
    listed = most(block.frequency, LISTED_VALUES)
    return {
        "name": block.name,
        "total": block.states,
        "values": terms.take(listed).to_pylist(),
        "documents": np.rint(block.frequency[listed]).astype(np.int64).tolist(),
        "topics": leading_topics(as_shares(counts[listed]), TOPICS_PER_VALUE, LEAST_SHARE),
        "byTopic": [
            [
                (value, round(documents))
                for value, documents in zip(terms.take(rows).to_pylist(), n.tolist(), strict=True)
                if round(documents)
            ]
            for rows, n in zip(leaders.rows, leaders.scores, strict=True)
        ],
    }
