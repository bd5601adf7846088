"""The keys of a job file that no command has."""

import re
from dataclasses import dataclass

from dharm.commands.settings import KINDS
from dharm.errors import InputError
from dharm.options import Settings, option

_DAYS = {"d": 1, "w": 7, "m": 30.44, "y": 365.25}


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
    keep: int | None = option(None, "prune to this many versions after each round", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None and not re.fullmatch(r"[1-9][0-9]*[dwmy]?", self.window):
            raise InputError(
                f"--window must be a number of documents or a span such as 90d, not {self.window!r}"
            )

    @property
    def window_days(self) -> float | None:
        unit = _DAYS.get((self.window or " ")[-1])
        return int((self.window or "")[:-1]) * unit if unit else None


@dataclass(frozen=True)
class ExportSettings(Settings):
    """The table [export] of a job file."""

    codes: str | None = option(None, "write all documents' codes here; {version} is filled in")
    kind: str = option("code", "as for transform", choices=KINDS)
    index: bool = option(False, "keep an index for search")
    report: bool = option(True, "write the HTML report of each version that goes live")

    def __post_init__(self) -> None:
        super().__post_init__()
        codes = (self.codes or ".csv").lower()
        stamped = "{version}" in codes and codes.endswith((".npy", ".zarr"))
        if not (stamped or codes.endswith((".csv", ".parquet"))):
            raise InputError(
                "--codes must end in .csv or .parquet, which get a column `version`, "
                "or have {version} in its name and end in .npy or .zarr"
            )
