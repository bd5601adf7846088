"""What a process that is dharm's alone may do to start and end sooner."""

import atexit
import contextlib
import gc
import sys
from collections.abc import Iterator


def spare_the_collector() -> None:
    """Collect in full less often, and not at exit: each time walks all that the libraries loaded.

    Young garbage, which may hold large arrays, is collected as often as ever.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Never collect garbage among the objects made in this block, which last as long as modules."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _NoPandas:
    """While this is first on `sys.meta_path`, pandas seems not to be installed."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def keep_pandas_from_arrow() -> None:
    """Stop Arrow from importing pandas at its first array, which takes a third of a second.

    After this Arrow cannot convert a pandas frame. Other code can still import pandas.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([""]).to_numpy(zero_copy_only=False)
    finally:
        sys.meta_path.remove(finder)
