"""The record of repeats: hashes of each row that a corpus must know again, in immutable pages.

It outlives the rows, so a document that was erased or replaced is known when it comes back. Each
page lists its keys apart, and a look-up reads no more of a page that lacks the ones it wants.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from dharm.store import locations
from dharm.store.pages import Keys, read_page_array, short, write_keyed

SKETCH_BINS = 32
PAGE_ROWS = 32_768

# The first three are serials: the row's own, or an earlier one.
IDENTITY = np.dtype(
    [
        ("document", "<i8"),  # the document's first row
        ("revision", "<i8"),  # the first row that gave the document this very content
        ("delivery", "<i8"),  # the row that last asked for this content; the highest one wins
        ("blank", "?"),  # whether it lacks the text that its document has, and so never wins
    ]
)

RECORDED = np.dtype(
    [
        ("row", "<i8"),  # its serial
        ("identity", IDENTITY),  # which document it is, once it has been matched
        ("origin", "<i8"),  # that of its file's snapshot, likewise
        ("has_provenance", "?"),  # whether the next two are known
        ("text", "<u8"),  # as in `Provenance`, like the next
        ("blanks", "u1"),
        ("id", "<u8"),  # a hash
        ("has_id", "?"),  # whether the input gave the id
        ("may_have_id", "?"),  # without provenance, the input may have given a row's number
        ("words", "<u8"),  # the content hash
        ("stored", "<u8"),  # a hash of all fields and the snippet
        ("length", "<i4"),  # distinct words
        ("sketch", "<u2", SKETCH_BINS),  # one-permutation MinHash of its words
        ("usual", "<f4"),  # the mean likeness of neighbours in its shard
    ]
)


class RecordPage(msgspec.Struct, frozen=True):
    """A page's entry in the manifest. Its rows are in order, from the serial `first` to `stop`."""

    path: str  # within the corpus's content
    checksum: str
    first: int
    stop: int
    rows: int
    repeats: int  # rows that say what an earlier one does
    bytes: int


def document_keys(documents: NDArray[np.int64]) -> Keys:
    return short(documents.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))


def as_type(table: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """With the fields of another structured type. Those that it lacks are zero."""
    result = np.zeros(len(table), dtype)
    for name in set(dtype.names or ()) & set(table.dtype.names or ()):
        result[name] = table[name]
    return result


def write_page(content: str, path: str, prints: NDArray[Any]) -> RecordPage:
    """A row's keys are its id, its text, its words and, unless it is the first, its document."""
    rows, identity = prints["row"], prints["identity"]
    later = document_keys(identity["document"][identity["document"] != rows])
    keys = [
        *map(short, (prints["id"][prints["may_have_id"]], prints["text"], prints["words"])),
        later,
    ]
    # With each byte of the fields in a row of its own, the table compresses well.
    table = as_type(prints, RECORDED).view(np.uint8).reshape(len(rows), -1).T
    checksum = write_keyed(content, path, np.concatenate(keys), table, {"fields": RECORDED.descr})
    repeats = int((identity["revision"] != rows).sum())
    size = locations.size(locations.join(content, path))
    return RecordPage(path, checksum, int(rows[0]), int(rows[-1]) + 1, len(rows), repeats, size)


def read_page(content: str, page: RecordPage) -> NDArray[Any]:
    """(rows,) of the type RECORDED."""
    table = read_page_array(content, page, "table")
    return np.ascontiguousarray(table.T).view(RECORDED)[:, 0]
