"""What a process that is dharm's alone may do to start and end sooner."""

import atexit
import gc
import sys


def spare_the_collector() -> None:
    """What the libraries make as they load is not garbage, yet each full collection walks it.

    Young garbage, which may hold large arrays, is collected as often as ever.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)


class _NoPandas:
    """While this is first on `sys.meta_path`, pandas seems not to be installed."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def spare_arrow_pandas() -> None:
    """Arrow looks for pandas once, at its first array, and loading it takes a third of a second.

    After this it takes no frames of pandas, which no command has. Others can still import it.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([""]).to_numpy(zero_copy_only=False)
    finally:
        sys.meta_path.remove(finder)
