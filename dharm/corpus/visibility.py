"""Which rows of a job's corpus show, given which of its batches are in.

No shard is rewritten: the manifest lists the rows that readers leave out. They follow from the
stored identities alone, so taking a batch out undoes what it did to others.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from dharm.store.corpus import Corpus
from dharm.store.identities import read_identities
from dharm.store.shards import ShardInfo

Flags = NDArray[np.bool_]

REJECTED = ("aside", "dropped")


class Visibility:
    """Decides which rows show, for the documents that have a row in a `changing` batch."""

    def __init__(self, corpus: Corpus, changing: Collection[int]) -> None:
        whole = {*changing, *(b.number for b in corpus.batches if b.state in REJECTED)}
        loaded = {b: read_identities(corpus, b) for b in whole}
        documents = np.unique(np.concatenate([one["document"] for one in loaded.values()]))
        starts, rows, identities = corpus.batch_starts(), [], []
        for batch in corpus.batches:
            own = loaded[b] if (b := batch.number) in whole else read_identities(corpus, b)
            related = np.flatnonzero(np.isin(own["document"], documents))
            rows.append(starts[batch.number] + related)
            identities.append(own[related])
        self._rows, self._identities = np.concatenate(rows), np.concatenate(identities)
        self._batch = np.searchsorted(starts, self._rows, side="right") - 1

    def changed_shards(self, corpus: Corpus) -> list[ShardInfo]:
        """The shards whose hidden rows must change, given the states of the batches in `corpus`."""
        shown, changed = self._shown(corpus), []
        for shard, first in corpus.first_rows():
            own = slice(*np.searchsorted(self._rows, [first, first + shard.rows]))
            if own.start == own.stop:
                continue
            flags = np.zeros(shard.rows, np.bool_)
            flags[shard.shown()] = True
            if (flags[self._rows[own] - first] != shown[own]).any():
                flags[self._rows[own] - first] = shown[own]
                changed.append(shard.whole().keeping(np.flatnonzero(flags)))
        return changed

    def brought_back(self, corpus: Corpus, batch: int, rejected: int) -> tuple[int, int]:
        """How many of a rejected batch's documents would show if `batch` came in, of how many."""
        shown = self._shown(corpus.with_state(batch, "in")) & (self._batch == batch)
        brought = self._brought_by(rejected)
        return int(np.isin(self._identities["revision"][shown], brought).sum()), len(brought)

    def _brought_by(self, batch: int) -> NDArray[np.int64]:
        """The revisions that no earlier batch had."""
        return self._rows[(self._batch == batch) & (self._identities["revision"] == self._rows)]

    def _shown(self, corpus: Corpus) -> Flags:
        """A document shows the revision that was delivered last, in the first row that has it."""
        documents, revisions = self._identities["document"], self._identities["revision"]
        deleted = [first + row for shard, first in corpus.first_rows() for row in shard.deleted]
        alive = ~np.isin(documents, documents[np.isin(self._rows, deleted)])
        is_in = np.array([batch.state == "in" for batch in corpus.batches])[self._batch]
        candidates = np.flatnonzero(alive & is_in & ~self._rejected_before(corpus))
        own = self._identities[candidates]
        latest = candidates[np.lexsort((-own["delivery"], own["blank"]))]
        winners = revisions[latest[np.unique(documents[latest], return_index=True)[1]]]
        candidates = candidates[np.isin(revisions[candidates], winners)]
        shown = alive & ~is_in  # No reader sees these, and `delete` must find them.
        shown[candidates[np.unique(revisions[candidates], return_index=True)[1]]] = True
        return shown

    def _rejected_before(self, corpus: Corpus) -> Flags:
        """The rows by which a later batch brings back all that a rejected one brought.

        A file that has grown does that. One that was mended brings only a part, and is judged anew.
        """
        revisions, barred = self._identities["revision"], np.zeros(len(self._rows), np.bool_)
        for batch in corpus.batches:
            if batch.state not in REJECTED:
                continue
            brought = self._brought_by(batch.number)
            again = np.flatnonzero((self._batch > batch.number) & np.isin(revisions, brought))
            pairs = np.unique(np.stack([self._batch[again], revisions[again]]), axis=1)
            numbers, counts = np.unique(pairs[0], return_counts=True)
            barred[again] |= np.isin(self._batch[again], numbers[counts == len(brought)])
        return barred
