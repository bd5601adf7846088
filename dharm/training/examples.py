"""Each topic's most typical documents, which a model keeps so that it can be shown alone."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dharm.corpus.views import map_shards
from dharm.model.trained import Coder, TopicModel
from dharm.model.vectors import largest
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus, ShardInfo, read_shard, read_snippets

Examples = list[list[dict[str, Any]]]

EACH = 5
MOST_SHARDS = 8  # Spread evenly over the corpus.


def find_examples(model: TopicModel, corpus: Corpus, cluster: Cluster) -> Examples:
    """Empty where the corpus keeps no text."""
    shards = [shard for shard in corpus.shards if shard.snippets]
    shards = shards[:: max(-(-len(shards) // MOST_SHARDS), 1)]
    if not shards:
        return []
    search = partial(_best_of_shard, model.coder("shares"), corpus.location)
    by_shard = map_shards(search, shards, cluster, "finding examples")
    return [_best(found) for found in zip(*by_shard, strict=True)]


def _best_of_shard(coder: Coder, location: str, shard: ShardInfo) -> Examples:
    content = [coder.layout.blocks[b].name for b in coder.given]
    documents, snippets = read_shard(location, shard, content), read_snippets(location, shard)
    assert snippets is not None
    batch = coder.features.batch(documents)
    with single_threaded():
        shares = coder(batch)
    # A few words may point at a topic by chance, so a short document counts for less.
    lengths = np.sum([batch[b].lengths() for b in coder.layout.content], axis=0)
    typical = shares.T * np.minimum(lengths / max(float(np.median(lengths)), 1), 1)
    return [
        [
            {"id": documents.ids[row].as_py(), "snippet": snippets[row].as_py(), "score": score}
            for row in largest(scores.astype(np.float32), 2 * EACH).tolist()
            if (score := round(float(scores[row]), 4)) and shares[row].argmax() == k
        ]
        for k, scores in enumerate(typical)
    ]


def _best(found: Sequence[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    distinct: dict[str, dict[str, Any]] = {}
    for example in sorted((one for some in found for one in some), key=lambda one: -one["score"]):
        distinct.setdefault(example["snippet"], example)
    return list(distinct.values())[:EACH]
