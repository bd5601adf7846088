"""Tell of a run: lines for people on the logger, and with --log a JSON line for each event."""

import contextlib
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from dharm.errors import InputError
from dharm.model.likelihood import Likelihood
from dharm.parallel.group import StepSum, WorkerGroup
from dharm.store.locations import storage_errors
from dharm.system.bars import Bar, duration
from dharm.training.data import TrainingData
from dharm.training.settings import TrainSettings

log = logging.getLogger("dharm")

MILESTONES = 5  # Lines in a run, however short.


class Progress:
    def __init__(self, file: IO[str] | None = None) -> None:
        self._file = file
        self._opened = time.monotonic()
        self._steps = self._documents = self._milestone = 0
        self._workers: WorkerGroup
        self._bar: Bar
        self._latest = Likelihood()

    def counted(self, data: TrainingData, settings: TrainSettings) -> None:
        fields = ", ".join(
            f"{len(one.terms):,} " + ("words" if one.name == "text" else f"of {one.name}")
            for one in data.features.lexicons
            if one.kind != "vectors"
        )
        topics = "topics" if settings.topics == "auto" else f"{settings.topics} topics"
        log.info(
            f"training {topics} by {settings.objective} on {data.documents:,} "
            f"documents ({fields}) for {settings.epochs:g} epoch{'s' * (settings.epochs != 1)}"
        )
        self._write("counted", documents=data.documents, states=data.layout.states)

    def stepping(self, step: int, steps: int, workers: WorkerGroup) -> Bar:
        """`step` of the `steps` are done already, by the run that this one resumes."""
        self._steps, self._workers = steps, workers
        self._bar = Bar("training", steps, "steps", done=step, line=self._line)
        self._write("started", step=step, bytes=workers.meter.bytes)
        return self._bar

    def after(self, step: int, total: StepSum, score: Likelihood | None) -> None:
        """`score` is given if the step was validated."""
        self._documents += total.documents
        self._latest = score or self._latest
        self._bar.advance()
        if score and (milestone := MILESTONES * step // self._steps) > self._milestone:
            self._milestone = milestone
            log.info(self._line())
        self._write(
            "step",
            step=step,
            steps=self._steps,
            documents=total.documents,
            rows=len(total.rows),
            workers=self._workers.size,
            bytes=self._workers.meter.bytes,
            **(
                {"likelihood": score.per_weight, "gain": score.gain}
                if score and score.weight
                else {}
            ),
        )

    def ended(self, storing: float) -> None:
        """Account for the run's time. `storing` is the driver's, on checkpoints and the model."""
        meter = self._workers.meter
        total, storage = time.monotonic() - self._opened, meter.storage + storing
        split = {
            "compute": total - meter.traffic - storage,
            "traffic": meter.traffic,
            "storage": storage,
        }
        self._write(
            "end", **{name: round(value, 4) for name, value in split.items()}, bytes=meter.bytes
        )
        parts = ", ".join(f"{name} {duration(value)}" for name, value in split.items())
        log.info(f"took {duration(total)}: {parts}")

    def _line(self) -> str:
        bar = self._bar
        line = (
            f"step {bar.done:>{len(str(self._steps))}}/{self._steps}  "
            f"{self._documents / bar.seconds:,.0f} documents/s  "
            f"{duration((self._steps - bar.done) / bar.rate)} left"
        )
        if self._latest.weight:
            line += f"  held-out likelihood {self._latest.per_weight:.3f}"
            line += f" (gain {self._latest.gain:+.3f})"
        return line

    def _write(self, event: str, **facts: Any) -> None:
        if self._file is not None:
            seconds = round(time.monotonic() - self._opened, 4)
            with storage_errors(self._file.name, "write"):
                self._file.write(json.dumps({"event": event, "seconds": seconds, **facts}) + "\n")


@contextlib.contextmanager
def open_progress(path: str | None) -> Iterator[Progress]:
    """The file of --log is appended to, so that a resumed run continues its record."""
    if path is None:
        yield Progress()
        return
    try:
        file = Path(path).open("a", buffering=1, encoding="utf-8")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"--log {path}: cannot write: {error.strerror}") from error
    try:
        yield Progress(file)
    finally:
        with contextlib.suppress(OSError):  # A line that failed has been reported already.
            file.close()
