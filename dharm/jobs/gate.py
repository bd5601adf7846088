"""Compare a candidate with the live model, on documents that neither has trained on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm import tuning
from dharm.analysis.groups import gains, groups_of, margin
from dharm.corpus.views import Change, read_sample
from dharm.kernels.rows import Floats, SparseRows, widen
from dharm.model.layout import Layout
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.store.home import Score
from dharm.text.documents import Counts, Documents, Vectors
from dharm.text.features import Features
from dharm.training.objective import named_fields
from dharm.training.warm.state_map import StateMap


def judge(
    live: TopicModel, candidate: TopicModel, change: Change, tolerance: float, cluster: Cluster
) -> list[Score]:
    """A score for each measure, on each group of held-out documents that is large enough."""
    holdout = min(live.settings["holdout"], candidate.settings["holdout"])
    with single_threaded():
        common, scores = _Common(live, candidate), []
    groups = [("old", change.kept, tolerance), ("recent", change.added, tolerance)]
    if min(change.added.documents, change.removed.documents) > change.kept.documents:
        # Most of the data has been replaced. Subjects may move on, but not wholly.
        groups.append(("departed", change.removed, max(tolerance, tuning.gate.turnover_tolerance)))
    for name, corpus, allowed in groups:
        parts = read_sample(corpus, tuning.gate.documents, cluster, holdout)
        with single_threaded():
            measures = [*common.gains(parts), _matching(live, candidate, parts)] if parts else []
        scores += [
            _score(name, sum(map(len, parts)), measure, pairs, allowed)
            for measure, pairs in measures
            if len(pairs) >= tuning.gate.least_groups
        ]
    return scores


def reasons(scores: list[Score]) -> list[str]:
    return [
        f"on {score.documents} documents its {score.measure} is "
        f"{_shown(score.candidate)}, against the live model's {_shown(score.live)}"
        for score in scores
        if not score.passed
    ]


def _shown(value: float | None) -> str:
    return "not a number" if value is None else f"{value:.3f}"


def _score(
    documents: str, count: int, measure: str, pairs: NDArray[np.float64], tolerance: float
) -> Score:
    """It fails if its loss is beyond the tolerance by more than chance explains."""
    live, candidate = pairs.mean(axis=0).tolist()
    chance = margin(pairs[:, 1] - pairs[:, 0])
    allowed = tolerance * max(live, tuning.gate.least_scale)
    # However wild a candidate's scores are, their spread must not excuse it.
    passed = candidate >= live - allowed - min(
        chance, (max(live, tuning.gate.least_scale) - allowed) / 2
    )
    first, second, error = (v if np.isfinite(v) else None for v in (live, candidate, chance))
    return Score(documents, count, measure, first, second, error, bool(passed))


class _Common:
    """Both models over every word that either knows.

    They share one unigram model, and a word that a model lacks has zero weights in it. So a model
    gains nothing by leaving hard words out, and is not punished for not having seen one.
    """

    def __init__(self, live: TopicModel, candidate: TopicModel) -> None:
        self._features, self._layout = _union(live, candidate)
        self._tables = [self._table(model) for model in (live, candidate)]
        alike = all(
            live.settings[key] == candidate.settings[key] for key in ("counts", "scale", "matching")
        )
        names = [block.name for block in candidate.layout.blocks]
        predicted = named_fields(tuple(candidate.settings["predict"]), names, "--predict")
        targets = {"gain": self._layout.content} | {f"gain for {names[b]}": (b,) for b in predicted}
        self._targets = targets if alike else {}

    def _table(self, model: TopicModel) -> Floats:
        layout, units = self._layout, model.layout.units
        states, own = StateMap(model, self._features, layout), _fitted_potentials(model.layout)
        table = states.mean(model.word_table())
        departures = table[:, units] - states.mean(widen(own[:, None]))[:, 0]
        if units < layout.units:
            table = widen(table[:, :units], layout.width)
        table[:, layout.units] = departures + _fitted_potentials(layout)
        return table

    def gains(self, parts: list[Documents]) -> Iterator[tuple[str, NDArray[np.float64]]]:
        batch = self._features.joined_batch(parts)
        for measure, targets in self._targets.items():
            yield measure, gains(self._layout, batch, targets, self._tables)


def _fitted_potentials(layout: Layout) -> NDArray[np.float64]:
    return np.concatenate([block.fitted_potentials() for block in layout.blocks])


def _union(live: TopicModel, candidate: TopicModel) -> tuple[Features, Layout]:
    lexicons, blocks, start = [], [], 0
    for b, (lexicon, block) in enumerate(
        zip(candidate.features.lexicons, candidate.layout.blocks, strict=True)
    ):
        if block.content:
            terms = live.features.lexicons[b].terms
            lost = lexicon.states(terms) < 0
            lexicon = replace(lexicon, terms=pa.concat_arrays([lexicon.terms, terms.filter(lost)]))
            frequency = np.concatenate([block.frequency, live.layout.blocks[b].frequency[lost]])
            block = replace(block, frequency=frequency)
        lexicons.append(lexicon)
        blocks.append(replace(block, start=start))
        start += block.states
    units = max(live.layout.units, candidate.layout.units)
    return (
        replace(candidate.features, lexicons=tuple(lexicons)),
        replace(candidate.layout, blocks=tuple(blocks), units=units),
    )


def _matching(
    live: TopicModel, candidate: TopicModel, parts: list[Documents]
) -> tuple[str, NDArray[np.float64]]:
    """How well the code of half a document finds its other half: the mean reciprocal rank."""
    rng = np.random.default_rng(0)
    halved = [_halves(part, rng) for part in parts]
    ranks = []
    for model in (live, candidate):
        codes = unit(model.ungrouped().coder().for_comparing()(model.features.joined_batch(halved)))
        cosines = np.nan_to_num(codes[0::2] @ codes[1::2].T)
        ranks.append((cosines >= np.diag(cosines)[:, None]).sum(axis=1))
    scores = 1 / np.stack(ranks, axis=1)
    return "matching", np.array([scores[group].mean(axis=0) for group in groups_of(len(scores))])


def _halves(documents: Documents, rng: np.random.Generator) -> Documents:
    fields = {
        name: Counts(*SparseRows(one.indptr, one.indices, one.data).halves(rng), one.terms)
        for name, one in documents.fields.items()
        if not isinstance(one, Vectors)  # It is of the whole text.
    }
    hashes = np.repeat(documents.content_hash, 2)
    return Documents(pa.nulls(len(hashes), pa.string()), fields, hashes)
