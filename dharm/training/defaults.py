"""The settings that the user left open, fitted to the data; and the step rule that they make."""

import math

import numpy as np

from dharm import tuning
from dharm.kernels.rows import Floats
from dharm.model.layout import Layout
from dharm.model.optimiser import StepRule, annealed_rates
from dharm.training.data import STEP_CHUNK, STEP_ENTRIES, TrainingData
from dharm.training.objective import conditionals_for
from dharm.training.settings import TrainSettings

SECONDS_PER_ENTRY = 2e-7  # Of one epoch at 50 topics, roughly.


def default_holdout(documents: int) -> float:
    """It only shrinks as a corpus grows, so what is held out now was held out before."""
    return min(tuning.validation.holdout, tuning.validation.holdout_root / math.sqrt(documents))


def with_data_defaults(settings: TrainSettings, data: TrainingData) -> TrainSettings:
    find_rate = _adaptive_rate if settings.step_size == "adaptive" else _plain_rate
    prior = tuning.predicting if settings.favours_prediction else tuning.steps
    steps = {
        "rate": float(f"{find_rate(settings, data.layout):.3g}"),
        "units": data.layout.units,
        "momentum": tuning.steps.momentum,
        "prior_variance": prior.prior_variance,
    }
    return settings.with_defaults(_length(settings, data.documents, data.largest_step) | steps)


def estimate_work(documents: int, entries: float, settings: TrainSettings) -> tuple[float, int]:
    """About the CPU seconds of training, and how many workers a step can occupy."""
    settings, largest = settings.with_preset(), STEP_ENTRIES * documents / max(entries, 1)
    settings = settings.with_defaults(_length(settings, documents, largest))
    passes = (settings.epochs or 0) * (2 if settings.gradient == "cd" else 1) + 1
    units = settings.units or min(settings.likely_topics, 126)
    seconds = SECONDS_PER_ENTRY * entries * passes * (0.5 + units / 100)
    return seconds, max(round((settings.batch or documents) / STEP_CHUNK), 1)


def step_rule(settings: TrainSettings, data: TrainingData, pace: Floats) -> StepRule:
    per_epoch, epochs = data.step_plan(settings).steps_per_epoch(), settings.epochs or 0
    steps = max(round(epochs * per_epoch), 1) if epochs else 0
    redundant = (row for block in data.layout.blocks for row in block.redundant_rows())
    return StepRule(
        rates=annealed_rates(settings.rate or 0, steps),
        momentum=settings.momentum or 0,
        prior=data.visited_share / (per_epoch * (settings.prior_variance or math.inf)),
        adaptive=settings.step_size == "adaptive",
        plain_size=per_epoch / data.documents,
        units=data.layout.units,
        potential_rate=1.0 if settings.potentials == "learned" else 0.0,
        pinned=tuple(redundant) if settings.pin_last else (),
        pace=pace,
    )


def state_pace(settings: TrainSettings, data: TrainingData) -> Floats:
    """(states,) scales each one's first weights and its steps.

    Where a field is to be predicted, common words are held back.
    """
    paces = np.ones(data.layout.states, np.float32)
    if settings.favours_prediction:
        frequency = data.layout.content_frequency()
        rarity = np.log1p(data.documents / data.visited_share / (frequency[frequency > 0] + 1))
        paces[frequency > 0] = np.clip((rarity / np.median(rarity)) ** 2, *tuning.predicting.paces)
    if (wing := data.layout.wing) and settings.step_size == "adaptive":
        paces[wing.span] = tuning.wing.pace * math.sqrt(wing.worth / wing.states)
    return paces


def _length(settings: TrainSettings, documents: int, largest: float) -> dict[str, float]:
    """A larger corpus gets fewer epochs, down to one, and larger steps, up to `largest`."""
    steps = tuning.steps
    visits = max(steps.visits * math.sqrt(documents), documents)
    if settings.gradient == "cd" or settings.predict or settings.start == "random":
        visits *= steps.slow_visits
    grown = steps.batch * max(documents / steps.batch_documents, 1) ** steps.batch_power
    batch = min(grown, max(largest, STEP_CHUNK), max(visits / steps.least_steps, steps.least_batch))
    return {"epochs": round(visits / documents, 2), "batch": round(batch)}


def _adaptive_rate(settings: TrainSettings, layout: Layout) -> float:
    weight, steps = layout.content_frequency().sum(), tuning.steps
    rate = float(np.clip(steps.rate * math.sqrt(weight / 1e6), *steps.rates))
    if not layout.scaled:  # A step then moves a hidden mean once for each word.
        rate /= max(weight / layout.blocks[layout.content[0]].observed, 1) ** steps.unscaled_power
    return rate * (tuning.predicting.rate if settings.predict else 1)


def _plain_rate(settings: TrainSettings, layout: Layout) -> float:
    """One rate must suit the steepest direction, whose curvature is about E|x|² / n.

    Taking counts as Poisson, E|x|² = |mean x|² + the length. The second term is the larger in
    short texts. Long texts need a lower rate still: without the scale n, the redraw of a long one
    can fall on a single word, and its gradient then grows as the square of its length.
    """
    momentum = settings.momentum or 0
    curvature, length, scale = 1.0, 0.0, 0.0
    for b, block in enumerate(layout.blocks):
        curvature += block.mean_square()
        length += block.mean_amount() * block.adds_to_scale
        scale += block.mean_amount() * layout.counts_in_scale(b)
        if settings.potentials == "constant":  # That pull is steady, so momentum damps it.
            curvature += block.unfitted_variance() * (1 - momentum) / (1 + momentum)
    curvature = (curvature + length) / max(scale, 1)
    caution = math.sqrt(1 + length / max(scale, 1) / tuning.steps.long_text)
    redrawn = clamped = 0.0
    for conditional in conditionals_for(settings, layout):
        if set(conditional.targets) & set(layout.content):
            redrawn += conditional.weight * curvature * caution
        else:  # With the words clamped, x enters the curvature once and not twice.
            clamped += conditional.weight * math.sqrt(curvature) / 2
    return 1 / max(redrawn, clamped) / (2 if settings.objective == "mcl" else 1)
