"""JSON, Parquet and Excel give the documents of their twin in CSV."""

import datetime as dt
import decimal
import json
import re
import shlex
import tracemalloc

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dharm.errors import InputError
from dharm.readers import files
from tests.readers.reading import opened, parquet, rows, terms, workbook

COLUMNS = {"id": ["007", "1e5", "NA"], "text": ["Café, crème", "null nan", None], "n": [1, 2, 3]}
FRAME = pd.DataFrame(COLUMNS)
RECORDS = FRAME.to_dict("records")
TABLE = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
CLEAN = [("007", ["café", "crème"]), ("1e5", ["nan", "null"]), ("NA", [])]
ORIENTS = ["columns", "records", "index", "split", "table"]

SHAPES = {
    **{orient: FRAME.to_json(orient=orient) for orient in ORIENTS},
    **{
        f"{orient}, indexed": FRAME.set_index("id").to_json(orient=orient, indent=1)
        for orient in ORIENTS
        if orient != "records"
    },
    "lines": FRAME.to_json(orient="records", lines=True),
    "lists": json.dumps(COLUMNS),
    "wrapped": json.dumps({"meta": {"n": 3}, "links": [{"to": "x"}], "items": RECORDS, "n": 3}),
    "objects in a row": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "joined lists": json.dumps(RECORDS[:1]) + "\n[]" + json.dumps(RECORDS[1:]),
}


def small_blocks(monkeypatch, size):
    for name in ("_GUESSED_BYTES", "_BLOCK_BYTES"):
        monkeypatch.setattr(files, name, size)


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_of_json(write, monkeypatch, shape):
    assert rows(write("a.json", SHAPES[shape])) == CLEAN
    assert rows(write("no-suffix", SHAPES[shape])) == CLEAN
    small_blocks(monkeypatch, 5)
    assert rows(write("a.json", SHAPES[shape])) == CLEAN


def test_bare_texts_rows_of_cells_and_one_record(write):
    assert terms(write("a.json", '["apple", null, "pear"]')) == [["apple"], [], ["pear"]]
    assert rows(write("a.json", FRAME.to_json(orient="values")), text="2", id="1") == CLEAN
    one = {"comments": [{"text": "pear"}], "id": "x", "text": "apple"}
    assert rows(write("a.json", json.dumps(one, indent=1))) == [("x", ["apple"])]


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(st.lists(VALUES, max_size=4), st.integers(1, 40), st.sampled_from([None, 1]))
def test_json_is_read_alike_wherever_its_blocks_end(write, monkeypatch, values, block, indent):
    small_blocks(monkeypatch, block)
    records = [{"x": value, "id": 10**n / 8, "text": "apple"} for n, value in enumerate(values)]
    found = (
        rows(write("a.json", json.dumps({"data": records, "n": 1e-5}, indent=indent)))
        if values
        else []
    )
    assert found == [(str(record["id"]), ["apple"]) for record in records]


@pytest.mark.parametrize("orient", ["records", "columns", "table"])
def test_json_is_streamed(write, monkeypatch, orient):
    small_blocks(monkeypatch, 1 << 14)
    monkeypatch.setattr("dharm.readers.rows.BATCH_CHARACTERS", 1 << 14)
    monkeypatch.setattr("dharm.corpus.pieces.MOST_DOCUMENTS", 10)
    path = write("a.json", pd.DataFrame({"text": ["word " * 1000] * 1000}).to_json(orient=orient))
    source = opened(path)
    tracemalloc.start()
    try:
        assert sum(1 for _ in source) == 100
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"text": "a"},\n {"text": "b"', "line 2, column 14: this is not valid JSON"),
        ('[{"text": "a"}\n {"text": "b"}]', "line 2, column 2: .*Expecting ','"),
        ('[{"text": "a"}] and', "line 1, column 17"),
        ('[{"text": "a"}, {"text": {"b": 1}}]', "record 2: in 'text', there is an object"),
        ('{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "several lists .*'train', 'test'"),
        (
            '{"id": [1, 2], "text": ["a"]}',
            "record 2: the columns 'id', 'text' do not have the same",
        ),
        ('{"id": {"0": 1}, "text": {"1": "a"}}', "do not have the same rows"),
        ('{"columns": ["id", "text"], "data": [["a"]]}', "record 1 is not a list of 2 cells"),
    ],
)
def test_faulty_json(write, text, message):
    with pytest.raises(InputError, match=message):
        rows(write("a.json", text))


