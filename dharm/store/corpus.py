"""A corpus: immutable shards, and numbered manifests of which the highest says what it holds.

Every row gets the next *serial* when it is stored, and keeps it in whichever shard it comes to lie.
All that refers to a row does so by its serial.
"""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import pyarrow as pa

from dharm.errors import Overtaken
from dharm.store import locations, numbered, runs
from dharm.store.archive import ArchivePage, Batches
from dharm.store.arrays import checksum_of, read_known
from dharm.store.batches import Batch, BatchState
from dharm.store.home import Home
from dharm.store.locations import Location, join, locate
from dharm.store.record import RecordPage
from dharm.store.runs import Runs
from dharm.store.shards import REMEDY, ShardInfo, read_shard, read_snippets, stored_words
from dharm.store.staging import (
    kind_of,
    open_store,
    raise_format,
)
from dharm.text.distinct import DistinctCounter
from dharm.text.schema import Schema

__all__ = ["Batch", "Corpus", "ShardInfo", "open_corpus", "read_shard", "read_snippets"]


class History(msgspec.Struct, frozen=True):
    """What a manifest says of the rows that a corpus has had, and of its own upkeep."""

    rows: int = 0  # ever stored: the next serial
    matched: int = 0  # The record has the identities of all rows before this serial.
    deleted: Runs = ()  # the rows that a user took out, and that never come back
    unerased: Runs = ()  # those of them that a job's versions and exports may still show
    expired: int = 0  # Deliveries before this serial are too old to count,
    lapsed: Runs = ()  # and these stored rows have had no later one.
    compactions: int = 0
    reworded: bool = False  # whether an erasure has taken words from the tokeniser
    thinned_repeats: int = 0  # how many the record had left when it was last thinned
    untidy: bool = False  # whether the last compaction has yet to remove what it replaced,
    obsolete: tuple[str, ...] = ()  # such as these shards
    abandoned: tuple[str, ...] = ()  # folders of appends that were taken for dead


