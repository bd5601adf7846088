"""Decide, once, whether each row that a job takes in is a new document, a repeat or a correction.

An id alone proves little: files number their own rows, and a column named ID may hold keywords. So
a row replaces a document only where the ids of its file are seen to work as keys. In any other
case both documents are kept. The result is stored as each row's identity.
"""

import numpy as np
from numpy.typing import NDArray

from dharm.corpus.fingerprints import (
    Fingerprints,
    Hashes,
    as_new,
    combined,
    occurrence,
    read_fingerprints,
    record_hashes,
    resemble,
)
from dharm.corpus.repeats import recorded_rows, rows_like, with_record_from
from dharm.corpus.snapshots import (
    FileStates,
    shares_its_id,
    split_into_snapshots,
    with_history,
)
from dharm.parallel.cluster import Cluster
from dharm.store import runs
from dharm.store.batches import FileSnapshot, Findings, Matching
from dharm.store.corpus import Corpus

Places = NDArray[np.intp]  # positions among the fingerprints

NAMESAKES = 32  # A row is compared with at most this many earlier rows that have its id.
PAIRS_AT_ONCE = 1 << 17


def identified(
    corpus: Corpus,
    cluster: Cluster,
    replacing: bool = True,
    files: FileStates | None = None,
    again: int | None = None,
) -> Corpus:
    """The corpus with every batch matched. Its record is written, but the manifest is not.

    Without `replacing`, no row is a correction. A rule in a batch's own note takes precedence.
    The batches from the number `again` on are matched anew.
    """
    matched = corpus.history.matched
    first = matched if again is None else min(matched, corpus.batches[again].first)
    if not (pending := corpus.batches.holding(runs.span(first, corpus.rows))):
        return corpus
    known = recorded_rows(corpus, runs.span(first, corpus.rows))
    known["identity"] = as_new(known["row"])
    unknown = runs.without(runs.span(matched, corpus.rows), runs.of(known["row"]))
    own = np.concatenate([known, read_fingerprints(corpus, unknown, cluster)])
    own = own[np.argsort(own["row"], kind="stable")]
    earlier = rows_like(corpus, own, cluster)
    earlier = earlier[earlier["row"] < first]
    prints = np.concatenate([earlier, own])

    unsplit = [batch for batch in pending if not batch.note.matching]
    names = [name for batch in unsplit if not batch.note.texts for name in batch.note.files]
    related = [*corpus.batches.naming(names), *corpus.batches.holding(runs.of(prints["row"]))]
    matchings = (batch.note.matching for batch in related if batch.note.matching)
    old = sorted({one.start: one for some in matchings for one in some.snapshots}.items())
    new = [
        one
        for batch in unsplit
        for one in split_into_snapshots(batch, own[slice(*own["row"].searchsorted(batch.serials))])
    ]
    before = [snapshot for _, snapshot in old]
    new = with_history(new, before, prints, files or FileStates())
    snapshots = sorted([*before, *new], key=lambda snapshot: snapshot.start)
    matcher = _Matcher(prints, snapshots, corpus)
    for batch in pending:
        rule = replacing if batch.note.replacing is None else batch.note.replacing
        of_batch = [one for one in snapshots if 0 <= one.start - batch.first < batch.documents]
        matching = Matching(of_batch, Findings())
        for snapshot in matching.snapshots:
            matcher.match(snapshot, rule, matching.findings)
        corpus = corpus.with_note(batch.number, matching=matching, replacing=rule)
    return with_record_from(corpus, first, prints[len(earlier) :])


