"""Which document each stored row of a job's batch is, kept in a group beside the batch's shards."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.store import locations
from dharm.store.arrays import digest_of, read_known, write_arrays
from dharm.store.corpus import Corpus
from dharm.store.shards import REMEDY

# The first three are numbers of rows in the corpus: the row's own, or an earlier one.
IDENTITY = np.dtype(
    [
        ("document", np.int64),  # the document's first row
        ("revision", np.int64),  # the first row that gave the document this very content
        ("delivery", np.int64),  # the row that last asked for this content; the highest one wins
        ("blank", np.int64),  # 1 if it lacks the text that its document has, and so never wins
    ]
)


def write_identities(corpus: Corpus, batch: int, identities: NDArray[Any]) -> tuple[str, str]:
    """Store a batch's identities. Returns the group's name and its checksum.

    The name follows the content, so two runs may write at once.
    """
    table = np.stack([identities[name] for name in IDENTITY.names or ()], axis=1)
    name = f"identities-{digest_of(table)}"
    place = locations.join(_folder(corpus, batch), name)
    checksum = write_arrays(place, {"identities": table})
    locations.sync_tree(place)
    return name, checksum


def read_identities(corpus: Corpus, batch: int) -> NDArray[Any]:
    """(the batch's rows,) of the type IDENTITY. The batch must have been matched."""
    matching = corpus.batches[batch].note.matching
    assert matching is not None
    place = locations.join(_folder(corpus, batch), matching.group)
    table = read_known(place, ["identities"], matching.checksum, remedy=REMEDY)["identities"]
    return table.view(IDENTITY)[:, 0]


def _folder(corpus: Corpus, batch: int) -> str:
    path = next(shard.path for shard in (*corpus.shards, *corpus.absent) if shard.batch == batch)
    return locations.join(corpus.location, path.rpartition("/")[0])
