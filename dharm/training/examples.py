"""Each topic's most typical documents, which a model keeps so that it can be shown alone."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.corpus.views import map_shards
from dharm.kernels.rows import Floats
from dharm.model import sparse
from dharm.model.trained import Coder, TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus, ShardInfo, read_shard, read_snippets

Examples = list[list[dict[str, Any]]]

EACH = 5
LEAST_SHARDS = 8  # Spread evenly over the corpus.
DOCUMENTS = 10_000  # that are searched in them,
DOCUMENTS_PER_TOPIC = 20  # or this many for each topic, if that is more.


class _Candidates(NamedTuple):
    topics: NDArray[np.intp]
    scores: Floats
    ids: pa.Array
    snippets: pa.Array


def find_examples(model: TopicModel, corpus: Corpus, cluster: Cluster) -> Examples:
    """Empty where the corpus keeps no text."""
    shards = [shard for shard in corpus.shards if shard.snippets]
    if not shards:
        return []
    wanted = max(DOCUMENTS, DOCUMENTS_PER_TOPIC * model.topics)
    # Many topics are small, and one may lie in a single shard.
    count = max(LEAST_SHARDS, 2 * wanted * len(shards) // corpus.documents)
    shards = shards[:: -(-len(shards) // count)]
    stride = max(sum(shard.documents for shard in shards) // wanted, 1)
    search = partial(_best_of_shard, model.coder("shares"), corpus.location, stride)
    best: list[dict[str, dict[str, Any]]] = [{} for _ in range(model.topics)]
    topics, scores, *texts = zip(
        *map_shards(search, shards, cluster, "finding examples"), strict=True
    )
    order = np.argsort(-np.concatenate(scores), kind="stable")
    columns = (
        pa.chunked_array(column).take(order).to_pylist() for column in (topics, scores, *texts)
    )
    for k, score, id, snippet in zip(*columns, strict=True):
        if len(best[k]) < EACH and (score := round(score, 4)):
            best[k].setdefault(snippet, {"id": id, "snippet": snippet, "score": score})
    return [list(distinct.values()) for distinct in best]


def _best_of_shard(coder: Coder, location: str, stride: int, shard: ShardInfo) -> _Candidates:
    """A document is a candidate only for its largest topic."""
    content = [coder.layout.blocks[b].name for b in coder.given]
    documents, snippets = read_shard(location, shard, content), read_snippets(location, shard)
    assert snippets is not None
    searched = np.arange(0, len(documents), stride)
    batch = coder.features.batch(documents.take(searched))
    with single_threaded():
        shares, hidden = coder.shares(batch)
    if grouping := coder.coding.grouping:
        shares.data += sparse.by_entry(shares, hidden) * grouping.spread[shares.indices]
    # A few words may point at a topic by chance, so a short document counts for less.
    lengths = np.sum([batch[b].lengths() for b in coder.layout.content], axis=0)
    worth = np.minimum(lengths / max(float(np.median(lengths)), 1), 1)
    typical = sparse.rows_scaled(sparse.leading(shares, 1), worth)
    best = sparse.leading(typical.T.tocsr(), 2 * EACH)
    rows, topics = searched[best.indices], sparse.by_entry(best, np.arange(coder.columns))
    return _Candidates(topics, best.data, documents.ids.take(rows), snippets.take(rows))
