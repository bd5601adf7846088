"""How long to train, and in steps of what size, given the data."""

import math

import numpy as np

from dharm.model.blocks import Layout
from dharm.training.settings import TrainSettings

STEP_CHUNK = 512  # Documents that are summed in float32 before rounding to fixed point.
ROUND_ENTRIES = 4_000_000
ROUND_BYTES = 64e6  # Of the rows that a round sends. As much again comes back.


def round_entries(layout: Layout) -> float:
    """The most entries whose distinct rows are expected to fit ROUND_BYTES, at any vocabulary."""
    frequency = layout.frequency()
    share, entries = (frequency / frequency.sum()).astype(np.float32), float(ROUND_ENTRIES)
    most = ROUND_BYTES / (4 * layout.width)
    while layout.states > most and -np.expm1(np.float32(-entries) * share).sum() > most:
        entries *= 0.8
    return entries


def default_length(settings: TrainSettings, documents: int, most: float) -> dict[str, float]:
    """A larger corpus gets fewer epochs, down to one, and fatter steps, up to `most` documents."""
    visits = max(230 * math.sqrt(documents), documents)
    if settings.gradient == "cd" or settings.predict or settings.start == "random":
        visits *= 2
    grown = STEP_CHUNK * max(documents / 30_000, 1) ** 0.6
    batch = min(grown, max(most, STEP_CHUNK), max(visits / 48, 8))
    return {"epochs": round(visits / documents, 2), "batch": round(batch)}
