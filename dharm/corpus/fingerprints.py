"""Fingerprints: about a hundred bytes of hashes for each stored row of a corpus.

They are enough to tell whether a row repeats another, is an edit of it, or is unrelated.
"""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm import tuning
from dharm.corpus.views import map_shards
from dharm.parallel.cluster import Cluster
from dharm.store import runs
from dharm.store.corpus import Corpus
from dharm.store.record import IDENTITY, RECORDED, SKETCH_BINS
from dharm.store.runs import Runs
from dharm.store.shards import ShardInfo, read_provenance, read_shard, read_snippets
from dharm.text.counting import content_hash, hash_strings, pool_counts
from dharm.text.documents import Counts

Fingerprints = NDArray[Any]  # of the type FINGERPRINT
Hashes = NDArray[np.uint64]

EMPTY_BIN = 0xFFFF

FINGERPRINT = np.dtype(
    [
        *RECORDED.descr,
        # The record of repeats needs none of the rest.
        ("file", np.uint64),  # as in `Provenance`
        ("id_is_list", np.bool_),  # as in "yield; drought"
        ("id_has_number", np.bool_),  # whether the id ends in digits, as "row-7" does
        ("id_number", np.int64),  # the 7
        ("id_has_prefix", np.bool_),  # whether anything comes before them
        ("id_prefix", np.uint64),  # a hash of the "row-"
        ("deleted", np.bool_),
    ]
)


def read_fingerprints(corpus: Corpus, serials: Runs, cluster: Cluster) -> Fingerprints:
    """The fingerprints of these rows, hidden ones too, in order, as far as they are stored."""
    shards = [shard for shard in corpus.stored if runs.common(shard.serials, serials)]
    content = [field.name for field in corpus.schema.content_fields]
    read = partial(_of_shard, corpus.location, content, serials)
    parts = map_shards(read, shards, cluster, "reading fingerprints")
    prints = np.concatenate([np.zeros(0, FINGERPRINT), *parts])
    prints["deleted"] = runs.contains(corpus.history.deleted, prints["row"])
    return prints


def as_new(serials: NDArray[np.int64]) -> NDArray[Any]:
    """The identities of rows that are each a document of their own."""
    identities = np.zeros(len(serials), IDENTITY)
    identities["document"] = identities["revision"] = identities["delivery"] = serials
    return identities


def _of_shard(location: str, content: list[str], serials: Runs, shard: ShardInfo) -> Fingerprints:
    whole, prints = shard.whole(), np.zeros(shard.rows, FINGERPRINT)
    documents, snippets = read_shard(location, whole), read_snippets(location, whole)
    prints["row"] = runs.members(shard.serials)
    prints["identity"] = as_new(prints["row"])
    prints["id"], prints["words"] = hash_strings(documents.ids), documents.content_hash
    if shard.provenance:
        for name, values in read_provenance(location, shard)._asdict().items():
            prints[name] = values
    else:
        numbers = pa.array(prints["row"]).cast(documents.ids.type)
        prints["has_id"] = pc.not_equal(documents.ids, numbers).to_numpy(zero_copy_only=False)
    prints["has_provenance"] = shard.provenance
    prints["may_have_id"] = prints["has_id"] | (not shard.provenance)
    _describe_ids(prints, documents.ids)
    hashes = [content_hash([counts]) for counts in documents.fields.values()]
    prints["stored"] = combined(*hashes, *([] if snippets is None else [hash_strings(snippets)]))
    _describe_words(prints, pool_counts([documents.fields[name] for name in content]))
    return prints[runs.contains(serials, prints["row"])]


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


def occurrence(keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.intp)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


def record_hashes(prints: Fingerprints) -> Hashes:
    """Hashes that are equal for rows with equal content, whatever their ids.

    The raw text is compared too, unless one of the rows was stored without its hash.
    """
    unknown = np.isin(prints["stored"], prints["stored"][~prints["has_provenance"]])
    return combined(prints["stored"], prints["text"] * ~unknown)
