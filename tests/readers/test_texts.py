"""Files as users have them give the documents of their clean twin, or a message that helps."""

import bz2
import gzip
import json
import lzma
import tracemalloc

import pytest

from dharm.corpus import pieces
from dharm.corpus.sources import open_for_ingest
from dharm.errors import InputError
from dharm.readers import files
from dharm.readers.settings import IngestSettings
from tests.readers.reading import rows, terms

CSV = 'id,text\n007,"Café, crème"\n1e5,null nan\nNA,\n'
JSONL = '{"id":"007","text":"Café, crème"}\n{"id":1e5,"text":"null nan"}\n{"id":"NA","text":null}\n'
CLEAN = [("007", ["café", "crème"]), ("1e5", ["nan", "null"]), ("NA", [])]


@pytest.fixture
def column(write):
    """The terms that some values of a field give."""

    def column(values, **options):
        lines = [json.dumps({"text": "word", "x": value}) for value in values]
        return terms(write("a.jsonl", "\n".join(lines)), "x", **options)

    return column


SAVED = {
    "plain": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "names in capitals": lambda text: text.replace("text", "TEXT ").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(("name", "text"), [("a.csv", CSV), ("a.jsonl.gz", JSONL)])
def test_ways_of_saving(write, name, text, how):
    assert rows(write(name, SAVED[how](text))) == CLEAN


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id;text\n007;Café, crème\n1e5;null nan\nNA;\n"),
        ("a.csv", "id|text\n007|Café, crème\n1e5|null nan\nNA|\n"),
        ("a.csv", "sep=;\nid;text\n007;Café, crème\n;\n1e5;null nan\nNA;\n"),
        ("a.csv", "Export of May,\nby Ann\n\n" + CSV),
        ("a.csv", 'id, text,\n007, "Café,\n""crème""",,\nid, text,\n1e5, null nan\nNA,\n'),
        ("a.tsv", 'id\ttext\n007\t"Café, crème\n1e5\tnull nan"\nNA\t\n'),
        ("a.tsv", 'id\ttext\n007\t"Café", crème\n1e5\t"null nan\nNA\t\n'),
        ("a.tsv", 'id\ttext\n007\t"Café\ncrème"\n1e5\tnull nan\nNA\t\n'),
        ("a.txt", "id\ttext\n007\tCafé, crème\n1e5\tnull nan\nNA\t\n"),
        ("a.data", JSONL),
        ("a.jsonl", "[" + JSONL.strip().replace("\n", ",\n") + "]"),
        ("a.csv", CSV.replace("nan", "nan\0")),
    ],
)
def test_shapes_of_tables(write, name, text):
    assert rows(write(name, text)) == CLEAN


def test_a_guessed_encoding_is_announced_and_can_be_overridden(write, caplog):
    path = write("a.csv", "text\nsmall čaj\n".encode("cp1250"))
    assert terms(path) == [["small", "čaj"]]
    assert "reading it as Windows-1250" in caplog.text
    assert terms(path, encoding="cp1252") == [["small", "èaj"]]


def test_characters_and_line_ends_may_straddle_blocks(write, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 3)
    monkeypatch.setattr(files, "_GUESSED_BYTES", 5)
    path = write("a.txt", "crème\r\nbrûlée\r\n猫\r\n")
    assert terms(path) == [["crème"], ["brûlée"], ["猫"]]


def test_columns_by_number_keep_the_first_row(write):
    path = write("a.csv", '"2","Big title","first"\n"1","Other","text"\n')
    options = {"text": ["2", "3"], "category": "1", "stop_words": "none"}
    assert terms(path, **options) == [["big", "first", "title"], ["other", "text"]]
    assert terms(path, "1", **options) == [["2"], ["1"]]
    assert terms(write("b.csv", "id,body\n7,apple\n"), text="2") == [["apple"]]


def test_text_fields_are_pooled_or_kept_apart(write):
    path = write("a.jsonl", '{"Title": "apple", "text": ["pear", "plum"]}')
    assert terms(path, text=["title", "text"]) == [["apple", "pear", "plum"]]
    assert terms(path, "title", text=["title", "text"], apart=True) == [["apple"]]


def test_stop_words_and_length(write):
    path = write("a.txt", "The ox and Pear")
    assert terms(path, stop_words="none", min_length=2) == [["and", "ox", "pear", "the"]]
    assert terms(path, stop_words=write("stop", "# fruit\nPEAR, and\n")) == [["ox", "the"]]
    assert terms(path, vocab=write("words", "the\nox\nplum\n\n")) == [["the", "ox"]]


def test_one_text_file_has_a_document_a_line(write):
    path = write("a.txt", "apple\n\npear\n\n")
    assert rows(path) == [("0", ["apple"]), ("1", []), ("2", ["pear"])]
    assert rows(path, format="files") == [("a.txt", ["apple", "pear"])]


