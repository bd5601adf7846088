"""Numba's cache of compiled code on disk, made so that its faults cost only a compilation.

Numba itself raises when it cannot read or write an entry, and runs a damaged one unchecked.
"""

import contextlib
import functools
import io
import logging
import pickle
from collections.abc import Callable
from typing import Any

import xxhash
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from dharm.system.bars import screen

log = logging.getLogger("dharm")


class KernelCache(FunctionCache):
    """Raises RuntimeError where there is no folder that can be written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without loading the compiler and SciPy, whose imports take most of a second."""
        rtsys.initialize(target_context)
        with contextlib.suppress(OSError):
            if compiled := self._load_overload(sig, target_context):
                return compiled
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _announce_compiling() -> None:
    if screen():
        log.info("compiling for this machine; later runs will start sooner")


class _EntryReader(pickle.Unpickler):
    """Reads an entry without importing Numba's source of each NumPy function that a kernel calls.

    Numba would, for the sake of their globals, which only code in object mode reads.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if (module, name) == ("numba.core.environment", "_rebuild_env"):
            return lambda _, *others: found(__name__, *others)
        return found


class _CheckedFiles(IndexDataCacheFile):
    """An entry holds its checksum, and its key: processes that save at once may share a file."""

    def save(self, key: Any, data: Any) -> None:
        content = dumps((key, data))
        super().save(key, (xxhash.xxh3_64_digest(content), content))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # Unpickling damaged bytes may raise anything.
            checksum, content = super().load(key)
            if xxhash.xxh3_64_digest(content) == checksum:
                saved_key, data = _EntryReader(io.BytesIO(content)).load()
                return data if saved_key == key else None
        return None

    def _load_index(self) -> Any:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}
