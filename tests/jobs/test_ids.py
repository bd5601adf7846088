"""No id loses a document, corrections count, and repeats do not."""

import gzip
import os
import shutil
import time

import pytest
import scipy.io

import dharm
from tests import planted
from tests.jobs.rounds import Job

FOOTER = " ".join(f"footer{a}{b}" for a in "abcdefghijkl" for b in "abcdefghij")


def documents(count, seed, ids=None, **more):
    """Each is told from all others by its title."""
    rows = planted.records(count, seed)
    ids = [row["id"] for row in rows] if ids is None else ids
    return [
        {"id": id, "title": f"Title {seed}.{k}", "text": row["text"], **more}
        for k, (id, row) in enumerate(zip(ids, rows, strict=True))
    ]


def without_ids(rows):
    return [{key: value for key, value in row.items() if key != "id"} for row in rows]


def edited(row):
    return row | {"title": row["title"] + " edited", "text": row["text"] + " amended"}


def titles(rows):
    return sorted(row["title"] if isinstance(row, dict) else row[1] for row in rows)


@pytest.mark.parametrize("rounds", ["one", "several"])
@pytest.mark.parametrize(
    "ids",
    [
        [0],
        [1, 2, 3],
        list(range(40)),
        [f"row-{k}" for k in range(12)],
        [k for k in range(60) if k % 3],
        ["MODEL", "YIELD; DROUGHT", "SAFETY"],
        ["MODEL", "", "SAFETY", "TIDES"],
        ["same"] * 50,
    ],
    ids=lambda ids: str(ids[:3]),
)
def test_ids_that_are_no_keys_lose_nothing(empty, ids, rounds):
    files = [documents(len(ids), seed, ids) for seed in range(3)]
    for name, rows in enumerate(files):
        (empty.add if rounds == "one" else empty.admit)(f"part{name}", rows)
    empty.admit()
    assert titles(empty.shown) == titles(row for rows in files for row in rows)


def test_a_shared_template_does_not_make_numbered_rows_the_same(empty):
    for seed in range(2):
        rows = documents(30, seed, range(30))
        empty.admit("export", [row | {"text": f"{row['text']} {FOOTER}"} for row in rows])
    assert len(empty.ids) == 60


def test_more_numbered_files_than_batches_are_still_told_apart(empty):
    for seed in range(40):
        empty.add(f"{seed:02d}", documents(3, seed, range(3)))
    empty.add("40", [edited(row) for row in documents(3, 39, range(3))])
    empty.admit()
    assert (len(empty.states), len(empty.ids)) == (21, 120)
    assert titles(empty.shown[-3:]) == [f"Title 39.{k} edited" for k in range(3)]


def test_among_files_that_number_their_rows_a_correction_finds_its_own(empty):
    first, second = (documents(30, seed, range(30)) for seed in range(2))
    empty.admit("a", first)
    empty.admit("b", second)
    second[7], first[9] = edited(second[7]), documents(1, 5, [9])[0]
    empty.admit("fix", second[7:8])
    empty.admit("a", first)
    assert titles(empty.shown) == titles(first + second)


def test_a_row_that_moves_in_a_numbered_file_is_no_new_document(empty):
    rows = documents(30, 0) + documents(1, 1)
    for order in (rows[:-1], rows[-1:] + rows[:-1]):
        empty.admit("export", [row | {"id": k} for k, row in enumerate(order)])
    assert titles(empty.shown) == titles(rows)


def test_a_stray_repeated_id_keeps_both_and_spoils_no_other_id(empty, caplog):
    rows = documents(40, 0)
    rows[5]["id"] = rows[4]["id"]
    empty.admit("first", rows)
    assert "an unrelated one has too: 2; all are kept" in caplog.text
    rewritten = documents(2, 1, [rows[4]["id"], rows[20]["id"]])
    empty.admit("second", rewritten)
    assert titles(empty.shown) == titles(rows[:20] + rows[21:] + rewritten)


def test_a_given_id_does_not_replace_the_document_in_that_row(empty):
    empty.admit("plain", without_ids(documents(30, 0)))
    empty.admit("keyed", documents(1, 1, ["17"]))
    assert len(empty.ids) == 31


@pytest.mark.parametrize(("case", "count"), [("job-repeated-ids", 5), ("wos-id-column", 6)])
def test_the_reported_cases(data, tmp_path, cli, case, count):
    folder = shutil.copytree(data.parent / "cases" / case, tmp_path / case)
    folder.chmod(0o700)
    assert cli("run", folder / "job.toml").status == 0
    assert dharm.info(folder / "home/corpus")["documents"] == count


@pytest.mark.parametrize(("repeats", "count"), [("replace", 1600), ("keep", 1640)])
def test_many_unrelated_texts_under_known_ids_wait_for_their_owner(job, cli, repeats, count):
    job.add("clash", documents(40, 1, [f"d0-{k}" for k in range(500, 1500, 25)]))
    job.add("honest", documents(100, 2))
    status, out, _ = cli("run", job.file)
    assert (status, job.live, job.states) == (3, 2, ["in", "aside", "in"])
    assert "40 of its ids belong to stored documents with unrelated texts" in out
    job.configure(retrain={"repeats": repeats})
    dharm.accept(job.home, 1)
    assert (cli("run", job.file).status, len(job.ids)) == (0, count)


@pytest.mark.parametrize("sizes", [(5, 5), (4, 12), (15, 9), (2, 2)])
@pytest.mark.parametrize("spelling", ["doc-{}", "{}.0", "10{:02d}", "{}_en", "KEY {} WORD"])
def test_small_files_that_count_their_rows_in_any_spelling_lose_nothing(empty, spelling, sizes):
    files = [documents(n, seed, map(spelling.format, range(n))) for seed, n in enumerate(sizes)]
    for name, rows in enumerate(files):
        empty.admit(f"part{name}", rows)
    if empty.states == ["in", "aside"]:
        assert titles(empty.shown) == titles(files[0])
        empty.configure(retrain={"repeats": "keep"})
        dharm.accept(empty.home, 1)
        empty.admit()
    assert titles(empty.shown) == titles(files[0] + files[1])


