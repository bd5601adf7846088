"""Give records their vectors, between the reading of the input and its cutting into pieces.

Embedding is a thousand times slower than reading. So one process reads, and deals the texts out in
tasks of a few seconds, which keeps all workers busy on a corpus of any size.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, tee
from typing import Any, NamedTuple

import numpy as np
import xxhash

from dharm.corpus.pieces import TextPiece
from dharm.parallel.cluster import Cluster
from dharm.readers.attributes import by_key
from dharm.readers.formats import holds
from dharm.readers.records import Records
from dharm.readers.rows import Request, batches
from dharm.store.corpus import Corpus
from dharm.store.known_vectors import Journal, KnownVectors
from dharm.store.shards import read_shard
from dharm.system.bars import Total, tracked
from dharm.text.counting import content_hash, hash_strings
from dharm.text.embedder import Embedder, EmbedderError
from dharm.text.embedding import embed, readable_part
from dharm.text.schema import VECTORS, Schema

log = logging.getLogger("dharm")

TASK_CHARACTERS = 1 << 13
# One model's vectors of a text have a cosine near 1, and those of unrelated models one near 0.
COMPARED, LEAST_COSINE = 5, 0.5


class _TextToEmbed(NamedTuple):
    records: Records
    number: int  # within them
    key: int  # the hash of its text, as in `Provenance`
    text: str  # empty if it has a vector already, or has no text


def embedded(
    records: Iterable[Records],
    schema: Schema,
    cluster: Cluster | None,
    journal: Journal | None,
    base: Corpus | None,
    expected: Total,
) -> Iterator[Records]:
    """The same records, with a vector for each that has a text.

    None is computed that a record has itself, that is in the `journal`, or that a job's `base` has.
    """
    embedder, read, computed = schema.embedder, 0, 0
    assert embedder is not None
    known = KnownVectors(embedder, journal, base)
    rows = chain.from_iterable(_rows(some, schema, known) for some in records)
    sent, awaited = tee(batches(((0, len(row.text), row) for row in rows), TASK_CHARACTERS))
    tasks = ([row.text for row in task if row.text] for _, task in sent)
    work = partial(embed, embedder)
    results = cluster.map(work, tasks) if cluster else map(work, tasks)
    finished = zip(results, (task for _, task in awaited), strict=True)
    for vectors, task in tracked(finished, "embedding", expected, lambda one: len(one[1])):
        new = list(zip((row for row in task if row.text), vectors, strict=True))
        for row, vector in new:
            _vectors(row.records)[row.number] = vector
        if journal:
            journal.add(embedder, {row.key: vector for row, vector in new})
        read, computed = read + len(task), computed + len(new)
        yield from (row.records for row in task if row.number == len(row.records) - 1)
    if journal:
        journal.save(embedder)
    log.info(f"embedded {computed:,} of {read:,} documents with {embedder}")


def cost_over_reading(embedder: Embedder | None) -> float:
    """About how many times longer text takes with this embedder: 1,000 for one of 100 MB."""
    return 1 + embedder.size / 1e5 if embedder else 1


def _rows(records: Records, schema: Schema, known: KnownVectors) -> Iterator[_TextToEmbed]:
    """Each refers to a copy of the records, which has the vectors that are known already."""
    keys = TextPiece([records], 0, Request(schema), None).provenance([records]).text
    found, given = known.find(keys), _vectors(records)
    vectors = [v if v.any() else found.get(int(k), v) for v, k in zip(given, keys, strict=True)]
    own = replace(records, fields={**records.fields, VECTORS: [vectors]})
    for number, text in enumerate(_texts(records, schema)):
        yield _TextToEmbed(own, number, int(keys[number]), "" if vectors[number].any() else text)


def _vectors(records: Records) -> list[Any]:
    return records.fields[VECTORS][0]


def _texts(records: Records, schema: Schema) -> list[str]:
    """What the embedder gets of each record: all its columns of text, in order."""
    assert schema.embedder is not None
    if holds(records.file) != "text":
        return [""] * len(records)
    piece = TextPiece([records], 0, Request(schema), None)
    columns = [piece.values([records], field) for field in schema.word_fields]
    return [readable_part(schema.embedder, " ".join(row)) for row in zip(*columns, strict=True)]


def embedded_here(records: Records, schema: Schema, as_queries: bool) -> Records:
    """A few bare texts with their vectors, computed in this process and without a word."""
    assert schema.embedder is not None
    texts = _texts(records, schema)
    new = iter(embed(schema.embedder, list(filter(None, texts)), as_queries))
    vectors = [next(new) if t else none for t, none in zip(texts, _vectors(records), strict=True)]
    return replace(records, fields={**records.fields, VECTORS: [vectors]})


def check_given_vectors(records: Iterable[Records], schema: Schema) -> None:
    """Refuse a column of vectors that another model has made, which new ones would not match."""
    assert schema.embedder is not None
    pairs = (pair for r in records for pair in zip(_texts(r, schema), _vectors(r), strict=True))
    sample = list(islice((p for p in pairs if p[0] and p[1].any()), COMPARED))
    own = embed(schema.embedder, [text for text, _ in sample])
    cosines = [a @ b / np.linalg.norm(b) for a, (_, b) in zip(own, sample, strict=True)]
    if cosines and np.median(cosines) < LEAST_COSINE:
        raise EmbedderError(
            f"the vectors in {schema.vector_keys[0]!r} are not those of {schema.embedder}; "
            "name the model that made them with --embed, or leave out one of the two options"
        )


def checksum_without_vectors(corpus: Corpus) -> str:
    """Of the ids and the fields that the input gave, however the shards are cut."""
    digest = xxhash.xxh3_64()
    names = [
        field.name
        for field in corpus.schema.fields
        if field.kind != "vectors" and not field.is_derived
    ]
    for shard in corpus.shards:
        documents = read_shard(corpus.location, shard, names)
        hashes = [content_hash([by_key(counts)]) for counts in documents.fields.values()]
        digest.update(np.column_stack([hash_strings(documents.ids), *hashes]).tobytes())
    return digest.hexdigest()