@dataclass(frozen=True)
class Corpus:
    """One version of a stored corpus. It holds no documents and is cheap to send to workers."""

    location: str
    content: str = field(repr=False)  # where its files are: on an object store, a folder within
    version: int
    schema: Schema
    shards: tuple[ShardInfo, ...] = field(default=(), repr=False)
    absent: tuple[ShardInfo, ...] = field(default=(), repr=False)  # stored, with every row hidden
    batches: Batches = field(default_factory=Batches, repr=False)
    record: tuple[RecordPage, ...] = field(default=(), repr=False)
    history: History = field(default_factory=History, repr=False)
    snippets: bool = field(default=False, repr=False)  # whether its first shard had them
    known_words: int | None = field(default=None, repr=False)  # `words`, if they are counted
    vocabulary_checksum: str | None = field(default=None, repr=False)
    is_laid_out: bool = field(default=False, repr=False)  # in today's format, with its schema

    @property
    def stored(self) -> list[ShardInfo]:
        """Every shard in order, also those that readers do not see."""
        return sorted((*self.shards, *self.absent), key=lambda shard: shard.serials[0])

    @property
    def rows(self) -> int:
        """The number of rows ever stored, hidden and erased ones too."""
        return self.history.rows

    @cached_property
    def serials(self) -> Runs:
        """Those of its documents. Compaction leaves them as they are."""
        return runs.joined(shard.shown_serials for shard in self.shards)

    @cached_property
    def stored_serials(self) -> Runs:
        return runs.joined(shard.serials for shard in self.stored)

    @property
    def identity(self) -> str:
        """The same for two corpora that give the same documents in the same shards."""
        return checksum_of([[shard.identity for shard in self.shards], self.vocabulary_checksum])

    @property
    def is_of_job(self) -> bool:
        return any(batch.note.files for batch in self.batches.listed)

    def with_stored(self, shards: Iterable[ShardInfo]) -> "Corpus":
        """A copy with these shards. No `with_` method writes; `amend` does."""
        ordered = sorted(shards, key=lambda shard: shard.serials[0])
        return dataclasses.replace(
            self,
            shards=tuple(shard for shard in ordered if shard.documents),
            absent=tuple(shard for shard in ordered if not shard.documents),
        )

    def with_shards(self, changed: Iterable[ShardInfo]) -> "Corpus":
        """A copy with these in place of the stored shards at their paths."""
        return self.with_stored({shard.path: shard for shard in (*self.stored, *changed)}.values())

    def with_history(self, **changes: Any) -> "Corpus":
        return dataclasses.replace(self, history=msgspec.structs.replace(self.history, **changes))

    def with_batch(self, batch: Batch) -> "Corpus":
        return dataclasses.replace(self, batches=self.batches.with_batch(batch))

    def with_note(self, batch: int, **note: Any) -> "Corpus":
        changed = msgspec.structs.replace(self.batches[batch].note, **note)
        return self.with_batch(dataclasses.replace(self.batches[batch], note=changed))

    def with_state(self, batch: int, state: BatchState, **note: Any) -> "Corpus":
        """Which rows show is left to `Visibility`."""
        changed = dataclasses.replace(self.batches[batch], state=state)
        return self.with_batch(changed).with_note(batch, **note)

    def in_content(self, path: str) -> str:
        """The path within the store, as a shard has it, of one within the content."""
        return join(self.content.removeprefix(self.location).lstrip("/"), path)

    @property
    def documents(self) -> int:
        return sum(shard.documents for shard in self.shards)

    @property
    def tokens(self) -> int | float:
        return sum(shard.tokens for shard in self.shards)

    @property
    def entries(self) -> int:
        return sum(shard.entries for shard in self.shards)

    @cached_property
    def words(self) -> int:
        """Its distinct words, or the length of a fixed vocabulary. A job counts them when asked."""
        if self.known_words is not None:
            return self.known_words
        with DistinctCounter() as words:
            for shard in self.shards:
                words.add(stored_words(self.location, self.schema, shard))
            return words.count()

    def deleted_ids(self) -> set[str]:
        """The ids of the deleted documents that are not erased yet."""
        unerased = self.history.unerased
        some = (shard.showing(unerased) for shard in self.stored if unerased)
        found = (read_shard(self.location, shard, ()).ids for shard in some if shard.documents)
        return {id for ids in found for id in ids.to_pylist()}

    def vocabulary(self) -> pa.Array | None:
        """The fixed list of words in its order, unused ones too. None if there is none."""
        if self.vocabulary_checksum is None:
            return None
        group = join(self.content, "vocabulary")
        return read_known(group, ["words"], self.vocabulary_checksum, remedy=REMEDY)["words"]


def open_corpus(location: Location, version: int | None = None) -> Corpus:
    """A version of the corpus at a path or URL, or of a job's home: by default the newest."""
    location = locate(location)
    if kind_of(location) == "home":
        location = Home.open(location).corpus
    content = open_store(location, "corpus")
    version = version or numbered.newest(_manifests(content)) or 1
    manifest = numbered.read(_manifests(content), version, REMEDY)
    if is_of_format_1 := "history" not in manifest:
        manifest = _from_format_1(manifest)
    if "schema" in manifest:
        schema = Schema.from_json(manifest["schema"])
    else:
        path = numbered.path_of(join(content, "schema"), 1)
        schema = _parsed_schema(path, locations.read_file(path))
    listed = msgspec.convert(manifest["batches"], tuple[Batch, ...])
    empty = Corpus(
        location,
        content,
        version,
        schema,
        is_laid_out=not is_of_format_1,
        batches=Batches(
            content, listed, msgspec.convert(manifest["archive"], tuple[ArchivePage, ...])
        ),
        record=msgspec.convert(manifest["record"], tuple[RecordPage, ...]),
        history=msgspec.convert(manifest["history"], History),
        snippets=manifest["snippets"],
        known_words=manifest["words"],
        vocabulary_checksum=manifest["vocabulary_checksum"],
    )
    shards = [entry | {"path": empty.in_content(entry["path"])} for entry in manifest["shards"]]
    return empty.with_stored(msgspec.convert(shards, list[ShardInfo]))


