"""Dates as people write them, turned into ISO dates of the precision that was given."""

import datetime as dt
import math
import re
from collections.abc import Iterable

from dharm.readers.records import BadValue

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE]\+?\d\d?)?")
_TIME = r"(?:[T_,\s]\s*\d\d?[:.]?\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})\s?[-/.年]\s?(\d\d?)(?:[-/.月]\s?(\d\d?)日?{_TIME}|月)?")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}}|\d\d){_TIME}")
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null"}
_EXCEL_DAYS = (20_000, 80_000)  # 1954 to 2119
_LAST_SECOND = 7.3e9  # in 2201. A larger number has a finer unit.


def iso_date(text: str, order: str | None = None) -> str:
    """`2017-02-07`, `2017-02`, a plain number such as a year, or "" where the date is missing."""
    text = " ".join(text.split())
    try:
        if text.lower() in _MISSING:
            return ""
        if _NUMBER.fullmatch(text):
            return _from_number(float(text))
        if match := _YEAR_FIRST.fullmatch(text):
            return _iso(int(match[1]), int(match[2]), match[3])
        if match := _YEAR_LAST.fullmatch(text):
            return _from_year_last(match, order)
        return _from_words(text)
    except (ValueError, OverflowError):
        how = f" in the order {order}" if order and _YEAR_LAST.fullmatch(text) else ""
        raise BadValue(
            f"{text[:60]!r} is not a date{how}; write it as 2017-02-07, or leave it empty"
        ) from None


def needs_order(text: str) -> bool:
    return _YEAR_LAST.fullmatch(text.strip()) is not None


def settle_order(texts: Iterable[str]) -> str | None:
    """The order shown by the first date that has only one reading, such as 25/12/2017."""
    for text in texts:
        if (match := _YEAR_LAST.fullmatch(text.strip())) and (order := _evident_order(match)):
            return order
    return None


def _evident_order(match: re.Match[str]) -> str | None:
    return "dmy" if int(match[1]) > 12 else "mdy" if int(match[2]) > 12 else None


def _iso(year: int, month: int, day: int | str | None) -> str:
    if day is None:
        return dt.date(year, month, 1).isoformat()[:7]
    return dt.date(year, month, int(day)).isoformat()


def _from_year_last(match: re.Match[str], order: str | None) -> str:
    first, second, year = map(int, match.groups())
    order = order or _evident_order(match)
    if order is None and first != second:
        raise BadValue(
            f"{match[0]!r} may have the day or the month first, and no other date settles it; "
            "set --date-order dmy or --date-order mdy"
        )
    if len(match[3]) == 2:
        year += 2000 if year < 69 else 1900
    return _iso(year, second, first) if order == "dmy" else _iso(year, first, second)


def _from_number(number: float) -> str:
    if not math.isfinite(number):
        raise ValueError(number)
    if abs(number) >= 1e8:
        if abs(number) >= _LAST_SECOND:  # milliseconds
            number /= 1000
        while not -1e11 < number < _LAST_SECOND:  # microseconds or nanoseconds
            number /= 1000
        return (dt.datetime(1970, 1, 1) + dt.timedelta(seconds=number)).date().isoformat()
    if number >= 1e7:
        return _iso(int(number // 10_000), int(number // 100 % 100), int(number % 100))
    if _EXCEL_DAYS[0] <= number < _EXCEL_DAYS[1]:
        return (dt.date(1899, 12, 30) + dt.timedelta(days=int(number))).isoformat()
    return str(int(number)) if number.is_integer() else repr(number)


def _from_words(text: str) -> str:
    """Read twice with different defaults: the parts that agree are those that were written."""
    from dateutil import parser

    if len(text) > 100:
        raise ValueError(text)
    one, other = (
        parser.parse(text, default=default, ignoretz=True)
        for default in (dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 15))
    )
    if (one.year, one.month) != (other.year, other.month):
        raise ValueError(text)
    return _iso(one.year, one.month, one.day if one.day == other.day else None)
