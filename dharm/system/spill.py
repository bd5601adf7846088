"""Arrays that wait on disk, in a temporary file that has no name and so cannot be left behind."""

import os
import tempfile
from array import array
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Spill:
    """Numbered lists of values of one type. Each grows in pieces and is read whole."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        # For each list, the offset and the size in bytes of one piece after another.
        self._pieces: dict[int, array[int]] = defaultdict(lambda: array("q"))

    def append(self, number: int, values: NDArray[Any]) -> None:
        self._pieces[number].extend((self._file.seek(0, os.SEEK_END), values.nbytes))
        self._file.write(values.tobytes())
        self._file.flush()

    def read(self, number: int) -> NDArray[Any]:
        pieces, content = self._pieces[number], bytearray()
        for offset, size in zip(pieces[::2], pieces[1::2], strict=True):
            self._file.seek(offset)
            content += self._file.read(size)
        return np.frombuffer(content, self._dtype)

    def close(self) -> None:
        self._file.close()
