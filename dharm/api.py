"""The public functions that return a fitted `Harmonium`. The rest are in `commands` and `jobs`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from dharm.commands.arguments import Inputs, Strings, Words
from dharm.commands.demo import demo_model
from dharm.commands.opening import Model
from dharm.commands.settings import (
    EditSettings,
    OutputSettings,
    RunSettings,
)
from dharm.commands.train import train_model
from dharm.estimator import Harmonium, from_model
from dharm.jobs.edits import edit_model
from dharm.options import public
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location
from dharm.store.model import load_model
from dharm.training.settings import TrainSettings


@public(OutputSettings, TrainSettings, IngestSettings, RunSettings, Placement)
def train(
    inputs: Inputs,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    topics: int | Literal["auto"] = TrainSettings.topics,
    units: int | None = None,
    objective: str | None = None,
    predict: Strings = (),
    bayesian: bool = False,
    epochs: float | None = None,
    seed: int = TrainSettings.seed,
    seed_topic: Strings = (),
    preset: str = TrainSettings.preset,
    min_df: int | None = None,
    max_df: float | None = None,
    max_words: int | None = None,
    period: str | None = None,
    holdout: float | None = None,
    conditional: Strings = (),
    matching: float | None = None,
    gradient: str | None = None,
    sweeps: int = TrainSettings.sweeps,
    samples: int = TrainSettings.samples,
    candidates: int | None = None,
    counts: str | None = None,
    scale: str | None = None,
    potentials: str | None = None,
    pin_last: bool | None = None,
    start: str | None = None,
    step_size: str | None = None,
    batch: int | None = None,
    rate: float | None = None,
    momentum: float | None = None,
    prior_variance: float | None = None,
    readout: str | None = None,
    language: str | None = None,
    stop_words: Location | None = None,
    min_length: int | None = None,
    digits: bool = False,
    stem: bool = False,
    phrases: bool = False,
    tokenised: bool = False,
    segmenter: str | None = None,
    text: Strings = (),
    id: str | None = None,
    category: Strings = (),
    tags: Strings = (),
    time: str | None = None,
    vectors: str | None = None,
    embed: Location | None = None,
    apart: bool = False,
    vocab: Words | None = None,
    snippets: bool = IngestSettings.snippets,
    format: str | None = None,
    sheet: str | None = None,
    ids_from: int | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    resume: bool = False,
    checkpoint_every: float = RunSettings.checkpoint_every,
    log: Location | None = None,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
) -> Harmonium:
    """Train on `inputs`: a corpus, raw files or data in memory.

    The model is also saved at `output`, a path or URL, if there is one. `vocab` may be a list of
    words, or a mapping between ids and words, as well as a file.
    """
    return from_model(train_model(**locals()))


@public()
def load(location: Location) -> Harmonium:
    """The model at `location`: the path or URL of a model, or of a job's home for its live one."""
    return from_model(load_model(location))


@public(OutputSettings)
def demo(output: Location | None = None, *, overwrite: bool = False) -> Harmonium:
    """Train on the docstrings of the installed libraries, and save at `output` if there is one."""
    return from_model(demo_model(output, overwrite=overwrite))


@public(OutputSettings, EditSettings, IngestSettings, Placement)
def edit(
    model: Model,
    corpus: Inputs | None = None,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    topics: int | Literal["auto"] | None = None,
    merge: str | Sequence[int | str | Sequence[int | str]] = (),
    split: int | str | Sequence[int | str] = (),
    hide: int | str | Sequence[int | str] = (),
    text: Strings = (),
    id: str | None = None,
    vocab: Words | None = None,
    format: str | None = None,
    sheet: str | None = None,
    ids_from: int | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
) -> Harmonium:
    """`model` with other topics and the same weights, which is saved at `output` if there is one.

    `merge` is one list of topics, as in [3, 7], or several, as in [[3, 7], [4, 9]]. `corpus` has
    the model's documents. Splitting and "auto" need them, and fewer `topics` are better with them.
    A job's home has its own, and without an `output` it gets the result as a new live version.
    """
    return from_model(edit_model(**locals()))