@lru_cache(2)
def _parsed_schema(path: str, content: bytes | None) -> Schema:
    """With its lists of words, a schema is far larger than a manifest, and a round opens many."""
    return Schema.from_json(numbered.parsed(path, content, REMEDY))


def as_it_lay(corpus: Corpus, identity: str) -> Corpus:
    """The same documents in the shards that had this identity before a compaction, if any did."""
    earlier = numbered.numbers_in(_manifests(corpus.content)) if corpus.history.compactions else []
    same = (open_corpus(corpus.location, version) for version in reversed(earlier))
    same = (one for one in same if one.serials == corpus.serials)
    return next((one for one in same if one.identity == identity), corpus)


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """There, serials follow from the sizes, and the rows of a batch that is out are not hidden."""
    batches, shards, deleted, rows = manifest["batches"], [], [], 0
    for entry in manifest["shards"]:
        batch, hidden = batches[entry["batch"]], tuple(entry.get("hidden", ()))
        stored = entry["documents"] + runs.size(hidden)
        size = round(entry["entries"] * stored / max(entry["documents"], 1))
        entry |= {"serials": (rows, rows + stored), "stored_entries": size}
        if batch.get("state", "in") != "in":
            entry |= {"documents": 0, "entries": 0, "tokens": 0, "hidden": (0, stored)}
        deleted += [rows + row for row in entry.get("deleted", ())]
        batch.setdefault("first", rows)
        shards.append(entry)
        rows += stored
    history = {"rows": rows, "deleted": runs.of(deleted), "unerased": runs.of(deleted)}
    added = {"history": history, "archive": [], "record": [], "snippets": shards[0]["snippets"]}
    return manifest | added


def amend(changed: Corpus) -> Corpus:
    """Store a changed corpus as its next version, unless another run has written that first."""
    shards = [{**vars(s), "path": s.path[s.path.rindex("shards/") :]} for s in changed.stored]
    manifest = {
        "words": changed.known_words,
        "vocabulary_checksum": changed.vocabulary_checksum,
        "snippets": changed.snippets,
        "history": changed.history,
        "batches": changed.batches.listed,
        "archive": changed.batches.pages,
        "record": changed.record,
        "shards": shards,
    }
    if not changed.is_laid_out:
        if changed.version:
            raise_format(changed.location)
        numbered.create(join(changed.content, "schema"), 1, changed.schema.to_json())
    version = changed.version + 1
    if not numbered.create(_manifests(changed.content), version, msgspec.to_builtins(manifest)):
        raise Overtaken(f"{changed.location}: another run has changed it meanwhile; run this again")
    return dataclasses.replace(changed, version=version, is_laid_out=True)


def change_corpus(location: Location, edit: Callable[[Corpus], Corpus]) -> Corpus:
    """Store what `edit` makes of the newest version, and again if another writer was quicker."""
    stored = open_corpus(location)
    while True:
        try:
            return stored if (changed := edit(stored)) == stored else amend(changed)
        except Overtaken:
            if (newest := open_corpus(location)).version == stored.version:
                raise
            stored = newest


def remove_old_manifests(corpus: Corpus, wanted: set[int]) -> None:
    numbered.remove_old(_manifests(corpus.content), wanted)


def redact(corpus: Corpus, schema: Schema) -> None:
    """Store a schema with fewer words, and leave in earlier manifests only which rows showed."""

    def edit(manifest: dict[str, Any]) -> dict[str, Any]:
        batches = [batch | {"inputs": [], "note": {}} for batch in manifest["batches"]]
        return {key: one for key, one in manifest.items() if key != "schema"} | {"batches": batches}

    if schema != corpus.schema:
        numbered.redact(join(corpus.content, "schema"), lambda _: schema.to_json(), before=2)
    numbered.redact(_manifests(corpus.content), edit, before=corpus.version)


def _manifests(content: str) -> str:
    return join(content, "manifests")
