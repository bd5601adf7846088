"""The learning rate, momentum and prior that suit the data."""

import math

import numpy as np

from dharm.model.blocks import Layout
from dharm.training.objective import conditionals_for
from dharm.training.settings import TrainSettings

PLAIN_RATE = 1.0
LONG_TEXT = 150  # Tokens.


def default_steps(settings: TrainSettings, layout: Layout) -> dict[str, float]:
    rate = (
        _adaptive_rate(settings, layout)
        if settings.step_size == "adaptive"
        else _plain_rate(settings, layout)
    )
    # A predicted field counts many times over, so it takes a stronger prior to hold it.
    variance = 0.25 if settings.favours_prediction else 1.0
    return {"rate": float(f"{rate:.3g}"), "momentum": 0.5, "prior_variance": variance}


def _adaptive_rate(settings: TrainSettings, layout: Layout) -> float:
    """A small corpus, or a label, is fitted quickly; a lower rate keeps it from fitting noise."""
    weight = layout.content_frequency().sum()
    rate = float(np.clip(0.15 * (weight / 1e6) ** (1 / 3), 0.04, 0.18))
    if not layout.scaled:  # A step then moves a hidden mean once for each word.
        rate /= max(weight / layout.blocks[layout.content[0]].observed, 1) ** 0.75
    return rate * (0.6 if settings.predict else 1)


def _plain_rate(settings: TrainSettings, layout: Layout) -> float:
    """One rate must suit the steepest direction, whose curvature is about E|x|² / n.

    Taking counts as Poisson, E|x|² = |mean x|² + the length. The second term is the larger in
    short texts. Long texts need a lower rate still: without the scale n, the redraw of a long one
    can fall on a single word, and its gradient then grows as the square of its length.
    """
    momentum = settings.momentum or 0
    curvature, length, scale = 1.0, 0.0, 0.0
    for b, block in enumerate(layout.blocks):
        mean = block.frequency / block.observed
        curvature += float(mean @ mean)
        length += mean.sum() * (block.kind == "multinomial")
        scale += mean.sum() * layout.counts_in_scale(b)
        if block.kind == "bernoulli" and settings.potentials == "constant":
            # With θ = 0 half of the states come on. That pull is steady, so momentum damps it.
            curvature += block.states / 4 * (1 - momentum) / (1 + momentum)
    curvature = (curvature + length) / max(scale, 1)
    caution = math.sqrt(1 + length / max(scale, 1) / LONG_TEXT)
    redrawn = clamped = 0.0
    for conditional in conditionals_for(settings, layout):
        if set(conditional.targets) & set(layout.content):
            redrawn += conditional.weight * curvature * caution
        else:  # With the words clamped, x enters the curvature once and not twice.
            clamped += conditional.weight * math.sqrt(curvature) / 2
    return PLAIN_RATE / max(redrawn, clamped) / (2 if settings.objective == "mcl" else 1)
