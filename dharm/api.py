"""The functions that take other libraries' objects as input, or give a fitted `Harmonium`."""

from typing import TYPE_CHECKING, Any

from dharm.store.locations import Location
from dharm.store.model import load_model
from dharm.trained import TopicModel
from dharm.workflows import demo as demonstration
from dharm.workflows import evaluate as evaluation
from dharm.workflows import train as training
from dharm.workflows.adapting import adapted
from dharm.workflows.models import Model, as_model
from dharm.workflows.sources import Inputs

if TYPE_CHECKING:
    from dharm.estimator import Harmonium


def train(
    inputs: Inputs, output: Location | None = None, *, overwrite: bool = False, **options: Any
) -> "Harmonium":
    """Train on a corpus, raw files or counts, and save the model at `output` if given.

    The options are those of `dharm train`, with underscores: `topics=20, min_df=2`.
    """
    inputs, options = adapted(inputs, options)
    return _estimator(training.train(inputs, output, overwrite=overwrite, **options))


def load(location: Location) -> "Harmonium":
    """The model stored at a path or URL."""
    return _estimator(load_model(location))


def demo(output: Location | None = None, *, overwrite: bool = False) -> "Harmonium":
    """Train on the docstrings of the installed libraries."""
    return _estimator(demonstration.demo(output, overwrite=overwrite))


def evaluate(model: Model, inputs: Inputs, **options: Any) -> dict[str, Any]:
    """Likelihood, coherence, accuracy and retrieval. The options are those of `dharm evaluate`."""
    trained = as_model(model)
    inputs, options = adapted(inputs, options, len(trained.words))
    return evaluation.evaluate(trained, inputs, **options)


def _estimator(model: TopicModel) -> "Harmonium":
    from dharm.estimator import from_model  # scikit-learn takes a second to import.

    return from_model(model)
