"""Keep Dask's log out of the user's: dharm reports each fault itself, once and in plain words."""

import contextlib
import logging
from collections.abc import Iterator

# Where a client writes tracebacks when its scheduler dies. Not the whole of `distributed`: a
# program may run its own scheduler or nannies in this process, and want to hear from them.
CLIENT_LOGS = (
    "distributed.batched",
    "distributed.client",
    "distributed.comm",
    "distributed.core",
    "distributed.utils_comm",
    "tornado.application",
)


@contextlib.contextmanager
def silenced(*names: str) -> Iterator[None]:
    """A logger that is set to DEBUG is left as it is, since somebody is reading it."""
    loggers = [logging.getLogger(name) for name in names]
    levels = {log: log.level for log in loggers if not log.isEnabledFor(logging.DEBUG)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
