"""Tell what kind of ids a file has, and which earlier snapshot of a file a new one continues."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from dharm import tuning
from dharm.corpus.fingerprints import Fingerprints, combined, record_hashes
from dharm.store.batches import Batch, FileSnapshot, IdKind


@dataclass(frozen=True)
class FileStates:
    """What has become of the files that were read before, by name."""

    untouched: Container[str] = ()  # still there, as they were last read
    renamed: Container[str] = ()  # now under another name, so a file with the old one is new


def split_into_snapshots(batch: Batch, prints: Fingerprints) -> Iterator[FileSnapshot]:
    """One for each file of a batch, from all its rows' fingerprints, as yet without history."""
    names = [] if batch.note.texts else list(batch.note.files)
    by_hash = dict(zip(batch.note.paths, names, strict=False))
    cuts = np.flatnonzero(np.diff(prints["file"])) + 1
    for own in filter(len, np.split(prints, cuts) if names else [prints]):
        name, start = by_hash.get(int(own["file"][0])), int(own["row"][0])
        rows, checksum = int(own["row"][-1]) + 1 - start, int(own["words"].sum())
        yield FileSnapshot([name] if name else names, start, rows, checksum, id_kind(own), start)


def id_kind(prints: Fingerprints) -> IdKind:
    """What the ids of a file are, given the fingerprints of all its rows."""
    sound = prints["may_have_id"] & ~prints["id_is_list"] & ~shares_its_id(prints)
    if 1 - sound.mean() > tuning.ids.faulty_keys:
        return "values"
    given = prints[prints["has_id"]]
    numbers, prefixes = given["id_number"], np.unique(given["id_prefix"])
    if len(prefixes) != 1 or not given["id_has_number"].all():
        return "keys"
    if (
        len(given) >= tuning.ids.few_rows
    ):  # A table that was filtered after it was numbered has gaps.
        return "row numbers" if numbers.max() < 2 * len(numbers) else "keys"
    is_count = numbers.min() <= 1 and np.ptp(numbers) < len(numbers)
    return "row numbers" if is_count and not given["id_has_prefix"].any() else "keys"


def shares_its_id(prints: Fingerprints) -> np.ndarray:
    """Whether another of these rows has the same id and says something else."""
    _, distinct = np.unique(combined(prints["id"], record_hashes(prints)), return_index=True)
    ids, records = np.unique(prints["id"][distinct], return_counts=True)
    return np.isin(prints["id"], ids[records > 1])


def with_history(
    new: list[FileSnapshot], old: list[FileSnapshot], prints: Fingerprints, files: FileStates
) -> list[FileSnapshot]:
    """The new snapshots, each joined to the earlier one of the same file.

    That is the last one under its name, or one whose rows it begins or ends with, as a log does
    that has grown and been rotated. `prints` has all new rows, and old ones with the same words.
    """

    def words(snapshot: FileSnapshot) -> np.ndarray:
        first, end = np.searchsorted(
            prints["row"], [snapshot.start, snapshot.start + snapshot.rows]
        )
        return prints["words"][first:end]

    by_checksum = {snapshot.checksum: snapshot for snapshot in old if snapshot.names}
    contained: dict[int, FileSnapshot] = {}
    for snapshot in filter(lambda snapshot: snapshot.names, new):
        sums = np.concatenate([words(snapshot).cumsum(), words(snapshot)[::-1].cumsum()]).tolist()
        if found := [by_checksum[checksum] for checksum in sums if checksum in by_checksum]:
            contained[snapshot.start] = max(found, key=lambda one: (one.rows, one.start))
        by_checksum[snapshot.checksum] = snapshot
    rotated = {
        earlier.start
        for snapshot in new
        if (earlier := contained.get(snapshot.start))
        if not any(name in files.untouched or name in snapshot.names for name in earlier.names)
    }
    by_name = {name: snapshot for snapshot in old for name in snapshot.names}
    by_name = {name: one for name, one in by_name.items() if name not in files.renamed}
    joined = {snapshot.start: snapshot for snapshot in old}
    for snapshot in new:
        namesakes = [by_name[name] for name in snapshot.names if name in by_name]
        earlier = next((one for one in namesakes if one.start not in rotated), None)
        carries_on = earlier is not None
        if (other := contained.get(snapshot.start)) and other != earlier:
            overlap = np.isin(words(snapshot), words(earlier)).sum() if earlier else 0
            if other.rows > overlap:
                # The same rows under a new name are a redelivery, as a renamed file is not read.
                earlier, carries_on = other, other.start in rotated and snapshot.rows > other.rows
        if earlier:
            previous = earlier.start if carries_on else None
            snapshot = replace(snapshot, origin=joined[earlier.start].origin, previous=previous)
        joined[snapshot.start] = snapshot
        by_name |= dict.fromkeys(snapshot.names, snapshot)
    return [joined[snapshot.start] for snapshot in new]
