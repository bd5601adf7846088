"""Keep a manifest's counts of entries and tokens exact when other rows come to show."""

from dataclasses import replace
from functools import partial

from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus
from dharm.store.shards import ShardInfo, content_size, read_shard
from dharm.text.schema import Schema


def recounted(corpus: Corpus, changed: list[ShardInfo], cluster: Cluster) -> Corpus:
    """The corpus with these shards in place, and their counts exact. It is not stored yet."""
    if changed and not corpus.schema.fixed_vocabulary:
        corpus = replace(corpus, known_words=None)
    resize = partial(_resized, corpus.location, corpus.schema)
    return corpus.with_shards(cluster.map(resize, changed))


def _resized(location: str, schema: Schema, shard: ShardInfo) -> ShardInfo:
    if not shard.documents:
        return shard
    content = [field.name for field in schema.content_fields]
    return replace(shard, **content_size(read_shard(location, shard, content, ids=False), schema))
