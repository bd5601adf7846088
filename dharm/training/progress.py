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
from dharm.training.data import TrainingData
from dharm.training.settings import TrainSettings

log = logging.getLogger("dharm")

MILESTONES = 5  # Lines in a run, however short.
REPORT_SECONDS = 10.0


class Progress:
    def __init__(self, file: IO[str] | None = None) -> None:
        self._file = file
        self._opened = self._started = self._reported = time.monotonic()
        self._first = self._steps = self._documents = self._milestone = 0
        self._workers: WorkerGroup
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
            f"documents ({fields}) for {settings.epochs:g} epochs"
        )
        self._write("counted", documents=data.documents, states=data.layout.states)

    def started(self, step: int, steps: int, workers: WorkerGroup) -> None:
        """`step` of the `steps` are done already, by the run that this one resumes."""
        self._first, self._steps, self._workers = step, steps, workers
        self._started = self._reported = time.monotonic()
        self._write("started", step=step, bytes=workers.meter.bytes)

    def after(self, step: int, total: StepSum, score: Likelihood | None) -> None:
        """`score` is given if the step was validated."""
        self._documents += total.documents
        self._latest = score or self._latest
        milestone = MILESTONES * step // self._steps if score else self._milestone
        if milestone > self._milestone or time.monotonic() > self._reported + REPORT_SECONDS:
            self._milestone = milestone
            self._report(step)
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

    def _report(self, step: int) -> None:
        self._reported = time.monotonic()
        elapsed = max(self._reported - self._started, 1e-9)
        left = elapsed / (step - self._first) * (self._steps - step)
        line = (
            f"step {step:>{len(str(self._steps))}}/{self._steps}  "
            f"{self._documents / elapsed:,.0f} documents/s  {duration(left)} left"
        )
        if self._latest.weight:
            line += f"  held-out likelihood {self._latest.per_weight:.3f}"
            line += f" (gain {self._latest.gain:+.3f})"
        log.info(line)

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


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
