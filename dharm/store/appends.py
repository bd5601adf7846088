"""Add files to a corpus before a manifest lists them, and clear away those that none ever will."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dharm.errors import InputError, Overtaken
from dharm.store import locations
from dharm.store.arrays import write_arrays
from dharm.store.batches import Batch
from dharm.store.corpus import Corpus, amend, change_corpus, open_corpus
from dharm.store.locations import Location, is_local, join, locate
from dharm.store.shards import ShardInfo
from dharm.store.staging import (
    IDLE_SECONDS,
    create_group,
    staged,
)
from dharm.system import drafts
from dharm.text.schema import Schema


@dataclass(frozen=True)
class BatchWriter:
    """A batch being written. Its shards go under `content`, at the paths that it hands out."""

    base: Corpus  # the version that it adds to; version 0 is empty
    folder: str

    @property
    def content(self) -> str:
        return self.base.content

    def shard_path(self, position: int) -> str:
        return join(self.folder, f"{position:06d}")

    def commit(
        self,
        shards: Sequence[ShardInfo],
        batch: Batch,
        words: int | None,
        finish: Callable[[Corpus], Corpus],
    ) -> None:
        """Add the batch, and store what `finish` makes of that. Only another append prevents it.

        `words` are those of the base and the batch together, if they have been counted.
        """
        base = self.base
        if batch.state == "in" and base.is_of_job:
            raise InputError(f"{base.location} belongs to a job; put the file among its `inputs`")
        shards = [one if batch.state == "in" else one.showing(()) for one in shards if one.rows]
        if not base.version:  # A new corpus is synced as a whole when it is published.
            first = dataclasses.replace(base, snippets=shards[0].snippets)
            amend(finish(self._grown(first, shards, batch, words)))
            return
        locations.sync_tree(join(self.content, self.folder))
        added = [dataclasses.replace(shard, path=base.in_content(shard.path)) for shard in shards]
        change_corpus(
            base.location, lambda newest: finish(self._grown(newest, added, batch, words))
        )

    def _grown(
        self, newest: Corpus, shards: Sequence[ShardInfo], batch: Batch, words: int | None
    ) -> Corpus:
        base = self.base
        is_same = (newest.content, newest.rows) == (base.content, base.rows)
        if not is_same or self.folder in newest.history.abandoned:
            raise Overtaken(
                f"{base.location}: another run changed it meanwhile, so this one added nothing; "
                "run it again"
            )
        if newest.serials != base.serials and not base.schema.fixed_vocabulary:
            words = None
        grown = newest.with_stored([*newest.stored, *shards]).with_batch(batch)
        grown = grown.with_history(rows=batch.first + batch.documents, abandoned=())
        return dataclasses.replace(grown, known_words=words)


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
        empty = Corpus(locate(location), content, 0, schema, vocabulary_checksum=checksum)
        yield BatchWriter(empty, "shards/0")


@contextlib.contextmanager
def next_batch(corpus: Corpus) -> Iterator[BatchWriter]:
    """Start an append, which readers see from `BatchWriter.commit` on."""
    if not corpus.is_of_job:  # A job's compactions do this.
        remove_unlisted(corpus, "shards")
    folder = f"shards/{len(corpus.batches)}-{locations.fresh_name()}"
    try:
        create_group(join(corpus.content, folder))
        with _writing(join(corpus.content, folder)):
            yield BatchWriter(corpus, folder)
    except BaseException:
        # An interrupt may come just after the commit, when the shards belong to the corpus.
        if not any(f"{folder}/" in shard.path for shard in open_corpus(corpus.location).stored):
            locations.remove(join(corpus.content, folder))
        raise


@contextlib.contextmanager
def _writing(folder: str) -> Iterator[bool | None]:
    """Lock a folder. Yields False if another process has it, and None where that cannot be told."""
    with contextlib.ExitStack() as stack:
        is_mine = drafts.lock(Path(folder, "append"), stack) if is_local(folder) else None
        if is_mine is not False and is_local(folder):
            stack.callback(locations.remove, join(folder, ".append.lock"))
        yield is_mine


def abandoned_appends(corpus: Corpus) -> list[str]:
    """The folders of appends that seem to have been killed. Once listed, they cannot commit."""
    names = locations.names_in(join(corpus.content, "shards"))
    found = []
    for folder in (
        f"shards/{name}" for name in names if name.startswith(f"{len(corpus.batches)}-")
    ):
        with _writing(place := join(corpus.content, folder)) as is_free:
            if is_free or (is_free is None and locations.idle_seconds(place) > IDLE_SECONDS):
                found.append(folder)
    return found


def draft_name(corpus: Corpus, compacting: bool) -> str:
    """A name for a page or a folder of shards, which tells until when it may yet be committed.

    That is the next compaction, or else the next change of any kind. An append's folder has the
    bare number of its batch.
    """
    number = f"c{corpus.history.compactions}" if compacting else f"v{corpus.version}"
    return f"{number}-{locations.fresh_name()}"


def remove_unlisted(corpus: Corpus, part: str) -> None:
    """Remove what the folder `part` holds that neither this version nor any later one can list."""
    shards = [shard.path.split("/")[-2] for shard in corpus.stored]
    pages = [page.path for page in corpus.record] + [page.path for page in corpus.batches.pages]
    listed = {*shards, *(path.split("/")[-1] for path in pages)}
    reached = {"": len(corpus.batches), "c": corpus.history.compactions, "v": corpus.version}
    for name in locations.names_in(join(corpus.content, part)):
        match = re.fullmatch(r"([cv]?)(\d+)(-[0-9a-f]+)?", name)
        is_past = match and int(match[2]) < reached[match[1]]
        if (is_past or f"{part}/{name}" in corpus.history.abandoned) and name not in listed:
            locations.remove_surely(join(corpus.content, part, name))
