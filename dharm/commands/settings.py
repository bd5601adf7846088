"""The options that belong to one command. Importing this module is cheap."""

from dataclasses import dataclass
from typing import Literal

from dharm.options import MOST_TOPICS, Settings, option

# What `IngestSettings` may still change when a model reads new input.
READING_OPTIONS = ("text", "id", "vocab", "format", "sheet", "ids_from", "encoding", "date_order")
ATTRIBUTE_OPTIONS = ("category", "tags", "time")  # `evaluate` takes these too.
KINDS = ("code", "hidden", "strengths", "shares")


@dataclass(frozen=True)
class OutputSettings(Settings):
    """What every command that writes an output takes."""

    overwrite: bool = option(False, "replace the output if it exists")


@dataclass(frozen=True)
class AppendSettings(Settings):
    """The options of `ingest`."""

    append: bool = option(False, "add to the corpus, or create it")


@dataclass(frozen=True)
class ReportSettings(Settings):
    """The options of `report`."""

    title: str | None = option(None, "the page's heading", metavar="T")


@dataclass(frozen=True)
class TrendsSettings(Settings):
    """The options of `trends`."""

    by: str | None = option(None, "the field to compare by (default: the time)", metavar="F")
    adjust: tuple[str, ...] = option(
        (), "a field whose mix is held fixed, or none (default: every category)", metavar="F"
    )
    where: tuple[str, ...] = option(
        (), "only documents with, say, label=cs.CL or 'date>=2026-01'", metavar="CONDITION"
    )
    period: str | None = option(
        None, "day, week, month, quarter, year or a number (default: the model's)", metavar="UNIT"
    )
    plot: str | None = option(None, "also draw them, in a .png, .svg or .pdf", metavar="FILE")


@dataclass(frozen=True)
class MatrixSettings(Settings):
    """The options of `export`."""

    field: str | None = option(None, "the field to export (default: the words)", metavar="F")


@dataclass(frozen=True)
class RoundSettings(Settings):
    """The options of `run`."""

    dry_run: bool = option(False, "say what a round would do, and change nothing")
    refit: bool = option(False, "fit afresh on all the data, keeping the topics' ids")


@dataclass(frozen=True)
class PruneSettings(Settings):
    """The options of `prune`."""

    keep: int = option(5, "keep this many of the newest versions", metavar="N", least=1)


@dataclass(frozen=True)
class RunSettings(Settings):
    """How a training run is kept safe and recorded. The model does not depend on these."""

    resume: bool = option(False, "go on from the last checkpoint, or start afresh if there is none")
    checkpoint_every: float = option(
        300.0, "the time between checkpoints, kept at MODEL.checkpoint", metavar="SECONDS", least=0
    )
    log: str | None = option(None, "append a JSON line for each step to this file", metavar="FILE")


@dataclass(frozen=True)
class TransformSettings(Settings):
    """The options of `transform`."""

    stamp: bool = option(False, "add the model's version as a column of a .csv or .parquet")
    kind: str = option(
        "code",
        "the code for cosine search (the default), the hidden mean, its exponential, or topic "
        "shares that sum to 1",
        choices=KINDS,
    )
    given: tuple[str, ...] = option(
        (), "a field that codes are made from (default: the words)", metavar="F"
    )


@dataclass(frozen=True)
class TopicsSettings(Settings):
    """The options of `topics` and `profile`."""

    words: int = option(10, "words in each list", metavar="N", least=1)
    weights: bool = option(False, "also give each word's signed score")


@dataclass(frozen=True)
class GroupsSettings(Settings):
    """The option of `topics` alone."""

    groups: int | None = option(None, "list them in this many groups", metavar="N", least=1)


@dataclass(frozen=True)
class EditSettings(Settings):
    """The options of `edit`."""

    topics: int | Literal["auto"] | None = option(
        None,
        "end with this many, by merging or splitting; auto chooses from the data",
        metavar="N|auto",
        choices=("auto",),
        least=1,
        most=MOST_TOPICS,
    )
    merge: tuple[str, ...] = option(
        (), "make one topic of these ids or names, with the first one's id", metavar="K,K"
    )
    split: tuple[str, ...] = option((), "make two topics of this one", metavar="K")
    hide: tuple[str, ...] = option((), "leave this topic out of every list and output", metavar="K")


@dataclass(frozen=True)
class AssignSettings(Settings):
    """The options of `assign`."""

    keep: tuple[str, ...] = option((), "also write this column of the input", metavar="COLUMN")
    top: int = option(
        1, "the most rows for each document: its largest topics", metavar="N", least=1
    )
    stamp: bool = option(False, "add the model's version as a column")


@dataclass(frozen=True)
class PredictSettings(Settings):
    """The options of `predict`."""

    field: str | None = option(None, "the label, tags or time to predict", metavar="F")
    top: int = option(1, "rows for each document: its likeliest values", metavar="N", least=1)


@dataclass(frozen=True)
class EvaluateSettings(Settings):
    """The options of `evaluate`."""

    by: tuple[str, ...] = option(
        (),
        "a field whose shared value makes a retrieved document relevant "
        "(default: every category and the time)",
        metavar="F",
    )
    window: str | None = option(
        None,
        "how near in time a relevant document is: a number, as in 3, or 30d, 6m or 3y "
        "(default: the same period)",
        metavar="SPAN",
    )
    index: str | None = option(
        None, "the corpus that is searched (default: the one that is evaluated)", metavar="CORPUS"
    )
    queries: int = option(1000, "documents to search with", metavar="N", least=1)
    given: tuple[str, ...] = option(
        (), "a field that codes are made from (default: the words)", metavar="F"
    )


@dataclass(frozen=True)
class QuerySettings(Settings):
    """What to search for, where it is not a text, and how."""

    like: str | None = option(None, "find documents like the one with this id", metavar="ID")
    topic: str | None = option(None, "find the best documents of this id or name", metavar="K")
    word: str | None = option(None, "find words near this one; needs no corpus", metavar="W")
    match: str = option(
        "both", "match by words, by topics or by both", choices=("both", "words", "topics")
    )
    where: tuple[str, ...] = option(
        (), "only documents with, say, label=cs.CL or 'date>=2026-01'", metavar="CONDITION"
    )
    top: int = option(10, "how many to find", metavar="N", least=1)

    @property
    def queries(self) -> int:
        """How many of `like`, `topic` and `word` are given."""
        return sum(value is not None for value in (self.like, self.topic, self.word))


@dataclass(frozen=True)
class IndexSettings(Settings):
    """Where `search` keeps its index."""

    index: str | None = option(
        None,
        "keep an index here for the next search; it is made or brought up to date as need be",
        metavar="PATH",
    )
