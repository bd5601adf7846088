"""Score a run on held-out documents: when to stop, whether it has diverged, and how it ended."""

import logging
import math
from dataclasses import replace

from dharm import tuning
from dharm.errors import DivergenceError
from dharm.facts import Facts
from dharm.kernels.rows import Minibatch
from dharm.model.likelihood import EXACT_STATES, HeldOut, Likelihood
from dharm.model.matching import HeldOutMatching
from dharm.model.optimiser import Optimiser
from dharm.model.readout import predicting_weights
from dharm.model.trained import TopicModel
from dharm.training.checkpoints import TrainingState
from dharm.training.data import TrainingData
from dharm.training.objective import modelled_blocks
from dharm.training.pools import Stream
from dharm.training.settings import TrainSettings

log = logging.getLogger("dharm")


class Validation:
    def __init__(
        self, data: TrainingData, settings: TrainSettings, steps: int, warm: bool, may_stop: bool
    ) -> None:
        self._data, self._settings, self._steps = data, settings, steps
        self._modelled = modelled_blocks(settings, data.layout)
        self._scorer = self._scorer_of(data.validation_sample, data.layout.content)
        # Documents that are seen for the first time cannot be overfitted.
        self._earliest_stop = data.step_plan(settings).steps_per_epoch() if may_stop else steps
        self._matcher = None
        if settings.matching and data.validation_sample:
            rng = Stream.VALIDATION.generator(settings.seed)
            self._matcher = HeldOutMatching(data.layout, data.validation_sample, rng)
        tuned = tuning.validation
        # A short warm start is checked once, at its end: a job's gate judges it afterwards.
        self._is_brief = warm and 0 < steps < tuned.steps_between_checks
        spacing = min(-(-steps // tuned.checks), max(tuned.steps_between_checks, steps // 100))
        self._spacing = steps if self._is_brief else spacing

    def is_due(self, step: int) -> bool:
        return step % self._spacing == 0 or step == self._steps

    def check(self, state: TrainingState) -> Likelihood:
        """Add the held-out scores to the curve. Raises if training has diverged."""
        scorer, optimiser = self._scorer, state.optimiser
        score = scorer.score(optimiser.peek(scorer.rows)) if scorer else Likelihood()
        if not (score.gain or 0) > 0 or self._data.layout.attributes:
            self._refuse_divergence(optimiser)
        state.record(score, self.matching(optimiser))
        return score

    def matching(self, optimiser: Optimiser) -> float | None:
        """The held-out matching score, where that is trained for and can be measured."""
        return self._matcher.score(optimiser.peek(self._matcher.rows)) if self._matcher else None

    def says_stop(self, curve: list[Facts]) -> bool:
        """Whether the last few checks have all matched worse than an earlier one."""
        scores = [point["matching"] for point in curve if "matching" in point]
        patience = tuning.matching.patience
        if len(scores) <= patience or curve[-1]["step"] < self._earliest_stop:
            return False
        if stops := max(scores[-patience:]) < max(scores[:-patience]):
            log.info(f"stopping at step {curve[-1]['step']}: held-out documents match no better")
        return bool(stops)

    def concluded(self, model: TopicModel) -> TopicModel:
        """With its `encoder_scale`, and its held-out likelihood on record."""
        if self._settings.matching and not self._settings.predict:
            model = replace(model, encoder_scale=self._best_scale(model))
        score = self._final_score(model)
        return replace(
            model, record=model.record | {"likelihood": score.per_weight, "gain": score.gain}
        )

    def _best_scale(self, model: TopicModel) -> float | None:
        """None if W itself predicts better. The search ends once it has passed the one peak."""
        layout, scorer, scores = self._data.layout, self._scorer, dict[float | None, float]()
        if scorer is None or model.encoder is None or model.axes is None:
            return None
        values = model.table[scorer.rows]
        encoded = model.axes.within_topics(model.encoder[scorer.rows])
        scores[None], last = scorer.score(values).model, -math.inf
        # Without the scale n, a hidden mean is a sum over the words.
        size = 1 if any(map(layout.counts_in_scale, layout.content)) else layout.length**-0.5
        for scale in tuning.validation.encoder_scales:
            values[:, : layout.units] = predicting_weights(encoded, size * scale)
            if not (likelihood := scorer.score(values).model) > last:
                break
            scores[size * scale] = last = likelihood
        return max(scores, key=scores.__getitem__)

    def _final_score(self, model: TopicModel) -> Likelihood:
        layout, sample, scores = self._data.layout, self._data.validation_sample, {}
        modelled = (
            self._modelled if self._settings.preset == "default" and not self._is_brief else []
        )
        for targets in dict.fromkeys([layout.content, *modelled]):
            scorer = self._scorer_of(sample, targets, None if self._is_brief else EXACT_STATES)
            scale = model.encoder_scale if targets == layout.content else None
            scores[targets] = _scored(scorer, model, scale) if scorer else Likelihood()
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
            trained = scorer.score(values).per_weight or 0
            values[:, : self._data.layout.units] = 0
            loss = (scorer.score(values).per_weight or 0) - trained
            if not loss < tuning.validation.worst_loss:
                raise DivergenceError(f"the weights predict worse than none, by {loss:.3g} nats")


def _scored(scorer: HeldOut, model: TopicModel, scale: float | None) -> Likelihood:
    """By W, or as by `TopicModel.word_table` at this scale. Only the scorer's rows are made."""
    values = model.table[scorer.rows]
    if scale is not None and model.encoder is not None and model.axes is not None:
        encoded = model.axes.within_topics(model.encoder[scorer.rows])
        values[:, : model.layout.units] = predicting_weights(encoded, scale)
    return scorer.score(values)
