"""The options of training. One left out takes its preset's value, or one fitted to the data."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from dharm import tuning
from dharm.errors import InputError
from dharm.options import MOST_TOPICS, Settings, option
from dharm.text.periods import UNITS

# Named sets of options: dharm's own, and those of the two papers.
_DEFAULT: dict[str, Any] = {
    "objective": "pl",
    "counts": "log",
    "scale": "length",
    "potentials": "fitted",
    "pin_last": False,
    "start": "spectral",
    "step_size": "adaptive",
    "readout": "topics",
}
_PAPERS: dict[str, Any] = {
    "gradient": "cd",
    "counts": "raw",
    "scale": "none",
    "potentials": "constant",
    "pin_last": True,
    "start": "random",
    "step_size": "plain",
    "momentum": 0.9,
    "batch": 0,
    "readout": "weights",
}
PRESETS: dict[str, dict[str, Any]] = {
    "default": _DEFAULT,
    "lognormal": {**_PAPERS, "objective": "ml", "epochs": 3000.0},
    "random-field": {**_PAPERS, "objective": "pl", "epochs": 1000.0},
}

MOST_UNITS = 4096


@dataclass(frozen=True)
class TrainSettings(Settings):
    """What the user chose. Together with the data, these decide every bit of the model."""

    topics: int | Literal["auto"] = option(
        50,
        "the number of topics, or auto to choose it from the data",
        metavar="N|auto",
        choices=("auto",),
        least=1,
        most=MOST_TOPICS,
    )
    units: int | None = option(
        None,
        "the hidden units that topics are read from (default: 62, or 126 for over 100 topics)",
        metavar="H",
        least=1,
        most=MOST_UNITS,
    )
    objective: str | None = option(
        None,
        "predictive (default), conditional or maximum likelihood, or multi-conditional learning",
        choices=("pl", "cl", "ml", "mcl"),
    )
    predict: tuple[str, ...] = option((), "a field that the model should predict well", metavar="F")
    bayesian: bool = option(
        False, "have `predict` average over the posterior of its weights, and not take their mode"
    )
    epochs: float | None = option(
        None,
        "passes over the corpus; 0 gives the start alone (default: 230/√documents and at least "
        "1, or until held-out documents stop matching better)",
        metavar="E",
        least=0,
    )
    seed: int = option(0, "the seed of all that is random", metavar="S", least=0)
    seed_topic: tuple[str, ...] = option(
        (), "ask for a topic around these words, and name it", metavar="'[NAME:] WORD...'"
    )
    preset: str = option(
        "default", "dharm's settings, or those of one of the papers", choices=tuple(PRESETS)
    )

    min_df: int | None = option(
        None,
        "drop words and tags found in fewer documents (default: 1 for tags, up to 5 for words)",
        metavar="N",
        least=1,
    )
    max_df: float | None = option(
        None,
        "drop words found in a larger share of the documents (default: 0.5)",
        metavar="P",
        above=0,
        most=1,
    )
    max_words: int | None = option(
        None, "keep at most this many words, the commonest (default: 1000000)", metavar="N", least=2
    )
    period: str | None = option(
        None,
        "the bins of --time: day, week, month, quarter, year or a number (default: up to 40 bins)",
        metavar="UNIT",
    )
    holdout: float | None = option(
        None,
        "the share of documents kept out to measure progress (default: 3/√documents, up to 0.05)",
        metavar="P",
        least=0,
        most=0.5,
    )

    conditional: tuple[str, ...] = option(
        (), "a term of pl or cl: these fields given the others", metavar="F[,F][=WEIGHT]"
    )
    matching: float | None = option(
        None,
        "the weight of matching documents by their parts, beside pl's other terms "
        "(default: 1, or 0 with --predict, --conditional or a preset)",
        metavar="WEIGHT",
        least=0,
    )
    gradient: str | None = option(
        None,
        "compute conditionals directly (the default for pl and cl) or by contrastive divergence",
        choices=("direct", "cd"),
    )
    sweeps: int = option(1, "Gibbs sweeps of contrastive divergence", metavar="K", least=1)
    samples: int = option(1, "chains of contrastive divergence a document", metavar="N", least=1)
    candidates: int | None = option(
        None,
        "states sampled to stand in for a large field (default: 256, or 1024 for pl without "
        "matching and for cl)",
        metavar="K",
        least=2,
    )
    counts: str | None = option(
        None, "the weight of a word's count (default: 1 + log)", choices=("log", "raw", "binary")
    )
    scale: str | None = option(
        None, "what divides the hidden mean (default: length)", choices=("length", "none")
    )
    potentials: str | None = option(
        None,
        "local potentials: fitted to frequencies (the default), constant, or learned",
        choices=("fitted", "constant", "learned"),
    )
    pin_last: bool | None = option(None, "hold the weights of the last word and label at zero")
    start: str | None = option(
        None, "the first weights (default: spectral)", choices=("spectral", "random")
    )
    step_size: str | None = option(
        None,
        "a step size for each word (the default), or one for all",
        choices=("adaptive", "plain"),
    )
    batch: int | None = option(
        None,
        "documents a step, or 0 for all (default: 512, and more beyond 30,000 documents)",
        metavar="N",
        least=0,
    )
    rate: float | None = option(
        None, "the peak learning rate (default: rises with the corpus)", metavar="R", above=0
    )
    momentum: float | None = option(
        None, "the share of a step that carries on to the next", metavar="M", least=0, most=0.999
    )
    prior_variance: float | None = option(
        None, "the variance of the Gaussian prior on each weight", metavar="V", above=0
    )
    readout: str | None = option(
        None,
        "find readable topics (the default), or take raw weights: as trained, or on principal axes",
        choices=("topics", "weights", "principal"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        preset = PRESETS[self.preset]
        objective = self.objective or preset["objective"]
        if objective in ("ml", "mcl"):
            if self.gradient == "direct":
                raise InputError(f"--objective {objective} has no direct gradient; it uses cd")
            if self.predict or self.conditional:
                raise InputError(
                    f"--objective {objective} models all fields alike; "
                    "--predict and --conditional need --objective pl or cl"
                )
        if objective == "cl" and not (self.predict or self.conditional):
            raise InputError("--objective cl needs a field to predict; name one with --predict")
        if (self.readout or preset["readout"]) != "topics" and (
            self.topics == "auto" or self.units not in (None, self.topics)
        ):
            raise InputError(
                "--units and --topics auto need --readout topics; others take each unit for a topic"
            )
        if (self.readout or preset["readout"]) != "topics" and self.likely_topics > MOST_UNITS:
            raise InputError(
                f"over {MOST_UNITS:,} --topics need --readout topics; others take a unit for each"
            )
        if self.matching and (
            objective != "pl" or (self.gradient or preset.get("gradient")) == "cd"
        ):
            raise InputError("--matching needs --objective pl with --gradient direct")
        if len(self.seed_topic) > self.likely_topics:
            raise InputError(f"there are more --seed-topic than the {self.likely_topics} --topics")
        if self.seed_topic and (self.readout or preset["readout"]) != "topics":
            raise InputError("--seed-topic needs --readout topics")
        if self.period is not None and not _is_period(self.period):
            raise InputError(
                "--period must be day, week, month, quarter, year or a positive number, "
                f"not {self.period!r}"
            )

    @property
    def likely_topics(self) -> int:
        """For sizing the work before `auto` has chosen."""
        return 50 if self.topics == "auto" else self.topics

    @property
    def favours_prediction(self) -> bool:
        return bool(self.predict) and self.preset == "default" and self.objective != "cl"

    def with_defaults(self, defaults: dict[str, Any]) -> "TrainSettings":
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    def with_preset(self) -> "TrainSettings":
        settings = self.with_defaults(PRESETS[self.preset])
        sampled = settings.objective in ("ml", "mcl")
        settings = settings.with_defaults({"gradient": "cd" if sampled else "direct"})
        is_plain = settings.objective == "pl" and not (settings.predict or settings.conditional)
        matches = is_plain and settings.gradient == "direct" and settings.preset == "default"
        settings = settings.with_defaults({"matching": float(matches)})
        steps = tuning.steps
        candidates = steps.cd_candidates if settings.gradient == "cd" else steps.candidates
        candidates = steps.matching_candidates if settings.matching else candidates
        return settings.with_defaults({"candidates": candidates})


def _is_period(text: str) -> bool:
    try:
        return text in UNITS or 0 < float(text) < 1e300
    except ValueError:
        return False
