"""A JSON Lines record of a run, and its closing account of time."""

import contextlib
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from dharm.errors import InputError
from dharm.parallel.group import Meter
from dharm.store.locations import storage_errors
from dharm.training.progress import duration

log = logging.getLogger("dharm")


class Journal:
    def __init__(self, file: IO[str] | None) -> None:
        self._file = file
        self._started = time.monotonic()

    def write(self, event: str, **facts: Any) -> None:
        if self._file is not None:
            seconds = round(time.monotonic() - self._started, 4)
            with storage_errors(self._file.name, "write"):
                self._file.write(json.dumps({"event": event, "seconds": seconds, **facts}) + "\n")

    def close_account(self, meter: Meter, storing: float) -> None:
        """`storing` is the driver's own time on checkpoints and the model."""
        total, storage = time.monotonic() - self._started, meter.storage + storing
        split = {
            "compute": total - meter.traffic - storage,
            "traffic": meter.traffic,
            "storage": storage,
        }
        self.write(
            "end", **{name: round(value, 4) for name, value in split.items()}, bytes=meter.bytes
        )
        parts = ", ".join(f"{name} {duration(value)}" for name, value in split.items())
        log.info(f"took {duration(total)}: {parts}")


@contextlib.contextmanager
def open_journal(path: str | None) -> Iterator[Journal]:
    """Appends, so that a resumed run continues its record."""
    if path is None:
        yield Journal(None)
        return
    try:
        file = Path(path).open("a", buffering=1, encoding="utf-8")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"--log {path}: cannot write: {error.strerror}") from error
    try:
        yield Journal(file)
    finally:
        with contextlib.suppress(OSError):  # A line that failed has been reported already.
            file.close()
