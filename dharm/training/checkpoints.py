"""The state of a run that changes; saving it; and resuming only with the same data and settings."""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from dharm.errors import DharmError, DivergenceError, InputError
from dharm.facts import Facts
from dharm.model.likelihood import Likelihood
from dharm.model.optimiser import Optimiser, StepRule
from dharm.options import flag
from dharm.parallel.group import WorkerGroup
from dharm.store.arrays import digest_of
from dharm.store.checkpoint import Checkpoint, Checkpoints
from dharm.store.corpus import Corpus
from dharm.store.model import stored_settings
from dharm.system.interrupts import uninterrupted
from dharm.text.features import Features
from dharm.training.settings import TrainSettings

log = logging.getLogger("dharm")

WORTH_SAVING = 60.0  # Seconds of steps that a failure of the readout must not lose.


@dataclass
class TrainingState:
    """All that a step changes. The driver holds it, and workers hold none of it."""

    optimiser: Optimiser
    curve: list[Facts] = field(default_factory=list)  # the held-out scores so far

    def record(self, score: Likelihood, matching: float | None) -> None:
        if score.gain is not None and math.isfinite(score.gain):
            point = {
                "step": self.optimiser.step,
                "likelihood": score.per_weight,
                "gain": score.gain,
            }
            self.curve.append(point if matching is None else point | {"matching": matching})


def identity(corpus: Corpus, settings: TrainSettings) -> Facts:
    """What a run was asked to do. It does not depend on where the corpus lies."""
    asked = {
        field.name: list(value) if isinstance(value, tuple) else value
        for field in dataclasses.fields(settings)
        if (value := getattr(settings, field.name)) != field.default
    }
    return {"data": corpus.identity, "options": asked}


def difference(then: Facts, now: Facts) -> str | None:
    if then["data"] != now["data"]:
        return "other data"
    if then.get("from") != now.get("from"):
        return "another model to start from"
    for name in sorted(then["options"].keys() | now["options"].keys()):
        if (old := then["options"].get(name)) != now["options"].get(name):
            return f"the default {flag(name)}" if old is None else f"{flag(name)} {old}"
    return None


class Checkpointer:
    """Keeps a run's checkpoints. Without `checkpoints` it does nothing.

    `asked` is the run's `identity`. An `automatic` one has no user to ask: it always resumes, and
    drops a checkpoint that it cannot use.
    """

    def __init__(
        self,
        checkpoints: Checkpoints | None,
        asked: Facts,
        every: float = math.inf,
        resume: bool = False,
        automatic: bool = False,
    ) -> None:
        self.asked = asked
        self.seconds = 0.0  # spent on storage
        self._checkpoints, self._every, self._automatic = checkpoints, every, automatic
        self._saved_at = time.monotonic()
        self._saved_step: int | None = None
        self._settings: TrainSettings
        self._terms: list[str] = []
        self._found: Checkpoint | None = None
        if resume or automatic:
            with self._dropped_if_unusable():
                self._load_newest()

    def settings_for(self, asked: TrainSettings) -> TrainSettings:
        """A resumed run keeps the defaults that it began with, even under a later release."""
        if self._found is None:
            return asked
        return TrainSettings(**stored_settings(self._found.facts["settings"]))

    def restore(
        self, settings: TrainSettings, features: Features, rule: StepRule
    ) -> TrainingState | None:
        """The state to go on from, if any. Later checkpoints are of these settings and terms."""
        self._settings = settings
        if self._checkpoints is not None:
            self._terms = [digest_of(lexicon.terms) for lexicon in features.lexicons]
        with self._dropped_if_unusable():
            self._check_terms(features, rule.units)
        found, self._found = self._found, None
        if found is None:
            return None
        optimiser = Optimiser.restored(rule, found.step, found.arrays)
        return TrainingState(optimiser, found.facts["curve"])

    def save_if_due(self, state: TrainingState, before_readout: bool = False) -> None:
        every = min(self._every, WORTH_SAVING) if before_readout else self._every
        if time.monotonic() >= self._saved_at + every:
            self._save(state)

    @contextlib.contextmanager
    def saving_on_failure(self, state: TrainingState, workers: WorkerGroup) -> Iterator[None]:
        """The driver can save the state even when the cluster is gone."""
        try:
            yield
        except DivergenceError as error:
            if self._saved_step is not None:
                self.clear()  # It would only diverge again, and would bar a run at a lower rate.
            raise DivergenceError(
                f"training diverged at step {max(state.optimiser.step, 1)}: {error}. No model was "
                f"written; try a --rate well below {self._settings.rate:g}"
            ) from None
        except (KeyboardInterrupt, Exception) as cause:
            workers.close()
            if state.optimiser.step or isinstance(cause, KeyboardInterrupt):
                try:
                    self._save(state)
                except (DharmError, MemoryError) as error:
                    log.warning(f"no checkpoint could be saved: {error}")
            if self._saved_step is not None:
                who = "the next run" if self._automatic else "--resume"
                log.warning(f"stopped after step {self._saved_step}; {who} goes on from there")
            raise

    def clear(self) -> None:
        if self._checkpoints is not None:
            self._checkpoints.clear()
        self._found = self._saved_step = None

    def _save(self, state: TrainingState) -> None:
        step, started = state.optimiser.step, time.monotonic()
        if self._checkpoints is None or step == self._saved_step:
            return
        used = dataclasses.asdict(self._settings)
        facts = {"asked": self.asked, "settings": used, "terms": self._terms, "curve": state.curve}
        with uninterrupted():
            self._checkpoints.save(Checkpoint(step, state.optimiser.state(), facts))
            self._saved_step, self._saved_at = step, time.monotonic()
        self.seconds += self._saved_at - started

    @contextlib.contextmanager
    def _dropped_if_unusable(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            if not self._automatic:
                raise
            self.clear()

    def _load_newest(self) -> None:
        if self._checkpoints is None or (step := self._checkpoints.newest_step()) is None:
            return
        checkpoint = self._checkpoints.load(step)
        if other := difference(checkpoint.facts["asked"], self.asked):
            raise InputError(
                f"cannot resume: {self._checkpoints.location} was made with {other}; "
                "repeat that run's command, or start afresh with --overwrite in place of --resume"
            )
        log.info(f"resuming after step {step}")
        self._found, self._saved_step = checkpoint, step

    def _check_terms(self, features: Features, units: int) -> None:
        """Another release may choose other terms from the same data, or put them in other rows."""
        if self._found is None:
            return
        rows = sum(len(lexicon.terms) for lexicon in features.lexicons)
        terms = self._found.facts.get("terms", self._terms)
        shape = len(self._found.arrays["table"]), self.settings_for(self._settings).units
        if terms != self._terms or shape != (rows, units):
            raise InputError(
                "cannot resume: this version of dharm keeps other words than the checkpoint "
                "has; start afresh with --overwrite in place of --resume"
            )
