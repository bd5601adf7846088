"""Passes over the training documents that change no weights: for the start and the readout."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex, add_rows, stack, take_rows
from dharm.kernels.simd import LANES
from dharm.model import boilerplate
from dharm.model.sums import ChunkSum, Compute, Task
from dharm.parallel.group import WorkerGroup
from dharm.system.bars import Bar
from dharm.training.data import STEP_ENTRIES, TrainingData
from dharm.training.pools import Stream
from dharm.training.settings import TrainSettings

Fold = Callable[[list[Any]], list[Any]]  # Shortens the notes so far, after each step.


class PassSum(NamedTuple):
    values: Floats  # (states, the task's width)
    notes: list[Any]  # One for each chunk, unless they are folded.
    documents: int


class _FixedWeights(NamedTuple):
    table: Floats

    def read(self, rows: Indices) -> Floats:
        return take_rows(self.table, rows)


class _Fetching:
    """A task whose note is the chunk itself."""

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        return lambda table: ChunkSum(note=batch)


@dataclass(frozen=True)
class Passes:
    """Sums a task over documents on the workers, with a table that stays as it is."""

    data: TrainingData
    settings: TrainSettings
    workers: WorkerGroup

    def over_all(self, task: Task, table: Floats, fold: Fold = list) -> PassSum:
        self.workers.assign(task, self.data.pass_plan(self.settings, Stream.READOUT).epoch(0))
        return self._sum(table, Bar("reading out topics", self.data.documents), fold)

    def over_sample(self, task: Task, table: Floats, documents: int, stream: Stream) -> PassSum:
        """Over about this many documents, or all of a smaller corpus. A stream has one sample."""
        plan = self.data.pass_plan(self.settings, stream, most=documents)
        steps = max(round(documents / plan.batch), 1)
        doing = "starting" if stream is Stream.SPECTRAL else "reading out topics"
        self.workers.assign(task, itertools.islice(plan.epoch(0), steps))
        return self._sum(table, Bar(doing, min(documents, self.data.documents)))

    def documents(self, count: int) -> Minibatch:
        """A sample of about this many, brought to the driver. It is no larger than a step."""
        count = min(count, int(STEP_ENTRIES / self.data.mean_entries) + 1)
        chunks = self.over_sample(_Fetching(), aligned_zeros(0, LANES), count, Stream.READOUT).notes
        return tuple(map(stack, zip(*chunks, strict=True)))

    def _sum(self, table: Floats, bar: Bar, fold: Fold = list) -> PassSum:
        values = aligned_zeros(len(table), 0)
        notes: list[Any] = []
        with bar:
            while self.workers.has_steps:
                step = self.workers.sum_step(_FixedWeights(table))
                notes = fold(notes + step.notes)
                bar.advance(step.documents)
                if width := step.values.shape[1]:
                    values = values if values.size else aligned_zeros(len(table), width)
                    add_rows(values, step.rows, step.values)
        return PassSum(values, notes, bar.done)


def measure_boilerplate(passes: Passes, known: Floats, freedom: Floats) -> Floats:
    """(states,) each word's boilerplate: what was `known`, moved by `freedom` to what is found."""
    layout = passes.data.layout
    if passes.settings.readout != "topics" or not len(rows := boilerplate.examined_rows(layout)):
        return known
    task, unread = boilerplate.Sketching(rows), aligned_zeros(layout.states, LANES)
    sketches = passes.over_sample(task, unread, tuning.boilerplate.documents, Stream.SKETCHES)
    rows, found = boilerplate.from_sketches(layout, rows, sketches.values[rows])
    measured = known.copy()
    measured[rows] += (found - known[rows]) * freedom[rows]
    return measured
