"""Keep a manifest's counts of entries, tokens and words exact when other rows come to show."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus
from dharm.store.shards import ShardInfo, content_size, read_shard, read_terms
from dharm.text.counting import hash_strings
from dharm.text.distinct import DistinctCounter
from dharm.text.labels import label_keys
from dharm.text.schema import Schema


def recounted(corpus: Corpus, changed: list[ShardInfo], cluster: Cluster) -> Corpus:
    """The corpus with these shards in place and every count exact. It is not stored yet."""
    resize = partial(_resized, corpus.location, corpus.schema)
    corpus = corpus.with_shards(cluster.map(resize, changed))
    if corpus.schema.fixed_vocabulary:
        return corpus
    read = partial(stored_words, corpus.location, corpus.schema)
    with DistinctCounter() as words:
        for hashes in cluster.map(read, corpus.shards):
            words.add(hashes)
        return replace(corpus, words=words.count())


def _resized(location: str, schema: Schema, shard: ShardInfo) -> ShardInfo:
    content = [field.name for field in schema.content_fields]
    return replace(shard, **content_size(read_shard(location, shard, content, ids=False), schema))


def stored_words(location: str, schema: Schema, shard: ShardInfo) -> NDArray[np.uint64]:
    return word_hashes(schema, (read_terms(location, shard, f.name) for f in schema.content_fields))


def word_hashes(schema: Schema, terms: Iterable[pa.Array]) -> NDArray[np.uint64]:
    """Hashes by which distinct words are counted. A fixed vocabulary needs none."""
    if schema.fixed_vocabulary:
        return np.empty(0, np.uint64)
    if not schema.word_fields:
        terms = map(label_keys, terms)
    return np.concatenate([hash_strings(some) for some in terms])
