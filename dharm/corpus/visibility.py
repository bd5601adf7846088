"""Which rows of a job's corpus show, given which of its batches are in.

No shard is rewritten: the manifest lists the rows that readers leave out. They follow from the
record of repeats alone, so taking a batch out undoes what it did to others.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from dharm.corpus.repeats import recorded_rows, rows_of_documents
from dharm.store import runs
from dharm.store.batches import Batch
from dharm.store.corpus import Corpus
from dharm.store.shards import ShardInfo

Flags = NDArray[np.bool_]

REJECTED = ("aside", "dropped")


class Visibility:
    """Decides which rows show, for the documents that have a row in a `changing` batch."""

    def __init__(self, corpus: Corpus, changing: Collection[int]) -> None:
        whole, wanted = set[int](), set(changing)
        prints = recorded_rows(corpus, ())
        while wanted - whole:  # What a rejected batch bars depends on all its documents.
            whole |= wanted
            own = recorded_rows(corpus, runs.joined(corpus.batches[b].serials for b in whole))
            prints = rows_of_documents(corpus, own["identity"]["document"])
            touched = corpus.batches.holding(runs.of(prints["row"]))
            wanted = {batch.number for batch in touched if batch.state in REJECTED}
        self._rows, self._identities = prints["row"], prints["identity"]
        self._serials, batches = runs.of(self._rows), corpus.batches.holding(runs.of(self._rows))
        places = np.searchsorted([batch.first for batch in batches], self._rows, side="right") - 1
        self._batch = np.array([batch.number for batch in batches], np.int64)[places]

    def changed_shards(self, corpus: Corpus) -> list[ShardInfo]:
        """The shards whose hidden rows must change, given the states of the batches in `corpus`."""
        shown = runs.of(self._rows[self._shown(corpus)])
        shown = runs.union(shown, runs.without(corpus.serials, self._serials))
        return [new for old in corpus.stored if (new := old.showing(shown)).hidden != old.hidden]

    def with_unwanted_marked(self, corpus: Corpus) -> Corpus:
        """With the rows that are to be erased noted in its history.

        Those are all rows of deleted documents, and the stored ones whose content no delivery has
        asked for since the corpus's expiry.
        """
        revisions, history = self._identities["revision"], corpus.history
        wanted = np.isin(revisions, revisions[self._identities["delivery"] >= history.expired])
        lapsed = runs.common(runs.of(self._rows[~wanted]), corpus.stored_serials)
        return corpus.with_history(
            deleted=runs.union(history.deleted, runs.of(self._rows[~self._alive(corpus)])),
            lapsed=runs.union(history.lapsed, lapsed),
        )

    def brought_back(self, corpus: Corpus, batch: int, rejected: int) -> tuple[int, int]:
        """How many of a rejected batch's documents would show if `batch` came in, of how many."""
        shown = self._shown(corpus.with_state(batch, "in")) & (self._batch == batch)
        brought = self._brought_by(corpus.batches[rejected])
        return int(np.isin(self._identities["revision"][shown], brought).sum()), len(brought)

    def _brought_by(self, batch: Batch) -> NDArray[np.int64]:
        """The revisions that no earlier batch had."""
        is_first = self._identities["revision"] == self._rows
        return self._rows[(self._batch == batch.number) & is_first]

    def _alive(self, corpus: Corpus) -> Flags:
        documents = self._identities["document"]
        return ~np.isin(documents, documents[runs.contains(corpus.history.deleted, self._rows)])

    def _shown(self, corpus: Corpus) -> Flags:
        """A document shows the revision that was delivered last, in the first row that has it.

        Only a revision that is still stored can win. Where a compaction has dropped the repeats of
        a row whose batch is now out, that row stands in for them.
        """
        documents, revisions = self._identities["document"], self._identities["revision"]
        is_in = ~np.isin(self._batch, [batch.number for batch in corpus.batches.out])
        counts = self._alive(corpus) & is_in & ~self._rejected_before(corpus)
        at_hand = runs.without(corpus.stored_serials, corpus.history.lapsed)
        carriers = np.flatnonzero(runs.contains(at_hand, self._rows))
        carriers = carriers[np.argsort(~counts[carriers], kind="stable")]
        counts &= self._identities["delivery"] >= corpus.history.expired
        candidates = np.flatnonzero(counts & np.isin(revisions, revisions[carriers]))
        own = self._identities[candidates]
        latest = candidates[np.lexsort((-own["delivery"], own["blank"]))]
        winners = revisions[latest[np.unique(documents[latest], return_index=True)[1]]]
        carriers = carriers[np.isin(revisions[carriers], winners)]
        shown = np.zeros(len(self._rows), np.bool_)
        shown[carriers[np.unique(revisions[carriers], return_index=True)[1]]] = True
        return shown

    def _rejected_before(self, corpus: Corpus) -> Flags:
        """The rows by which a later batch brings back all that a rejected one brought.

        A file that has grown does that. One that was mended brings only a part, and is judged anew.
        """
        revisions, barred = self._identities["revision"], np.zeros(len(self._rows), np.bool_)
        for batch in corpus.batches.out:
            if batch.state not in REJECTED or not len(brought := self._brought_by(batch)):
                continue
            again = np.flatnonzero((self._batch > batch.number) & np.isin(revisions, brought))
            pairs = np.unique(np.stack([self._batch[again], revisions[again]]), axis=1)
            numbers, counts = np.unique(pairs[0], return_counts=True)
            barred[again] |= np.isin(self._batch[again], numbers[counts == len(brought)])
        return barred
