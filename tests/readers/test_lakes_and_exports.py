"""Folders that Spark and Hugging Face write, archives, and the exports of other programs."""

# ruff: noqa: E501

import datetime as dt
import gzip
import io
import json
import tarfile
import zipfile

import pyarrow as pa
import pytest

from dharm.errors import InputError
from dharm.readers import compression
from tests.readers.reading import parquet, rows, terms, workbook

COLUMNS = {"id": ["a", "b"], "text": ["apple", "pear"]}
CLEAN = [("a", ["apple"]), ("b", ["pear"])]
JSONL = ['{"id": "a", "text": "apple"}\n', '{"id": "b", "text": "pear"}\n']


@pytest.fixture
def folder(write, tmp_path):
    def folder(files):
        for name, content in files.items():
            write(f"in/{name}", content)
        return tmp_path / "in"

    return folder


def arrow(opener=pa.ipc.new_stream):
    with opener(file := io.BytesIO(), (table := pa.table(COLUMNS)).schema) as writer:
        writer.write_table(table, max_chunksize=1)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return file.getvalue()


FOLDERS = {
    "parts of JSON": {"part-00000": JSONL[0], "part-00001": JSONL[1], "_SUCCESS": ""},
    "parts of Hive": {"000000_0": parquet(COLUMNS)},
    "unfinished parts": {
        "part-00000.snappy.parquet": parquet(COLUMNS),
        "_temporary/0/part-00001.snappy.parquet": parquet(COLUMNS),
    },
    "saved dataset": {
        "train/data-00000-of-00001.arrow": arrow(),
        "train/cache-1f.arrow": arrow(),
        "train/state.json": '{"_split": null}',
        "train/dataset_info.json": '{"citation": ""}',
        "dataset_dict.json": '{"splits": ["train"]}',
    },
    "dataset with a card": {"README.md": "words " * 999, "data/train.parquet": parquet(COLUMNS)},
    "feather": {"a.feather": arrow(pa.ipc.new_file)},
    "an archive beside its content": {"a.jsonl": "".join(JSONL), "a.zip": zipped({"a": JSONL[0]})},
    "archives alone": {"a.zip": zipped({"a.jsonl": JSONL[0]}), "b.tar": tarred({"b": JSONL[1]})},
}


@pytest.mark.parametrize("kind", FOLDERS)
def test_folders(folder, kind):
    assert rows(folder(FOLDERS[kind])) == CLEAN


def test_parts_of_text_have_a_document_a_line(folder):
    found = terms(folder({"part-00000": "apple\npear\n", "part-00001": "", "_SUCCESS": ""}))
    assert found == [["apple"], ["pear"]]


def test_a_folder_of_texts_keeps_them_all(folder):
    table = "name\tnote\nAnn\tthe kiln cracked again today\n"
    files = {
        "_posts/a.md": "the apple tree is in flower",
        "b.txt": "a pear fell from it",
        "c": table,
    }
    assert [name for name, _ in rows(folder(files))] == list(files)


def test_columns_from_the_names_of_folders(folder):
    part = parquet({"text": ["apple"]})
    names = ("kind=a%2Fb/day=2024-03-01", "kind=__HIVE_DEFAULT_PARTITION__/day=2024-03-02")
    path = folder({f"{name}/part-00000.parquet": part for name in names})
    assert terms(path, "kind", category="kind") == [[], ["a/b"]]
    assert terms(path, "day", time="day") == [["2024-03-02"], ["2024-03-01"]]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/a", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_tables_that_keep_old_files_are_refused_by_name(folder, log, kind):
    with pytest.raises(InputError, match=kind):
        rows(folder({log: "{}", "part-00000.parquet": parquet(COLUMNS)}))


@pytest.mark.parametrize("part", ["**/*.parquet", "day=1", "day=1/*"])
def test_so_is_a_part_of_such_a_table(folder, part):
    table = folder({"_delta_log/0.json": "{}", "day=1/part-00000.parquet": parquet(COLUMNS)})
    with pytest.raises(InputError, match="Delta"):
        rows(table / part)
    assert rows(table / "day=1/part-00000.parquet") == CLEAN