def test_row_numbers_run_across_files_and_pieces(write, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "MOST_DOCUMENTS", 2)
    write("2.jsonl", '{"text": "plum"}\n\n{"text": "fig"}')
    write("1.csv", "text\napple\npear\nlime, quince\n")
    write("README", "Fruit")
    assert [name for name, _ in rows(tmp_path)] == list("01234")
    assert terms(tmp_path) == [["apple"], ["pear"], ["lime", "quince"], ["plum"], ["fig"]]


def test_labels(column):
    values = ["Sport", "sport ", 3, 3.0, None, "", "NA", True]
    wanted = [["Sport"], ["Sport"], ["3"], ["3"], [], [], ["NA"], ["true"]]
    assert column(values, category="x") == wanted


def test_tags(column):
    values = [["a", "B, b"], "a; B, b;", '["a", "B, b"]', "['a', 'B, b']", "a|b, b|A"]
    assert column([*values, None, []], tags="x") == [["a", "B, b"]] * 5 + [[], []]


def test_dates(column):
    days = ["2017-02-07", "2017/2/7", "7 Feb 2017", "February 7, 2017 10:30 pm", 1486461600]
    days += [1486461600000, "2017-02-07T23:00:00-05:00", "20170207", 42773, "2017年2月7日"]
    assert column(days, time="x") == [["2017-02-07"]] * len(days)
    others = ["2017-2", "Feb 2017", 2017, "2017.0", 0, 12, None, "N/A"]
    wanted = [["2017-02"], ["2017-02"], ["2017"], ["2017"], ["0"], ["12"], [], []]
    assert column(others, time="x") == wanted


def test_dates_in_other_languages_quarters_and_spans(column):
    days = ["14. März 2024", "Donnerstag, 14. MÄRZ 2024 09:30 Uhr", "14 de marzo de 2024"]
    days += ["jeudi 14 mars 2024", "14 марта 2024 г.", "2024. március 14.", "2024 Mar 14-20"]
    assert column(days, time="x") == [["2024-03-14"]] * len(days)
    months = ["2024-Q2", "2024Q2", "q2 2024", "2024 Apr-May", "2024 Apr-2025 Jan", "avr. 2024"]
    assert column(months, time="x") == [["2024-04"]] * len(months)
    assert column(["1er février 2017", "3 Mayıs 2017"], time="x") == [
        ["2017-02-01"],
        ["2017-05-03"],
    ]
    with pytest.raises(InputError, match="'listopada' is November or October"):
        column(["12 listopada 2020"], time="x")
    for text in ("14. März", "2024-Q5", "bald 2024", "März April 2024", "31. Februar 2024"):
        with pytest.raises(InputError, match="is not a date"):
            column([text], time="x")


@pytest.mark.parametrize(
    "form",
    ["Mon {}/4/2024", "10:30 {}/4/2024", "{}/4/2024 10am", "{} 4 2024", "{}. 4. 2024.",
     "{}/4/24 at 9:30", "{}/4/2024 - 09:30", "Mo., {}.4.2024  9h30"],
)  # fmt: skip
def test_day_and_month_are_never_guessed_whatever_surrounds_them(column, form):
    assert column([form.format(3), form.format(25)], time="x") == [["2024-04-03"], ["2024-04-25"]]
    with pytest.raises(InputError, match="--date-order"):
        column([form.format(3)], time="x")


def test_rarer_dates(column):
    days = ["20240311093000.123", "20240311_093000", "2024031109.0", "2024-W11", "2024년 3월 11일"]
    assert column([*days, "2024 3 11"], time="x") == [["2024-03-11"]] * 6
    assert column(["0000-00-00", "\\N"], time="x") == [[], []]
    with pytest.raises(InputError, match="is not a date"):
        column(["10am on 3/4/2024"], time="x")


@pytest.mark.parametrize("encoding", ["cp866", "iso8859-5", "koi8-r", "cp1251"])
def test_each_cyrillic_encoding(write, encoding):
    text = "Правительство сегодня объявило новую экономическую политику"
    assert terms(write("a.txt", text.encode(encoding))) == terms(write("b.txt", text))


def test_scopus_text_export_is_refused_by_name(write):
    with pytest.raises(InputError, match=r"Scopus.*RIS or CSV"):
        rows(write("scopus.txt", "Scopus\nEXPORT DATE: 14 March 2024\n\nNg A.\nOtters"))


def test_the_whole_column_settles_a_month_with_two_digits(column):
    assert column(["Mar-24", "Okt-99"], time="x") == [["2024-03"], ["1999-10"]]
    assert column(["Mar-24"], time="x", date_order="my") == [["2024-03"]]
    with pytest.raises(InputError, match=r"may be 2024-03 or a day .* --date-order my"):
        column(["Mar-24"], time="x")


