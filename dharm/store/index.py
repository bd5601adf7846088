"""A search index: for each shard of a corpus, a folder of tables that are derived from it.

A table never changes, and covers hidden rows too. Its folder is named by the shard's checksum, and
its file by a checksum of all else that it depends on. So the index needs no manifest, nothing in it
is ever stale, and any number of runs may add to it. docs/formats.md describes the tables.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import xxhash

from dharm.store import locations
from dharm.store.locations import join
from dharm.store.shards import ShardInfo
from dharm.store.staging import check_in_sight, create_in_place, kind_of, open_store, staged

log = logging.getLogger("dharm")

_CHECKSUM_BYTES = 8


@dataclass(frozen=True)
class Index:
    """An opened index. It is cheap to send to workers."""

    content: str

    @classmethod
    def find(cls, location: str) -> "Index | None":
        return cls(open_store(location, "index")) if kind_of(location) == "index" else None

    @classmethod
    def create(cls, location: str) -> "Index":
        """The index at `location`. An empty one takes the place of none, or of one of format 1."""
        if (found := cls.find(location)) is None:
            create_in_place(location, "index")
        elif {"manifest", "parts"} & set(locations.names_in(found.content)):
            with staged(location, "index", overwrite=True):
                log.info(f"{location} is an index without words; making it again")
        return cls(open_store(location, "index"))

    def tables(self) -> set[tuple[str, str]]:
        """Each table's shard, by checksum, and name."""
        system, path = locations.file_system(self._segments)
        files = locations.retried(self._segments, "list", lambda: system.find(path))
        return {tuple(file.removesuffix(".arrows").split("/")[-2:]) for file in files}

    def read(self, shard: ShardInfo, name: str) -> pa.RecordBatch | None:
        """None where the table is missing or damaged."""
        if (content := locations.read_file(path := self._path(shard.checksum, name))) is None:
            return None
        stream = memoryview(content)[:-_CHECKSUM_BYTES]
        if xxhash.xxh3_64_digest(stream) != content[-_CHECKSUM_BYTES:]:
            log.warning(f"{path} is damaged, so its shard is indexed again")
            return None
        return pa.ipc.open_stream(stream).read_next_batch()

    def write(self, shard: ShardInfo, name: str, table: pa.RecordBatch) -> None:
        check_in_sight(self.content, "", "index")
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
            writer.write_batch(table)
        stream = sink.getvalue().to_pybytes()
        checked = stream + xxhash.xxh3_64_digest(stream)
        locations.replace_file(self._path(shard.checksum, name), checked)

    def keep_only(self, shards: Iterable[ShardInfo]) -> None:
        """Remove all that came from other shards, and what killed runs left of it."""
        for name in set(locations.names_in(self._segments)) - {one.checksum for one in shards}:
            locations.remove_surely(join(self._segments, name))

    def remove(self, checksum: str, name: str) -> None:
        locations.remove(self._path(checksum, name))

    @property
    def _segments(self) -> str:
        return join(self.content, "segments")

    def _path(self, checksum: str, name: str) -> str:
        return join(self._segments, checksum, f"{name}.arrows")
