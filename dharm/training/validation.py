"""Score a run on held-out documents as it goes. Scoring changes no bit of the model."""

import logging

from dharm import tuning
from dharm.errors import DivergenceError
from dharm.kernels.rows import Minibatch
from dharm.model.likelihood import EXACT_STATES, HeldOut, Likelihood
from dharm.model.optimiser import Optimiser
from dharm.training.data import TrainingData
from dharm.training.objective import modelled_blocks
from dharm.training.pools import Stream
from dharm.training.settings import TrainSettings

log = logging.getLogger("dharm")

CHECKS = 5  # At least, at fixed steps, so that the curve and a divergence do not depend on timing.
STEPS_BETWEEN_CHECKS = 50


class Validation:
    def __init__(self, data: TrainingData, settings: TrainSettings, steps: int, warm: bool) -> None:
        self._data, self._settings, self._steps = data, settings, steps
        self._modelled = modelled_blocks(settings, data.layout)
        self._scorer = self._scorer_of(data.validation_sample, data.layout.content)
        self.latest = Likelihood()
        # A short warm start is checked once, at its end: a job's gate judges it afterwards.
        self._is_brief = warm and 0 < steps < STEPS_BETWEEN_CHECKS
        spacing = min(-(-steps // CHECKS), max(STEPS_BETWEEN_CHECKS, steps // 100))
        self._spacing = steps if self._is_brief else spacing

    def is_due(self, step: int) -> bool:
        return step % self._spacing == 0 or step == self._steps

    def check(self, optimiser: Optimiser) -> Likelihood:
        """The held-out likelihood, with sampled candidates. Raises if training has diverged."""
        self.latest = _score(self._scorer, optimiser)
        if not (self.latest.gain or 0) > 0 or self._data.layout.attributes:
            self._refuse_divergence(optimiser)
        return self.latest

    def final(self, optimiser: Optimiser) -> Likelihood:
        """The held-out likelihood as `dharm evaluate` would give it."""
        if self._is_brief:
            return self.latest
        layout, sample = self._data.layout, self._data.validation_sample
        modelled = self._modelled if self._settings.preset == "default" else []
        scores = {
            targets: _score(self._scorer_of(sample, targets, EXACT_STATES), optimiser)
            for targets in dict.fromkeys([layout.content, *modelled])
        }
        if (gain := scores[layout.content].gain) is not None:
            log.info(f"held-out words gain {gain:+.3f} nats each over the unigram model")
        for targets in modelled:
            own = scores[targets]
            if own.weight >= tuning.validation.enough_to_warn and (own.gain or 0) < 0:
                log.warning(
                    f"the model predicts held-out {layout.blocks[targets[0]].name} worse "
                    "than frequencies alone do; try a lower --rate, fewer --topics, or more data"
                )
        return scores[layout.content]

    def _scorer_of(
        self, sample: Minibatch | None, targets: tuple[int, ...], candidates: int | None = None
    ) -> HeldOut | None:
        if sample is None:
            return None
        rng = Stream.VALIDATION.generator(self._settings.seed)
        candidates = candidates or tuning.steps.candidates
        return HeldOut(self._data.layout, sample, targets, rng, candidates)

    def _refuse_divergence(self, optimiser: Optimiser) -> None:
        """Judged on training documents, so that overfitting is not mistaken for it."""
        for targets in self._modelled:
            if (scorer := self._scorer_of(self._data.training_sample, targets)) is None:
                return
            values = optimiser.peek(scorer.rows)
            trained = scorer.score(values).per_unit or 0
            values[:, : self._data.layout.topics] = 0
            loss = (scorer.score(values).per_unit or 0) - trained
            if not loss < tuning.validation.worst_loss:
                raise DivergenceError(f"the weights predict worse than none, by {loss:.3g} nats")


def _score(scorer: HeldOut | None, optimiser: Optimiser) -> Likelihood:
    return scorer.score(optimiser.peek(scorer.rows)) if scorer else Likelihood()
