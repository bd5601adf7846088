import datetime as dt
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dharm.analysis.conditions import Filter
from dharm.errors import InputError
from dharm.readers.attributes import attribute_counts
from dharm.text.schema import Field, Schema

COLUMNS = {
    ("label", "category"): [["cs.CL"], ["cs.LG"], [], ["a=b"], ["cs.CL"]],
    ("stars", "category"): [["5"], ["10"], ["few"], ["2.5"], []],
    ("by", "tags"): [["Ada Byron", "Bo"], ["Bo"], [], ["Ada Byron"], ["Cy"]],
    ("date", "time"): [["2025-12-31"], ["2026-01-31"], ["2026-02"], ["2026"], []],
}
SCHEMA = Schema((*Schema().fields, *(Field(name, kind, (name,)) for name, kind in COLUMNS)))
FIELDS = {name: attribute_counts(rows) for (name, _), rows in COLUMNS.items()}


def passing(*conditions):
    wanted = Filter.parse(conditions, SCHEMA)
    wanted.check(lambda name: [FIELDS[name].terms])
    return np.flatnonzero(wanted.mask(FIELDS, 5)).tolist()


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        ([], [0, 1, 2, 3, 4]),
        ([" LABEL == CS.cl "], [0, 4]),
        (["label!=cs.CL"], [1, 2, 3]),
        (["label=a=b"], [3]),
        (["label=cs.CL", "label=cs.LG"], [0, 1, 4]),
        (["label=cs.CL", "by=Bo"], [0]),
        (["by=ada  byron", "by=Bo"], [0]),
        (["stars>=5"], [0, 1]),
        (["date=2026"], [1, 2, 3]),
        (["date>=2026-01"], [1, 2, 3]),
        (["date<=2026-01"], [0, 1]),
        (["date>2026-01"], [2]),
        (["date<2026"], [0]),
        (["date=2026-Q1"], [1, 2]),
        (["date=2026-W01"], [0]),
        (["date>=2026-01-01", "date<=28 Feb 2026"], [1, 2]),
        (["date=20260131"], [1]),
    ],
)
def test_which_documents_pass(conditions, rows):
    assert passing(*conditions) == rows


@given(st.lists(st.dates(dt.date(2024, 1, 1), dt.date(2025, 3, 1)), min_size=1), st.data())
def test_days_compare_as_their_periods_do(days, data):
    length, asked = data.draw(st.sampled_from([4, 7, 10])), data.draw(st.sampled_from(days))
    dates, period = {"date": attribute_counts([[str(day)] for day in days])}, str(asked)[:length]
    signs = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
    for sign, name in signs.items():
        mask = Filter.parse([f"date{sign}{period}"], SCHEMA).mask(dates, len(days))
        assert mask.tolist() == [getattr(operator, name)(str(day)[:length], period) for day in days]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("date", "in quotes"),
        ("label=", "not a condition"),
        ("lable=x", "did you mean 'label'"),
        ("text=x", "choose from: by, date, label, stars"),
        ("label=cs.CK", "did you mean 'cs.CL' or 'cs.LG'"),
        ("by!=byron", "did you mean 'Ada Byron'"),
        ("by=zzz", "choose from: Ada Byron, Bo, Cy"),
        ("label>cs", "compares times and numbers"),
        ("label>3", "no document's label is a number"),
        ("team=x", "if --category, --tags or --time names it"),
        ("date>=2026-13", "not a time"),
        ("date<=202601", "not a time"),
        ("date=2026-W60", "not a time"),
        ("date=none", "not a time"),
    ],
)
def test_a_mistake_gets_the_way_out(condition, message):
    with pytest.raises(InputError, match=message):
        passing(condition)
