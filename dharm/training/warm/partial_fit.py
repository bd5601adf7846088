"""Go on training on one more matrix, with a sample of the earlier ones in place of a corpus."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from dharm.corpus.ingest import write_corpus
from dharm.corpus.views import change_between, view
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.readers.settings import IngestSettings
from dharm.store.corpus import Corpus
from dharm.system.drafts import temporary_folder
from dharm.training.fit import Run, fit
from dharm.training.journal import Journal
from dharm.training.recovery import Recovery
from dharm.training.settings import TrainSettings
from dharm.training.warm.lineage import as_successor, renumbered
from dharm.training.warm.running_counts import census_of
from dharm.training.warm.update import LEAST_REPLAYED, update

Matrix = Any  # SciPy CSR

DOCUMENTS_PER_TOPIC = 10  # With fewer in sight, the topics could not be told apart.


def remembered(earlier: Matrix | None, matrix: Matrix, documents: int) -> Matrix:
    """An even sample of all `documents` so far, of which `matrix` holds the last."""
    rng, parts = np.random.default_rng(documents), []
    new = round(matrix.shape[0] * min(LEAST_REPLAYED / documents, 1))
    new = LEAST_REPLAYED if earlier is None else new
    for part, rows in ((earlier, LEAST_REPLAYED - new), (matrix, new)):
        if part is not None:
            parts.append(part[np.sort(rng.permutation(part.shape[0])[:rows])])
    return scipy.sparse.vstack(parts, format="csr")


def go_on(
    model: TopicModel, earlier: Matrix | None, matrix: Matrix, words: list[str]
) -> TopicModel:
    """Both matrices have a column for each of `words`. It runs in this process."""
    remembers = 0 if earlier is None else earlier.shape[0]
    _check(model, remembers, matrix.shape[0])
    asked = model.record["asked"]
    settings = TrainSettings(**{**asked["options"], "topics": model.layout.topics})
    cluster = Cluster(None, 0)
    run = Run(cluster, Recovery(None, asked, 0), Journal(None), None)
    with temporary_folder() as folder:

        def store(part: Matrix) -> Corpus:
            place, reading = f"{folder}/corpus", IngestSettings()
            return write_corpus(part, place, reading, cluster, append=True, vocab=words)

        try:
            before = None if earlier is None else store(earlier)
            now = store(matrix)
            if remembers >= model.documents:  # Nothing is forgotten yet, so a fit is best.
                new = renumbered(fit(now, settings, run)[0], model)
            else:
                change = change_between(before or view(now, []), now)
                new = update(model, census_of(model), change, settings, run, settings.topics)[0]
        finally:
            cluster.close()
    return as_successor(replace(new, schema=model.schema), model, model.version + 1)


def _check(model: TopicModel, remembered: int, new: int) -> None:
    if [lexicon.name for lexicon in model.features.lexicons] != ["text"]:
        raise InputError("partial_fit is for models of words alone; `dharm run` retrains any model")
    least = min(DOCUMENTS_PER_TOPIC * model.layout.topics, model.documents, LEAST_REPLAYED)
    if remembered + new < least:
        raise InputError(
            f"this model has none of its documents at hand, so partial_fit needs {least:,} new "
            f"ones the first time, and has got {new:,}"
        )
