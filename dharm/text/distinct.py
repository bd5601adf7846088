"""Count distinct hashes in bounded memory."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DharmError
from dharm.system.spill import Spill

_PARTS = 256


class DistinctCounter:
    """Holds at most about `capacity` hashes. The rest wait on disk, parted by their top byte."""

    def __init__(self, capacity: int = 1 << 20) -> None:
        self._capacity = capacity
        self._held = [np.empty(0, np.uint64)]
        self._disk: Spill | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._disk:
            self._disk.close()

    def add(self, hashes: NDArray[np.uint64]) -> None:
        self._held.append(hashes)
        if sum(map(len, self._held)) > self._capacity:
            self._held = [_distinct(np.concatenate(self._held))]
            if len(self._held[0]) > self._capacity // 2:
                self._spill()

    def count(self) -> int:
        if not self._disk:
            return len(_distinct(np.concatenate(self._held)))
        self._spill()
        return sum(len(_distinct(self._disk.read(part))) for part in range(_PARTS))

    def _spill(self) -> None:
        hashes = _distinct(np.concatenate(self._held))
        self._held = [np.empty(0, np.uint64)]
        bounds = np.searchsorted(hashes, np.arange(1, _PARTS, dtype=np.uint64) << np.uint64(56))
        try:
            self._disk = self._disk or Spill(np.uint64)
            for number, part in enumerate(np.split(hashes, bounds)):
                self._disk.append(number, part)
        except OSError as error:
            raise DharmError(
                f"cannot write a temporary file: {error}; set TMPDIR to a folder with room"
            ) from error


def _distinct(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Sorted. np.unique's hash table is many times slower on values this varied."""
    hashes = np.sort(hashes)
    return np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
