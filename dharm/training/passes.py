"""Passes over the training documents that change no weights: for the start and the readout."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.model import readout
from dharm.model.rows import Floats, add_rows, padded_width, take_rows
from dharm.model.simd import aligned_zeros
from dharm.model.sums import Task
from dharm.parallel.crew import Crew
from dharm.parallel.worker import Chunk
from dharm.training.recipe import Recipe, Stream

SAMPLE_DOCUMENTS = 6000
SAMPLE_PER_TOPIC = 100


def sum_over(
    crew: Crew, task: Task, rounds: Iterable[Sequence[Chunk]], table: Floats, width: int
) -> tuple[Floats, list[NDArray[np.floating]]]:
    """A task's sum, (states, width), and its notes."""
    result = aligned_zeros(len(table), width)
    notes = []
    for total in crew.sums(task, rounds, lambda rows: take_rows(table, rows)):
        notes += total.notes
        if total.values is not None:
            add_rows(result, total.rows, total.values)
    return result, notes


def sample_rounds(recipe: Recipe, stream: Stream, documents: int) -> list[list[Chunk]]:
    """Rounds that hold about this many documents, or all of a smaller corpus."""
    plan = recipe.pass_plan(stream, most=documents)
    return list(itertools.islice(plan.epoch(0), max(round(documents / plan.batch), 1)))


class Readout(NamedTuple):
    encoder: Floats | None
    axes: readout.Axes | None
    occurrence: Floats
    sizes: NDArray[np.float64]


def read_out(recipe: Recipe, table: Floats, crew: Crew) -> Readout:
    """Find the topics of a trained table, and rotate its weights, in place, to match them."""
    layout, topics = recipe.layout, recipe.layout.topics
    encoder = axes = None
    if recipe.settings.readout == "topics":
        encoder, axes = _find_topics(recipe, table, crew)
        readout.align_hidden(layout, table, encoder, axes)
    elif recipe.settings.readout == "principal":
        readout.turn_to_principal_axes(layout, table)
    occurrence, notes = sum_over(
        crew,
        readout.Occurrence(layout, axes),
        recipe.pass_plan(Stream.READOUT).epoch(0),
        table if encoder is None else encoder,
        padded_width(topics),
    )
    sizes = np.array(notes, np.float64).sum(axis=0)
    return Readout(encoder, axes, np.ascontiguousarray(occurrence[:, :topics]), sizes)


def _find_topics(recipe: Recipe, table: Floats, crew: Crew) -> tuple[Floats, readout.Axes]:
    layout, topics = recipe.layout, recipe.layout.topics
    everything = recipe.pass_plan(Stream.READOUT).epoch(0)
    smoothing = readout.Smoothing(layout.content)
    encoder, _ = sum_over(crew, smoothing, everything, readout.centred(layout, table), layout.width)
    frequency = layout.frequency()
    encoder /= (frequency + 1).astype(np.float32)[:, None]
    emphasis = None
    if recipe.predicted:  # Smoothing would blur the very differences that were trained for.
        emphasis = readout.emphasis_of(layout, table, recipe.predicted)
        for b in layout.content:
            encoder[layout.blocks[b].span] = table[layout.blocks[b].span]
    encoder = readout.centred(layout, encoder)
    encoder[frequency == 0] = 0  # A listed word that training never saw says nothing.

    sample = sample_rounds(recipe, Stream.READOUT, max(SAMPLE_DOCUMENTS, SAMPLE_PER_TOPIC * topics))
    _, encoded = sum_over(crew, readout.Encoding(layout.content), sample, encoder, 0)
    points = np.concatenate(encoded, dtype=np.float32)[:, :topics]
    metric, axes = readout.fit_readout(points, recipe.rng(Stream.READOUT), emphasis)
    encoder[:, :topics] = encoder[:, :topics] @ metric
    return encoder, axes
