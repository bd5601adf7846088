"""The functions that give a fitted `Harmonium`."""

from typing import Any

from dharm.estimator import Harmonium, from_model
from dharm.store.locations import Location
from dharm.store.model import load_model
from dharm.workflows import demo as demonstration
from dharm.workflows import train as training
from dharm.workflows.sources import Inputs


def train(
    inputs: Inputs, output: Location | None = None, *, overwrite: bool = False, **options: Any
) -> Harmonium:
    """Train on a corpus, raw files or a count matrix, and save the model at `output` if given.

    The options are those of `dharm train`, with underscores: `topics=20, min_df=2`.
    """
    return from_model(training.train(inputs, output, overwrite=overwrite, **options))


def load(location: Location) -> Harmonium:
    """The model stored at a path or URL."""
    return from_model(load_model(location))


def demo(output: Location | None = None, *, overwrite: bool = False) -> Harmonium:
    """Train on the docstrings of the installed libraries."""
    return from_model(demonstration.demo(output, overwrite=overwrite))
