"""What a corpus records about each batch: the documents that one ingest added."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from dharm.store import runs

# Readers see only batches that are "in". A job's batch is "waiting" until it has been screened,
# "aside" until its owner decides on it, and "dropped" once the owner has refused it.
BatchState = Literal["in", "waiting", "aside", "dropped"]

# What the ids of a file are. Keys name documents. Row numbers count the rows of their own file,
# though they may be keys too. Values, such as keywords, are shared by unrelated documents.
IdKind = Literal["keys", "row numbers", "values"]


class FileSnapshot(msgspec.Struct, frozen=True):
    """The rows that one input file held when a job read it.

    One-document text files that came together count as one file.
    """

    names: list[str]  # the file's; several where a batch did not keep its files apart
    start: int  # the serial of its first row
    rows: int
    checksum: int  # the sum of its rows' content hashes
    ids: IdKind
    origin: int  # the `start` of the first snapshot of this file, under any name
    previous: int | None = None  # the `start` of the snapshot that it continues, as a log does


class Findings(msgspec.Struct):
    """Counts of the rows and files that a batch's ids put in doubt."""

    rewritten: int = 0  # would replace a document that they do not resemble
    rewritten_files: int = 0  # earlier files that would lose most of their documents in that way
    kept_beside: int = 0  # are new documents, though another has their id
    blank: int = 0  # lack the text that their document has
    deleted: int = 0  # are of a deleted document


class Matching(msgspec.Struct, frozen=True):
    """The result of comparing a batch's rows with earlier ones."""

    snapshots: list[FileSnapshot]
    findings: Findings


class BatchNote(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a job records about a batch. It is empty for a plain ingest.

    A file is named by its path from the job file, or by its URL. Its signature is its size and
    its time of change, and its digest is a hash of its bytes.
    """

    files: dict[str, tuple[str, str]] = {}  # the signature and the digest of each file in it
    paths: list[int] = []  # for each of `files`, the hash by which its rows' provenance names it
    copies: dict[str, str] = {}  # the signatures of files that were only touched or renamed
    texts: bool = False  # whether its files are one document each, and not tables
    time: int = 0  # when it was stored, in Unix seconds
    replacing: bool | None = None  # whether its rows correct earlier ones, once that is decided
    matching: Matching | None = None
    new: int | None = None  # its documents that are no repeats, once they are counted
    admitted: int = 0  # the first version of the corpus in which it no longer waited
    reason: str | None = None  # why it was set aside
    rejected: bool = False  # whether it was in, and was then held back, rolled back or dropped
    accepted: bool = False  # whether its owner has overruled the screen and the gate


@dataclass(frozen=True)
class Batch:
    """One batch's entry in the manifest."""

    number: int
    first: int  # the serial of its first row
    inputs: tuple[tuple[str, int], ...]  # each input's name and size in bytes
    documents: int
    empty: int  # documents without a word
    repeated_ids: int  # documents whose id an earlier one of the corpus has
    state: BatchState = "in"
    note: BatchNote = field(default_factory=BatchNote)

    @property
    def serials(self) -> runs.Runs:
        return runs.span(self.first, self.first + self.documents)