@pytest.mark.parametrize("name", ["a.parquet", "a.parquet.gzip", "part-0"])
def test_parquet(write, name):
    assert rows(write(name, parquet(COLUMNS, row_group_size=2))) == CLEAN


DAY = dt.datetime(2017, 2, 7, 23, 30)
TYPED = {
    "date": ("time", pa.array([DAY.date(), None]), ["2017-02-07"]),
    "nanoseconds": (
        "time",
        pa.array([1486510200_000000001, None], "timestamp[ns]"),
        ["2017-02-07"],
    ),
    "zone": ("time", pa.array([DAY, None], pa.timestamp("s", "+02:00")), ["2017-02-08"]),
    "year as float": ("time", pa.array([2017.0, float("nan")]), ["2017"]),
    "integer": ("category", pa.array([2**60 + 1, None]), [str(2**60 + 1)]),
    "decimal": ("category", pa.array([decimal.Decimal("3.0"), None]), ["3"]),
    "boolean": ("category", pa.array([True, None]), ["true"]),
    "categorical": ("category", pa.array(["Sport", None]).dictionary_encode(), ["Sport"]),
    "bytes": ("category", pa.array(["é".encode(), None]), ["é"]),
    "list": ("tags", pa.array([["a", None, "b"], None]), ["a", "b"]),
    "numbers": ("tags", pa.array([[1, 2], []], pa.large_list(pa.int8())), ["1", "2"]),
}


@pytest.mark.parametrize("case", TYPED)
def test_typed_columns_of_parquet(write, case):
    kind, column, wanted = TYPED[case]
    path = write("a.parquet", parquet({"text": [["apple", "pear"], []], "X": column}))
    assert terms(path, "x", **{kind: "x"}) == [wanted, []]
    assert terms(path) == [["apple", "pear"], []]


def test_faulty_parquet(write):
    with pytest.raises(InputError, match="row 3: in 'x', 'soon' is not a date"):
        columns = {"text": list("abc"), "x": ["2017", "2018", "soon"]}
        rows(write("a.parquet", parquet(columns, row_group_size=2)), time="x")
    with pytest.raises(InputError, match="no column 'labl'; did you mean 'label'"):
        rows(write("a.parquet", parquet({"text": ["a"], "label": ["b"]})), category="labl")
    with pytest.raises(InputError, match="row 1: in 'text', there is an object"):
        rows(write("a.parquet", parquet({"text": [{"a": "b"}]})))


def test_a_workbook_with_a_title_blank_rows_and_other_sheets(write, caplog):
    table = [["Export of May"], [], ["ID", "Text ", "n"], *TABLE[1:3], [None, " "], TABLE[3]]
    path = write(
        "a.xlsx", workbook(About=[["Notes"]], May=table, June=[["text"], ["apple"]], Empty=[])
    )
    assert rows(path) == CLEAN
    assert "reading the sheet 'May', not 'About', 'June'" in caplog.text
    assert terms(path, sheet="june") == [["apple"]]
    with pytest.raises(InputError, match="no sheet 'Juny'; did you mean 'June'"):
        rows(path, sheet="Juny")


