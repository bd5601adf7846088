"""A corpus: immutable shards, and numbered manifests of which the highest says what it holds."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from dharm.errors import InputError, Overtaken
from dharm.store import locations, numbered
from dharm.store.arrays import checksum_of, read_known, write_arrays
from dharm.store.batches import Batch, BatchState
from dharm.store.home import Home
from dharm.store.locations import Location, join, locate
from dharm.store.shards import REMEDY, ShardInfo, read_deleted_ids, read_shard, read_snippets
from dharm.store.staging import create_group, kind_of, open_store, staged
from dharm.text.schema import Schema

__all__ = ["Batch", "Corpus", "ShardInfo", "open_corpus", "read_shard", "read_snippets"]


@dataclass(frozen=True)
class Corpus:
    """One version of a stored corpus. It holds no documents and is cheap to send to workers."""

    location: str
    version: int
    schema: Schema
    shards: tuple[ShardInfo, ...] = dataclasses.field(repr=False)
    batches: tuple[Batch, ...] = dataclasses.field(repr=False)
    words: int  # distinct words, or the length of a fixed vocabulary
    vocabulary_checksum: str | None = dataclasses.field(default=None, repr=False)
    # Stored, but not read: wholly deleted, or of a batch that is not in.
    absent: tuple[ShardInfo, ...] = dataclasses.field(default=(), repr=False)

    @property
    def stored(self) -> list[ShardInfo]:
        """Every shard in order, also those that readers do not see."""
        return sorted((*self.shards, *self.absent), key=lambda shard: int(shard.name))

    @property
    def rows(self) -> int:
        """The number of rows ever stored, hidden and deleted ones too."""
        return sum(shard.rows for shard in self.stored)

    def first_rows(self) -> Iterator[tuple[ShardInfo, int]]:
        """Each stored shard, with the number of its first row in the corpus."""
        stored = self.stored
        return zip(stored, itertools.accumulate((s.rows for s in stored), initial=0), strict=False)

    def batch_starts(self) -> list[int]:
        """The number of each batch's first row, and then the number of rows."""
        return list(itertools.accumulate((batch.documents for batch in self.batches), initial=0))

    @property
    def identity(self) -> str:
        """The same for two corpora if they give the same documents, wherever they lie."""
        return checksum_of([[shard.identity for shard in self.shards], self.vocabulary_checksum])

    def with_stored(self, shards: Iterable[ShardInfo], batches: Sequence[Batch]) -> "Corpus":
        """A copy with these shards and batches. No `with_` method writes; `amend` does."""
        parts: dict[bool, list[ShardInfo]] = {True: [], False: []}
        for shard in shards:
            parts[shard.documents > 0 and batches[shard.batch].state == "in"].append(shard)
        return dataclasses.replace(
            self, shards=tuple(parts[True]), absent=tuple(parts[False]), batches=tuple(batches)
        )

    def with_shards(self, changed: Iterable[ShardInfo]) -> "Corpus":
        """A copy with these in place of the stored shards of their names."""
        shards = {shard.name: shard for shard in (*self.stored, *changed)}
        return self.with_stored(shards.values(), self.batches)

    def with_note(self, batch: int, **note: Any) -> "Corpus":
        batches = list(self.batches)
        changed = msgspec.structs.replace(batches[batch].note, **note)
        batches[batch] = dataclasses.replace(batches[batch], note=changed)
        return dataclasses.replace(self, batches=tuple(batches))

    def with_state(self, batch: int, state: BatchState, **note: Any) -> "Corpus":
        batches = list(self.with_note(batch, **note).batches)
        batches[batch] = dataclasses.replace(batches[batch], state=state)
        return self.with_stored(self.stored, batches)

    @property
    def documents(self) -> int:
        return sum(shard.documents for shard in self.shards)

    @property
    def tokens(self) -> int | float:
        return sum(shard.tokens for shard in self.shards)

    @property
    def entries(self) -> int:
        return sum(shard.entries for shard in self.shards)

    def deleted_ids(self) -> set[str]:
        return {id for shard in self.stored for id in read_deleted_ids(self.location, shard)}

    def vocabulary(self) -> pa.Array | None:
        """The fixed list of words in its order, unused ones too. None if there is none."""
        if self.vocabulary_checksum is None:
            return None
        group = join(open_store(self.location, "corpus"), "vocabulary")
        return read_known(group, ["words"], self.vocabulary_checksum, remedy=REMEDY)["words"]


def open_corpus(location: Location, version: int | None = None) -> Corpus:
    """A version of the corpus at a path or URL, or of a job's home: by default the newest."""
    location = locate(location)
    if kind_of(location) == "home":
        location = Home.open(location).corpus
    content = open_store(location, "corpus")
    version = version or numbered.newest(_manifests(content)) or 1
    manifest = numbered.read(_manifests(content), version, REMEDY)
    prefix = content.removeprefix(location).lstrip("/")

    def shard(entry: dict[str, Any]) -> ShardInfo:
        lists = {name: tuple(entry.get(name, ())) for name in ("fields", "hidden", "deleted")}
        return ShardInfo(**{**entry, **lists, "path": join(prefix, entry["path"])})

    batches = msgspec.convert(manifest["batches"], list[Batch])
    schema, checksum = Schema.from_json(manifest["schema"]), manifest["vocabulary_checksum"]
    empty = Corpus(location, version, schema, (), (), manifest["words"], checksum)
    return empty.with_stored(map(shard, manifest["shards"]), batches)