def test_a_few_documents_can_be_rewritten_wholly(empty):
    rows = documents(12, 0, [f"key-{k}" for k in range(100, 112)])
    empty.admit("first", rows)
    empty.admit("second", new := documents(3, 1, [row["id"] for row in rows[:3]]))
    assert titles(empty.shown) == titles(rows[3:] + new)


def test_any_number_of_edits_replace(empty):
    rows = documents(200, 0)
    empty.admit("first", rows)
    empty.admit("second", list(map(edited, rows)))
    assert titles(empty.shown) == titles(map(edited, rows))


@pytest.mark.parametrize("columns", [["text"], ["title", "text"]])
@pytest.mark.parametrize("nothing", [None, "", "  "])
def test_a_redelivery_without_its_text_replaces_nothing(empty, caplog, columns, nothing):
    empty.configure(ingest={"text": columns})
    rows = documents(30, 0)
    empty.admit("first", rows)
    before = dharm.info(empty.home / "corpus")["tokens"]
    for name in ("first", "second"):
        empty.admit(name, [row | {"text": nothing} for row in rows[::-1]])
    assert (len(empty.ids), dharm.info(empty.home / "corpus")["tokens"]) == (30, before)
    assert "came again without their text: 30" in caplog.text


@pytest.mark.parametrize(
    "change",
    [
        {"title": "Another title"},
        {"label": "Another label"},
        {"text": "zzaa zzab " * 30 + "costs 200"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_change_is_a_correction(empty, change):
    empty.configure(ingest={"category": "label"})
    row = {"id": "a", "title": "Title", "label": "Label", "text": "zzaa zzab " * 30 + "costs 100"}
    empty.admit("first", [row, *documents(5, 0)])
    empty.admit("second", [row | change])
    assert dharm.batches(empty.home)[1]["new"] == 1
    assert (len(empty.ids), empty.ids[-1]) == (6, "a")


@pytest.mark.parametrize("names", ["abc", "aaa", "aab", "a b c"])
def test_from_a_to_b_and_back_to_a(empty, names):
    """With spaces, each file is removed once it has been read."""
    (first,) = documents(1, 0)
    empty.admit("others", documents(5, 1))
    for name, row in zip(names.replace(" ", ""), (first, edited(first), first), strict=True):
        empty.admit(name, [row])
        if " " in names:
            (empty.folder / f"incoming/{name}.jsonl").unlink()
        assert (dict(empty.shown)[first["id"]], len(empty.ids)) == (row["title"], 6)


def test_of_two_files_in_one_round_the_later_wins(empty):
    rows = documents(5, 0)
    os.utime(empty.add("month", rows), (time.time() - 60,) * 2)
    empty.admit("correction", [edited(rows[0])])
    assert titles(empty.shown) == titles([edited(rows[0]), *rows[1:]])


@pytest.mark.parametrize("then", ["grows", "is touched", "is renamed", "grows and is renamed"])
def test_a_file_that_goes_on_holding_a_document_does_not_undo_its_correction(empty, then):
    rows, log = documents(20, 0), empty.folder / "incoming/log.jsonl"
    empty.admit("log", rows[:10])
    empty.admit("fix", [edited(rows[3])])
    if "grows" in then:
        empty.add("log", rows)
    if "renamed" in then:
        log.rename(log.with_name("log.1.jsonl"))
    if "touched" in then:
        os.utime(log, (1e9, 1e9))
    empty.admit()
    assert dict(empty.shown)[rows[3]["id"]] == edited(rows[3])["title"]
    assert len(empty.ids) == (20 if "grows" in then else 10)


@pytest.mark.parametrize("rotated", ["a.jsonl", "z.jsonl", "log.1.jsonl.gz"])
@pytest.mark.parametrize("grown", [10, 15])
def test_a_rotated_log_adds_only_its_new_rows(empty, rotated, grown):
    thanks = {"title": "Thanks", "text": "zzaa"}
    rows = [thanks, *without_ids(documents(13, 0)), thanks][:grown]
    log = empty.add("log", rows[:10])
    empty.admit()
    if grown > 10:
        empty.add("log", rows)
    if rotated.endswith(".gz"):
        log.with_name(rotated).write_bytes(gzip.compress(log.read_bytes()))
    else:
        log.rename(log.with_name(rotated))
    fresh = [*without_ids(documents(4, 1)), thanks]
    empty.admit("log", fresh)
    assert titles(empty.shown) == titles(rows + fresh)


def test_rows_without_ids_that_differ_in_digits_alone_are_all_kept(empty):
    for day in range(3):
        empty.admit("today", [{"title": "Alert", "text": f"zzaa {day} {k}"} for k in range(4)])
    assert len(empty.ids) == 12


def test_text_files_with_the_same_bytes_are_two_documents(empty):
    for name in ("a.txt", "b.txt", "c.txt"):
        (empty.folder / "incoming" / name).write_text("zzaa zzab")
        if name != "a.txt":
            empty.admit()
    assert empty.ids == ["a.txt", "b.txt", "c.txt"]


def test_a_matrix_that_grows_adds_only_its_new_rows(tmp_path):
    job, matrix = Job(tmp_path), planted.counts(30)[0]
    for rows in (20, 30):
        scipy.io.mmwrite(tmp_path / "incoming/counts.mtx", matrix[:rows])
        job.admit()
        assert dharm.info(job.home / "corpus")["documents"] == rows