class _Matcher:
    """Fills in the `identities` of fingerprints, which are in row order, file by file."""

    def __init__(self, prints: Fingerprints, snapshots: list[FileSnapshot], corpus: Corpus) -> None:
        self._prints, self._is_shown = prints, runs.contains(corpus.serials, prints["row"])
        self.identities = prints["identity"]
        starts = np.array([snapshot.start for snapshot in snapshots])
        self._snapshot = np.searchsorted(starts, prints["row"], side="right") - 1
        self._sizes = np.array([snapshot.rows for snapshot in snapshots])
        self._has_keys = np.array([one.ids != "values" for one in snapshots])[self._snapshot]
        origins = np.array([snapshot.origin for snapshot in snapshots])[self._snapshot]
        prints["origin"] = origins
        records = record_hashes(prints)
        self._keyed = combined(prints["id"] * prints["may_have_id"], records)  # id and content
        copy = occurrence(combined(records, self._snapshot))
        everywhere = np.ones(len(prints), np.bool_)
        self._by_id = _KeyLookup(prints["id"], prints["may_have_id"])
        self._by_id_and_content = _KeyLookup(self._keyed, prints["may_have_id"])
        self._by_snapshot = _KeyLookup(combined(self._keyed, starts[self._snapshot]), everywhere)
        self._by_file = _KeyLookup(combined(records, origins, copy), everywhere)
        self._by_deleted_record = _KeyLookup(records, prints["deleted"])
        # An erasure may change how a text is cut into words, but not how it is written.
        is_text = prints["has_provenance"] & ~prints["has_id"] & corpus.history.reworded
        self._by_deleted_text = _KeyLookup(prints["text"], prints["deleted"] & is_text)

    def match(self, snapshot: FileSnapshot, replacing: bool, findings: Findings) -> None:
        prints, identities = self._prints, self.identities
        own = np.arange(
            *np.searchsorted(prints["row"], [snapshot.start, snapshot.start + snapshot.rows])
        )
        if not len(own):  # The record has since forgotten them, as they were mere repeats.
            return
        repeated = self._repeats(own, snapshot)
        is_repeat = (repeated >= 0) & (repeated < own[0])
        identities[own[is_repeat]] = identities[repeated[is_repeat]]
        self._redeliver(own[is_repeat], snapshot)

        fresh = own[(repeated < 0) & prints["has_id"][own]]
        deleted = identities["document"][: own[0]][prints["deleted"][: own[0]]]
        is_sole = ~shares_its_id(prints[own])[fresh - own[0]]
        agreeing = repeated[is_repeat & (prints["id"][own] == prints["id"][repeated])]
        corrected, on_trust = self._corrections(fresh, is_sole, agreeing, deleted, snapshot)
        is_gone = (corrected >= 0) & np.isin(identities["document"][corrected], deleted)
        is_blank = (corrected >= 0) & ~is_gone & _lacks_text(prints[fresh], prints[corrected])
        corrects = (corrected >= 0) & (is_gone | is_blank | replacing)
        identities["document"][fresh[corrects]] = identities["document"][corrected[corrects]]
        identities["blank"][fresh[is_blank]] = True

        # In format 1 a deleted document could come back. It has been a new one since then.
        back = own[self._is_shown[own] & np.isin(identities["document"][own], deleted)]
        identities[back] = as_new(prints["row"][back])

        twice = repeated >= own[0]  # within the file, of a row that has only now been matched
        identities[own[twice]] = identities[repeated[twice]]
        has_namesake = ~is_sole | (self._by_id.last(fresh, own[0]) >= 0)
        rewritten = corrected[corrects & on_trust & ~is_gone & ~is_blank]
        findings.rewritten += len(rewritten)
        findings.rewritten_files += self._files_rewritten(rewritten, snapshot)
        findings.kept_beside += int((has_namesake & ~corrects).sum())
        findings.blank += int(is_blank.sum())
        findings.deleted += int(np.isin(identities["document"][own], deleted).sum())

    def _files_rewritten(self, rewritten: Places, snapshot: FileSnapshot) -> int:
        """How many earlier files have, on unrelated texts, much the same set of ids as this one.

        Files that count their own rows look like this, however they spell the numbers.
        """
        files, counts = np.unique(self._snapshot[rewritten], return_counts=True)
        sizes = self._sizes[files]
        is_covered = (counts == np.minimum(sizes, snapshot.rows)) & (2 * counts >= sizes)
        return int((is_covered & (counts > 1)).sum())

    def _repeats(self, own: Places, snapshot: FileSnapshot) -> Places:
        """For each row, an earlier one that is the same document and says the same, or −1.

        A row without a key is the same as the one in its place in an earlier snapshot of its file:
        the third "thanks" of a log is the third of the day before.
        """
        has_id = self._prints["has_id"][own]
        found = np.where(has_id, self._by_id_and_content.last(own, own[0]), -1)
        keyless = (found < 0) & (~has_id | (snapshot.ids != "keys"))
        for index in (self._by_file, self._by_deleted_record, self._by_deleted_text):
            found = np.where(keyless & (found < 0), index.last(own, own[0]), found)
        _, first, group = np.unique(self._keyed[own], return_index=True, return_inverse=True)
        return np.where(has_id & (found < 0) & (own[first[group]] < own), own[first[group]], found)

    def _redeliver(self, repeats: Places, snapshot: FileSnapshot) -> None:
        """Count repeats as new deliveries, unless their file has merely gone on holding them.

        So a text can go from A to B and back, and a log that grows does not undo a correction.
        """
        delivery = self.identities["delivery"]
        delivery[repeats] = self._prints["row"][repeats]
        if snapshot.previous is not None and len(repeats):
            keys = combined(self._keyed[repeats], np.full(len(repeats), snapshot.previous))
            held = self._by_snapshot.last(repeats, repeats[0], keys)
            delivery[repeats[held >= 0]] = delivery[held[held >= 0]]

    def _corrections(
        self,
        fresh: Places,
        is_sole: NDArray[np.bool_],
        agreeing: Places,
        deleted: NDArray[np.int64],
        snapshot: FileSnapshot,
    ) -> tuple[Places, NDArray[np.bool_]]:
        """For each fresh row, an earlier one that it corrects, or −1; and if only its id says so.

        Two files *agree* if most ids that they share are on like texts. `agreeing` are the earlier
        rows that this file repeats under their own ids.
        """
        prints, documents = self._prints, self.identities["document"]
        corrected, on_trust = np.full(len(fresh), -1), np.zeros(len(fresh), np.bool_)
        rows, earlier = self._by_id.pairs(fresh, np.searchsorted(prints["row"], snapshot.start))
        if not len(rows):
            return corrected, on_trust
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) // PAIRS_AT_ONCE))
        alike = np.concatenate(
            [resemble(prints[fresh[rows[p]]], prints[earlier[p]]) for p in parts]
        )
        blank = _lacks_text(
            prints[["length", "blanks"]][fresh[rows]], prints[["length", "blanks"]][earlier]
        )
        # A row without its text speaks neither for its file's ids nor against them.
        votes = np.concatenate([np.ones(len(agreeing)), np.where(alike, 1, blank - 1)])
        agree = np.bincount(self._snapshot[np.concatenate([agreeing, earlier])], votes) > 0
        agree = agree[self._snapshot[earlier]]

        _, once = np.unique(combined(rows, documents[earlier]), return_index=True)
        is_only = np.bincount(rows[once], minlength=len(fresh))[rows] == 1
        keyed = self._has_keys[earlier] & (snapshot.ids != "values")
        trusted = keyed & (snapshot.ids == "keys")
        is_gone = np.isin(documents[earlier], deleted)
        # The stronger the evidence for a pair, the higher its number. 2 rests on the id alone.
        evidence = np.select(
            [
                alike & (agree | trusted),
                keyed & agree & (is_sole[rows] | is_gone),
                trusted & ((is_sole[rows] & is_only) | is_gone),
                blank & (keyed | (prints["length"][fresh[rows]] == 0)),
            ],
            [4, 3, 2, 1],
        )
        best = np.lexsort((earlier, evidence))
        best = best[evidence[best] > 0]  # Of a row's pairs, the last to be assigned stays.
        corrected[rows[best]], on_trust[rows[best]] = earlier[best], evidence[best] == 2
        return corrected, on_trust


