"""Decide, once, whether each row that a job takes in is a new document, a repeat or a correction.

An id alone proves little: files number their own rows, and a column named ID may hold keywords. So
a row replaces a document only where the ids of its file are seen to work as keys. In any other
case both documents are kept. The result is stored as each row's `Identity`.
"""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from dharm.corpus.fingerprints import (
    Fingerprints,
    Hashes,
    Wanted,
    combined,
    read_fingerprints,
    record_hashes,
    resemble,
)
from dharm.corpus.readings import (
    FileStates,
    Reading,
    readings_of,
    shares_its_id,
    split_into_readings,
    with_history,
)
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus
from dharm.store.identities import IDENTITY, read_identities, write_identities

Places = NDArray[np.intp]  # positions among the fingerprints

NAMESAKES = 32  # A row is compared with at most this many earlier rows that have its id.
PAIRS_AT_ONCE = 1 << 17
NEVER_DELIVERED = -1  # The `delivery` of a row that must not replace another.


@dataclass
class Findings:
    """Counts of a batch's rows that its owner should hear of."""

    rewritten: int = 0  # would replace a document that they do not resemble, on their id's word
    kept_beside: int = 0  # are new documents, though another has their id
    blank: int = 0  # lack the text that their document has
    deleted: int = 0  # are of a deleted document


def identified(corpus: Corpus, replacing: bool, files: FileStates, cluster: Cluster) -> Corpus:
    """With identities for every batch that has none. The manifest is not stored yet.

    Without `replacing`, no row is a correction. A batch that is in keeps the rule that it came by.
    """
    pending = [batch for batch in corpus.batches if not batch.note.get("identities")]
    if not pending:
        return corpus
    done = [batch for batch in corpus.batches if batch.note.get("identities")]
    own = read_fingerprints(corpus, {batch.number for batch in pending}, cluster)
    wanted = Wanted(np.unique(own["id"][own["has_id"]]), np.unique(own["words"]))
    prints = np.concatenate(
        [read_fingerprints(corpus, {b.number for b in done}, cluster, wanted), own]
    )
    prints = prints[np.argsort(prints["row"])]
    bounds = np.searchsorted(prints["row"], corpus.batch_starts())
    spans = {batch.number: slice(*bounds[batch.number :][:2]) for batch in corpus.batches}

    old = [reading for batch in done for reading in readings_of(batch)]
    new = [
        one for batch in pending for one in split_into_readings(batch, prints[spans[batch.number]])
    ]
    new = with_history(new, old, prints, files)
    matcher = _Matcher(prints, sorted([*old, *new], key=lambda reading: reading.start))
    for batch, first in zip(corpus.batches, corpus.batch_starts(), strict=False):
        span = spans[batch.number]
        if not batch.note.get("identities"):
            readings = [one for one in new if first <= one.start < first + batch.documents]
            findings = Findings()
            for reading in readings:
                matcher.match(reading, batch.note.get("replacing", replacing), findings)
            corpus = corpus.with_note(
                batch.number,
                identities=write_identities(corpus, batch.number, matcher.identities[span]),
                readings=list(map(asdict, readings)),
                findings=asdict(findings),
            )
        elif len(rows := prints["row"][span]):
            matcher.identities[span] = read_identities(corpus, batch)[rows - first]
    return corpus


