"""Go on training on one more matrix, with a sample of the earlier ones in place of a corpus."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from dharm import tuning
from dharm.corpus.ingest import write_corpus
from dharm.corpus.views import view
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.readers.settings import IngestSettings
from dharm.store.corpus import Corpus
from dharm.system.drafts import temporary_folder
from dharm.training.checkpoints import Checkpointer
from dharm.training.editing import with_topics_of
from dharm.training.fit import fit
from dharm.training.progress import Progress
from dharm.training.settings import TrainSettings
from dharm.training.warm.lineage import as_successor
from dharm.training.warm.running_counts import counts_of
from dharm.training.warm.selection import Parent

Matrix = Any  # SciPy CSR


def remembered(earlier: Matrix | None, matrix: Matrix, documents: int) -> Matrix:
    """An even sample of all `documents` so far, of which `matrix` holds the last."""
    rng, parts = np.random.default_rng(documents), []
    new = round(matrix.shape[0] * min(tuning.warm_start.least_replayed / documents, 1))
    new = tuning.warm_start.least_replayed if earlier is None else new
    for part, rows in ((earlier, tuning.warm_start.least_replayed - new), (matrix, new)):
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
    settings, topics = TrainSettings(**asked["options"]), model.ungrouped().topics
    # A number that the data decided is decided again, unless the topics have been edited.
    if model.clusters or "topics_chosen" not in model.record:
        settings = replace(settings, topics=topics)
    cluster = Cluster(None, 0)
    run = cluster, Checkpointer(None, asked), Progress()
    with temporary_folder() as folder:

        def store(part: Matrix) -> Corpus:
            place, reading = f"{folder}/corpus", IngestSettings()
            return write_corpus(part, place, reading, cluster, append=True, vocab=words)

        try:
            before = None if earlier is None else store(earlier)
            now = store(matrix)
            if remembers >= model.documents:  # Nothing is forgotten yet, so a fit is best.
                new = with_topics_of(model, fit(now, settings, *run).model, now, cluster)
            else:
                parent = Parent(model, counts_of(model), before or view(now, []), topics)
                new = fit(now, settings, *run, parent).model
        finally:
            cluster.close()
    return as_successor(replace(new, schema=model.schema), model, model.version + 1)


def _check(model: TopicModel, remembered: int, new: int) -> None:
    if [lexicon.name for lexicon in model.features.lexicons] != ["text"]:
        raise InputError("partial_fit is for models of words alone; `dharm run` retrains any model")
    least = min(
        tuning.warm_start.documents_per_topic * model.topics,
        model.documents,
        tuning.warm_start.least_replayed,
    )
    if remembered + new < least:
        raise InputError(
            f"this model has none of its documents at hand, so partial_fit needs {least:,} new "
            f"ones the first time, and has got {new:,}"
        )
