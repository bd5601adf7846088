"""What a process that is dharm's alone may do to start and end sooner."""

import atexit
import gc


def spare_the_collector() -> None:
    """What the libraries make as they load is not garbage, yet each full collection walks it.

    Young garbage, which may hold large arrays, is collected as often as ever.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)
    atexit.register(gc.freeze)