class _Matcher:
    """Fills in the `identities` of fingerprints, which are in row order, reading by reading."""

    def __init__(self, prints: Fingerprints, readings: list[Reading]) -> None:
        self._prints = prints
        self.identities = np.zeros(len(prints), IDENTITY)
        for name in IDENTITY.names or ():
            self.identities[name] = prints["row"]
        starts = np.array([reading.start for reading in readings])
        self._reading = np.searchsorted(starts, prints["row"], side="right") - 1
        self._has_keys = np.array([one.ids != "values" for one in readings])[self._reading]
        origins = np.array([reading.origin for reading in readings])[self._reading]
        self._records = records = record_hashes(prints)
        self._said = combined(prints["id"], records)
        copy = _occurrence(combined(records, self._reading))
        everywhere = np.ones(len(prints), np.bool_)
        self._by_id = _Index(prints["id"], prints["may_have_id"])
        self._by_statement = _Index(self._said, prints["may_have_id"])
        self._by_reading = _Index(combined(self._said, starts[self._reading]), everywhere)
        self._by_file = _Index(combined(records, origins, copy), everywhere)
        self._by_deleted_record = _Index(records, prints["deleted"])

    def match(self, reading: Reading, replacing: bool, findings: Findings) -> None:
        prints, identities = self._prints, self.identities
        own = np.arange(
            *np.searchsorted(prints["row"], [reading.start, reading.start + reading.rows])
        )
        repeated = self._repeats(own, reading)
        is_repeat = (repeated >= 0) & (repeated < own[0])
        identities[own[is_repeat]] = identities[repeated[is_repeat]]
        self._redeliver(own[is_repeat], reading)

        fresh = own[(repeated < 0) & prints["has_id"][own]]
        deleted = identities["document"][: own[0]][prints["deleted"][: own[0]]]
        is_sole = ~shares_its_id(prints[own])[fresh - own[0]]
        agreeing = repeated[is_repeat & (prints["id"][own] == prints["id"][repeated])]
        corrected, on_trust = self._corrections(fresh, is_sole, agreeing, deleted, reading)
        is_gone = (corrected >= 0) & np.isin(identities["document"][corrected], deleted)
        is_blank = (corrected >= 0) & ~is_gone & _lacks_text(prints[fresh], prints[corrected])
        corrects = (corrected >= 0) & (is_gone | is_blank | replacing)
        identities["document"][fresh[corrects]] = identities["document"][corrected[corrects]]
        identities["delivery"][fresh[is_blank]] = NEVER_DELIVERED

        twice = repeated >= own[0]  # within the file, of a row that has only now been matched
        identities[own[twice]] = identities[repeated[twice]]
        has_namesake = ~is_sole | (self._by_id.last(fresh, own[0]) >= 0)
        findings.rewritten += int((corrects & on_trust & ~is_gone & ~is_blank).sum())
        findings.kept_beside += int((has_namesake & ~corrects).sum())
        findings.blank += int(is_blank.sum())
        findings.deleted += int(np.isin(identities["document"][own], deleted).sum())

    def _repeats(self, own: Places, reading: Reading) -> Places:
        """For each row, an earlier one that is the same document and says the same, or −1.

        A row without a key is the same as the one in its place in an earlier reading of its file:
        the third "thanks" of a log is the third of the day before.
        """
        has_id = self._prints["has_id"][own]
        found = np.where(has_id, self._by_statement.last(own, own[0]), -1)
        keyless = (found < 0) & (~has_id | (reading.ids != "keys"))
        for index in (self._by_file, self._by_deleted_record):
            found = np.where(keyless & (found < 0), index.last(own, own[0]), found)
        _, first, group = np.unique(self._said[own], return_index=True, return_inverse=True)
        return np.where(has_id & (found < 0) & (own[first[group]] < own), own[first[group]], found)

    def _redeliver(self, repeats: Places, reading: Reading) -> None:
        """A repeat is the last word on its document, unless its file has merely gone on holding it.

        So a text can go from A to B and back, and a log that grows does not undo a correction.
        """
        delivery = self.identities["delivery"]
        repeats = repeats[delivery[repeats] != NEVER_DELIVERED]
        delivery[repeats] = self._prints["row"][repeats]
        if reading.previous is not None and len(repeats):
            keys = combined(self._said[repeats], np.full(len(repeats), reading.previous))
            held = self._by_reading.last(repeats, repeats[0], keys)
            delivery[repeats[held >= 0]] = delivery[held[held >= 0]]

    def _corrections(
        self,
        fresh: Places,
        is_sole: NDArray[np.bool_],
        agreeing: Places,
        deleted: NDArray[np.int64],
        reading: Reading,
    ) -> tuple[Places, NDArray[np.bool_]]:
        """For each fresh row, an earlier one that it corrects, or −1; and if only its id says so.

        Two files *agree* if most ids that they share are on like texts. `agreeing` are the earlier
        rows that this file repeats under their own ids.
        """
        prints, documents = self._prints, self.identities["document"]
        corrected, on_trust = np.full(len(fresh), -1), np.zeros(len(fresh), np.bool_)
        rows, earlier = self._by_id.pairs(fresh, np.searchsorted(prints["row"], reading.start))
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
        agree = np.bincount(self._reading[np.concatenate([agreeing, earlier])], votes) > 0
        agree = agree[self._reading[earlier]]

        _, once = np.unique(combined(rows, documents[earlier]), return_index=True)
        is_only = np.bincount(rows[once], minlength=len(fresh))[rows] == 1
        keyed = self._has_keys[earlier] & (reading.ids != "values")
        trusted = keyed & (reading.ids == "keys")
        is_gone = np.isin(documents[earlier], deleted)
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


def _occurrence(keys: Hashes) -> Places:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.intp)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


class _Index:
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
