"""The training loop. One machine and a cluster, and every objective, run this same code."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dharm.kernels.rows import Floats
from dharm.model.optimiser import Optimiser
from dharm.model.start import Covariance, random_table, spectral_weights
from dharm.parallel.group import WorkerGroup
from dharm.system.interrupts import uninterrupted
from dharm.training.passes import sample_rounds, sum_over
from dharm.training.recipe import Recipe, Stream

START_DOCUMENTS = 30_000  # The spectral start reads this many, or a tenth of a larger corpus.


class Step(NamedTuple):
    number: int  # from 1
    steps: int
    documents: int  # in this step
    rows: int  # of the table, that it used


def begin(recipe: Recipe, workers: WorkerGroup) -> Optimiser:
    """The state before the first step."""
    settings, layout, rule = recipe.settings, recipe.layout, recipe.rule()
    spectral = settings.start == "spectral"
    # Without the scale n, a hidden mean is a sum over the words, so each must start smaller.
    size = 1.0 if any(map(layout.counts_in_scale, layout.content)) else 1 / np.sqrt(recipe.length)
    deviation = size * (0.01 if spectral or settings.step_size == "plain" else 0.1)
    fitted = settings.potentials != "constant"
    table = random_table(layout, deviation, fitted, recipe.rng(Stream.WEIGHTS))
    if spectral:
        table[:, : layout.topics] += np.float32(size**2) * _spectral(recipe, workers)
    table[:, : layout.topics] *= recipe.restraint[:, None]
    table[list(rule.pinned), : layout.topics] = 0
    return Optimiser(table, rule)


def _spectral(recipe: Recipe, workers: WorkerGroup) -> Floats:
    rounds = sample_rounds(recipe, Stream.SPECTRAL, max(START_DOCUMENTS, recipe.documents // 10))

    def covariance(probe: Floats) -> tuple[Floats, float]:
        task = Covariance(recipe.layout.content)
        product, notes = sum_over(workers, task, rounds, probe, probe.shape[1])
        return product, float(np.sum(notes, dtype=np.float64))

    return spectral_weights(recipe.layout, covariance, recipe.rng(Stream.SPECTRAL))


def take_steps(recipe: Recipe, optimiser: Optimiser, workers: WorkerGroup) -> Iterator[Step]:
    """Train on from where the optimiser stands, yielding after each step.

    Workers get the rows of the weights that their documents need and return gradient sums. The
    workers adds those, and the optimiser applies the prior and the momentum step.
    """
    steps = len(optimiser.rule.rates)
    sent, counted = itertools.tee(itertools.islice(recipe.plan().rounds(), optimiser.step, steps))
    for total, chunks in zip(
        workers.sums(recipe.gradient(), sent, optimiser.read), counted, strict=True
    ):
        assert total.values is not None
        with uninterrupted():
            optimiser.apply(total.rows, total.values)
        documents = sum(chunk.stop - chunk.start for chunk in chunks)
        yield Step(optimiser.step, steps, documents, len(total.rows))