def amend(changed: Corpus) -> Corpus:
    """Store a corpus with other hidden rows or states of batches as its next version."""
    _write_manifest(changed, open_store(changed.location, "corpus"))
    return dataclasses.replace(changed, version=changed.version + 1)


def change_corpus(location: Location, edit: Callable[[Corpus], Corpus]) -> Corpus:
    """Store what `edit` makes of the newest version, and again if another writer was quicker."""
    while True:
        stored = open_corpus(location)
        with contextlib.suppress(Overtaken):
            return stored if (changed := edit(stored)) == stored else amend(changed)


def _write_manifest(corpus: Corpus, content: str) -> None:
    """The one after `corpus.version`, unless another run has written it first."""
    shards = [{**vars(s), "path": s.path[s.path.rindex("shards/") :]} for s in corpus.stored]
    manifest = {
        "schema": corpus.schema.to_json(),
        "words": corpus.words,
        "vocabulary_checksum": corpus.vocabulary_checksum,
        "batches": msgspec.to_builtins(corpus.batches),
        "shards": shards,
    }
    if not numbered.create(_manifests(content), corpus.version + 1, manifest):
        raise Overtaken(
            f"{corpus.location}: another run appended meanwhile, so this one added nothing; "
            "run it again"
        )


@dataclass(frozen=True)
class BatchWriter:
    """A batch being written. Its shards go under `content`, at the paths that it hands out."""

    base: Corpus  # the version that it adds to; version 0 is empty
    content: str
    folder: str

    def shard_path(self, position: int) -> str:
        return join(self.folder, f"{len(self.base.shards) + len(self.base.absent) + position:06d}")

    def grown(self, shards: Sequence[ShardInfo], batch: Batch, words: int) -> Corpus:
        """The base with this batch, for `commit`."""
        base = self.base
        prefix = self.content.removeprefix(base.location).lstrip("/") if base.version else ""
        added = [dataclasses.replace(shard, path=join(prefix, shard.path)) for shard in shards]
        grown = base.with_stored([*base.stored, *added], [*base.batches, batch])
        return dataclasses.replace(grown, words=words)

    def commit(self, grown: Corpus) -> None:
        base = self.base
        if grown.batches[-1].state == "in" and any(one.note.files for one in base.batches):
            raise InputError(f"{base.location} belongs to a job; put the file among its `inputs`")
        if base.version:  # a new corpus is synced as a whole when it is published
            locations.sync_tree(join(self.content, self.folder))
        _write_manifest(grown, self.content)


@contextlib.contextmanager
def new_corpus(
    location: Location, schema: Schema, vocabulary: pa.Array | None, overwrite: bool = False
) -> Iterator[BatchWriter]:
    """Start a corpus, which appears when the block ends after `BatchWriter.commit`."""
    with staged(location, "corpus", overwrite) as content:
        checksum = None
        if vocabulary is not None:
            checksum = write_arrays(join(content, "vocabulary"), {"words": vocabulary})
        create_group(join(content, "shards"))
        create_group(join(content, "shards/0"))
        yield BatchWriter(
            Corpus(locate(location), 0, schema, (), (), 0, checksum), content, "shards/0"
        )


@contextlib.contextmanager
def next_batch(corpus: Corpus) -> Iterator[BatchWriter]:
    """Start an append, which readers see from `BatchWriter.commit` on."""
    content = open_store(corpus.location, "corpus")
    _remove_lost_batches(corpus, content)
    folder = f"shards/{len(corpus.batches)}-{locations.fresh_name()}"
    try:
        create_group(join(content, folder))
        yield BatchWriter(corpus, content, folder)
    except BaseException:
        # An interrupt may come just after the commit, when the shards belong to the corpus.
        manifest = locations.read_file(numbered.path_of(_manifests(content), corpus.version + 1))
        if folder.encode() not in (manifest or b""):
            locations.remove(join(content, folder))
        raise


def _remove_lost_batches(corpus: Corpus, content: str) -> None:
    """An append whose number another has taken can never be committed."""
    listed = {shard.path.split("/")[-2] for shard in corpus.stored}
    for name in locations.names_in(join(content, "shards")):
        match = re.fullmatch(r"(\d+)-[0-9a-f]+", name)
        if match and int(match[1]) < len(corpus.batches) and name not in listed:
            locations.remove(join(content, "shards", name))


def remove_old_manifests(corpus: Corpus, wanted: set[int]) -> None:
    numbered.remove_old(_manifests(open_store(corpus.location, "corpus")), wanted)


def _manifests(content: str) -> str:
    return join(content, "manifests")
