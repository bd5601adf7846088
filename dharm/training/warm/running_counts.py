"""The running census: every term's counts so far, pruned or not, without reading old shards."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dharm.model.blocks import Layout
from dharm.model.trained import TopicModel
from dharm.store.arrays import read_arrays, write_arrays
from dharm.store.locations import join
from dharm.store.staging import open_store
from dharm.text.features import Features
from dharm.training.term_counts import FieldCounts, TermCounts, add_tallies
from dharm.training.vocabulary import HIGHEST_MIN_DF

_PARTS = ("terms", "documents", "frequency", "copies")
ROUNDING = 1e-9  # What a subtraction leaves of a frequency, at most, as a share of it.


def advanced(known: TermCounts, added: TermCounts, removed: TermCounts) -> TermCounts:
    tallies = {}
    for name, tally in known.tallies.items():
        if name in added.tallies:
            tally = add_tallies([tally, added.tallies[name]])
        if name in removed.tallies:
            tally = _less(tally, removed.tallies[name])
        tallies[name] = tally
    documents = known.documents + added.documents - removed.documents
    return TermCounts(
        tallies, documents, [], [], max(known.copies + added.copies - removed.copies, 0)
    )


def _less(tally: FieldCounts, gone: FieldCounts) -> FieldCounts:
    left = add_tallies(
        [
            tally,
            FieldCounts(gone.terms, -gone.documents, -gone.frequency, -gone.observed, -gone.copies),
        ]
    )
    real = left.frequency > ROUNDING * tally.frequency  # The terms keep their places.
    left = replace(left, frequency=left.frequency * real, copies=np.maximum(left.copies, 0))
    return left.take(np.flatnonzero(left.documents > 0))


def census_of(model: TopicModel) -> TermCounts:
    """What a model itself tells of its documents. The terms that it pruned are forgotten."""
    tallies = {}
    for lexicon, block in zip(model.features.lexicons, model.layout.blocks, strict=True):
        documents = model.occurrence[block.span].sum(axis=1, dtype=np.float64).round()
        if lexicon.kind == "words" and not model.schema.fixed_vocabulary:
            # The default rises as a corpus grows, and must not then prune a word that is known.
            documents = np.maximum(documents, model.settings["min_df"] or HIGHEST_MIN_DF)
        tallies[lexicon.name] = FieldCounts(
            lexicon.samples(), documents, block.frequency, block.observed, np.zeros(block.states)
        )
    return TermCounts(tallies, model.documents, [], [])


def write_census(census: TermCounts, content: str) -> None:
    """Into a model's store, while it is staged."""
    arrays = {
        f"{part}{b}": getattr(tally, part)
        for b, tally in enumerate(census.tallies.values())
        for part in _PARTS
    }
    observed = [[name, tally.observed] for name, tally in census.tallies.items()]
    write_arrays(
        join(content, "census"),
        arrays,
        {"documents": census.documents, "copies": census.copies, "fields": observed},
    )


def read_census(model: str) -> TermCounts:
    remedy = "run the job with --refit"
    arrays, facts = read_arrays(join(open_store(model, "model"), "census"), remedy=remedy)
    for b in range(len(facts["fields"])):  # Format 1 allows a census without them.
        arrays.setdefault(f"copies{b}", np.zeros_like(arrays[f"documents{b}"]))
    tallies = {
        name: FieldCounts(**{part: arrays[f"{part}{b}"] for part in _PARTS}, observed=observed)
        for b, (name, observed) in enumerate(facts["fields"])
    }
    return TermCounts(tallies, facts["documents"], [], [], facts.get("copies", 0))


def by_state(
    census: TermCounts, features: Features, layout: Layout
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(states,) the documents and the frequency that a census has for a model's states."""
    documents, frequency = np.zeros(layout.states), np.zeros(layout.states)
    for lexicon, block in zip(features.lexicons, layout.blocks, strict=True):
        if tally := census.tallies.get(lexicon.name):
            states = lexicon.states(tally.terms)
            found = states >= 0
            for total, counts in ((documents, tally.documents), (frequency, tally.frequency)):
                total[block.span] = np.bincount(states[found], counts[found], block.states)
    return documents, frequency