def test_the_whole_column_settles_day_and_month(column):
    assert column(["7/2/2017"] * 300 + ["25/2/17"], time="x")[0] == ["2017-02-07"]
    assert column(["7/2/2017", "2/25/2017"], time="x")[0] == ["2017-07-02"]
    assert column(["7.2.2017"], time="x", date_order="dmy") == [["2017-02-07"]]
    with pytest.raises(InputError, match=r"line 1: .*--date-order"):
        column(["7/2/2017"], time="x")
    with pytest.raises(InputError, match=r"line 2: .*not a date in the order dmy"):
        column(["25/2/2017", "2/25/2017"], time="x")


REFUSED = {
    "bad byte": ("a.txt", "café\n".encode() * 9 + b"b\xe9d", {}, "line 10: byte 0xe9 .*--encoding"),
    "late bad byte": ("a.txt", (b"word".ljust(999) + b"\n") * 1500 + b"\xe9.", {}, "line 1501: "),
    "cut gzip": ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-9], {}, "cut off or damaged"),
    "cut JSON": ("a.jsonl", JSONL[:-6], {}, "line 3: this is not valid JSON"),
    "JSON list": ("a.jsonl", '[{"text": "a"}]', {"format": "jsonl"}, "line 1: .*--format json"),
    "deep JSON": ("a.jsonl", '{"text":' + "[" * 500_000, {}, "nested too deeply"),
    "object": ("a.jsonl", '{"text": {"a": 1}}', {}, "line 1: in 'text', there is an object"),
    "list": ("a.jsonl", '{"text": "", "x": [1, 2]}', {"category": "x"}, "--tags"),
    "long row": ("a.csv", "id,text\n1,a,b\n", {}, "line 2: this row has 3 cells"),
    "short row": ("a.csv", "id,text,x\n1,a\nb,c\n", {}, "line 2: this row has 2 cells"),
    "two ids": ("a.csv", "text,id,ID\na,b,c\n", {}, "two columns are named 'id'"),
    "no text": (
        "a.csv",
        "id,body\n1,a\n",
        {},
        "no column 'text'; choose from: id, body.*--text body",
    ),
    "typo": ("a.jsonl", JSONL, {"text": "txet"}, "did you mean 'text'"),
    "no label": ("a.csv", CSV, {"category": "label"}, "no column 'label'"),
    "no id": ("a.jsonl", JSONL, {"id": "key"}, "no column 'key'"),
    "label of text": ("a.txt", "apple", {"category": "x"}, "plain text, which has no column"),
    "no date": ("a.csv", "text,x\na,soon\n", {"time": "x"}, "line 2: in 'x', 'soon' is not a date"),
    "binary": ("a.sav", b"$FL2\0\1\2", {}, "is a binary file"),
    "encoding": ("a.csv", CSV, {"encoding": "zip"}, "not a known encoding"),
    "field twice": ("a.csv", CSV, {"tags": "id", "category": "ID"}, "used twice"),
    "stop words": ("a.csv", CSV, {"stop_words": "klingon"}, "english, none or a file"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(write, case):
    name, content, options, message = REFUSED[case]
    with pytest.raises(InputError, match=message):
        rows(write(name, content), **options)


@pytest.mark.parametrize("name", ["nothing.csv", "*.csv"])
def test_a_missing_file(tmp_path, name):
    with pytest.raises(InputError, match="no such file"):
        rows(tmp_path / name)


@pytest.mark.parametrize(
    ("words", "message"), [("a\nb\na", "line 3: 'a' is at line 1"), ("a\n\nb", "line 2: .*blank")]
)
def test_a_faulty_vocabulary(write, words, message):
    with pytest.raises(InputError, match=message):
        rows(write("a.csv", CSV), vocab=write("words", words))


@pytest.mark.parametrize(
    ("name", "start", "rest"), [("a.txt.gz", b"", b"a"), ("a.csv.gz", b'id,text\n1,"', b"\n")]
)
def test_an_endless_record_is_refused(write, monkeypatch, name, start, rest):
    monkeypatch.setattr(files, "LONGEST_RECORD", 1 << 20)
    with pytest.raises(InputError, match="longer than the limit"):
        rows(write(name, gzip.compress(start + rest * (8 << 20), 1)))


def test_memory_does_not_grow_with_the_input(write, monkeypatch):
    monkeypatch.setattr(files, "_GUESSED_BYTES", 1 << 14)
    monkeypatch.setattr(pieces, "MOST_DOCUMENTS", 200)
    monkeypatch.setattr("dharm.readers.rows.BATCH_RECORDS", 200)

    def peak(documents):
        path = write("a.csv", "id,text\n" + f"1,{'word ' * 20}\n" * documents)
        tracemalloc.start()
        try:
            assert sum(1 for _ in open_for_ingest(path, IngestSettings())) == documents // 200
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < 1.3 * peak(2_000)