def test_typed_cells_of_a_workbook(write):
    table = [[7, "apple_x000D_\npear", DAY, 3.0], [1e15, 2017, DAY.date(), True], [2.5, "fig"]]
    path = write("download", workbook(Data=table))
    options = {"id": "1", "text": "2", "time": "3", "category": "4"}
    wanted = [("7", ["apple", "pear"]), ("1000000000000000", []), ("2.5", ["fig"])]
    assert rows(path, **options) == wanted
    assert terms(path, "3", **options) == [["2017-02-07"], ["2017-02-07"], []]
    assert terms(path, "4", **options) == [["3"], ["true"], []]


def test_old_excel_is_refused_with_the_way_out(write):
    with pytest.raises(InputError, match=r"save it as a plain \.xlsx"):
        rows(write("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(100)))


SURVEY = pd.DataFrame(
    {
        "Link": ["https://example.org/a-long-address-with-many-letters-in-it"] * 3,
        "What's wrong?": [None, "the kiln cracked", "the glaze ran down"],
        "Score": [1, 2, 3],
    }
)
EXPORTS = {
    "a.csv": SURVEY.to_csv(index=False, sep=";"),
    "a.jsonl": SURVEY.to_json(orient="records", lines=True),
    "a.json": SURVEY.to_json(),
    "b.json": SURVEY.to_json(orient="table"),
    "a.parquet": parquet(SURVEY),
    "a.xlsx": workbook(Answers=[["Our survey"], list(SURVEY), *SURVEY.to_numpy().tolist()]),
    "no-header.csv": SURVEY[["Score", "What's wrong?"]].to_csv(index=False, header=False),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_without_a_column_named_text_the_message_gives_the_option_to_paste(write, name):
    path = write(name, EXPORTS[name])
    with pytest.raises(InputError) as caught:
        rows(path)
    assert "no-header" in name or re.search("(?i)link, what's wrong\\?, score", str(caught.value))
    flag, column = shlex.split(re.search("--text .*$", str(caught.value))[0])
    assert flag == "--text"
    assert terms(path, text=column) == [[], ["cracked", "kiln"], ["glaze", "ran"]]


def test_a_list_that_pandas_wrote_is_tokenised_text(write):
    path = write("a.csv", pd.DataFrame({"text": [["New York", "apple"]]}).to_csv())
    assert terms(path, tokenised=True) == [["New York", "apple"]]


def test_a_list_of_records_comes_before_the_text_beside_it(write):
    items = [{"title": "apple", "text": "pear"}, {"title": "plum", "text": "fig"}]
    path = write("a.json", json.dumps({"text": "query", "results": items}))
    assert terms(path) == [["pear"], ["fig"]]
    path = write("b.json", json.dumps({"title": "My export", "items": items}))
    assert terms(path, text=("title", "text")) == [["apple", "pear"], ["fig", "plum"]]


@pytest.mark.parametrize("day", ["1972-01-01", "1968-01-01", "1700-01-01", "2017-02-07"])
def test_milliseconds_near_1970_are_not_seconds(write, day):
    number = (dt.date.fromisoformat(day) - dt.date(1970, 1, 1)).days * 86_400_000
    assert terms(write("a.csv", f"text,t\npear,{number}\n"), "t", time="t") == [[day]]


def test_a_sheet_without_a_header_may_have_gaps_and_errors(write):
    path = write("a.xlsx", workbook(A=[["a"], ["b", "pear"], ["c", "#VALUE!"], ["d"]]))
    assert terms(path, text="2") == [[], ["pear"], [], []]


def test_a_column_that_looks_like_ids_is_suggested(write, caplog):
    caplog.set_level("INFO")
    assert rows(write("a.csv", "paid,article_id,text\n1,a7,pear\n")) == [("0", ["pear"])]
    assert "row numbers (--id article_id " in caplog.text


def test_binary_ids_are_hex(write):
    path = write("a.parquet", parquet({"id": [b"\xff\x01", b"a7"], "text": ["pear", "fig"]}))
    assert [name for name, _ in rows(path)] == ["ff01", "a7"]
