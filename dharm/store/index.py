"""A corpus's codes for search, with checksums of the model and the corpus that they came from.

Each shard of the corpus has a part, which a worker writes. docs/formats.md describes the layout.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.store.arrays import checksum_of, read_arrays, read_known, write_arrays
from dharm.store.locations import Location, join
from dharm.store.staging import check_in_sight, create_group, open_store, staged

_REMEDY = "an index can be made again from its model and corpus"


class IndexOrigin(NamedTuple):
    """Checksums of the model and the corpus that an index was made from."""

    model: str
    corpus: str


class CodedShard(NamedTuple):
    """The codes of one shard's documents."""

    codes: Floats  # (documents, topics) of length 1, or zeros where no word is known
    ids: pa.Array
    snippets: pa.Array  # empty strings where none was kept


class CodedShardInfo(NamedTuple):
    """A coded shard's entry in the manifest of an index."""

    documents: int
    checksum: str


@dataclass(frozen=True)
class StoredIndex:
    """An opened index, whose codes are read one shard at a time."""

    content: str
    origin: IndexOrigin
    listed: tuple[CodedShardInfo, ...]

    def parts(self) -> Iterator[CodedShard]:
        for number, info in enumerate(self.listed):
            path = _part_path(self.content, number)
            yield CodedShard(**read_known(path, CodedShard._fields, info.checksum, remedy=_REMEDY))


def model_identity(model: TopicModel) -> str:
    """A checksum of all that a code depends on. Topics' names and the version are no part of it."""
    coder, units = model.coder(), model.layout.units
    digest = xxhash.xxh3_64(np.ascontiguousarray(coder.table[:, :units], "<f4").data)
    for array in (model.axes.code_directions, model.axes.code_offset) if model.axes else ():
        digest.update(np.ascontiguousarray(array, "<f4").data)
    if model.clusters:
        digest.update(model.grouping.owners.astype("<i8").data)
    fields = [
        [lexicon.name, lexicon.kind, lexicon.terms.to_pylist()]
        for lexicon in (model.features.lexicons[b] for b in coder.given)
    ]
    return checksum_of([digest.hexdigest(), model.topics, model.features.weighting, fields])


@contextlib.contextmanager
def new_index(location: Location) -> Iterator[str]:
    """A place for `write_part` and `write_manifest`. It then replaces any index at `location`."""
    with staged(location, "index", overwrite=True) as content:
        create_group(join(content, "parts"))
        yield content


def write_part(content: str, number: int, part: CodedShard) -> CodedShardInfo:
    check_in_sight(content, "parts", "index")
    return CodedShardInfo(len(part.ids), write_arrays(_part_path(content, number), part._asdict()))


def write_manifest(content: str, origin: IndexOrigin, listed: Sequence[CodedShardInfo]) -> None:
    facts = {**origin._asdict(), "parts": [info._asdict() for info in listed]}
    write_arrays(join(content, "manifest"), {}, facts)


def open_index(location: Location) -> StoredIndex:
    content = open_store(location, "index")
    _, facts = read_arrays(join(content, "manifest"), remedy=_REMEDY)
    listed = tuple(CodedShardInfo(**info) for info in facts["parts"])
    return StoredIndex(content, IndexOrigin(facts["model"], facts["corpus"]), listed)


def _part_path(content: str, number: int) -> str:
    return join(content, f"parts/{number:06d}")