def test_a_table_that_spark_would_hide_is_listed_as_skipped(folder, caplog):
    part = parquet(COLUMNS)
    assert rows(folder({"a.parquet": part, "_b.parquet": part, "_SUCCESS": ""})) == CLEAN
    assert caplog.messages[-1].endswith("unlike the rest: _b.parquet")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("savedrecs.txt", 'id\tTI\ttext\na\t"One\tapple\t\nb\tTwo"\tpear\t\n'),
        ("old-qualtrics.csv", "V1,id,text\nResponseID,Name,Why not?\nR_1,a,apple\nR_2,b,pear\n"),
        ("from-r.txt", '"id" "text"\n"1" "a" "apple"\n"2" "b" "pear"\n'),
    ],
)
def test_exports_keep_a_document_a_row(write, name, content):
    assert rows(write(name, content)) == CLEAN


def arrow_file(columns, writer, codec):
    table, file = pa.table(columns), io.BytesIO()
    with writer(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as out:
        out.write_table(table, 1)
    return file.getvalue()


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("coded", [False, True])
def test_compressed_arrow_is_measured_before_it_is_unpacked(write, monkeypatch, writer, coded):
    def columns(*texts):
        return COLUMNS | {"text": pa.array(texts).dictionary_encode() if coded else texts}

    for codec in (None, "lz4", "zstd"):
        assert rows(write("a.arrow", arrow_file(columns("apple", "pear"), writer, codec))) == CLEAN
    path = write("b.arrow", arrow_file(columns("apple", "a" * 2**22), writer, "zstd"))
    monkeypatch.setattr(compression, "FREE_BYTES", 2**20)
    before = pa.default_memory_pool().total_bytes_allocated()
    with pytest.raises(InputError, match=r"unpack to 4,194,\d+, past the limit"):
        rows(path)
    assert pa.default_memory_pool().total_bytes_allocated() - before < 2**20


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_that_is_cut_off_anywhere_is_refused(write, writer):
    whole = arrow_file(COLUMNS, writer, "zstd")
    for size in range(1, len(whole), 41):
        with pytest.raises(InputError, match="cut off"):
            rows(write("a.arrow", whole[:size]))


TEXTS = {"t/b.txt": "pear", "../../a.txt": "apple", "t/.DS_Store": "x", "__MACOSX/t/c": "fig"}
ARCHIVES = {"a.zip": zipped(TEXTS), "a.tar.gz": gzip.compress(tarred(TEXTS)), "a": tarred(TEXTS)}


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_a_folder_and_nothing_is_written_by_its_names(write, tmp_path, name):
    path = write(f"x/y/{name}", ARCHIVES[name])
    assert rows(path) == [("../../a.txt", ["apple"]), ("t/b.txt", ["pear"])]
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zip", zipped(TEXTS)[:-30]),
        ("a.tar", tarred(TEXTS)[:1024]),
        ("a.tar", tarred(TEXTS)[:1100]),
        ("a.tgz", gzip.compress(tarred(TEXTS))[:-9]),
        ("a.arrow", arrow()[:-8]),
        ("a.feather", arrow(pa.ipc.new_file)[:-8]),
    ],
    ids=["zip", "tar between files", "tar within a header", "tgz", "arrow", "feather"],
)
def test_what_is_cut_off_is_refused(write, name, content):
    with pytest.raises(InputError, match=f"{name} is cut off"):
        rows(write(name, content))


def test_an_archive_that_unpacks_past_the_limit(write, monkeypatch):
    monkeypatch.setattr(compression, "FREE_BYTES", 1 << 20)
    files = {"a.txt": "a" * (4 << 20)}
    for name, content in (("a.zip", zipped(files)), ("a.tgz", gzip.compress(tarred(files)))):
        with pytest.raises(InputError, match="limit of 500 times"):
            rows(write(name, content))


def test_a_word_document_is_no_archive(write):
    with pytest.raises(InputError, match="is a binary file"):
        rows(write("a.docx", zipped({"[Content_Types].xml": "<a/>", "word/document.xml": "<a/>"})))


def test_zstd_with_a_long_window(write):
    text = "".join(JSONL).encode()  # One frame with a window of 2 GiB and a block that is stored.
    frame = b"\x28\xb5\x2f\xfd\x00\xa8" + (len(text) << 3 | 1).to_bytes(3, "little") + text
    assert rows(write("RC_2023-11.zst", frame)) == CLEAN


POSTS = [
    {"data": {"id": "a", "body": "apple", "by": [{"name": "Ann"}, {"name": "Bo"}]}},
    {"data": {"id": "b", "body": "pear", "by": []}},
]
NESTED = {
    "a.jsonl": "\n".join(map(json.dumps, POSTS)),
    "a.json": json.dumps({"kind": "Listing", "data": {"after": None, "children": POSTS}}),
    "a.parquet": parquet({"data": [post["data"] for post in POSTS]}),
}


