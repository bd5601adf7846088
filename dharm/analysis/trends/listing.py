"""Findings as plain records, one for each topic."""

from typing import NotRequired, TypedDict, cast

from dharm.analysis.topics.description import describe_topics
from dharm.analysis.trends.contrast import Contrast, Verdict
from dharm.analysis.trends.findings import TrendFindings
from dharm.model.trained import TopicModel


class Point(TypedDict):
    """A topic's share of the documents of one period, or with one value."""

    value: str
    documents: int
    share: float  # With the mix held fixed.
    low: float  # Its 95% interval.
    high: float
    observed: float  # At this point's own mix.
    thin: bool  # Whether it is partial or has few documents.


class ShareChange(TypedDict):
    """From a topic's share of the earlier half of the documents to that of the later half."""

    before: float
    after: float
    change: float
    low: float  # The 95% interval of the change.
    high: float


class Trend(ShareChange):
    """One topic, as `dharm trends --json` prints it. Its change is with the mix held fixed."""

    id: int
    name: NotRequired[str]
    label: str
    verdict: Verdict
    peak: NotRequired[str]  # By a field without order: the value that `after` is the share of.
    observed: ShareChange
    points: list[Point]


def verdict_in_words(verdict: str, has_peak: bool) -> str:
    """Values without order neither rise nor fall, and a large but unsure lead is hardly flat."""
    by_value = {"rising": "higher", "falling": "lower", "flat": "unclear"}
    return by_value.get(verdict, verdict) if has_peak else verdict


def listed(model: TopicModel, found: TrendFindings) -> list[Trend]:
    """In id order."""
    fixed, observed = found.comparison
    return [
        cast(
            Trend,
            {
                **{key: value for key, value in topic.items() if key in ("id", "name", "label")},
                "verdict": found.verdicts[k],
                **({"peak": found.axis.points[found.peaks[k]]} if found.peaks else {}),
                **_change(fixed, k),
                "observed": _change(observed, k),
                "points": _points(found, k),
            },
        )
        for k, topic in enumerate(describe_topics(model, 1))
    ]


def _change(of: Contrast, k: int) -> ShareChange:
    return cast(
        ShareChange, {key: float(getattr(of, key)[k]) for key in ShareChange.__annotations__}
    )


def _points(found: TrendFindings, k: int) -> list[Point]:
    share, low, high, _ = found.levels
    return [
        {
            "value": value,
            "documents": round(found.documents[p]),
            "share": float(share[p, k]),
            "low": float(low[p, k]),
            "high": float(high[p, k]),
            "observed": float(found.observed[p, k]),
            "thin": bool(found.thin[p]),
        }
        for p, value in enumerate(found.axis.points)
    ]
