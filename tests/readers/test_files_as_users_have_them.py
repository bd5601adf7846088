"""One test for each way in which real files differ from clean ones.

Scripts and words are tested in tests/text, and markup in the report with the report.
"""

import csv
import datetime as dt
import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dharm
from dharm.commands.opening import as_model
from dharm.errors import InputError
from dharm.readers import compression, files, xlsx
from dharm.store.corpus import open_corpus
from tests.readers.reading import bags, compressed, opened, parquet, rows, terms, workbook

CSV = 'id,text\n1,"Café, crème"\n2,pear\n'
CLEAN = [("1", ["café", "crème"]), ("2", ["pear"])]
BANNER = "%%MatrixMarket matrix coordinate real general\n"
TABLES = ["csv", "jsonl", "json", "parquet", "xlsx"]


@pytest.fixture(params=TABLES)
def table(request, write):
    """Writes columns of text in each format that has columns."""

    def table(**columns):
        frame = pd.DataFrame(columns, dtype=object)
        content = {
            "csv": lambda: frame.to_csv(index=False),
            "jsonl": lambda: frame.to_json(orient="records", lines=True),
            "json": lambda: frame.to_json(orient="records"),
            "parquet": lambda: parquet(columns),
            "xlsx": lambda: workbook(Data=[list(columns), *frame.to_numpy().tolist()]),
        }
        return write(f"a.{request.param}", content[request.param]())

    return table


TWINS = {
    "a.csv": CSV,
    "a.jsonl": '{"id": 1, "text": "Café, crème"}\n{"id": 2, "text": "pear"}\n',
    "a.json": '[\n{"id": 1, "text": "Café, crème"},\n{"id": 2, "text": "pear"}\n]\n',
    "a.mallet": "1 X Café, crème\n2 X pear\n",
    "a.vw": "1 |text café crème\n2 |text pear\n",
}


@pytest.mark.parametrize("name", TWINS)
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_encodings_and_line_ends(write, caplog, name, encoding, end):
    path = write(name, TWINS[name].replace("\n", end).encode(encoding))
    assert rows(path) == CLEAN
    assert ("reading it as Windows-1252" in caplog.text) == (encoding == "cp1252")
    assert rows(write(name, TWINS[name].encode("mac-roman")), encoding="mac-roman") == CLEAN


def test_windows_1252_whose_only_accent_is_its_last_byte(write):
    assert terms(write("a.txt", "pear\ncafé".encode("cp1252"))) == [["pear"], ["café"]]


def test_one_bad_byte_is_named_by_its_line(write):
    with pytest.raises(InputError, match="line 5002: byte 0xe9 is not valid UTF-8"):
        rows(write("a.csv", b"text\n" + "café\n".encode() * 5000 + b"caf\xe9\nend\n"))


@pytest.mark.parametrize(
    "text",
    [
        *(f"id{s}text\n1{s}Café, crème\n2{s}pear\n" for s in ";\t|"),
        "sep=;\nid;text\n1;Café, crème\n2;pear\n",
        "Export of May\nby Ann,\n\n" + CSV,
        CSV.replace("\n", "\n\n,\n"),
        CSV.replace("text", "Text "),
        CSV.replace("text", "TEXT"),
    ],
)
def test_separators_titles_blank_rows_and_headers(write, text):
    assert rows(write("a.csv", text)) == CLEAN


def test_no_header(write):
    assert rows(write("a.csv", CSV.partition("\n")[2]), id="1", text="2") == CLEAN


def test_quoted_line_breaks_stray_quotes_and_long_cells(write):
    assert rows(write("a.csv", CSV.replace(", ", "\n\n"))) == CLEAN
    assert rows(write("a.tsv", 'id\ttext\n1\t"Café crème\n2\tpear"\n')) == CLEAN
    long = write("a.csv", f'id,text\n1,"{"apple " * 30_000}\nzebra"\n')
    assert bags(long) == [{"apple": 30_000, "zebra": 1}]


