"""The keys of a job file that no command has."""

import re
from dataclasses import dataclass

from dharm.commands.settings import KINDS
from dharm.errors import InputError
from dharm.options import Settings, option

_DAYS = {"d": 1, "w": 7, "m": 30.44, "y": 365.25}
KEPT_VERSIONS = 10


@dataclass(frozen=True)
class RetrainSettings(Settings):
    """The table [retrain] of a job file."""

    window: str | None = option(
        None, "train on the newest N documents, or on those that came within 90d, 26w, 6m or 2y"
    )
    max_topics: int | None = option(
        None, "new themes get ids up to this many topics (default: twice `topics`)", least=1
    )
    tolerance: float = option(
        0.1, "the share of a live score that a candidate may lose", least=0, most=1
    )
    screen: bool = option(True, "set a batch aside if it looks like garbage")
    settle: float = option(1.0, "the seconds that a file must have been left alone", least=0)
    repeats: str = option(
        "replace",
        "whether a document replaces an earlier one with its id, or both are kept",
        choices=("replace", "keep"),
    )
    keep: int | None = option(
        None, f"prune to this many versions after each round (default: {KEPT_VERSIONS})", least=1
    )
    expire: str | None = option(
        None, "erase the documents that came more than 90d, 26w, 6m or 2y ago (default: none)"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None and not re.fullmatch(r"[1-9][0-9]*[dwmy]?", self.window):
            raise InputError(
                f"--window must be a number of documents or a span such as 90d, not {self.window!r}"
            )
        if self.expire is not None and not re.fullmatch(r"[1-9][0-9]*[dwmy]", self.expire):
            raise InputError(f"--expire must be a span such as 90d or 2y, not {self.expire!r}")

    @property
    def window_days(self) -> float | None:
        return _days(self.window)

    @property
    def expiry_days(self) -> float | None:
        return _days(self.expire)


def _days(span: str | None) -> float | None:
    return int(span[:-1]) * _DAYS[span[-1]] if span and span[-1] in _DAYS else None


@dataclass(frozen=True)
class ExportSettings(Settings):
    """The table [export] of a job file."""

    codes: str | None = option(None, "write all documents' codes here; {version} is filled in")
    kind: str = option("code", "as for transform", choices=KINDS)
    assignments: str | None = option(None, "write each document's topic here, as assign does")
    index: bool = option(False, "keep an index for search")
    report: bool = option(True, "write the HTML report of each version that goes live")
    metrics: str | None = option(None, "write each round's figures here, for Prometheus")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.metrics or ".prom").endswith(".prom"):
            raise InputError("--metrics must end in .prom, or node_exporter would not read it")
        codes = (self.codes or ".csv").lower()
        stamped = "{version}" in codes and codes.endswith((".npy", ".zarr"))
        if not (stamped or codes.endswith((".csv", ".parquet"))):
            raise InputError(
                "--codes must end in .csv or .parquet, which get a column `version`, "
                "or have {version} in its name and end in .npy or .zarr"
            )
        if not (self.assignments or ".csv").lower().endswith((".csv", ".parquet")):
            raise InputError("--assignments must end in .csv or .parquet")
        if self.assignments and self.assignments == self.codes:
            raise InputError("--assignments and --codes name one file; give each its own")

    @property
    def tables(self) -> dict[str, str]:
        """By key, the names of the outputs that have a row for each document."""
        names = {"codes": self.codes, "assignments": self.assignments}
        return {key: name for key, name in names.items() if name}
