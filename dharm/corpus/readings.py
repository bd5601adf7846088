"""Each time that a job has read a file: what its ids are worth, and which reading it continues."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dharm.corpus.fingerprints import Fingerprints, combined, record_hashes
from dharm.store.corpus import Batch

# Keys name documents. Row numbers count the rows of their own file, though they may be keys too.
# Values, such as keywords, are shared by unrelated documents or missing.
IdKind = Literal["keys", "row numbers", "values"]

MOST_FAULTY_KEYS = 0.1  # A column of keys has a stray repeat or gap, and a column of values many.
FEW_ROWS = 10  # Fewer ids like 1, 3, 4 or doc-0, doc-1 are more likely corrections than a count.


@dataclass(frozen=True)
class Reading:
    """The rows that one file gave at one time. Text files that came together count as one."""

    names: list[str]  # the file's; several where a batch did not keep its files apart
    start: int  # the number of its first row in the corpus
    rows: int
    checksum: int  # the sum of its rows' content hashes
    ids: IdKind
    origin: int  # the `start` of the first reading of this file, under any name
    previous: int | None = None  # the `start` of the reading whose rows it merely carries on


@dataclass(frozen=True)
class FileStates:
    """What has become of the files that were read before, by name."""

    untouched: Container[str] = ()  # still there, as they were last read
    renamed: Container[str] = ()  # now under another name, so a file with the old one is new


def readings_of(batch: Batch) -> list[Reading]:
    return [Reading(**facts) for facts in batch.note.get("readings", ())]


def split_into_readings(batch: Batch, prints: Fingerprints) -> Iterator[Reading]:
    """`prints` are of all the batch's rows. Each reading is taken for its file's first."""
    names = [] if batch.note.get("texts") else list(batch.note.get("files", ()))
    by_hash = dict(zip(batch.note.get("paths", ()), names, strict=False))
    cuts = np.flatnonzero(np.diff(prints["file"])) + 1
    for own in np.split(prints, cuts) if names else [prints]:
        name, start = by_hash.get(int(own["file"][0])), int(own["row"][0])
        checksum = int(own["words"].sum())
        yield Reading([name] if name else names, start, len(own), checksum, id_kind(own), start)


def id_kind(prints: Fingerprints) -> IdKind:
    """Of all the rows of one file."""
    sound = prints["may_have_id"] & ~prints["id_is_list"] & ~shares_its_id(prints)
    if 1 - sound.mean() > MOST_FAULTY_KEYS:
        return "values"
    given = prints[prints["has_id"]]
    numbers, prefixes = given["id_number"], np.unique(given["id_prefix"])
    if len(prefixes) != 1 or numbers.min() < 0:
        return "keys"
    if len(given) >= FEW_ROWS:  # A table that was filtered after it was numbered has gaps.
        return "row numbers" if numbers.max() < 2 * len(numbers) else "keys"
    is_count = numbers.min() <= 1 and np.ptp(numbers) < len(numbers) and not prefixes[0]
    return "row numbers" if is_count else "keys"


def shares_its_id(prints: Fingerprints) -> np.ndarray:
    """Whether another of these rows has the same id and says something else."""
    _, distinct = np.unique(combined(prints["id"], record_hashes(prints)), return_index=True)
    ids, records = np.unique(prints["id"][distinct], return_counts=True)
    return np.isin(prints["id"], ids[records > 1])


def with_history(
    new: list[Reading], old: list[Reading], prints: Fingerprints, files: FileStates
) -> list[Reading]:
    """The new readings, each joined to the earlier one of the same file.

    That is the last one under its name, or one whose rows it begins or ends with, as a log does
    that has grown and been rotated. `prints` has all new rows, and old ones with the same words.
    """

    def words(reading: Reading) -> np.ndarray:
        first, end = np.searchsorted(prints["row"], [reading.start, reading.start + reading.rows])
        return prints["words"][first:end]

    by_checksum = {reading.checksum: reading for reading in old if reading.names}
    contained: dict[int, Reading] = {}
    for reading in filter(lambda reading: reading.names, new):
        sums = np.concatenate([words(reading).cumsum(), words(reading)[::-1].cumsum()]).tolist()
        if found := [by_checksum[checksum] for checksum in sums if checksum in by_checksum]:
            contained[reading.start] = max(found, key=lambda one: (one.rows, one.start))
        by_checksum[reading.checksum] = reading
    rotated = {
        earlier.start
        for reading in new
        if (earlier := contained.get(reading.start))
        if not any(name in files.untouched or name in reading.names for name in earlier.names)
    }
    by_name = {name: reading for reading in old for name in reading.names}
    by_name = {name: one for name, one in by_name.items() if name not in files.renamed}
    joined = {reading.start: reading for reading in old}
    for reading in new:
        namesakes = [by_name[name] for name in reading.names if name in by_name]
        earlier = next((one for one in namesakes if one.start not in rotated), None)
        carries_on = earlier is not None
        if (other := contained.get(reading.start)) and other != earlier:
            overlap = np.isin(words(reading), words(earlier)).sum() if earlier else 0
            if other.rows > overlap:
                # The same rows under a new name are a redelivery, as a renamed file is not read.
                earlier, carries_on = other, other.start in rotated and reading.rows > other.rows
        if earlier:
            previous = earlier.start if carries_on else None
            reading = replace(reading, origin=joined[earlier.start].origin, previous=previous)
        joined[reading.start] = reading
        by_name |= dict.fromkeys(reading.names, reading)
    return [joined[reading.start] for reading in new]
