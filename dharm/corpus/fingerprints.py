"""Fingerprints: about a hundred bytes of hashes for each stored row of a corpus.

They are enough to tell whether a row repeats another, is an edit of it, or is unrelated.
"""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm import tuning
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus
from dharm.store.shards import ShardInfo, read_provenance, read_shard, read_snippets
from dharm.text.counting import content_hash, hash_strings, pool_counts
from dharm.text.documents import Counts

Fingerprints = NDArray[Any]  # of the type FINGERPRINT
Hashes = NDArray[np.uint64]

SKETCH_BINS = 32
EMPTY_BIN = 0xFFFF

FINGERPRINT = np.dtype(
    [
        ("row", np.int64),  # its number among all rows that the corpus has stored
        ("has_provenance", np.bool_),  # whether the next three are known
        ("file", np.uint64),  # as in `Provenance`, like the next two
        ("text", np.uint64),
        ("blanks", np.uint8),
        ("id", np.uint64),  # a hash
        ("has_id", np.bool_),  # whether the input gave the id
        ("may_have_id", np.bool_),  # without provenance, the input may have given a row's number
        ("id_is_list", np.bool_),  # as in "yield; drought"
        ("id_has_number", np.bool_),  # whether the id ends in digits, as "row-7" does
        ("id_number", np.int64),  # the 7
        ("id_has_prefix", np.bool_),  # whether anything comes before them
        ("id_prefix", np.uint64),  # a hash of the "row-"
        ("words", np.uint64),  # the content hash
        ("stored", np.uint64),  # a hash of all fields and the snippet
        ("length", np.int32),  # distinct words
        ("sketch", np.uint16, SKETCH_BINS),  # one-permutation MinHash of its words
        ("usual", np.float32),  # the mean likeness of neighbours in its shard
        ("deleted", np.bool_),
    ]
)


class Wanted(NamedTuple):
    """Asks for the rows that have one of these ids or one of these content hashes."""

    ids: Hashes
    words: Hashes


def read_fingerprints(
    corpus: Corpus, batches: Collection[int], cluster: Cluster, wanted: Wanted | None = None
) -> Fingerprints:
    """The fingerprints of the stored rows of these batches, hidden ones too, in order."""
    tasks = [
        (shard, first, corpus.batches[shard.batch].note.provenance)
        for shard, first in corpus.first_rows()
        if shard.batch in batches
    ]
    content = [field.name for field in corpus.schema.content_fields]
    parts = cluster.map(partial(_of_shard, corpus.location, content, wanted), tasks)
    return np.concatenate([np.zeros(0, FINGERPRINT), *parts])


def _of_shard(
    location: str, content: list[str], wanted: Wanted | None, task: tuple[ShardInfo, int, bool]
) -> Fingerprints:
    shard, first, has_provenance = task
    whole, prints = shard.whole(), np.zeros(shard.rows, FINGERPRINT)
    bare = read_shard(location, whole, fields=())
    prints["row"] = first + np.arange(shard.rows)
    prints["id"], prints["words"] = hash_strings(bare.ids), bare.content_hash
    chosen = np.ones(shard.rows, np.bool_)
    if wanted is not None:
        chosen = np.isin(prints["id"], wanted.ids) | np.isin(prints["words"], wanted.words)
        if not chosen.any():
            return prints[:0].copy()
    if has_provenance:
        for name, values in read_provenance(location, shard)._asdict().items():
            prints[name] = values
    else:
        numbers = pa.array(prints["row"]).cast(bare.ids.type)
        prints["has_id"] = pc.not_equal(bare.ids, numbers).to_numpy(zero_copy_only=False)
    prints["has_provenance"] = has_provenance
    prints["may_have_id"] = prints["has_id"] | (not has_provenance)
    _describe_ids(prints, bare.ids)
    fields = read_shard(location, whole, ids=False).fields
    snippets = read_snippets(location, whole)
    hashes = [content_hash([counts]) for counts in fields.values()]
    prints["stored"] = combined(*hashes, *([] if snippets is None else [hash_strings(snippets)]))
    _describe_words(prints, pool_counts([fields[name] for name in content]))
    prints["deleted"][list(shard.deleted)] = True
    return prints[chosen]


def _describe_ids(prints: Fingerprints, ids: pa.Array) -> None:
    prints["id_is_list"] = pc.match_substring(ids, ";").to_numpy(zero_copy_only=False)
    parts = pc.extract_regex(ids, r"^(?P<prefix>.*?)(?P<number>[0-9]{1,15})$").flatten()
    prefixes = parts[0].fill_null("")
    prints["id_has_number"] = parts[1].is_valid().to_numpy(zero_copy_only=False)
    prints["id_number"] = parts[1].cast(pa.int64()).fill_null(0).to_numpy()
    prints["id_has_prefix"] = pc.binary_length(prefixes).to_numpy() > 0
    prints["id_prefix"] = hash_strings(prefixes)


def _describe_words(prints: Fingerprints, counts: Counts) -> None:
    prints["length"] = np.diff(counts.indptr)
    hashes = hash_strings(counts.terms)
    bins, values = (hashes % SKETCH_BINS).astype(np.intp), (hashes >> 49).astype(np.uint16)
    starts = np.repeat(np.arange(len(prints)) * SKETCH_BINS, prints["length"])
    sketches = np.full(len(prints) * SKETCH_BINS, EMPTY_BIN, np.uint16)
    np.minimum.at(sketches, starts + bins[counts.indices], values[counts.indices])
    prints["sketch"] = sketches.reshape(-1, SKETCH_BINS)
    if len(prints) > 1:
        prints["usual"] = _likeness(prints["sketch"][1:], prints["sketch"][:-1]).mean()


def _likeness(first: NDArray[np.uint16], second: NDArray[np.uint16]) -> NDArray[np.float64]:
    """About the Jaccard index of each pair's words."""
    used = (first != EMPTY_BIN) | (second != EMPTY_BIN)
    return ((first == second) & used).sum(axis=1) / np.maximum(used.sum(axis=1), 1)


def resemble(first: Fingerprints, second: Fingerprints) -> NDArray[np.bool_]:
    """Whether each pair looks like two revisions of one text, beyond a shared template."""
    usual = np.maximum(first["usual"], second["usual"])
    return _likeness(first["sketch"], second["sketch"]) > usual + tuning.ids.edit_likeness * (
        1 - usual
    )


def combined(*columns: NDArray[Any]) -> Hashes:
    """One hash of each row of these columns of hashes or whole numbers."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        total = (total ^ (total >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        total += column.astype(np.uint64)
    return total


def record_hashes(prints: Fingerprints) -> Hashes:
    """Hashes that are equal for rows with equal content, whatever their ids.

    The raw text is compared too, unless one of the rows was stored without its hash.
    """
    unknown = np.isin(prints["stored"], prints["stored"][~prints["has_provenance"]])
    return combined(prints["stored"], prints["text"] * ~unknown)
