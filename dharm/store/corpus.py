"""A corpus: immutable shards, and numbered manifests of which the highest says what it holds."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dharm.errors import DharmError, InputError
from dharm.formats.schema import Schema
from dharm.store import locations
from dharm.store.arrays import checksum_of, read_known, write_arrays
from dharm.store.locations import Location, join, locate
from dharm.store.shards import REMEDY, ShardInfo, read_shard, read_snippets
from dharm.store.staging import create_group, open_store, staged

__all__ = ["Batch", "Corpus", "ShardInfo", "open_corpus", "read_shard", "read_snippets"]


@dataclass(frozen=True)
class Batch:
    """What one ingest or append added."""

    number: int
    inputs: tuple[tuple[str, int], ...]  # each input's name and size in bytes
    documents: int
    empty: int  # documents without a word
    repeated_ids: int  # documents whose id an earlier one of the corpus has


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

    @property
    def documents(self) -> int:
        return sum(shard.documents for shard in self.shards)

    @property
    def tokens(self) -> int | float:
        return sum(shard.tokens for shard in self.shards)

    def vocabulary(self) -> pa.Array | None:
        """The fixed list of words in its order, unused ones too. None if there is none."""
        if self.vocabulary_checksum is None:
            return None
        group = join(open_store(self.location, "corpus"), "vocabulary")
        return read_known(group, ["words"], self.vocabulary_checksum, remedy=REMEDY)["words"]


def open_corpus(location: Location) -> Corpus:
    """The newest version of the corpus at a path or URL."""
    location = locate(location)
    content = open_store(location, "corpus")
    version = _newest_version(content)
    manifest = _read_manifest(_manifest_path(content, version))
    prefix = content.removeprefix(location).lstrip("/")
    return Corpus(
        location=location,
        version=version,
        schema=Schema.from_json(manifest["schema"]),
        shards=tuple(
            ShardInfo(**{**s, "path": join(prefix, s["path"]), "fields": tuple(s["fields"])})
            for s in manifest["shards"]
        ),
        batches=tuple(
            Batch(**{**batch, "inputs": tuple(map(tuple, batch["inputs"]))})
            for batch in manifest["batches"]
        ),
        words=manifest["words"],
        vocabulary_checksum=manifest["vocabulary_checksum"],
    )


@dataclass(frozen=True)
class Draft:
    """A batch being written. Its shards go under `content`, at the paths that it hands out."""

    base: Corpus  # the version that it adds to; version 0 is empty
    content: str
    folder: str

    def shard_path(self, position: int) -> str:
        return join(self.folder, f"{len(self.base.shards) + position:06d}")

    def commit(self, shards: Sequence[ShardInfo], batch: Batch, words: int) -> None:
        """Write the next manifest, unless another run has written it first."""
        base = self.base
        if base.version:  # a new corpus is synced as a whole when it is published
            locations.sync_tree(join(self.content, self.folder))
        prefix = join(self.content.removeprefix(base.location).lstrip("/"), "shards/")
        old = [{**vars(s), "path": "shards/" + s.path.removeprefix(prefix)} for s in base.shards]
        manifest = {
            "schema": base.schema.to_json(),
            "words": words,
            "vocabulary_checksum": base.vocabulary_checksum,
            "batches": [vars(one) for one in (*base.batches, batch)],
            "shards": [*old, *map(vars, shards)],
        }
        text = json.dumps({**manifest, "checksum": checksum_of(manifest)})
        if not locations.create_file(_manifest_path(self.content, base.version + 1), text.encode()):
            raise DharmError(
                f"{base.location}: another run appended meanwhile, so this one added nothing; "
                "run it again"
            )


@contextlib.contextmanager
def new_corpus(
    location: Location, schema: Schema, vocabulary: pa.Array | None, overwrite: bool = False
) -> Iterator[Draft]:
    """Start a corpus, which appears when the block ends after `Draft.commit`."""
    with staged(location, "corpus", overwrite) as content:
        checksum = None
        if vocabulary is not None:
            checksum = write_arrays(join(content, "vocabulary"), {"words": vocabulary})
        create_group(join(content, "shards"))
        create_group(join(content, "shards/0"))
        yield Draft(Corpus(locate(location), 0, schema, (), (), 0, checksum), content, "shards/0")


@contextlib.contextmanager
def next_batch(corpus: Corpus) -> Iterator[Draft]:
    """Start an append, which readers see from `Draft.commit` on."""
    content = open_store(corpus.location, "corpus")
    _remove_lost_batches(corpus, content)
    folder = f"shards/{len(corpus.batches)}-{locations.fresh_name()}"
    try:
        create_group(join(content, folder))
        yield Draft(corpus, content, folder)
    except BaseException:
        # An interrupt may come just after the commit, when the shards belong to the corpus.
        manifest = locations.read_file(_manifest_path(content, corpus.version + 1))
        if folder.encode() not in (manifest or b""):
            locations.remove(join(content, folder))
        raise


def _remove_lost_batches(corpus: Corpus, content: str) -> None:
    """An append whose number another has taken can never be committed."""
    listed = {shard.path.split("/")[-2] for shard in corpus.shards}
    for name in locations.names_in(join(content, "shards")):
        match = re.fullmatch(r"(\d+)-[0-9a-f]+", name)
        if match and int(match[1]) < len(corpus.batches) and name not in listed:
            locations.remove(join(content, "shards", name))


def _manifest_path(content: str, version: int) -> str:
    return join(content, f"manifests/{version:06d}.json")


def _newest_version(content: str) -> int:
    names = locations.names_in(join(content, "manifests"))
    return max((int(name[:-5]) for name in names if re.fullmatch(r"\d+\.json", name)), default=1)


def _read_manifest(path: str) -> dict[str, Any]:
    content = locations.read_file(path)
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        manifest: dict[str, Any] = json.loads(content or b"")
        if manifest.pop("checksum") == checksum_of(manifest):
            return manifest
    raise InputError(f"{path} is {'missing' if content is None else 'damaged'}; {REMEDY}")
