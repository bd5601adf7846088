"""Which document each stored row of a job's batch is, kept beside the batch's shards."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.store import locations
from dharm.store.arrays import digest_of, read_known, write_arrays
from dharm.store.corpus import Batch, Corpus
from dharm.store.shards import REMEDY

# Each of the three is the number of a row in the corpus: the row's own, or an earlier one.
IDENTITY = np.dtype(
    [
        ("document", np.int64),  # the document's first row
        ("draft", np.int64),  # the first row that gave the document this very content
        ("delivery", np.int64),  # the row that last asked for this content; the highest one wins
    ]
)


def write_identities(corpus: Corpus, batch: int, identities: NDArray[Any]) -> dict[str, str]:
    """Returns what the batch's note must keep. The name follows the content, so runs may race."""
    table = np.stack([identities[name] for name in IDENTITY.names or ()], axis=1)
    name = f"identities-{digest_of(table)}"
    place = locations.join(_folder(corpus, batch), name)
    checksum = write_arrays(place, {"identities": table})
    locations.sync_tree(place)
    return {"name": name, "checksum": checksum}


def read_identities(corpus: Corpus, batch: Batch) -> NDArray[Any]:
    """(the batch's rows,) of the type IDENTITY."""
    stored = batch.note["identities"]
    place = locations.join(_folder(corpus, batch.number), stored["name"])
    table = read_known(place, ["identities"], stored["checksum"], remedy=REMEDY)["identities"]
    return table.view(IDENTITY)[:, 0]


def _folder(corpus: Corpus, batch: int) -> str:
    path = next(shard.path for shard in (*corpus.shards, *corpus.absent) if shard.batch == batch)
    return locations.join(corpus.location, path.rpartition("/")[0])