def test_documents_without_a_known_word_keep_their_rows(table, model, tmp_path, caplog):
    known = as_model(model).words[0].as_py()
    path = table(id=list("abcde"), text=["", None, "the and", "xyzzy", known])
    assert dharm.ingest(path, tmp_path / "corpus").batches[0].empty == 3
    assert "documents without a word: 3" in caplog.text
    dharm.transform(model, path, tmp_path / "codes.parquet")
    assert "documents with no known word: 4" in caplog.text
    codes = pd.read_parquet(tmp_path / "codes.parquet").set_index("id")
    assert list(codes.index) == list("abcde")
    assert not codes[:4].to_numpy().any() and codes.loc["e"].any()


def test_ids_and_words_that_look_like_numbers_or_nothing(table):
    path = table(id=["007", "1e5", "NA"], text=["null", "nan", "NA"])
    wanted = [("007", ["null"]), ("1e5", ["nan"]), ("NA", ["na"])]
    assert rows(path, min_length=1, stop_words="none") == wanted


def test_repeated_ids_are_kept_and_counted(write, tmp_path, caplog):
    dharm.ingest(write("a.csv", CSV + "1,plum\n"), tmp_path / "corpus")
    corpus = dharm.ingest(write("b.csv", CSV), tmp_path / "corpus", append=True)
    assert corpus.documents == 5 and [batch.repeated_ids for batch in corpus.batches] == [1, 2]
    assert "repeated id: 2" in caplog.text


def test_ways_of_writing_a_date(table):
    days = ["2017-02-07", "2017/2/7", "7 Feb 2017", "1486461600", "42773", "2017"]
    found = terms(table(text=["word"] * 6, x=days), "x", time="x")
    assert found == [["2017-02-07"]] * 5 + [["2017"]]


def test_excels_date_cells(write):
    cells = [["text", "x"], ["word", dt.datetime(2017, 2, 7, 9)], ["word", dt.date(1901, 2, 7)]]
    found = terms(write("a.xlsx", workbook(Data=cells)), "x", time="x")
    assert found == [["2017-02-07"], ["1901-02-07"]]


def test_the_order_of_day_and_month(table):
    settled = table(text=["word"] * 2, x=["7/2/2017", "25/2/2017"])
    assert terms(settled, "x", time="x")[0] == ["2017-02-07"]
    with pytest.raises(InputError, match=r"(line|row|record) \d: .*--date-order"):
        rows(table(text=["word"], x=["7/2/2017"]), time="x")


def test_a_late_date_settles_the_order_where_the_column_begins_empty(write):
    path = write("a.csv", "text,x\n" + "word,\n" * 150 + "word,7/2/2017\nword,25/2/2017\n")
    assert terms(path, "x", time="x")[150] == ["2017-02-07"]


def test_tags_as_a_list_or_in_a_cell(table):
    path = table(text=["word"] * 2, x=['["a", "b"]', "a; b"])
    assert terms(path, "x", tags="x") == [["a", "b"]] * 2


def test_spellings_of_a_label(table):
    path = table(text=["word"] * 4, x=["Sport", "sport ", "3", "3.0"])
    assert terms(path, "x", category="x") == [["Sport"], ["Sport"], ["3"], ["3"]]


@pytest.mark.parametrize("kind", ["category", "tags", "time"])
def test_a_missing_attribute_is_unobserved(table, kind):
    path = table(text=["word"] * 3, x=[None, "2017", ""])
    assert terms(path, "x", **{kind: "x"}) == [[], ["2017"], []]


def test_when_no_word_is_left_the_setting_is_named(write, tmp_path):
    with pytest.raises(InputError, match=r"--stop-words, --min-length \(now 2\)"):
        dharm.ingest(write("a.txt", "the x\n"), tmp_path / "corpus")
    with pytest.raises(InputError, match="--min-df"):
        dharm.train(write("a.txt", "apple pear\nplum fig\n"), topics=2, min_df=2)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.svmlight", "0 {2}:1 {0}:1 {0}:1\n0\n0 {1}:3\n"),
        ("a.ldac", "3 {2}:1 {0}:1 {0}:1\n0\n1 {1}:3\n"),
        ("a.uci", "3\n3\n4\n{2} {1} 3\n{0} {2} 1\n{0} {0} 1\n{0} {0} 1\n"),
    ],
)
def test_ids_from_0_or_1_in_any_order_with_repeats_and_gaps(write, name, text, first):
    path = write(name, text.format(first, first + 1, first + 2))
    found = bags(path, vocab=write("words", "apple\npear\nplum\n"))
    assert found == [{"apple": 2, "plum": 1}, {}, {"pear": 3}]


