"""How a fit begins and ends when there is no earlier model. `training.warm` has the other way."""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats
from dharm.model import wing
from dharm.model.clustering import Points, best_number
from dharm.model.start import Covariance, add_noise, set_potentials, spectral_weights
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus
from dharm.training.data import TrainingData
from dharm.training.defaults import default_holdout
from dharm.training.passes import Passes
from dharm.training.pools import Stream
from dharm.training.readout import Topics, read_topics
from dharm.training.seeds import warn_of_strays
from dharm.training.settings import TrainSettings
from dharm.training.term_counts import TermCounts, count_terms

log = logging.getLogger("dharm")


@dataclass(frozen=True, eq=False)
class Selection:
    """The documents that a fit visits."""

    corpus: Corpus
    counts: TermCounts  # Its `fields` and `documents` cover all that the model is to know.
    settings: TrainSettings  # with what is held out settled


def select_all(corpus: Corpus, settings: TrainSettings, cluster: Cluster) -> Selection:
    settings = settings.with_defaults({"holdout": default_holdout(corpus.documents)})
    counts = count_terms(corpus, settings.holdout or 0, str(settings.counts), cluster)
    return Selection(corpus, counts, settings)


class ColdStart:
    """Begins with spectral or random weights, and ends by finding topics afresh."""

    def __init__(self, data: TrainingData, selection: Selection) -> None:
        self._data, self._selection = data, selection
        self._reason: str | None = None  # for the number of topics, if the data decided it
        self.boilerplate = np.zeros(data.layout.states, np.float32)  # as known beforehand
        self.freedom = np.ones(data.layout.states, np.float32)  # how freely each state may move

    def table(self, passes: Passes, pace: Floats) -> Floats:
        """(states, width) the first weights and potentials."""
        layout, settings = self._data.layout, passes.settings
        spectral = settings.start == "spectral"
        # Without the scale n, a hidden mean is a sum over the words, so each must start smaller.
        scaled = any(map(layout.counts_in_scale, layout.content))
        size = 1.0 if scaled else 1 / np.sqrt(self._data.mean_entries)
        is_noise = spectral or settings.step_size == "plain"
        deviation = size * (tuning.start.noise if is_noise else tuning.start.random_size)
        table = self._spectral(passes) if spectral else aligned_zeros(layout.states, layout.width)
        if size != 1:
            table *= np.float32(size**2)
        add_noise(table, layout.units, deviation, Stream.WEIGHTS.generator(settings.seed))
        table *= pace[:, None]
        set_potentials(layout, table, settings.potentials != "constant")
        if spectral and layout.wing:
            wing.join(layout, table, passes.documents(tuning.wing.start_documents))
        return table

    def _spectral(self, passes: Passes) -> Floats:
        data, tuned = self._data, tuning.start
        most = max(tuned.documents, tuned.words / data.layout.length, data.documents / 10)

        def covariance(share: float, task: Covariance, probe: Floats) -> tuple[Floats, float]:
            documents = math.ceil(share * most)
            product, totals, _ = passes.over_sample(task, probe, documents, Stream.SPECTRAL)
            return product, float(np.sum(totals))

        covariances = (partial(covariance, share) for share in tuned.iterations)
        rng = Stream.SPECTRAL.generator(passes.settings.seed)
        return spectral_weights(data.layout, covariances, rng)

    def topics(self, passes: Passes, table: Floats, boilerplate: Floats) -> Topics:
        return read_topics(passes, table, boilerplate, self._number_of_topics)

    def _number_of_topics(self, points: Points) -> int:
        settings, counts = self._selection.settings, self._selection.counts
        documents, least = counts.documents - counts.copies, max(len(self._data.seeds), 1)
        distinct = len(np.unique(points.vectors.sum(axis=1, dtype=np.float64)))
        most = max(min(documents // tuning.readout.least_documents, distinct), least)
        if settings.topics == "auto":
            topics, self._reason = best_number(points, most, Stream.NUMBER.generator(settings.seed))
            log.info(self._reason)
            return max(topics, least)
        if settings.topics > most:
            self._reason = (
                f"the corpus can bear only {most} of the {settings.topics} topics, as each needs "
                f"{tuning.readout.least_documents} distinct documents"
            )
            log.warning(self._reason)
        return min(settings.topics, most)

    def finished(self, model: TopicModel) -> TopicModel:
        """With the seeded topics' names, and the number of topics as it turned out."""
        warn_of_strays(model, self._data.seeds)
        names = {k: seed.name for k, seed in enumerate(self._data.seeds) if seed.name}
        choice = {"documents": model.documents, "reason": self._reason}
        record = model.record | ({"topics_chosen": choice} if self._reason else {})
        settings = model.settings | {"topics": model.topics}
        return replace(model, names=names, record=record, settings=settings)
