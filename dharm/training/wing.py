"""Give a layout's wing its worth, from a sample of the documents that have vectors."""

import logging
from dataclasses import replace

import numpy as np

from dharm.kernels.rows import side_by_side
from dharm.model.blocks.gaussian import Gaussian, directions
from dharm.model.layout import Layout
from dharm.model.wing import agreement, lead_for
from dharm.text.documents import Vectors
from dharm.text.features import Features
from dharm.text.schema import LANGUAGE
from dharm.training.term_counts import TermCounts

log = logging.getLogger("dharm")


def with_wing(
    features: Features, layout: Layout, counts: TermCounts, earlier: Layout | None
) -> tuple[Features, Layout]:
    """A warm start keeps the worth of its `earlier` layout, which the weights are fitted to."""
    *others, block = layout.blocks
    if not isinstance(block, Gaussian):
        return features, layout
    if earlier is None:
        worth = _lead(features, layout, counts) * layout.length
    else:
        worth = earlier.wing.worth if earlier.wing else 0.0
    layout = replace(layout, blocks=(*others, replace(block, worth=worth)))
    return replace(features, wing=layout.wing), layout


def _lead(features: Features, layout: Layout, counts: TermCounts) -> float:
    found = 0.0
    if parts := counts.embedded:
        batch, own = (
            features.joined_batch(parts),
            [part.fields[layout.blocks[-1].name] for part in parts],
        )
        vectors = np.concatenate([one.matrix() for one in own if isinstance(one, Vectors)])
        found = agreement(side_by_side([batch[b] for b in layout.content]), directions(vectors))
    languages = [block.probability for block in layout.blocks if block.name.casefold() == LANGUAGE]
    lead = lead_for(found, layout, float(languages[0] @ languages[0]) if languages else 1.0)
    if lead:
        log.info(f"a document's vector counts {lead:.2g} times as much as its words")
    else:
        log.warning(
            "the vectors are left out, as documents with the same words have no more alike vectors "
            "than any others; check that each is in its own text's row"
        )
    return lead
