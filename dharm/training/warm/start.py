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
from dharm.model import clustering, sparse
from dharm.model.clustering import ClusteringSample, Points
from dharm.model.readout import Axes, transform
from dharm.model.shares import Counted
from dharm.model.start import set_potentials
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit
from dharm.training import readout
from dharm.training.data import TrainingData
from dharm.training.languages import count_languages
from dharm.training.passes import Passes
from dharm.training.pools import Stream
from dharm.training.readout import Topics
from dharm.training.warm.running_counts import by_state
from dharm.training.warm.selection import Changes
from dharm.training.warm.state_map import StateMap, successors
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
        layout, settings, kept = self._data.layout, passes.settings, self._parent.layout.units
        fitted, rng = settings.potentials != "constant", Stream.WEIGHTS.generator(settings.seed)
        old, known = self._map.mean(self._parent.table), self._map.known
        table, fresh = widen(old[:, :kept], layout.width), np.flatnonzero(~known)
        table[fresh, :kept] = rng.normal(0, tuning.warm_start.noise, (len(fresh), kept))
        set_potentials(layout, table, fitted)
        if settings.potentials == "learned":
            table[known, layout.units] = old[known, kept]
        frequency = layout.content_frequency()
        for own_unit, (k, rows) in enumerate(self._theme_rows.items(), kept):
            theme = self._changes.new_topics.themes[k]
            table[rows, own_unit] = theme.weight(frequency[rows].sum() / frequency.sum())
        return table

    def topics(self, passes: Passes, table: Floats, boilerplate: Floats) -> Topics:
        encoder = axes = stability = None
        if self._parent.encoder is not None:
            old = self._map.mean(self._parent.encoder)
            encoder = readout.smoothed_encoder(passes, table, partial(self._add_unvisited, old))
            both = widen(encoder, encoder.shape[1] + old.shape[1])
            both[:, encoder.shape[1] :] = old
            share = tuning.warm_start.sample_share
            encoded = readout.encode_sample(passes, both, boilerplate, share)
            sample = readout.clustering_sample(passes, table, encoded)
            centres, axes = self._followed(sample, encoded.vectors[:, encoder.shape[1] :], encoder)
            stability = self._parent.stability  # It holds for as long as the topics are the same.
            if stability is None or self._theme_rows:
                rng = Stream.READOUT.generator(passes.settings.seed)
                stability = clustering.stability(sample.points, centres, rng)
            transform(encoder, sample.metric)
        rows, proportional = table if encoder is None else encoder, self._parent.proportional
        counted = readout.count_topics(
            passes, rows, axes, boilerplate, proportional, self._with_past
        )
        return Topics(encoder, axes, stability, *counted, proportional, self._languages(passes))

    def finished(self, model: TopicModel) -> TopicModel:
        """With a record of all its documents, its new topics' names and seeds, and its edits."""
        new, visited = self._changes.new_topics, self._data.documents
        trained = round(visited + self._unvisited_documents)
        record = model.record | {
            "documents": trained,
            "held_out": self._changes.selection.counts.documents - trained,
            "visited": visited,
            "fresh_topics": sorted(new.themes),
        }
        record |= {k: v for k, v in self._parent.record.items() if k == "topics_chosen"}
        settings = model.settings | {"seed_topic": new.seeds}
        model = replace(model, record=record, names=new.names, settings=settings)
        return model.grouped(self._changes.grouping.owners, self._changes.grouping.edited)

    def _add_unvisited(self, old: Floats, sums: Floats) -> None:
        """The old encoder has other axes, so it is first mapped onto the sums' by regression."""
        layout, known = self._data.layout, self._map.known
        frequency, visited = layout.frequency().astype(np.float32), self._visited.astype(np.float32)
        # With a constant, as the old encoder is centred and the sums are not.
        old = np.column_stack([old[:, : self._parent.layout.units], known])
        used = np.flatnonzero((layout.content_frequency() > 0) & (visited > 0))
        weighted = old[used] * (visited[used] / (visited[used] + 1))[:, None]
        mapping = _solve(
            weighted.T @ (old[used] * (visited[used, None] + 1)), weighted.T @ sums[used]
        )
        old *= np.maximum(frequency - visited, 0)[:, None]
        sums += old @ mapping
        # A state that was pruned until now has no past to stand in: its row of `old` is zero.
        fresh = ~known
        sums[fresh] *= ((frequency + 1) / (visited + 1))[fresh, None]

    def _followed(
        self, sample: ClusteringSample, old: Floats, encoder: Floats
    ) -> tuple[Floats, Axes]:
        """Each topic starts where it gives the sample the same scores as before, and may move."""
        axes, topics = self._parent.axes, self._changes.selection.settings.likely_topics
        assert axes is not None
        tuned, old, points = tuning.warm_start, old[:, : self._parent.layout.units], sample.points
        anchors = _nearest(
            points, unit(old @ axes.member_whitening), axes.member_directions, topics
        )
        code_anchors = _nearest(sample.search, unit(old), axes.code_directions, topics)
        changed = self._changes.changed / self._changes.selection.counts.documents
        pull = np.full((topics, 1), tuned.pull / max(changed, 1e-3), np.float32)
        sizes = np.bincount(points.nearest(anchors), minlength=topics) / len(points.vectors)
        pull[sizes < tuned.deserted / topics] = tuned.deserted_pull
        for k, rows in self._theme_rows.items():
            anchors[k] = sample.toward(encoder[rows, : self._data.layout.units])
            code_anchors[k], pull[k] = 0, tuning.readout.seed_pull
        centres = clustering.k_means(points, anchors, tuned.clustering_rounds, anchors * pull)
        code_centres = unit(
            sample.code_centres(centres, points.nearest(centres)) + pull * code_anchors
        )
        return centres, sample.axes(centres, code_centres)

    def _with_past(self, counted: Counted, is_content: bool) -> Counted:
        """With the part of the documents that are not visited."""
        past, kept = self._changes.remaining, self._parent.topics
        occurrence = self._map.total(past.occurrence)
        occurrence.sort_indices()
        totals = (past.members if is_content else past.sizes).copy()
        reused = [k for k in self._theme_rows if k < kept]  # Such an id has no past.
        occurrence.data[np.isin(occurrence.indices, reused)] = totals[reused] = 0
        occurrence = sparse.rows_summing_to(occurrence, self._unvisited)
        occurrence.resize(counted.occurrence.shape)
        counted.totals[:kept] += totals * self._unvisited_documents / max(totals.sum(), 1e-20)
        return counted._replace(occurrence=counted.occurrence + occurrence)

    def _languages(self, passes: Passes) -> Floats | None:
        """A word's unvisited documents have the languages that its documents had in the parent."""
        parent, data = self._parent, self._data
        counts, b = count_languages(passes), parent.schema.language_position
        if counts is None or b is None or parent.word_languages is None:
            return counts
        past = self._map.total(parent.word_languages)
        past *= (self._unvisited / np.maximum(past.sum(axis=1), 1e-20))[:, None]
        rows = successors(parent, data.features, data.layout)[parent.layout.blocks[b].span]
        for old, new in enumerate(rows[: past.shape[1]] - data.layout.blocks[b].start):
            if 0 <= new < counts.shape[1]:
                counts[:, new] += past[:, old]
        return counts


def _solve(gram: Floats, moments: Floats) -> Floats:
    ridge = RIDGE * np.trace(gram) / len(gram) + 1e-20
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), moments).astype(np.float32)


def _nearest(points: Points, old: Floats, directions: Floats, topics: int) -> Floats:
    """(topics, width) unit rows v such that points · v is most like old · each of `directions`."""
    found = unit((_solve(points.vectors.T @ points.vectors, points.vectors.T @ old) @ directions).T)
    return np.pad(found, ((0, topics - len(found)), (0, 0)))
