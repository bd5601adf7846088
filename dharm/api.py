"""The functions that give a fitted `Harmonium`."""

from typing import TYPE_CHECKING, Any

from dharm.commands import demo as demonstration
from dharm.commands import train as training
from dharm.corpus.sources import Inputs
from dharm.model.trained import TopicModel
from dharm.store.locations import Location
from dharm.store.model import load_model

if TYPE_CHECKING:
    from dharm.estimator import Harmonium


def train(
    inputs: Inputs, output: Location | None = None, *, overwrite: bool = False, **options: Any
) -> "Harmonium":
    """Train on a corpus, raw files or counts, and save the model at `output` if given.

    The options are those of `dharm train`, with underscores: `topics=20, min_df=2`.
    """
    return _estimator(training.train(inputs, output, overwrite=overwrite, **options))


def load(location: Location) -> "Harmonium":
    """The model stored at a path or URL."""
    return _estimator(load_model(location))


def demo(output: Location | None = None, *, overwrite: bool = False) -> "Harmonium":
    """Train on the docstrings of the installed libraries."""
    return _estimator(demonstration.demo(output, overwrite=overwrite))


def _estimator(model: TopicModel) -> "Harmonium":
    from dharm.estimator import from_model  # scikit-learn takes a second to import.

    return from_model(model)
