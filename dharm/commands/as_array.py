"""A stored corpus as a lazy Dask array, with one chunk for each shard."""

from __future__ import annotations

from typing import Any

import dask
import dask.array
import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dharm.options import public
from dharm.store.corpus import Corpus, ShardInfo, open_corpus, read_shard
from dharm.store.locations import Location
from dharm.store.shards import read_terms
from dharm.text.counting import pool_counts
from dharm.text.features import Lexicon


@public()
def as_array(corpus: Corpus | Location) -> tuple[dask.array.Array, list[str]]:
    """The raw counts of `corpus` as a Dask array of `sparse.COO` chunks, and its columns' words.

    The words are the corpus's fixed list, or else all of its words in sorted order. No count is
    read until a chunk is computed.
    """
    import sparse

    corpus = corpus if isinstance(corpus, Corpus) else open_corpus(corpus)
    fields = [field.name for field in corpus.schema.content_fields]
    words = corpus.vocabulary() or _all_words(corpus, fields)
    meta = sparse.zeros((0, len(words)), np.float32)
    shared = dask.delayed(Lexicon("", "words", words), traverse=False)
    chunks = [
        dask.array.from_delayed(
            dask.delayed(_chunk)(
                corpus.location, dask.delayed(info, traverse=False), fields, shared
            ),
            (info.documents, len(words)),
            meta=meta,
        )
        for info in corpus.shards
    ]
    whole = dask.array.concatenate(chunks) if chunks else dask.array.from_array(meta, asarray=False)
    return whole, words.to_pylist()


def _all_words(corpus: Corpus, fields: list[str]) -> pa.Array:
    words: set[str] = set()
    for info in corpus.shards:
        for field in fields:
            words.update(read_terms(corpus.location, info, field).to_pylist())
    return pa.array(sorted(words), pa.string())


def _chunk(location: str, info: ShardInfo, fields: list[str], columns: Lexicon) -> Any:
    import sparse

    from dharm.parallel.internals import keep_fill_values

    keep_fill_values()
    counts = pool_counts(list(read_shard(location, info, fields, ids=False).fields.values()))
    indices = columns.states(counts.terms)[counts.indices]
    shape = (info.documents, len(columns.terms))
    return sparse.COO.from_scipy_sparse(sp.csr_array((counts.data, indices, counts.indptr), shape))
