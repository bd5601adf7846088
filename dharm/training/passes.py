"""Passes over the training documents that change no weights: for the start and the readout."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, add_rows, take_rows
from dharm.kernels.simd import LANES
from dharm.model import boilerplate, readout
from dharm.model import clustering as clustering
from dharm.model.blocks import Layout
from dharm.model.sums import Task
from dharm.parallel.group import WorkerGroup
from dharm.parallel.worker import Chunk
from dharm.training.recipe import Recipe, Stream

SAMPLE_DOCUMENTS = 12_000
SAMPLE_PER_TOPIC = 100
SKETCHED_DOCUMENTS = 12_000
SHORT_TEXT = 30  # A document's word weight. With less, the words are smoothed twice.


def sum_over(
    workers: WorkerGroup, task: Task, rounds: Iterable[Sequence[Chunk]], table: Floats, width: int
) -> tuple[Floats, list[NDArray[np.floating]]]:
    """A task's sum, (states, width), and its notes."""
    result = aligned_zeros(len(table), width)
    notes = []
    for total in workers.sums(task, rounds, lambda rows: take_rows(table, rows)):
        notes += total.notes
        if total.values is not None:
            add_rows(result, total.rows, total.values)
    return result, notes


def sample_rounds(recipe: Recipe, stream: Stream, documents: int) -> list[list[Chunk]]:
    """Rounds that hold about this many documents, or all of a smaller corpus."""
    plan = recipe.pass_plan(stream, most=documents)
    return list(itertools.islice(plan.epoch(0), max(round(documents / plan.batch), 1)))


def with_boilerplate(recipe: Recipe, workers: WorkerGroup) -> Recipe:
    """A later round moves what the live model knew of a word as far as it may move its weights."""
    layout = recipe.layout
    if recipe.settings.readout != "topics" or not len(rows := boilerplate.examined_rows(layout)):
        return recipe
    rounds = sample_rounds(recipe, Stream.SKETCHES, SKETCHED_DOCUMENTS)
    task, unread = boilerplate.Sketching(rows, layout.states), aligned_zeros(layout.states, LANES)
    sketches = sum_over(workers, task, rounds, unread, boilerplate.SKETCH)[0][rows]
    rows, found = boilerplate.from_sketches(layout, rows, sketches)
    known = recipe.boilerplate.copy()
    known[rows] += (found - known[rows]) * (1 if recipe.pace is None else recipe.pace[rows])
    return replace(recipe, boilerplate=known)


class Readout(NamedTuple):
    encoder: Floats | None
    axes: readout.Axes | None
    occurrence: Floats
    sizes: NDArray[np.float64]


def read_out(recipe: Recipe, table: Floats, workers: WorkerGroup) -> Readout:
    """Find the topics of a trained table, and rotate its weights, in place, to match them."""
    layout = recipe.layout
    encoder = axes = None
    if recipe.settings.readout == "topics":
        encoder = encoder_of(recipe, table, workers)
        space = space_of(recipe, table, encoded_sample(recipe, encoder, workers))
        seeds = [space.toward(encoder[seed.rows, : layout.topics]) for seed in recipe.seeds]
        axes = clustering.fit_axes(space, recipe.rng(Stream.READOUT), seeds)
        settle(layout, table, encoder, space, axes)
    elif recipe.settings.readout == "principal":
        readout.turn_to_principal_axes(layout, table)
    return count_occurrence(recipe, table, encoder, axes, workers)


def encoder_of(
    recipe: Recipe,
    table: Floats,
    workers: WorkerGroup,
    complete: Callable[[Floats], None] | None = None,
) -> Floats:
    """(states, width) for each state, the mean direction of its documents.

    `complete` adds to the sums, in place, what the documents that are not visited would.
    """
    layout, encoder = recipe.layout, table
    task, plan = readout.Smoothing(layout.content), recipe.pass_plan(Stream.READOUT)
    for _pass in range(2 if layout.length < SHORT_TEXT and not recipe.predicted else 1):
        rounds = plan.epoch(0)
        sums, _ = sum_over(workers, task, rounds, readout.centred(layout, encoder), layout.width)
        if complete:
            complete(sums)
        encoder = _from_sums(recipe, table, sums)
    return encoder


def _from_sums(recipe: Recipe, table: Floats, sums: Floats) -> Floats:
    layout, frequency = recipe.layout, recipe.layout.frequency()
    sums /= (frequency + 1).astype(np.float32)[:, None]
    if recipe.predicted:  # Smoothing would blur the very differences that were trained for.
        for b in layout.content:
            sums[layout.blocks[b].span] = table[layout.blocks[b].span]
    encoder = readout.centred(layout, sums)
    encoder[frequency == 0] = 0  # A listed word that training never saw says nothing.
    encoder[:, layout.topics] = recipe.boilerplate  # Until `count_occurrence` has used it.
    return encoder


def encoded_sample(
    recipe: Recipe, encoder: Floats, workers: WorkerGroup, share: float = 1.0
) -> Floats:
    """(documents, the encoder's width) of documents that have a known word, if any has."""
    size = round(share * max(SAMPLE_DOCUMENTS, SAMPLE_PER_TOPIC * recipe.layout.topics))
    rounds = sample_rounds(recipe, Stream.READOUT, size)
    _, encoded = sum_over(workers, readout.Encoding(recipe.layout.content), rounds, encoder, 0)
    sample = np.concatenate(encoded, dtype=np.float32)
    return sample[sample.any(axis=1)] if sample.any() else sample


def space_of(recipe: Recipe, table: Floats, sample: Floats) -> clustering.Space:
    layout, predicted = recipe.layout, recipe.predicted
    emphasis = clustering.emphasis_of(layout, table, predicted) if predicted else None
    return clustering.Space.of(sample[:, : layout.topics], sample[:, layout.topics], emphasis)


def settle(
    layout: Layout, table: Floats, encoder: Floats, space: clustering.Space, axes: readout.Axes
) -> None:
    """Bring the encoder and the weights, in place, into the form that the axes expect."""
    encoder[:, : layout.topics] = encoder[:, : layout.topics] @ space.metric
    readout.align_hidden(layout, table, encoder, axes)


def count_occurrence(
    recipe: Recipe,
    table: Floats,
    encoder: Floats | None,
    axes: readout.Axes | None,
    workers: WorkerGroup,
) -> Readout:
    layout, topics = recipe.layout, recipe.layout.topics
    sums, notes = sum_over(
        workers,
        readout.Occurrence(layout, axes),
        recipe.pass_plan(Stream.READOUT).epoch(0),
        table if encoder is None else encoder,
        layout.width,
    )
    if encoder is not None:
        encoder[:, topics] = 0
    sizes = np.array(notes, np.float64).sum(axis=0)
    return Readout(encoder, axes, readout.occurrence_of(sums, topics), sizes)
