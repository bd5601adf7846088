import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dharm.errors import InputError
from dharm.text.periods import MOST_PERIODS, as_number, choose_unit, in_order, period_of


def days(count, step=1):
    return [str(dt.date(2020, 1, 1) + dt.timedelta(step * k)) for k in range(count)]


@pytest.mark.parametrize(
    ("times", "unit"),
    [
        (days(30), "day"),
        (days(200), "week"),
        (days(500), "month"),
        (days(300, 10), "quarter"),
        (days(100, 100), "year"),
        (days(300, 300), "10"),
        (["2020-01", "2020-02"], "month"),
        ([*days(5), "2020", "2021"], "year"),
        ([str(volume) for volume in range(13)], "1"),
        ([str(year) for year in range(1900, 2000)], "5"),
    ],
)
def test_the_unit_is_the_finest_with_few_enough_periods(times, unit):
    assert choose_unit(times, [1] * len(times), None) == unit


@pytest.mark.parametrize(
    ("time", "unit", "period"),
    [
        ("2021-01-03", "week", "2020-W53"),
        ("2017-02-07", "month", "2017-02"),
        ("2017-12", "quarter", "2017-Q4"),
        ("2017", "month", ""),
        ("1987", "5", "1985..1989"),
        ("1990-01-01", "10", "1990..1999"),
        ("0.3", "0.1", "0.3"),
    ],
)
def test_periods_have_readable_names(time, unit, period):
    assert period_of(time, unit) == period


@given(st.lists(st.dates(dt.date(1000, 1, 1)).map(str), min_size=1, max_size=80, unique=True))
def test_periods_keep_the_order_of_their_times(times):
    unit = choose_unit(times, [1] * len(times), None)
    periods = list(dict.fromkeys(period_of(time, unit) for time in sorted(times, key=as_number)))
    assert len(periods) <= MOST_PERIODS
    assert in_order(periods, unit) == list(range(len(periods)))


def test_a_unit_that_places_no_time_is_refused():
    with pytest.raises(InputError, match="--period month does not suit"):
        choose_unit(["1", "2"], [1, 1], "month")
