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
DOCUMENTS = 8000  # that are searched,
DOCUMENTS_PER_TOPIC = 20  # or this many for each topic, if that is more.
LEAST_SEEN = 0.25  # If a topic has less of its due part of them,
LEAST_SHARDS = 8  # as many again are searched in at least so many shards, spread evenly.


class _Shortlist(NamedTuple):
    seen: NDArray[np.intp]  # (topics,) the documents searched, by their largest topic
    topics: NDArray[np.intp]
    scores: Floats
    ids: pa.Array
    snippets: pa.Array


def find_examples(model: TopicModel, corpus: Corpus, cluster: Cluster) -> Examples:
    """Empty where the corpus keeps no text."""
    shards = [shard for shard in corpus.shards if shard.snippets]
    if not shards:
        return []
    coder, wanted = model.coder("shares"), max(DOCUMENTS, DOCUMENTS_PER_TOPIC * model.topics)

    def searched(some: list[ShardInfo]) -> list[_Shortlist]:
        stride = max(sum(shard.documents for shard in some) // wanted, 1)
        search = partial(_best_of_shard, coder, corpus.location, stride)
        return list(map_shards(search, some, cluster, "finding examples"))

    # A part of the corpus will do, unless it is sorted by subject.
    enough = -(-wanted * len(shards) // corpus.documents)
    first = shards[:: max(len(shards) // enough, 1)]
    found = searched(first)
    seen = np.sum([part.seen for part in found], axis=0)
    if (seen < LEAST_SEEN * seen.sum() * model.shares).any():
        wider = shards[:: -(-len(shards) // max(LEAST_SHARDS, 2 * enough))]
        found += searched([shard for shard in wider if shard not in first])
    best: list[dict[str, dict[str, Any]]] = [{} for _ in range(model.topics)]
    _, topics, scores, *texts = zip(*found, strict=True)
    order = np.argsort(-np.concatenate(scores), kind="stable")
    columns = (pa.chunked_array(one).take(order).to_pylist() for one in (topics, scores, *texts))
    for k, score, id, snippet in zip(*columns, strict=True):
        if len(best[k]) < EACH and (score := round(score, 4)):
            best[k].setdefault(snippet, {"id": id, "snippet": snippet, "score": score})
    return [list(distinct.values()) for distinct in best]


def _best_of_shard(coder: Coder, location: str, stride: int, shard: ShardInfo) -> _Shortlist:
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
    seen = np.bincount(typical.indices, minlength=coder.columns)
    return _Shortlist(seen, topics, best.data, documents.ids.take(rows), snippets.take(rows))
