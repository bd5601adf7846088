"""Sort times into periods. A time is an ISO date of any precision, or a plain number."""

import datetime as dt
import itertools
import math
import re
from collections.abc import Sequence

from dharm.errors import InputError

UNITS = ("day", "week", "month", "quarter", "year")
MOST_PERIODS = 40
YEAR = 365.2425  # days
_DATE = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?")


def choose_unit(times: Sequence[str], documents: Sequence[float], wanted: str | None) -> str:
    """The finest unit that gives few enough periods and suits nearly all documents.

    A unit is one of UNITS, or the width of a period of numbers (years included), as text.
    """

    def placed(unit: str) -> float:
        return sum(n for time, n in zip(times, documents, strict=True) if period_of(time, unit))

    if wanted is not None:
        if times and not placed(wanted):
            raise InputError(f"--period {wanted} does not suit times such as {times[0]!r}")
        return wanted
    numbers = [abs(value) for time in times if (value := as_number(time))]
    whole = all(time[1:].count("-") or float(time).is_integer() for time in times)
    least = 0 if whole or not numbers else math.floor(math.log10(max(numbers))) - 3
    widths = (f"{m * 10.0**power:g}" for power in itertools.count(least) for m in (1, 2, 5))
    dated = any(time[1:].count("-") for time in times)
    return next(
        unit
        for unit in itertools.chain(UNITS if dated else (), widths)
        if len({period_of(time, unit) for time in times}) <= MOST_PERIODS
        and placed(unit) >= 0.95 * sum(documents)
    )


def period_of(time: str, unit: str) -> str:
    """The name of the period, or "" where the time is too coarse for the unit."""
    if unit not in UNITS:
        width = float(unit)
        start = math.floor(as_number(time) / width + 1e-9) * width
        whole_range = width > 1 and width.is_integer()
        return f"{start:.12g}..{start + width - 1:.12g}" if whole_range else f"{start:.12g}"
    year, month, day = match.groups() if (match := _DATE.fullmatch(time)) else (None,) * 3
    if unit == "year":
        return year or ""
    if unit in ("month", "quarter") and month:
        return f"{year}-{month}" if unit == "month" else f"{year}-Q{(int(month) + 2) // 3}"
    if not day:
        return ""
    week = dt.date.fromisoformat(time).isocalendar()
    return time if unit == "day" else f"{week.year:04d}-W{week.week:02d}"


def as_number(time: str) -> float:
    """A number as it is, and a date as a year with a fraction."""
    match = _DATE.fullmatch(time)
    if not match or not match[2]:
        return float(time)
    day = dt.date(int(match[1]), int(match[2]), int(match[3] or 1))
    return day.year + (day.timetuple().tm_yday - 1) / YEAR


def time_within(period: str) -> str:
    """A time near the middle of a period, or at its start for one of numbers."""
    year, _, rest = period.partition("-")
    if rest.startswith("W"):
        return dt.date.fromisocalendar(int(year), int(rest[1:]), 4).isoformat()
    if rest.startswith("Q"):
        return f"{year}-{3 * int(rest[1:]) - 1:02d}"
    return period.partition("..")[0]


def in_order(periods: Sequence[str], unit: str) -> list[int]:
    """The positions of the periods, earliest first."""
    if unit in UNITS:
        return sorted(range(len(periods)), key=periods.__getitem__)
    return sorted(range(len(periods)), key=lambda k: float(periods[k].split("..")[0]))