def _lacks_text(new: Fingerprints, old: Fingerprints) -> NDArray[np.bool_]:
    """Whether each new row has no words, or has lost most with a column that is now empty."""
    emptied = (new["blanks"] > old["blanks"]) & (2 * new["length"] < old["length"])
    return emptied | ((new["length"] == 0) & (old["length"] > 0))


class _KeyLookup:
    """Finds the earlier rows that have a row's key. Only the rows `among` can be found."""

    def __init__(self, keys: Hashes, among: NDArray[np.bool_]) -> None:
        self._keys, places = keys, np.flatnonzero(among)
        self._distinct, groups = np.unique(keys[places], return_inverse=True)
        self._entries = np.sort(groups * len(keys) + places)  # by key, and then by place

    def _ranges(self, keys: Hashes, before: int | np.integer) -> tuple[Places, Places]:
        first, end = (np.searchsorted(self._distinct, keys, side) for side in ("left", "right"))
        low = first * len(self._keys)
        high = np.where(end > first, low + before, low)
        return np.searchsorted(self._entries, low), np.searchsorted(self._entries, high)

    def last(self, rows: Places, before: int | np.integer, keys: Hashes | None = None) -> Places:
        """For each row, the last place before `before` with its key or the one given, or −1."""
        start, stop = self._ranges(self._keys[rows] if keys is None else keys, before)
        found = np.full(len(rows), -1)
        found[stop > start] = self._entries[stop[stop > start] - 1] % len(self._keys)
        return found

    def pairs(self, rows: Places, before: int | np.integer) -> tuple[Places, Places]:
        """Positions in `rows`, and beside each one of the last places with that row's key."""
        start, stop = self._ranges(self._keys[rows], before)
        counts = np.minimum(stop - start, NAMESAKES)
        entries = np.repeat(stop - counts.cumsum(), counts) + np.arange(counts.sum())
        return np.repeat(np.arange(len(rows)), counts), self._entries[entries] % len(self._keys)
