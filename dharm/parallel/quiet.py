"""Keep Dask's log out of the user's: dharm reports each fault itself, once and in plain words."""

import contextlib
import logging
from collections.abc import Iterator

_SOURCES = ("distributed", "tornado")
# Those that may have handlers for them: the root, and the loggers that Dask sets up.
_LOGGERS = ("", *_SOURCES, "distributed.client", "distributed.gc", "tornado.application")


@contextlib.contextmanager
def muted(thread: int | None = None) -> Iterator[None]:
    """Drop what Dask logs, or only what it logs in one thread, unless somebody is debugging it."""

    def passes(record: logging.LogRecord) -> bool:
        return not record.name.startswith(_SOURCES) or thread not in (None, record.thread)

    debugging = logging.getLogger("distributed").isEnabledFor(logging.DEBUG)
    handlers = {one for name in _LOGGERS for one in logging.getLogger(name).handlers}
    with contextlib.ExitStack() as stack:
        for handler in () if debugging else handlers:
            handler.addFilter(passes)
            stack.callback(handler.removeFilter, passes)
        yield
