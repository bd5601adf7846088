"""Topics over time, and which of them rose or fell by more than chance."""

import datetime as dt
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.model.trained import TopicModel
from dharm.text.periods import UNITS

MOST_POINTS = 120
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905


class Trends(TypedDict):
    """Each topic's share in the earlier and in the later half of the documents."""

    split: int  # The first point of the later half.
    before: list[float]
    after: list[float]
    rising: list[int]  # Topics, with the largest change first.
    falling: list[int]


_Labels = TypedDict("_Labels", {"from": list[str], "to": list[str]})  # Of each point.


class Timeline(Trends, _Labels):
    """The topics' shares at up to MOST_POINTS points, each of one or more periods."""

    name: str
    unit: str
    joined: int  # The periods in a point.
    thin: dict[str, int]  # The `periods` left out for having few `documents`.
    at: list[float]  # Each point's place in time, from 0 to 1.
    documents: list[int]
    shares: list[list[int]]  # (topics, points) in ten-thousandths.


def timeline(model: TopicModel, b: int) -> Timeline | None:
    """The topics over the time block `b`, or None if fewer than two periods have documents."""
    block, lexicon = model.layout.blocks[b], model.features.lexicons[b]
    counts = model.occurrence[block.span].astype(np.float64)
    documents = counts.sum(axis=1)
    drawn = documents > min(
        tuning.timeline.enough_documents, tuning.timeline.enough_of_mean * documents.mean()
    )
    if drawn.sum() < 2:
        return None
    periods = [_period(term, str(lexicon.unit)) for term in lexicon.terms.filter(drawn).to_pylist()]
    joined = -(-len(periods) // MOST_POINTS)
    starts = np.arange(0, len(periods), joined)
    counts = np.add.reduceat(counts[drawn], starts)
    at = np.array([periods[k].place for k in starts])
    ends = np.append(starts[1:], len(periods)) - 1
    return {
        "name": block.name,
        "unit": lexicon.unit if lexicon.unit in UNITS else "period",
        "joined": joined,
        "thin": {"periods": int((~drawn).sum()), "documents": round(block.frequency[~drawn].sum())},
        "from": [periods[k].start for k in starts],
        "to": [periods[k].end for k in ends],
        "at": np.round((at - at[0]) / (at[-1] - at[0]), 5).tolist(),
        "documents": np.rint(np.add.reduceat(block.frequency[drawn], starts)).astype(int).tolist(),
        "shares": np.rint(1e4 * counts.T / counts.sum(axis=1)).astype(int).tolist(),
        **_trends(counts),
    }


class _Period(NamedTuple):
    place: float  # On an even scale.
    start: str  # What people call its beginning and its end.
    end: str


def _period(term: str, unit: str) -> _Period:
    if unit not in UNITS or unit == "year":
        bounds = term.split("..")
        return _Period(float(bounds[0]), bounds[0], bounds[-1])
    year, part = int(term[:4]), term[5:]
    if unit == "quarter":
        return _Period(4 * year + int(part[1:]), *[f"{part} {year}"] * 2)
    if unit == "month":
        return _Period(12 * year + int(part), *[f"{_MONTHS[int(part) - 1]} {year}"] * 2)
    first = dt.date.fromisoformat(term).toordinal()  # Of a week, its Monday.
    last = min(first + 6 * (unit == "week"), dt.date.max.toordinal())
    days = map(dt.date.fromordinal, (first, last))
    return _Period(first, *(f"{day.day} {_MONTHS[day.month - 1]} {day.year}" for day in days))


def _trends(counts: NDArray[np.float64]) -> Trends:
    """Compares the earlier half of the documents with the later. `counts` is (periods, topics).

    A document's share of a topic lies between 0 and 1, so the binomial variance is an upper bound.
    """
    running = np.cumsum(counts.sum(axis=1))
    split = 1 + int(np.argmin(np.abs(running[:-1] - running[-1] / 2)))
    early, late = counts[:split].sum(axis=0), counts[split:].sum(axis=0)
    before, after = early / early.sum(), late / late.sum()
    overall = (early + late) / running[-1]
    error = np.sqrt(np.abs(overall * (1 - overall)) * (1 / early.sum() + 1 / late.sum()))
    change = after - before
    clear = np.abs(change) > tuning.timeline.standard_errors * error
    clear &= np.maximum(before, after) > tuning.timeline.least_ratio * np.minimum(before, after)
    order = [int(k) for k in np.argsort(-np.abs(change), kind="stable") if clear[k]]
    return {
        "split": split,
        "before": np.round(before, 5).tolist(),
        "after": np.round(after, 5).tolist(),
        "rising": [k for k in order if change[k] > 0],
        "falling": [k for k in order if change[k] < 0],
    }
