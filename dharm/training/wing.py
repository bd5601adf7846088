"""Give a layout's wing its worth, from a sample of the documents that have vectors."""

import logging
from dataclasses import replace
from typing import cast

import numpy as np

from dharm import tuning
from dharm.kernels.rows import Minibatch, side_by_side
from dharm.model.blocks.gaussian import Gaussian, directions
from dharm.model.layout import Layout
from dharm.model.trained import TopicModel
from dharm.model.wing import agreement, concord, lead_for
from dharm.text.documents import Vectors
from dharm.text.features import Features
from dharm.text.schema import LANGUAGE, VECTORS
from dharm.training.term_counts import TermCounts

log = logging.getLogger("dharm")


def with_wing(
    features: Features, layout: Layout, counts: TermCounts, earlier: Layout | None
) -> tuple[Features, Layout]:
    """A warm start keeps the worth of its `earlier` layout, which the weights are fitted to."""
    if not layout.real:
        return features, layout
    (real,), blocks = layout.real, list(layout.blocks)
    block = cast(Gaussian, blocks[real])
    lead = _lead(features, layout, counts)
    _report(lead, earlier, sum(map(len, counts.embedded)))
    if earlier is None:
        block = replace(block, worth=lead * layout.length)
    elif kept := earlier.wing:  # If a window has lost every vector, their mean stays as well.
        block = replace(block if block.observed else kept, start=block.start, worth=kept.worth)
    blocks[real] = block
    layout = replace(layout, blocks=tuple(blocks))
    return replace(features, wing=layout.wing), layout


def with_concord(
    model: TopicModel, held_out: Minibatch | None, earlier: TopicModel | None
) -> TopicModel:
    """With a record of how well words and vectors go together, by which new vectors are judged."""
    if model.layout.wing is None or model.encoder is None:
        return model
    found = concord(model.layout, model.encoder, held_out)[0] if held_out else 0.0
    if found <= 0:  # Too few documents have both.
        found = earlier.record.get("concord", 0.0) if earlier else 0.0
    return replace(model, record=model.record | {"concord": found})


def _lead(features: Features, layout: Layout, counts: TermCounts) -> float:
    found = 0.0
    if parts := counts.embedded:
        batch, own = features.joined_batch(parts), [part.fields[VECTORS] for part in parts]
        vectors = np.concatenate([one.matrix() for one in own if isinstance(one, Vectors)])
        found = agreement(side_by_side([batch[b] for b in layout.content]), directions(vectors))
    languages = [block.probability for block in layout.blocks if block.name.casefold() == LANGUAGE]
    return lead_for(found, layout, float(languages[0] @ languages[0]) if languages else 1.0)


def _report(lead: float, earlier: Layout | None, sampled: int) -> None:
    if earlier is not None:
        if round(lead, 1) > tuning.warm_start.outweighed * earlier.lead:
            log.warning(
                f"a document's vector counts {earlier.lead:.2g} times as much as its words, and "
                f"would now earn {lead:.2g}; `dharm run --refit` weighs the vectors anew"
            )
    elif lead:
        log.info(f"a document's vector counts {lead:.2g} times as much as its words")
    else:
        log.warning(
            f"the vectors are left out: in a sample of {sampled:,}, documents with the same words "
            "have no more alike vectors than any others; check that most documents have one, and "
            "that each is in its own text's row"
        )
