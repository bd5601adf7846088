"""Save a run as it goes, and take it up again only with the same data and settings."""

import dataclasses
import logging
import math
import time

from dharm.errors import InputError
from dharm.facts import Facts
from dharm.model.optimiser import Optimiser
from dharm.options import flag
from dharm.store.arrays import digest_of
from dharm.store.checkpoint import Checkpoint, Checkpoints
from dharm.store.corpus import Corpus
from dharm.system.interrupts import uninterrupted
from dharm.text.features import Features
from dharm.training.settings import TrainSettings

log = logging.getLogger("dharm")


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


class Recovery:
    """Without `checkpoints` it does nothing.

    An `automatic` one has no user to ask, so it drops a checkpoint that it cannot use.
    """

    def __init__(
        self, checkpoints: Checkpoints | None, asked: Facts, every: float, automatic: bool = False
    ) -> None:
        self._automatic = automatic
        self.seconds = 0.0  # spent on storage
        self._checkpoints = checkpoints
        self.asked = asked
        self._every = every
        self._saved_at = time.monotonic()
        self._saved_step: int | None = None
        self._terms: list[str] = []

    def last(self) -> Checkpoint | None:
        try:
            return self._last()
        except InputError:
            if not self._automatic:
                raise
            self.clear()
            return None

    def _last(self) -> Checkpoint | None:
        step = self._checkpoints.newest_step() if self._checkpoints else None
        if self._checkpoints is None or step is None:
            return None
        checkpoint = self._checkpoints.load(step)
        if other := difference(checkpoint.facts["asked"], self.asked):
            raise InputError(
                f"cannot resume: {self._checkpoints.location} was made with {other}; "
                "repeat that run's command, or start afresh with --overwrite in place of --resume"
            )
        log.info(f"resuming after step {step}")
        self._saved_step = step
        return checkpoint

    def if_same_terms(self, checkpoint: Checkpoint | None, features: Features) -> Checkpoint | None:
        """Another release may choose other terms from the same data, or put them in other rows."""
        if self._checkpoints is not None:
            self._terms = [digest_of(lexicon.terms) for lexicon in features.lexicons]
        if checkpoint is None:
            return None
        rows = sum(len(lexicon.terms) for lexicon in features.lexicons)
        same = checkpoint.facts.get("terms", self._terms) == self._terms
        if same and len(checkpoint.arrays["table"]) == rows:
            return checkpoint
        if not self._automatic:
            raise InputError(
                "cannot resume: this version of dharm keeps other words than the checkpoint "
                "has; start afresh with --overwrite in place of --resume"
            )
        self.clear()
        self._saved_step = None
        return None

    def is_due(self, within: float = math.inf) -> bool:
        return time.monotonic() >= self._saved_at + min(self._every, within)

    def save(self, optimiser: Optimiser, settings: TrainSettings, curve: list[Facts]) -> None:
        """`settings` have their defaults filled in, so a later release resumes with these."""
        if self._checkpoints is None or optimiser.step == self._saved_step:
            return
        started = time.monotonic()
        used = dataclasses.asdict(settings)
        facts = {"asked": self.asked, "settings": used, "terms": self._terms, "curve": curve}
        with uninterrupted():
            self._checkpoints.save(Checkpoint(optimiser.step, optimiser.state(), facts))
            self._saved_step, self._saved_at = optimiser.step, time.monotonic()
        self.seconds += self._saved_at - started

    def clear(self) -> None:
        if self._checkpoints is not None:
            self._checkpoints.clear()

    def drop_own(self) -> None:
        """Remove the checkpoint, if it is this run's."""
        if self._saved_step is not None:
            self.clear()

    def announce(self) -> None:
        if self._saved_step is not None:
            who = "the next run" if self._automatic else "--resume"
            log.warning(f"stopped after step {self._saved_step}; {who} goes on from there")
