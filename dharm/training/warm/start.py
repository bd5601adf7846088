"""Begin with a parent's weights, and end by following its topics, from the visited documents alone.

A state moves less the more of its evidence lies in documents that are not visited. The encoder and
the occurrence counts are sums over all documents: the visited ones give their part afresh, and the
parent's means stand in for all the others.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from dharm import tuning
from dharm.kernels.rows import Floats, widen
from dharm.model.clustering import ClusteringSample, soft_k_means
from dharm.model.readout import Axes
from dharm.model.start import random_table
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit
from dharm.training import readout
from dharm.training.data import TrainingData
from dharm.training.passes import Passes
from dharm.training.pools import Stream
from dharm.training.readout import Topics
from dharm.training.warm.running_counts import by_state
from dharm.training.warm.selection import Changes
from dharm.training.warm.state_map import StateMap
from dharm.training.warm.themes import word_rows

RIDGE = 1e-4  # Keeps a regression solvable where some directions are empty.


class WarmStart:
    """Has the members of `ColdStart`. Its arrays have a row for each of the new model's states."""

    def __init__(self, data: TrainingData, changes: Changes) -> None:
        parent, layout, counts = changes.parent, data.layout, changes.selection.counts
        self._data, self._changes, self._parent = data, changes, parent
        self._map = StateMap(parent, data.features, layout)
        field, block = data.features.lexicons[parent.main], layout.blocks[parent.main]
        themes = changes.new_topics.themes
        self._theme_rows = {k: word_rows(theme.words, field, block) for k, theme in themes.items()}

        # Each state's frequency in the visited documents, and about how many others have it.
        seen, self._visited = by_state(changes.visited, data.features, layout)
        trained = 1 - (changes.selection.settings.holdout or 0)
        self._unvisited = np.maximum(by_state(counts, data.features, layout)[0] - seen, 0) * trained
        for attribute in (layout.blocks[b] for b in layout.attributes):  # These counts are exact.
            others = attribute.frequency - self._visited[attribute.span]
            self._unvisited[attribute.span] = np.maximum(others, 0)
        self._unvisited_documents = (counts.documents - changes.visited.documents) * trained

        share = (self._visited + 1e-9) / (layout.frequency() + 1e-9)
        freedom = np.where(self._map.known, np.minimum(tuning.warm_start.pace * share, 1), 1)
        self.freedom = freedom.astype(np.float32)
        self.boilerplate = self._map.mean(widen(parent.boilerplate[:, None]))[:, 0].copy()

    def table(self, passes: Passes, pace: Floats) -> Floats:
        """The parent's weights, matched by term. A new theme gets a hidden unit of its own."""
        layout, settings, kept = self._data.layout, passes.settings, self._parent.layout.topics
        fitted, rng = settings.potentials != "constant", Stream.WEIGHTS.generator(settings.seed)
        table = random_table(layout, tuning.warm_start.noise, fitted, rng)
        old, known = self._map.mean(self._parent.table), self._map.known
        table[known, :kept] = old[known, :kept]
        if settings.potentials == "learned":
            table[known, layout.topics] = old[known, kept]
        frequency = layout.content_frequency()
        for k, rows in self._theme_rows.items():
            theme = self._changes.new_topics.themes[k]
            table[:, k] = 0
            table[rows, k] = theme.weight(frequency[rows].sum() / frequency.sum())
        return table

    def topics(self, passes: Passes, table: Floats, boilerplate: Floats) -> Topics:
        encoder = axes = None
        if self._parent.encoder is not None:
            old = self._map.mean(self._parent.encoder)
            encoder = readout.smoothed_encoder(passes, table, partial(self._add_unvisited, old))
            both, share = widen(np.hstack([encoder, old])), tuning.warm_start.sample_share
            encoded = readout.encode_sample(passes, both, boilerplate, share)
            sample = readout.clustering_sample(passes, table, encoded)
            axes = self._followed_axes(sample, encoded.vectors[:, encoder.shape[1] :], encoder)
            readout.align_to_axes(self._data.layout, table, encoder, sample, axes)
        topics = readout.count_occurrence(passes, table, encoder, axes, boilerplate)
        self._add_history(topics)
        return topics

    def finished(self, model: TopicModel) -> TopicModel:
        """With a record of all its documents, and the names and seeds of its new topics."""
        new, visited = self._changes.new_topics, self._data.documents
        trained = round(visited + self._unvisited_documents)
        record = model.record | {
            "documents": trained,
            "held_out": self._changes.selection.counts.documents - trained,
            "visited": visited,
            "fresh_topics": sorted(new.themes),
        }
        settings = model.settings | {"seed_topic": new.seeds}
        return replace(model, record=record, names=new.names, settings=settings)

    def _add_unvisited(self, old: Floats, sums: Floats) -> None:
        """The old encoder has other axes, so it is first mapped onto the sums' by regression."""
        layout, known = self._data.layout, self._map.known
        frequency, visited = layout.frequency().astype(np.float32), self._visited.astype(np.float32)
        # With a constant, as the old encoder is centred and the sums are not.
        old = np.column_stack([old[:, : self._parent.layout.topics], known])
        used = np.flatnonzero((layout.content_frequency() > 0) & (visited > 0))
        weighted = old[used] * (visited[used] / (visited[used] + 1))[:, None]
        mapping = _solve(
            weighted.T @ (old[used] * (visited[used, None] + 1)), weighted.T @ sums[used]
        )
        unvisited = np.maximum(frequency - visited, 0)
        sums[known] += ((old * unvisited[:, None]) @ mapping)[known]
        # A state that was pruned until now has no past to stand in.
        fresh = ~known
        sums[fresh] *= ((frequency + 1) / (visited + 1))[fresh, None]

    def _followed_axes(self, sample: ClusteringSample, old: Floats, encoder: Floats) -> Axes:
        """Each topic starts where it gives the sample the same scores as before, and may move."""
        axes, topics, tuned = self._parent.axes, sample.white.shape[1], tuning.warm_start
        assert axes is not None
        old = old[:, : len(axes.code_offset)]
        scores = unit(old @ axes.share_whitening) @ axes.share_directions
        anchors = _nearest(sample.white, scores, topics)
        centres = _nearest(sample.search, unit(old) @ axes.code_directions, topics)
        changed = self._changes.changed / self._changes.selection.counts.documents
        pull = np.full(topics, tuned.pull / max(changed, 1e-3), np.float32)
        pull[sample.shares(anchors).mean(axis=0) < tuned.deserted / topics] = tuned.deserted_pull
        for k, rows in self._theme_rows.items():
            anchors[:, k], centres[:, k] = sample.toward(encoder[rows, :topics]), 0
            pull[k] = tuning.readout.seed_pull
        directions = soft_k_means(sample, anchors, anchors * pull, tuned.clustering_rounds)
        return sample.axes(directions, unit((sample.centres(directions) + pull * centres).T).T)

    def _add_history(self, topics: Topics) -> None:
        """The unvisited documents' part of the occurrence and the sizes, in place."""
        occurrence, sizes = self._map.total(self._changes.occurrence), self._changes.sizes.copy()
        kept = len(sizes)
        for k in self._theme_rows.keys() & range(kept):  # A reused id has no past.
            occurrence[:, k] = sizes[k] = 0
        scale = self._unvisited / np.maximum(occurrence.sum(axis=1), 1e-20)
        topics.occurrence[:, :kept] += occurrence * scale.astype(np.float32)[:, None]
        topics.sizes[:kept] += sizes * self._unvisited_documents / max(sizes.sum(), 1e-20)


def _solve(gram: Floats, moments: Floats) -> Floats:
    ridge = RIDGE * np.trace(gram) / len(gram) + 1e-20
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), moments).astype(np.float32)


def _nearest(points: Floats, scores: Floats, topics: int) -> Floats:
    """(T, topics) unit columns v such that points · v is most like each column of `scores`."""
    return widen(unit(_solve(points.T @ points, points.T @ scores).T).T, topics)