@pytest.mark.parametrize("name", NESTED)
def test_dotted_paths(write, name):
    path, tags = write(name, NESTED[name]), "data.by.name"
    assert rows(path, text="data.body", id="data.id") == CLEAN
    assert terms(path, tags, text="data.body", tags=tags) == [["Ann", "Bo"], []]
    if name != "a.json":
        with pytest.raises(InputError, match=r"pass --text data\.body$"):
            rows(path)


def test_pages_of_records_are_refused_with_the_name_of_their_list(write):
    pages = [{"data": [json.loads(line)], "meta": {"n": 1}} for line in JSONL]
    path = write("a.jsonl", "\n".join(map(json.dumps, [*pages, {"meta": {"n": 0}}])))
    for text in ("text", "data.text", "data.body"):
        with pytest.raises(InputError, match=r"'data' is a list of records; jq -c .?\.data\[\]"):
            rows(path, text=text)
    with pytest.raises(InputError, match="pass --text body"):
        rows(write("b.jsonl", '{"body": "an apple", "replies": [{"text": "pear"}]}'))


QUALTRICS = [["StartDate", "id", "Q2"], ["Start Date", "Response ID", "What,\nif anything?"]]
ANSWERS = [["2024-03-10", "a", "apple"], ["2024-03-11", "b", "pear"]]
EXPORTS = {
    "qualtrics.csv": 'StartDate,id,Q2\nStart Date,Response ID,"What,\nif anything?"\n'
    '"{""ImportId"":""startDate""}","{""ImportId"":""id""}","{""ImportId"":""QID2""}"\n'
    "2024-03-10,a,apple\n2024-03-11,b,pear\n",
    "qualtrics.xlsx": workbook(Sheet0=QUALTRICS + ANSWERS),
    "surveymonkey.csv": "id,Q2\n,Open-Ended Response\na,apple\nb,pear\n",
    "r.tsv": '"id"\t"Q2"\n"1"\t"a"\t"apple"\n"2"\t"b"\t"pear"\n',
    "r.txt": '"id" "Q2"\n"1" "a" "\\"apple\\""\n"2" "b" "pear"\n',
    "spark.csv": 'id,Q2,x\na,"\\"apple\\", \\"",1\nb,"\\"\npear\\"",2\n',
    "broken name.csv": 'id,"Q2\n"\na,apple\nb,pear\n',
    "table.txt": "id\tQ2\na\tapple\nb\tpear\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(write, name):
    assert rows(write(name, EXPORTS[name]), text="Q2") == CLEAN


def test_white_space_in_a_name_is_ignored(write):
    path = write("a.csv", 'id,"What now?\r\n(optional)"\na,apple\nb,pear\n')
    assert rows(path, text="what now? (optional)") == CLEAN


def test_a_table_named_txt_gets_the_message_of_a_table(write):
    with pytest.raises(InputError, match=r"choose from: PT, AB, PY, UT.*pass --text AB"):
        rows(write("a.txt", "PT\tAB\tPY\tUT\nJ\tThe ferry was late today\t2020\t1\n"))
    assert len(rows(write("b.txt", "apple,pear\nplum,fig\n"))) == 2


def test_columns_of_one_name_are_pooled(write):
    path = write("a.csv", "Labels,Labels,Comment,Comment\nui,bug,apple,pear\nui,,,plum\n")
    assert terms(path, text="Comment") == [["apple", "pear"], ["plum"]]
    assert terms(path, "Labels", text="Comment", tags="Labels") == [["ui", "bug"], ["ui"]]
    with pytest.raises(InputError, match="two columns are named 'labels'"):
        rows(path, text="Comment", category="Labels")


def test_commas_part_only_surnames_with_initials(write):
    cells = [
        "Ng A., de Roe B.-C., Öz É.",
        "Ng A, Roe BC.",
        "Roe, B.",
        "Ng, A.; Roe, B.",
        "Oslo, NO",
    ]
    path = write("a.jsonl", "\n".join(json.dumps({"text": "word", "x": x}) for x in cells))
    assert list(map(len, terms(path, "x", tags="x"))) == [3, 2, 1, 2, 1]


REFERENCES = {
    "a.ris": "TY  - JOUR\nAU  - Roe, B\nAU  - Ng, A\nTI  - Apple\nAB  - pear\nplum\nPY  - 2020/1/\nER  - \n\n",
    "savedrecs.txt": "\ufeffFN Index\nVR 1.0\nPT J\nAU Roe, B\n   Ng, A\nTI Apple\nAB pear\n   plum\nPY 2020\nER\n\n",
    "pubmed.txt": "PMID- 7\nDP  - 2020 Mar\nTI  - Apple\nAB  - pear\n      plum\nAU  - Roe, B\nAU  - Ng, A\n\n",
}  # fmt: skip


@pytest.mark.parametrize("name", REFERENCES)
def test_references(write, name):
    path = write(name, REFERENCES[name] * 2)
    assert terms(path) == [["apple", "pear", "plum"]] * 2
    assert terms(path, "authors", tags="authors")[1] == ["Roe, B", "Ng, A"]
    assert terms(path, "year", time="year")[1] == ["2020"]


@pytest.mark.parametrize("dash", ["\xa0\xa0-\xa0", "  – "])
def test_ris_whose_dashes_an_editor_has_changed(write, dash):
    path = write("a.ris", REFERENCES["a.ris"].replace("  - ", dash))
    assert terms(path) == [["apple", "pear", "plum"]]
    assert terms(path, "authors", tags="authors") == [["Roe, B", "Ng, A"]]


def test_tags_that_repeat_or_go_on_in_other_lines(write):
    ris = "TY  - JOUR\nAB  - apple\nAB  - pear\nKW  - old town\nbridge\nDP  - Ovid\nER  - \n"
    assert terms(path := write("a.ris", ris)) == [["apple", "pear"]]
    assert terms(path, "keywords", tags="keywords") == [["old town", "bridge"]]
    assert terms(path, "year", time="year") == [[]]
    path = write("a.nbib", "PMID- 7\nTI  - apple\nMH  - old\n      town\nMH  - bridge\n")
    assert terms(path, "MH", tags="MH") == [["old town", "bridge"]]
    path = write("b.nbib", "PMID- 7\nTI  - apple\nOT  - old\n      town\nOT  - bridge\n")
    assert terms(path, "keywords", tags="keywords") == [["old town", "bridge"]]


def test_references_that_are_cut_off_or_of_another_kind(write):
    with pytest.raises(InputError, match="line 1: this record never ends with ER"):
        rows(write("a.ris", REFERENCES["a.ris"][:-10]))
    with pytest.raises(InputError, match="references as BibTeX"):
        rows(write("a.bib", "@article{roe20,\n title = {Apple}\n}\n"))


SENTENCES = {
    "cp1250": "Rada miasta omówiła budowę nowego mostu, który połączy dzielnice",
    "cp1251": "Городской совет обсудил строительство нового моста через реку",
    "gbk": "市议会讨论了新桥的建设计划，小麦丰收以后价格明显下降",
    "cp932": "市議会は新しい橋の建設について議論しました。",
    "iso2022_jp": "市議会は新しい橋の建設について議論しました。",
}


@pytest.mark.parametrize("encoding", SENTENCES)
@pytest.mark.parametrize(
    "english",
    ["", "0,The ferry was cancelled because of the wind\r\n" * 60],
    ids=["alone", "among English"],
)
def test_legacy_encodings(write, encoding, english):
    text = f'id,text\r\n{english}1,"{SENTENCES[encoding]}"\r\n'
    assert rows(write("a.csv", text.encode(encoding))) == rows(write("b.csv", text))


def test_foreign_names_among_english_leave_it_western(write):
    names = ["Zoë Müller", "Tomáš Novák", "João Peña", "Søren Æby", "Ömer Çelik", "José Ibáñez"]
    text = "text\n" + "".join(f"{name}\n" + "The ferry was late\n" * 20 for name in names * 9)
    assert rows(write("a.csv", text.encode("cp1252"))) == rows(write("b.csv", text))


def test_compact_timestamps(write):
    def days(*values, **options):
        path = write("a.csv", "text,x\n" + "".join(f"word,{value}\n" for value in values))
        return [day for (day,) in terms(path, "x", time="x", **options)]

    assert days(2024031409, 202403140905, 20240314090511) == ["2024-03-14"] * 3
    assert days(2024031409, date_order="ymd") == ["2024-03-14"]
    as_unix = dt.datetime.fromtimestamp(2024031409, dt.UTC).date().isoformat()
    assert days(2024031409, 1486461600) == [as_unix, "2017-02-07"]
    with pytest.raises(InputError, match=r"line 2: .*may be an hour of 2024-03-14 or Unix time"):
        days(2024031409)
