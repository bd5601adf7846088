"""Merge a corpus's small shards and pages, and drop the rows that nothing needs.

Everything new is written under fresh names, one manifest puts it in place, and only then is the old
removed. So a kill loses nothing, and a reader of an earlier manifest finds its rows by serial.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dharm.corpus.fingerprints import read_fingerprints
from dharm.corpus.repeats import recorded_rows, thinned, written_pages
from dharm.errors import Overtaken
from dharm.parallel.cluster import Cluster
from dharm.readers.matrices import MOST_DOCUMENTS
from dharm.store import locations, runs
from dharm.store.appends import abandoned_appends, draft_name, remove_unlisted
from dharm.store.archive import Batches, filed
from dharm.store.corpus import Corpus, change_corpus
from dharm.store.record import PAGE_ROWS, RecordPage
from dharm.store.runs import Runs
from dharm.store.shards import ShardInfo, read_copies, read_shard, read_snippets, write_shard
from dharm.store.staging import create_group
from dharm.system.bars import tracked_by
from dharm.text.counting import stacked

# A merged shard is about as large as one from an ingest, and no worker holds more than that.
MOST_ENTRIES = 1 << 19
MOST_BYTES = 1 << 24
SECONDS_PER_BYTE = 1e-7
# Unasked, so many small ones are merged at once, and a shard is rewritten if this share is waste.
FAN_IN = 8
WASTE = 0.25


@dataclass(frozen=True)
class Compaction:
    """The work to be done on one version of a corpus."""

    corpus: Corpus
    erased: Runs  # hidden rows that must leave the disk
    superseded: Runs = ()  # hidden rows that may: repeats, and what has been replaced
    thorough: bool = False  # Without it, only as much is done as keeps a round's cost flat.

    @property
    def is_due(self) -> bool:
        has_merges = self._shard_groups() or self._page_groups()
        return bool(has_merges or self.corpus.batches.is_crowded(self.thorough))

    @property
    def seconds(self) -> float:
        return SECONDS_PER_BYTE * sum(one.bytes for group in self._shard_groups() for one in group)

    def run(self, cluster: Cluster) -> Corpus:
        """Returns the stored corpus. Its `obsolete` shards are left for `remove_obsolete`."""
        corpus, groups = self.corpus, self._shard_groups()
        folder = f"shards/{draft_name(corpus, compacting=True)}"
        try:
            if groups:
                create_group(locations.join(corpus.content, folder))
            merged = self._merged(groups, folder, cluster)
            record, repeats = self._record(cluster)
            batches = corpus.batches
            if self.erased or batches.is_crowded(self.thorough):
                batches = filed(batches, lambda: f"archive/{draft_name(corpus, compacting=True)}")
        except BaseException:
            locations.remove(locations.join(corpus.content, folder))  # The disk may be full.
            raise

        def commit(newest: Corpus) -> Corpus:
            self._check_still_valid(newest)
            newest = _with_merged(newest, groups, merged)
            added = tuple(page for page in newest.record if page not in corpus.record)
            newest = replace(newest, record=(*record, *added))
            return self._concluded(newest, batches).with_history(thinned_repeats=repeats)

        return change_corpus(corpus.location, commit)

    @property
    def _dropped(self) -> Runs:
        return runs.union(self.erased, self.superseded)

    def _shard_groups(self) -> list[list[ShardInfo]]:
        """Runs of neighbours, each of which becomes one shard, or none if no row is left."""
        shards, dropped = self.corpus.stored, self._dropped
        kept = [1 - shard.showing(dropped).documents / shard.rows for shard in shards]
        sizes = [self._size(shard) * share for shard, share in zip(shards, kept, strict=True)]
        groups = {group[0]: group for group in merges(sizes, self.thorough)}
        grouped = {place for group in groups.values() for place in group}
        for place, (shard, share) in enumerate(zip(shards, kept, strict=True)):
            is_wasteful = share < 1 if self.thorough else share <= 1 - WASTE
            if place not in grouped and (is_wasteful or shard.showing(self.erased).documents):
                groups[place] = range(place, place + 1)
        return [[shards[place] for place in groups[first]] for first in sorted(groups)]

    def _size(self, shard: ShardInfo) -> float:
        """As a share of the largest. One that has yet to be matched needs its provenance."""
        if shard.provenance and shard.serials[-1] > self.corpus.history.matched:
            return 2 * shard.rows
        entries, size = shard.stored_entries / MOST_ENTRIES, shard.bytes / MOST_BYTES
        return max(shard.rows / MOST_DOCUMENTS, entries, size)

    def _merged(
        self, groups: list[list[ShardInfo]], folder: str, cluster: Cluster
    ) -> list[ShardInfo | None]:
        corpus = self.corpus
        kept = runs.without(corpus.stored_serials, self._dropped)
        tasks = [
            (f"{folder}/{number:06d}", [shard.showing(kept) for shard in group])
            for number, group in enumerate(groups)
        ]
        results = cluster.map(partial(_merge, replace(corpus, shards=(), absent=())), tasks)
        sizes = (sum(shard.documents for shard in group) for _, group in tasks)
        merged = list(tracked_by(results, "compacting", sizes))
        if groups:
            locations.sync_tree(locations.join(corpus.content, folder))
        return merged

    def _page_groups(self) -> list[range]:
        sizes = [page.rows / PAGE_ROWS for page in self.corpus.record]
        return list(merges(sizes, self.thorough))

    def _record(self, cluster: Cluster) -> tuple[list[RecordPage], int]:
        """The pages of the record, and how many repeats it had when it was last thinned."""
        corpus, pages = self.corpus, list(self.corpus.record)
        for group in reversed(self._page_groups()):
            some = replace(corpus, record=tuple(pages[group.start : group.stop]))
            prints = recorded_rows(some, (0, corpus.rows))
            pages[group.start : group.stop] = written_pages(corpus, prints, compacting=True)
        repeats, stored = corpus.history.thinned_repeats, runs.size(corpus.stored_serials)
        if sum(page.repeats for page in pages) > 2 * repeats + stored / 2:
            pages = thinned(corpus, pages, runs.without(corpus.stored_serials, self._dropped))
            repeats = sum(page.repeats for page in pages)
        # A plain corpus records only what it must know again.
        unrecorded = runs.without(self.erased, runs.span(0, corpus.history.matched))
        prints = read_fingerprints(corpus, unrecorded, cluster)
        return [*pages, *written_pages(corpus, prints, compacting=True)], repeats

    def _check_still_valid(self, newest: Corpus) -> None:
        """An append or a deletion does not stop a compaction. A verdict or another one does."""
        planned = self.corpus
        if (
            (newest.content, newest.history.compactions)
            != (planned.content, planned.history.compactions)
            or not set(planned.record) <= set(newest.record)
            or {one.checksum for one in planned.stored} - {one.checksum for one in newest.stored}
            or runs.common(newest.serials, self._dropped)
            or runs.common(newest.batches.rows_out, self.superseded)
        ):
            raise Overtaken(f"{newest.location}: another run has changed it meanwhile")

    def _concluded(self, newest: Corpus, batches: Batches) -> Corpus:
        history, stored = newest.history, newest.stored_serials
        now_filed = [one for one in self.corpus.batches.listed if one not in batches.listed]
        listed = tuple(one for one in newest.batches.listed if one not in now_filed)
        return replace(newest, batches=replace(batches, listed=listed)).with_history(
            unerased=runs.common(history.unerased, stored),
            lapsed=runs.common(history.lapsed, stored),
            compactions=history.compactions + 1,
            # A killed append may have left a copy of what is erased.
            abandoned=(*history.abandoned, *(abandoned_appends(newest) if self.erased else ())),
            untidy=True,
        )


def merges(sizes: Sequence[float], thorough: bool) -> Iterator[range]:
    """Runs of neighbours that fit into one of size 1.

    Unless `thorough`, a run is merged only once it is full, or has FAN_IN parts of which the first
    is at most half. A row is then rewritten only a few times in its life.
    """
    first = 0
    while first < len(sizes):
        stop, total = first + 1, sizes[first]
        while stop < len(sizes) and total + sizes[stop] <= 1:
            stop, total = stop + 1, total + sizes[stop]
        is_closed = stop < len(sizes)
        is_ripe = is_closed or (stop - first >= FAN_IN and sizes[first] <= total / 2)
        if stop - first > 1 and (thorough or is_ripe):
            yield range(first, stop)
            first = stop
        else:
            first += 1


def _merge(corpus: Corpus, task: tuple[str, list[ShardInfo]]) -> ShardInfo | None:
    """Write what some shards show as one. It is safe to run twice."""
    path, location = task[0], corpus.location
    if not (shards := [shard for shard in task[1] if shard.documents]):
        return None
    documents = stacked([read_shard(location, shard) for shard in shards], corpus.vocabulary())
    snippets = None
    if any(shard.snippets for shard in shards):
        found = ((read_snippets(location, shard), shard.documents) for shard in shards)
        snippets = pa.concat_arrays([pa.repeat("", n) if one is None else one for one, n in found])
    copies = np.concatenate([read_copies(location, shard) for shard in shards])
    serials = runs.joined(shard.shown_serials for shard in shards)
    written = write_shard(
        corpus.content, path, serials, documents, corpus.schema, snippets, copies=copies
    )
    return replace(written, path=corpus.in_content(path))


def _with_merged(
    corpus: Corpus, groups: list[list[ShardInfo]], merged: list[ShardInfo | None]
) -> Corpus:
    """Each merged shard shows what its parts show now, which may be less than when it was made."""
    shards = {shard.path: shard for shard in corpus.stored}
    for group, new in zip(groups, merged, strict=True):
        parts = [shards.pop(shard.path) for shard in group]
        if new:
            entries, tokens = sum(one.entries for one in parts), sum(one.tokens for one in parts)
            shards[new.path] = replace(new.showing(corpus.serials), entries=entries, tokens=tokens)
    gone = (shard.path[shard.path.rindex("shards/") :] for group in groups for shard in group)
    return corpus.with_stored(shards.values()).with_history(
        obsolete=(*corpus.history.obsolete, *gone)
    )


def remove_obsolete(corpus: Corpus) -> Corpus:
    """Remove all that neither this version nor a later one refers to. Returns the stored corpus."""
    for part in ("shards", "record", "archive"):
        remove_unlisted(corpus, part)
    folders = {shard.path.split("/")[-2] for shard in corpus.stored}
    for path in corpus.history.obsolete:
        if path.split("/")[-2] in folders:
            locations.remove_surely(locations.join(corpus.content, path))

    def edit(newest: Corpus) -> Corpus:
        is_same = newest.history.compactions == corpus.history.compactions
        return newest.with_history(obsolete=(), untidy=False) if is_same else newest

    return change_corpus(corpus.location, edit)
