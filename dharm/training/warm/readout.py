"""Carry the topics over to retrained weights, from the round's documents alone.

The encoder and the occurrence counts are sums over all documents. The round's documents give their
part afresh. The live model's means stand in for all the others.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, widen
from dharm.model.clustering import SEED_PULL, Space, gather
from dharm.model.readout import Axes, unit
from dharm.model.trained import TopicModel
from dharm.parallel.group import WorkerGroup
from dharm.training import passes
from dharm.training.passes import Readout
from dharm.training.recipe import Recipe
from dharm.training.warm.carrying import Carrier

PULL = 0.07  # Divided by the share of the documents that came or went, it holds a topic back.
GATHERING_ROUNDS = 3
SAMPLE_SHARE = 0.3  # Following topics takes fewer documents than finding them.
RIDGE = 1e-4
DESERTED = 0.3  # Of an even share.
HELD = 100.0


@dataclass(frozen=True, eq=False)
class Heritage:
    """What a round starts from. Arrays have a row for each of the new model's states."""

    live: TopicModel
    carrier: Carrier
    occurrence: Floats  # (states, the live model's topics), less that of removed documents
    sizes: NDArray[np.float64]  # likewise
    visited: NDArray[np.float64]  # each state's frequency in the round's documents
    unvisited: NDArray[np.float64]  # about how many other training documents have it
    others: float  # training documents that the round does not visit
    themes: dict[int, Indices]  # for each topic that starts afresh, the rows of its words
    novelty: float  # the share of the documents that came or went

    def read_out(self, recipe: Recipe, table: Floats, workers: WorkerGroup) -> Readout:
        encoder = axes = None
        if self.live.encoder is not None:
            old = self.carrier.mean(self.live.encoder)
            encoder = passes.encoder_of(
                recipe, table, workers, partial(self._complete, recipe, old)
            )
            both = widen(np.hstack([encoder, old]))
            sample = passes.encoded_sample(recipe, both, workers, SAMPLE_SHARE)
            space = passes.space_of(recipe, table, sample)
            axes = self._axes(space, sample[:, encoder.shape[1] :], encoder)
            passes.settle(recipe.layout, table, encoder, space, axes)
        return self._with_history(passes.count_occurrence(recipe, table, encoder, axes, workers))

    def _complete(self, recipe: Recipe, old: Floats, sums: Floats) -> None:
        """The old encoder has other axes, so it is first mapped onto the round's by regression."""
        layout = recipe.layout
        frequency = layout.frequency().astype(np.float32)
        visited = self.visited.astype(np.float32)
        old = old[:, : self.live.layout.topics + 1].copy()
        old[:, -1] = self.carrier.known  # The old encoder is centred, and the sums are not.
        used = np.flatnonzero((layout.content_frequency() > 0) & (visited > 0))
        weighted = old[used] * (visited[used] / (visited[used] + 1))[:, None]
        mapping = _solve(
            weighted.T @ (old[used] * (visited[used, None] + 1)), weighted.T @ sums[used]
        )
        unvisited = np.maximum(frequency - visited, 0)
        sums[self.carrier.known] += ((old * unvisited[:, None]) @ mapping)[self.carrier.known]
        # A state that was pruned until now has no past to stand in.
        fresh = ~self.carrier.known
        sums[fresh] *= ((frequency + 1) / (visited + 1))[fresh, None]

    def _axes(self, space: Space, old: Floats, encoder: Floats) -> Axes:
        """Each topic starts where it gives the sample the same scores as before, and may move."""
        live, topics = self.live.axes, space.white.shape[1]
        assert live is not None
        old = old[:, : len(live.code_offset)]
        scores = unit(old @ live.share_whitening) @ live.share_directions
        anchors = _nearest(space.white, scores, topics)
        centres = _nearest(space.search, unit(old) @ live.code_directions, topics)
        pull = np.full(topics, PULL / max(self.novelty, 1e-3), np.float32)
        # A topic that has lost its documents stays where it is, and fades.
        pull[space.shares(anchors).mean(axis=0) < DESERTED / topics] = HELD
        for k, rows in self.themes.items():
            anchors[:, k], centres[:, k] = space.toward(encoder[rows, :topics]), 0
            pull[k] = SEED_PULL
        directions = gather(space, anchors, anchors * pull, GATHERING_ROUNDS)
        return space.axes(directions, unit((space.centres(directions) + pull * centres).T).T)

    def _with_history(self, found: Readout) -> Readout:
        occurrence, sizes = found.occurrence, found.sizes
        kept = self.occurrence.shape[1]
        totals = np.maximum(self.occurrence.sum(axis=1), 1e-20)
        occurrence[:, :kept] += (
            self.occurrence * (self.unvisited / totals).astype(np.float32)[:, None]
        )
        sizes[:kept] += self.sizes * self.others / max(self.sizes.sum(), 1e-20)
        return found


def _solve(gram: Floats, moments: Floats) -> Floats:
    ridge = RIDGE * np.trace(gram) / len(gram) + 1e-20
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), moments).astype(np.float32)


def _nearest(points: Floats, scores: Floats, topics: int) -> Floats:
    """(T, topics) unit columns v such that points · v is most like each column of `scores`."""
    return widen(unit(_solve(points.T @ points, points.T @ scores).T).T, topics)
