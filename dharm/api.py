"""The functions that take other libraries' objects as input, or give a fitted `Harmonium`."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dharm.store.corpus import Corpus
from dharm.store.locations import Location
from dharm.store.model import load_model
from dharm.trained import TopicModel
from dharm.workflows import demo as demonstration
from dharm.workflows import evaluate as evaluation
from dharm.workflows import ingest as ingestion
from dharm.workflows import predict as prediction
from dharm.workflows import train as training
from dharm.workflows.adapting import adapted
from dharm.workflows.models import Model, as_model
from dharm.workflows.sources import Inputs

if TYPE_CHECKING:
    from dharm.estimator import Harmonium


def ingest(
    inputs: Inputs,
    output: Location,
    *,
    append: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Corpus:
    """Store files, a count matrix or a gensim corpus as a corpus at a path or URL.

    The options are those of `dharm ingest`. `vocab` may be a list of words, or a mapping between
    ids and words, as well as a file.
    """
    inputs, options = adapted(inputs, options)
    return ingestion.ingest(inputs, output, append=append, overwrite=overwrite, **options)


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


def predict(
    model: Model,
    inputs: Inputs,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> pa.Table | None:
    """The columns `id`, the field and `probability`. The options are those of `dharm predict`.

    Streams to `output` (.csv or .parquet), or without one returns an Arrow table. The input's own
    values of the field are ignored.
    """
    trained = as_model(model)
    inputs, options = adapted(inputs, options, len(trained.words))
    return prediction.predict(trained, inputs, output, overwrite=overwrite, **options)


def evaluate(model: Model, inputs: Inputs, **options: Any) -> dict[str, Any]:
    """Likelihood, coherence, accuracy and retrieval. The options are those of `dharm evaluate`."""
    trained = as_model(model)
    inputs, options = adapted(inputs, options, len(trained.words))
    return evaluation.evaluate(trained, inputs, **options)


def _estimator(model: TopicModel) -> "Harmonium":
    from dharm.estimator import from_model  # scikit-learn takes a second to import.

    return from_model(model)
