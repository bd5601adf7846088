"""A page: an immutable table of a corpus's history, with a short list of keys for what it holds."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError, Overtaken
from dharm.store import locations, numbered
from dharm.store.arrays import read_known, write_arrays
from dharm.store.chunks import Array
from dharm.store.locations import join

Keys = NDArray[np.uint32]


class Page(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def checksum(self) -> str: ...


def short(hashes: NDArray[np.uint64]) -> Keys:
    """The keys for some hashes. Two hashes with one key only cost the reading of a page."""
    return (hashes >> np.uint64(32)).astype(np.uint32)


def write_keyed(
    content: str, path: str, keys: Keys, table: Array, attributes: dict[str, Any] | None = None
) -> str:
    """Write a page within a corpus's content, and return its checksum."""
    arrays = {"keys": np.unique(keys), "table": table}
    checksum = write_arrays(join(content, path), arrays, attributes)
    locations.sync_tree(join(content, path))
    return checksum


def has_any(content: str, page: Page, keys: Keys) -> bool:
    return bool(len(keys)) and shares_a_key(read_page_array(content, page, "keys"), keys)


def shares_a_key(own: Keys, keys: Keys) -> bool:
    """`own` are those of a page, which are in order."""
    return bool(len(own) and (own[np.searchsorted(own, keys) % len(own)] == keys).any())


def read_page_array(content: str, page: Page, name: str) -> Any:
    try:
        place = join(content, page.path)
        return read_known(place, [name], page.checksum, remedy="restore it from a copy")[name]
    except InputError:
        newest = numbered.read_newest(join(content, "manifests"))[1]
        if page.path not in (one["path"] for one in (*newest["record"], *newest["archive"])):
            raise Overtaken(f"{content} was compacted meanwhile; run the command again") from None
        raise
