"""Dates as people write them, turned into ISO dates of the precision that was given."""

import datetime as dt
import functools
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice, product

from dharm.readers.rows import BadValue

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE]\+?\d\d?)?")
_TIME = r"(?:[T_,\s]\s*(?:at |- )?\d\d?(?:[:.h]?\d\d| ?[aApP][mM]).*)?"
_YEAR_FIRST = re.compile(
    rf"(\d{{4}})\s?[-/.年년]\s?(\d\d?)(?:[-/.月월]\s?(\d\d?)[日일]?{_TIME}|[月월])?"
)
_WEEKDAY_OR_TIME = r"(?:[^\W\d]+\.?,? )?(?:\d\d?:\d\d(?::\d\d)?(?: ?[aApP][mM])?,? )?"
_YEAR_LAST = re.compile(
    rf"{_WEEKDAY_OR_TIME}(\d\d?)(?:[-/.] ?| (?=\d+ ))(\d\d?)[-/. ] ?(\d{{4}}|\d\d)\.?{_TIME}"
)
# 2024031409, with minutes, seconds and milliseconds or without. It might be Unix time as well.
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])[-_]?(?:[01]\d|2[0-3])"
    r"(?:[0-5]\d(?:[0-5]\d(?:\d{3}|\.\d+|\d{6})?)?)?"
)
_WEEK = re.compile(r"\d{4}-?W\d\d(-?\d)?")
_QUARTER = re.compile(r"(\d{4})[-/ ]?Q([1-4])|Q([1-4])[-/ ]?(\d{4})", re.IGNORECASE)
# PubMed's issues that span months or days: 2021 Mar-Apr, 2020 Dec-2021 Jan, 2021 Mar 1-15.
_SPAN = re.compile(r"(\d{4} [A-Za-z]{3}(?: \d\d?)?)[-/](?:\d{4} )?(?:[A-Za-z]{3})? ?(?:\d\d?)?")
_MONTH_YEAR = re.compile(r"([^\W\d]{3,}\.?)[-' ](\d\d)")  # Excel's Mar-24
_NAME = re.compile(r"(?<![^\W\d])[^\W\d]{2,}\.?")
_FILLER = re.compile(r"(?<=\d)(?:\.(?= )|er\b|º)|\b(?:del?|г|р|r|года|uhr)\b\.?|\bd['’]")
# Those whose names of months are read, in ICU's codes.
_LANGUAGES = "bg ca cs da de el es et fi fr hr hu id it lt nb nl pl pt ro ru sk sl sv tr uk"
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "\\n"}
_MISSING |= {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's
_EXCEL_DAYS = (20_000, 80_000)  # 1954 to 2119
_LAST_SECOND = 7.3e9  # in 2201. A larger number has a finer unit.


def iso_date(text: str, order: str | None = None) -> str:
    """`2017-02-07`, `2017-02`, a plain number such as a year, or "" where the date is missing.

    A week, a quarter or a span of months gives its start.
    """
    text = _tidied(text)
    try:
        if text.lower() in _MISSING:
            return ""
        if (match := _COMPACT.fullmatch(text)) and order != "unix":
            return _from_compact(match, order)
        if _NUMBER.fullmatch(text):
            return _from_number(float(text))
        if match := _YEAR_FIRST.fullmatch(text):
            return _iso(int(match[1]), int(match[2]), match[3])
        if match := _YEAR_LAST.fullmatch(text):
            return _from_year_last(match, order)
        if _WEEK.fullmatch(text):
            return dt.date.fromisoformat(text).isoformat()
        if match := _QUARTER.fullmatch(text):
            return _iso(int(match[1] or match[4]), 3 * int(match[2] or match[3]) - 2, None)
        if match := _MONTH_YEAR.fullmatch(text):
            return _from_month_year(match, order)
        return _from_words(match[1] if (match := _SPAN.fullmatch(text)) else text)
    except (ValueError, OverflowError):
        how = f" in the order {order}" if order and _YEAR_LAST.fullmatch(text) else ""
        raise BadValue(
            f"{text[:60]!r} is not a date{how}; write it as 2017-02-07, or leave it empty"
        ) from None


def settle_order(texts: Iterator[str]) -> str | None:
    """How a column's dates with two readings are meant, as shown by the first that has only one.

    That is 25/12/2017 among the likes of 1/2/2017, Mar-99 among those of Mar-24, or a longer or a
    different number among those of 2024031409. More than 100 dates are looked at only if one of
    those is in doubt.
    """
    texts = map(_tidied, texts)
    first = list(islice(texts, 100))
    if any(map(_YEAR_LAST.fullmatch, first)):
        matches = filter(None, map(_YEAR_LAST.fullmatch, chain(first, texts)))
        return next(filter(None, map(_evident_order, matches)), None)
    if any(map(_MONTH_YEAR.fullmatch, first)):
        matches = filter(None, map(_MONTH_YEAR.fullmatch, chain(first, texts)))
        return "my" if any(not _may_be_day(match[2]) for match in matches) else None
    if any(map(_COMPACT.fullmatch, first)):
        for text in chain(first, texts):
            if not _COMPACT.fullmatch(text) and text.isdecimal() and len(text) > 8:
                return "unix"
            if _COMPACT.fullmatch(text) and len(text) > 12:
                return "ymd"
    return None


def _tidied(text: str) -> str:
    """A column of whole numbers with a gap in it is often saved as floats."""
    text = " ".join(text.split())
    return whole if (whole := text.removesuffix(".0")).isdecimal() else text


def _evident_order(match: re.Match[str]) -> str | None:
    return "dmy" if int(match[1]) > 12 else "mdy" if int(match[2]) > 12 else None


def _iso(year: int, month: int, day: int | str | None) -> str:
    if day is None:
        return dt.date(year, month, 1).isoformat()[:7]
    return dt.date(year, month, int(day)).isoformat()


def _from_compact(match: re.Match[str], order: str | None) -> str:
    day = _iso(int(match[1]), int(match[2]), match[3])
    if len(match[0]) == 10 and order != "ymd":
        raise BadValue(
            f"{match[0]!r} may be an hour of {day} or Unix time, and no other date settles it; "
            "set --date-order ymd or --date-order unix"
        )
    return day


def _from_year_last(match: re.Match[str], order: str | None) -> str:
    first, second, year = map(int, match.groups())
    order = order if order in ("dmy", "mdy") else _evident_order(match)
    if order is None and first != second:
        raise BadValue(
            f"{match[0]!r} may have the day or the month first, and no other date settles it; "
            "set --date-order dmy or --date-order mdy"
        )
    year = _full_year(year) if len(match[3]) == 2 else year
    return _iso(year, second, first) if order == "dmy" else _iso(year, first, second)


def _from_month_year(match: re.Match[str], order: str | None) -> str:
    month = _from_words(f"{match[1]} {_full_year(int(match[2]))}")
    if order != "my" and _may_be_day(match[2]):
        raise BadValue(
            f"{match[0]!r} may be {month} or a day without its year, and no other date settles "
            "it; set --date-order my, or write it as 2017-02-07"
        )
    return month


def _may_be_day(digits: str) -> bool:
    return 1 <= int(digits) <= 31


def _full_year(year: int) -> int:
    return year + (2000 if year < 69 else 1900)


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
    if len(text) > 100:
        raise ValueError(text)
    try:
        return _from_english(text)
    except ValueError:
        if not re.search(r"\d{4}", text):  # Languages differ in where they put the year.
            raise
    text = _FILLER.sub(" ", unicodedata.normalize("NFC", text).casefold())
    return _from_english(_NAME.sub(_in_english, text))


def _in_english(name: re.Match[str]) -> str:
    found = _english_names().get(name[0].removesuffix("."), {name[0]})
    if len(months := sorted(found - {""})) > 1:
        raise BadValue(
            f"{name[0]!r} is {' or '.join(months)}, depending on the language; "
            "write the date as 2017-02-07"
        )
    return "".join(months)


@functools.cache
def _english_names() -> dict[str, set[str]]:
    """The English months that each name of a month may mean. That of a weekday means ""."""
    from icu4py.messageformat import MessageFormat

    def written(language: str, pattern: str, month: int, day: int) -> str:
        date = dt.datetime(2000, month, day, 12)
        return str(MessageFormat(f"{{date,date,{pattern}}}", language).format({"date": date}))

    names: dict[str, set[str]] = {}
    for language, number in product(_LANGUAGES.split(), range(1, 13)):
        months = written(language, "MMMM MMM LLLL", number, 15)
        weekday = written(language, "EEEE", 1, number)
        for own, english in ((months, written("en", "MMMM", number, 15)), (weekday, "")):
            for name in _NAME.findall(_FILLER.sub(" ", own.casefold())):
                names.setdefault(name.removesuffix("."), set()).add(english)
    return names


def _from_english(text: str) -> str:
    """Read twice with different defaults and orders: the parts that agree are beyond doubt."""
    from dateutil import parser

    one = parser.parse(text, default=dt.datetime(2000, 1, 1), ignoretz=True)
    day_first = not re.match(r"(\D|\d+:[\d:]+)*\d{4}", text)  # No one writes 2017-31-12.
    other = parser.parse(text, default=dt.datetime(2004, 3, 15), ignoretz=True, dayfirst=day_first)
    if (one.year, one.month) != (other.year, other.month):
        raise ValueError(text)
    return _iso(one.year, one.month, one.day if one.day == other.day else None)
