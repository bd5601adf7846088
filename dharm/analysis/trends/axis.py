"""Where points lie on a chart's axis, and what people call them."""

import datetime as dt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.text.periods import UNITS

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905


class Axis(NamedTuple):
    """Periods in order of time, or the values of another field."""

    points: list[str]  # as they are stored
    unit: str | None  # of periods
    places: NDArray[np.int64]  # in periods from the first, so that an empty one leaves a gap
    starts: list[str]  # what people call each one's beginning
    ends: list[str]

    @classmethod
    def of(cls, points: list[str], unit: str | None) -> "Axis":
        if unit is None:
            return cls(points, unit, np.arange(len(points)), points, points)
        places, starts, ends = zip(*(_period(point, unit) for point in points), strict=True)
        step = np.gcd.reduce(np.diff(places)) if len(places) > 3 else 1  # As for every fifth year.
        return cls(points, unit, (np.array(places) - places[0]) // step, list(starts), list(ends))

    @property
    def noun(self) -> str:
        """For one point."""
        return "value" if self.unit is None else self.unit if self.unit in UNITS else "period"

    def span(self, first: int, last: int) -> str:
        start, end = self.starts[first], self.ends[last]
        return start if start == end else f"{start} – {end}"

    def drawn(self, thin: NDArray[np.bool_]) -> slice:
        """The points to draw. A few stray dates, far from all others, must not squeeze the rest."""
        full = self.places[~thin]
        if self.unit is None or len(full) < 2:
            return slice(0, len(self.points))
        reach = full[-1] - full[0] + 1
        gaps = np.flatnonzero(np.diff(self.places) > reach) + 1
        first = max([0, *gaps[self.places[gaps] <= full[0]]])
        return slice(first, min([len(self.points), *gaps[self.places[gaps] > full[-1]]]))


def _period(term: str, unit: str) -> tuple[int, str, str]:
    if unit not in UNITS or unit == "year":
        bounds, width = term.split(".."), 1 if unit == "year" else float(unit)
        return round(float(bounds[0]) / width), bounds[0], bounds[-1]
    year, part = int(term[:4]), term[5:]
    if unit == "quarter":
        return 4 * year + int(part[1:]), f"{part} {year}", f"{part} {year}"
    if unit == "month":
        name = f"{_MONTHS[int(part) - 1]} {year}"
        return 12 * year + int(part), name, name
    length = 7 if unit == "week" else 1
    first = dt.date.fromisoformat(term).toordinal()  # Of a week, its Monday.
    days = map(dt.date.fromordinal, (first, min(first + length - 1, dt.date.max.toordinal())))
    start, end = (f"{day.day} {_MONTHS[day.month - 1]} {day.year}" for day in days)
    return first // length, start, end