def test_a_start_that_the_file_does_not_show_is_announced(write, caplog):
    path, words = write("a.svmlight", "0 1:1\n"), write("words", "apple\npear\n")
    assert bags(path, vocab=words) == [{"apple": 1}] and "--ids-from overrides" in caplog.text
    assert bags(path, vocab=words, ids_from=0) == [{"pear": 1}]


LONG = "".join(f"{n},word{n * 7919}\n" for n in range(2000)).encode()
DAMAGED = {
    "a.mtx": (BANNER + "2 2 3\n1 1 1\n", "promises 3 entries, but the file has 1"),
    "a.uci": ("2\n2\n3\n1 1 1\n", "promises 3 entries, but the file has 1"),
    "a.ldac": ("1 0:1\n3 0:1 1:1\n", "line 2: the line promises 3 words, but has 2"),
    "a.low": ("3\napple\npear\n", "promises 3 documents, but the file has 2"),
    "a.csv": (CSV[:15], "line 2: a quoted cell is never closed"),
    "a.json": (TWINS["a.json"][:-8], "line 3, column 19: .*cut off"),
    "a.parquet": (parquet({"text": ["apple"]})[:-9], "cut off"),
    "a.xlsx": (workbook(Data=[["text"], ["apple"]])[:-99], "cut off"),
    **{
        f"a.csv{suffix}": (compressed(suffix, b"id,text\n" + LONG)[:-20], "cut off")
        for suffix in compression.COMPRESSORS
    },
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_wrong_header_or_a_cut_off_file_leaves_the_store_as_it_was(write, tmp_path, cli, name):
    content, message = DAMAGED[name]
    before = dharm.ingest(write("clean.csv", CSV), tmp_path / "corpus")
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        rows(path := write(name, content))
    assert cli("ingest", path, "-o", tmp_path / "corpus", "--overwrite").status == 2
    assert open_corpus(tmp_path / "corpus") == before


COUNT = {
    "a.mtx": BANNER + "2 2 2\n1 1 1\n2 2 {}\n",
    "a.uci": "2\n2\n2\n1 1 1\n2 2 {}\n",
    "a.ldac": "1 0:1\n1 1:{}\n",
    "a.svmlight": "0 1:1\n0 2:{}\n",
    "a.vw": "a apple\nb pear:{}\n",
}


@pytest.mark.parametrize("name", [name for name in COUNT if name != "a.vw"])
def test_a_vocabulary_that_is_too_long_or_too_short(write, caplog, name):
    path = write(name, COUNT[name].format(1))
    assert bags(path, vocab=write("words", "a\nb\nc\n")) == [{"a": 1}, {"b": 1}]
    assert "the vocabulary has 3 words" in caplog.text
    with pytest.raises(InputError, match="the vocabulary has only 1"):
        bags(path, vocab=write("words", "a\n"))


@pytest.mark.parametrize("name", COUNT)
def test_fractions_are_weights_and_other_counts_are_refused(write, name):
    assert list(bags(write(name, COUNT[name].format(0.25)))[1].values()) == [0.25]
    line = COUNT[name].count("\n")
    for count, cause in (("-1", "Negative"), ("nan", "NaN"), ("inf", "infinite")):
        with pytest.raises(InputError, match=f"line {line}.*{cause}"):
            bags(write(name, COUNT[name].format(count)))


@pytest.mark.parametrize("name", COUNT)
def test_large_counts_do_not_wrap_around(write, tmp_path, name):
    assert list(bags(write(name, COUNT[name].format(70_000)))[1].values()) == [70_000]
    corpus = dharm.ingest(write(name, COUNT[name].format(2**32)), tmp_path / "corpus")
    assert corpus.tokens == 2**32 + 1


def test_a_folder_with_stray_files_in_any_order(write, tmp_path, caplog, monkeypatch):
    for name in ("b.txt", "a.txt", "sub/17", ".DS_Store"):
        write(name, "apple\npear")
    write("photo.png", b"\x89PNG\0\0\0\1")
    found = rows(tmp_path)
    assert [name for name, _ in found] == ["a.txt", "b.txt", "sub/17"]
    assert rows(tmp_path / "*.txt") == found[:2]
    assert "skipped as hidden, binary or unlike the rest: .DS_Store, photo.png" in caplog.text
    backwards = [(top, folders, names[::-1]) for top, folders, names in os.walk(tmp_path)][::-1]
    monkeypatch.setattr(os, "walk", lambda *_, **__: backwards)
    assert rows(tmp_path) == found


def _with_part(content, name, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        parts = {part: old.read(part) for part in old.namelist()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for part, text in parts.items():
            new.writestr(part, change(text) if part.endswith(name) else text)
    return file.getvalue()


MUCH = 16 << 20
BOOK = workbook(Data=[["text"], ["apple"]])
ENTITIES = b'<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]>'
PAST_A_LIMIT = {
    "record.jsonl": (lambda: b'{"text": "' + b"a" * MUCH, "longer than the limit"),
    "record.json": (lambda: b'[{"text": "' + b"a" * MUCH, "longer than the limit"),
    "cells.json": (lambda: b"[[" + b"1," * MUCH, "longer than the limit"),
    "record.vw": (lambda: b"a |text " + b"a" * MUCH, "longer than the limit"),
    "depth.jsonl": (lambda: b'{"text":' + b"[" * 200_000, "nested too deeply"),
    "depth.json": (lambda: b"[" * 200_000, "nested too deeply"),
    "bomb.txt.gz": (lambda: compressed(".gz", b"a\n" * MUCH), "limit of 500 times"),
    "bomb.txt.zst": (lambda: compressed(".zst", b"a\n" * MUCH), "limit of 500 times"),
    "bomb.xlsx": (
        lambda: _with_part(BOOK, "sheet1.xml", lambda text: text + b" " * MUCH),
        "limit of 500 times",
    ),
    "entities.xlsx": (
        lambda: _with_part(BOOK, "sheet1.xml", lambda text: ENTITIES + text),
        "EntitiesForbidden",
    ),
    "rows.xlsx": (
        lambda: _with_part(
            BOOK, "sheet1.xml", lambda text: text.replace(b'r="2"', b'r="999999999"')
        ),
        "limits are 4,096 rows",
    ),
    "bomb.parquet": (
        lambda: parquet({"text": ["a" * MUCH]}, compression="zstd"),
        "limit of 500 times",
    ),
    "repeats.parquet": (
        lambda: parquet({"text": [["a" * 100_000] * 200]}, compression="none"),
        "row 1: a record is longer than the limit",
    ),
    "rows.mtx": (lambda: BANNER + "2000000000 2 1\n1 1 1\n", "limit is 100 rows an entry"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_what_is_past_a_limit_is_refused_in_bounded_memory(write, monkeypatch, name):
    make, message = PAST_A_LIMIT[name]
    path = write(name, make())
    monkeypatch.setattr(files, "LONGEST_RECORD", 1 << 18)
    monkeypatch.setattr(files, "_GUESSED_BYTES", 1 << 16)
    monkeypatch.setattr(compression, "FREE_BYTES", 1 << 20)
    monkeypatch.setattr(xlsx, "MOST_ROWS", 1 << 12)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            list(opened(path))
        assert tracemalloc.get_traced_memory()[1] < MUCH / 2
    finally:
        tracemalloc.stop()


def test_one_long_text_in_every_row_of_parquet_comes_in_small_batches(write):
    column = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int32), ["a" * (1 << 20)])
    path = write("a.parquet", parquet({"text": column}, store_schema=False))
    before = pa.total_allocated_bytes()
    pieces = iter(opened(path))
    next(pieces)
    assert pa.total_allocated_bytes() - before < 64 << 20


def test_formulas_and_accents_in_an_output_csv(write, model, tmp_path):
    ids = ["=SUM(A1)", "<script>", "Zoë 猫", "-5"]
    path = write("a.json", json.dumps([{"id": name, "text": "word"} for name in ids]))
    dharm.transform(model, path, out := tmp_path / "codes.csv")
    assert out.read_bytes().startswith(b"\xef\xbb\xbf")  # which tells Excel that it is UTF-8
    assert list(pd.read_csv(out, dtype=str)["id"]) == ["'=SUM(A1)", *ids[1:]]
    with out.open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.reader(file))[0] == "id"
