"""Move what a model holds for each state to the states of its successor, matched by term."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, SparseRows, offsets, widen
from dharm.model import sparse
from dharm.model.layout import Layout
from dharm.model.prediction import Classifier
from dharm.model.trained import TopicModel
from dharm.text.features import Features


def successors(model: TopicModel, features: Features, layout: Layout) -> NDArray[np.int64]:
    """(the model's states,) each one's row in the other layout, or −1."""
    rows = []
    for old, new, block in zip(
        model.features.lexicons, features.lexicons, layout.blocks, strict=True
    ):
        states = new.states(old.samples()).astype(np.int64)
        rows.append(np.where(states >= 0, states + block.start, -1))
    return np.concatenate(rows)


class StateMap:
    """From a model's rows to its successor's.

    Several old states may become one, as when days give way to weeks.
    """

    def __init__(self, model: TopicModel, features: Features, layout: Layout) -> None:
        rows = successors(model, features, layout)
        old = np.flatnonzero(rows >= 0)
        old = old[np.argsort(rows[old], kind="stable")]
        weights = np.maximum(model.layout.frequency()[old], 1e-20)
        totals = np.bincount(rows[old], weights, layout.states)
        indptr = offsets(np.bincount(rows[old], minlength=layout.states))
        shares = (weights / totals[rows[old]]).astype(np.float32)
        self._mean = SparseRows(indptr, old.astype(np.int32), shares)
        self.known: NDArray[np.bool_] = totals > 1e-10  # Whether the model has seen each new state.

    def mean(self, values: Floats) -> Floats:
        """(new states, width) from a table of the model's; zeros for a state that it lacks."""
        return self._mean.times(values)

    def total(self, values: Any) -> Any:
        """(new states, columns) from (old states, columns), dense or sparse."""
        ones = self._mean._replace(data=np.ones_like(self._mean.data))
        return sparse.as_matrix(ones, values.shape[0]) @ values


def without_terms(model: TopicModel, terms: Mapping[str, pa.Array]) -> TopicModel:
    """Without the states of these terms, by field. Documents that lack them keep their codes.

    A block cannot be empty, so one that loses all its terms is left with a nameless state.
    """
    own, lexicons, blocks, kept, start = model.ungrouped(), [], [], [], 0
    for lexicon, block in zip(model.features.lexicons, model.layout.blocks, strict=True):
        gone = lexicon.states(terms.get(lexicon.name, lexicon.terms[:0]))
        states = np.setdiff1d(np.arange(block.states), gone)
        names = lexicon.terms.take(states) if len(states) else pa.array([""])
        kept.append(states := states if len(states) else np.zeros(1, np.int64))
        lexicons.append(lexicon if names.equals(lexicon.terms) else replace(lexicon, terms=names))
        blocks.append(replace(block, start=start, frequency=block.frequency[states]))
        start += len(states)
    if tuple(lexicons) == model.features.lexicons:
        return model
    rows = np.concatenate([kept[b] + block.start for b, block in enumerate(model.layout.blocks)])
    layout, languages = replace(model.layout, blocks=tuple(blocks)), model.word_languages
    if languages is not None and (b := model.schema.language_position) is not None:
        languages = languages[rows][:, kept[b][kept[b] < languages.shape[1]]]
    own = replace(
        own,
        features=Features(tuple(lexicons), model.features.weighting, layout.wing),
        layout=layout,
        table=widen(model.table[rows]),
        encoder=None if model.encoder is None else widen(model.encoder[rows]),
        occurrence=own.occurrence[rows],
        boilerplate=model.boilerplate[rows],
        classifiers={b: _of_states(one, kept[b]) for b, one in model.classifiers.items()},
        word_languages=languages,
    )
    return replace(
        own.grouped(model.grouping.owners, model.grouping.edited), examples=model.examples
    )


def _of_states(own: Classifier, states: NDArray[np.integer]) -> Classifier:
    by_state = (None if one is None else one[states] for one in (own.correction, own.covariance))
    return replace(own, **dict(zip(("correction", "covariance"), by_state, strict=True)))
