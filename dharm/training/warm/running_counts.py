"""Keep every term's counts so far, pruned or not, without reading old shards."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.model import sparse
from dharm.model.layout import Layout
from dharm.model.trained import TopicModel
from dharm.store.arrays import read_arrays, write_arrays
from dharm.store.locations import join
from dharm.store.staging import open_store
from dharm.text.features import Features
from dharm.training.term_counts import FieldCounts, TermCounts, add_field_counts

_PARTS = ("terms", "documents", "frequency", "copies")
ROUNDING = 1e-9  # What a subtraction leaves of a frequency, at most, as a share of it.


def advanced(known: TermCounts, added: TermCounts, removed: TermCounts) -> TermCounts:
    """The counts of the known documents with some added and some removed."""
    fields = {}
    for name, own in known.fields.items():
        if name in added.fields:
            own = add_field_counts([own, added.fields[name]])
        if name in removed.fields:
            own = _less(own, removed.fields[name])
        fields[name] = own
    documents = known.documents + added.documents - removed.documents
    return TermCounts(fields, documents, max(known.copies + added.copies - removed.copies, 0))


def _less(own: FieldCounts, gone: FieldCounts) -> FieldCounts:
    left = add_field_counts(
        [
            own,
            FieldCounts(gone.terms, -gone.documents, -gone.frequency, -gone.observed, -gone.copies),
        ]
    )
    real = left.frequency > ROUNDING * own.frequency  # The terms keep their places.
    left = replace(left, frequency=left.frequency * real, copies=np.maximum(left.copies, 0))
    return left.take(np.flatnonzero(left.documents > 0))


def counts_of(model: TopicModel) -> TermCounts:
    """What a model itself tells of its documents. The terms that it pruned are forgotten."""
    fields, occurrence = {}, sparse.row_sums(model.ungrouped().occurrence)
    for lexicon, block in zip(model.features.lexicons, model.layout.blocks, strict=True):
        documents = occurrence[block.span].astype(np.float64).round()
        if lexicon.kind == "words" and not model.schema.fixed_vocabulary:
            # The default rises as a corpus grows, and must not then prune a word that is known.
            documents = np.maximum(
                documents, model.settings["min_df"] or tuning.vocabulary.min_df[-1][1]
            )
        fields[lexicon.name] = FieldCounts(
            lexicon.samples(), documents, block.frequency, block.observed, np.zeros(block.states)
        )
    return TermCounts(fields, model.documents)


def write_term_counts(counts: TermCounts, content: str) -> None:
    """Into a model's store, while it is staged."""
    arrays = {
        f"{part}{b}": getattr(own, part)
        for b, own in enumerate(counts.fields.values())
        for part in _PARTS
    }
    observed = [[name, own.observed] for name, own in counts.fields.items()]
    write_arrays(
        join(content, "census"),
        arrays,
        {"documents": counts.documents, "copies": counts.copies, "fields": observed},
    )


def read_term_counts(model: str) -> TermCounts:
    remedy = "run the job with --refit"
    arrays, facts = read_arrays(join(open_store(model, "model"), "census"), remedy=remedy)
    for b in range(len(facts["fields"])):  # Format 1 allows counts without them.
        arrays.setdefault(f"copies{b}", np.zeros_like(arrays[f"documents{b}"]))
    fields = {
        name: FieldCounts(**{part: arrays[f"{part}{b}"] for part in _PARTS}, observed=observed)
        for b, (name, observed) in enumerate(facts["fields"])
    }
    return TermCounts(fields, facts["documents"], facts.get("copies", 0))


def by_state(
    counts: TermCounts, features: Features, layout: Layout
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(states,) the documents and the frequency that `counts` has for a model's states."""
    documents, frequency = np.zeros(layout.states), np.zeros(layout.states)
    for lexicon, block in zip(features.lexicons, layout.blocks, strict=True):
        if own := counts.fields.get(lexicon.name):
            states = lexicon.states(own.terms)
            found = states >= 0
            for total, values in ((documents, own.documents), (frequency, own.frequency)):
                total[block.span] = np.bincount(states[found], values[found], block.states)
    return documents, frequency
