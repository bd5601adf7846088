"""Ctrl-C and SIGTERM: both raise KeyboardInterrupt, but never in the middle of a change."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def _handled(numbers: list[signal.Signals], handler: Any) -> Iterator[None]:
    """Handle these signals within the block, if this is the main thread, which alone gets them."""
    main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if main}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def termination_as_interrupt() -> contextlib.AbstractContextManager[None]:
    """Let SIGTERM clean up as Ctrl-C does, unless the program has a handler of its own."""
    unhandled = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    return _handled([signal.SIGTERM] if unhandled else [], signal.default_int_handler)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold both signals back until the block ends."""
    held: list[int] = []
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if callable(signal.getsignal(n))]
    with _handled(numbers, lambda number, frame: held.append(number)):
        yield
    if held:
        signal.raise_signal(held[0])
