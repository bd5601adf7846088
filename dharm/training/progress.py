"""Watch a run: rate, time left and held-out likelihood. Watching changes no bit of the model."""

import logging
import math
import time
from typing import Any

from dharm.errors import DivergenceError
from dharm.model.likelihood import EXACT_STATES, HeldOut, Likelihood
from dharm.model.optimiser import Optimiser
from dharm.training.loop import Step
from dharm.training.recipe import Recipe, Stream

log = logging.getLogger("dharm")

CHECKS = 5  # At fixed steps, so that the training curve and a divergence do not depend on timing.
STEPS_BETWEEN_CHECKS = 50
REPORT_SECONDS = 10.0
CANDIDATES = 1024
ENOUGH_TO_WARN = 30
WORST_LOSS = 5.0  # Nats a word below the model with zero weights, which no sane run comes near.


class Progress:
    def __init__(self, recipe: Recipe, optimiser: Optimiser, curve: list[dict[str, Any]]) -> None:
        self.curve = curve
        self._recipe = recipe
        self._optimiser = optimiser
        self._held_out = self._scorer(recipe.layout.content, CANDIDATES)
        self._latest = Likelihood()
        # A round of retraining has few steps, and is judged afterwards.
        self._is_brief = (
            recipe.pace is not None and 0 < len(optimiser.rule.rates) < STEPS_BETWEEN_CHECKS
        )
        self._documents = self._steps = 0
        self._started = self._reported = time.monotonic()

    def after(self, step: Step) -> dict[str, Any]:
        """The held-out scores, if they were taken at this step."""
        self._documents += step.documents
        self._steps += 1
        spacing = min(-(-step.steps // CHECKS), max(STEPS_BETWEEN_CHECKS, step.steps // 100))
        spacing = step.steps if self._is_brief else spacing
        checked = step.number % spacing == 0 or step.number == step.steps
        if checked:
            self._check(step)
        milestone = (
            CHECKS * step.number // step.steps > CHECKS * (step.number - spacing) // step.steps
        )
        if (checked and milestone) or time.monotonic() > self._reported + REPORT_SECONDS:
            self._report(step)
        scores = {"likelihood": self._latest.per_unit, "gain": self._latest.gain}
        return scores if checked and self._latest.weight else {}

    def final(self) -> Likelihood:
        """The held-out likelihood as `dharm evaluate` would give it."""
        if self._is_brief:
            return self._latest
        scores = self._exact(self._recipe.layout.content)
        if scores.gain is not None:
            log.info(f"held-out words gain {scores.gain:+.3f} nats each over the unigram model")
        recipe = self._recipe
        for targets in recipe.judged if recipe.settings.preset == "default" else ():
            own = scores if targets == recipe.layout.content else self._exact(targets)
            if own.weight >= ENOUGH_TO_WARN and (own.gain or 0) < 0:
                log.warning(
                    f"the model predicts held-out {recipe.layout.blocks[targets[0]].name} worse "
                    "than frequencies alone do; try a lower --rate, fewer --topics, or more data"
                )
        return scores

    def _exact(self, targets: tuple[int, ...]) -> Likelihood:
        scorer = self._scorer(targets, EXACT_STATES)
        return scorer.score(self._optimiser.peek(scorer.rows)) if scorer else Likelihood()

    def _scorer(self, targets: tuple[int, ...], candidates: int) -> HeldOut | None:
        recipe = self._recipe
        if recipe.watched is None:
            return None
        rng = recipe.rng(Stream.WATCH)
        return HeldOut(recipe.layout, recipe.watched, targets, rng, candidates)

    def _check(self, step: Step) -> None:
        if self._held_out is not None:
            self._latest = self._held_out.score(self._optimiser.peek(self._held_out.rows))
        gain = self._latest.gain
        if gain is None or not gain > 0 or self._recipe.layout.attributes:
            self._refuse_divergence()
        if gain is not None and math.isfinite(gain):
            self.curve.append(
                {"step": step.number, "likelihood": self._latest.per_unit, "gain": gain}
            )

    def _refuse_divergence(self) -> None:
        """Judged on training documents, so that overfitting is not mistaken for it."""
        recipe = self._recipe
        for targets in recipe.judged if recipe.guarded else ():
            rng = recipe.rng(Stream.WATCH)
            scorer = HeldOut(recipe.layout, recipe.guarded or (), targets, rng, CANDIDATES)
            values = self._optimiser.peek(scorer.rows)
            trained = scorer.score(values).per_unit or 0
            values[:, : recipe.layout.topics] = 0
            if not (loss := (scorer.score(values).per_unit or 0) - trained) < WORST_LOSS:
                raise DivergenceError(f"the weights predict worse than none, by {loss:.3g} nats")

    def _report(self, step: Step) -> None:
        self._reported = time.monotonic()
        elapsed = max(self._reported - self._started, 1e-9)
        left = elapsed / self._steps * (step.steps - step.number)
        line = (
            f"step {step.number:>{len(str(step.steps))}}/{step.steps}  "
            f"{self._documents / elapsed:,.0f} documents/s  {duration(left)} left"
        )
        if self._latest.weight:
            line += f"  held-out likelihood {self._latest.per_unit:.3f}"
            line += f" (gain {self._latest.gain:+.3f})"
        log.info(line)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
