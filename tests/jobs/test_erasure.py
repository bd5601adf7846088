"""Erasure and compaction where histories are awkward: what must go, and what must stay."""

import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest

import dharm
from dharm.errors import Overtaken
from dharm.jobs import candidates, erasure, ledger, reports
from dharm.jobs.upkeep import keep_up
from dharm.parallel.placement import Placement
from dharm.store.corpus import change_corpus, open_corpus
from dharm.store.home import Home
from dharm.store.model import load_model
from tests import planted
from tests.store.disks import holding

QUICK = {"topics": 3, "epochs": 1, "units": 6, "min_df": 1}
ROWS = planted.records(40)


def saying(words, row=ROWS[0], **more):
    return row | {"text": f"{row['text']} {words}"} | more


def test_the_words_of_an_earlier_text_go_though_that_has_left_the_shards(empty):
    empty.configure(train=QUICK, retrain={"keep": 1}, ingest={"stem": True})
    empty.take("first", [saying("quokkas"), *ROWS[1:]])
    empty.take("second", [saying("wombats")])
    empty.take("third", planted.records(3, seed=1))
    dharm.compact(empty.home)
    assert not holding(empty.home / "corpus/shards", "quokka")
    dharm.delete(empty.home, ROWS[0]["id"])
    dharm.compact(empty.home)
    assert holding(empty.home, "quokka", "wombat") == []


def test_the_tokeniser_loses_the_parts_of_a_phrase_and_keeps_what_others_use(empty):
    ingest = {"stem": True, "phrases": True, "tags": "authors"}
    empty.configure(train=QUICK, ingest=ingest)
    secrets = [saying("quokkas wombats numbats", row, authors=["koalas"]) for row in ROWS[:6]]
    empty.take("first", [*secrets, saying("koalas", ROWS[6], authors=["Bo"]), *ROWS[7:]])
    dharm.delete(empty.home, [row["id"] for row in secrets])
    dharm.compact(empty.home)
    assert "koalas" in open_corpus(empty.home).schema.tokeniser.forms
    assert holding(empty.home, "quokka", "wombat", "numbat") == []


def write_texts(folder):
    for k, row in enumerate(ROWS[:20]):
        (folder / f"{'Secret' if k == 4 else k}.txt").write_text(row["text"])
    return folder / "Secret.txt"


def test_the_name_of_an_erased_file_stays_out_when_it_is_touched_or_changed(empty):
    empty.configure(train=QUICK)
    secret = write_texts(empty.folder / "incoming")
    empty.run()
    dharm.delete(empty.home, secret.name)
    dharm.compact(empty.home)
    for k, text in enumerate([ROWS[4]["text"], saying("quokka", ROWS[4])["text"]]):
        secret.write_text(text)
        secret.with_name(f"new{k}.txt").write_text(ROWS[30 + k]["text"])
        empty.run()
        assert (holding(empty.home, "Secret", "quokka"), len(empty.ids)) == ([], 20 + k)
    assert (empty.run()["outcome"], len(empty.states)) == ("nothing new", 3)


@pytest.mark.parametrize("as_released", [False, True])
def test_a_plain_corpus_forgets_the_name_of_an_erased_file(tmp_path, as_released):
    (texts := tmp_path / "texts").mkdir()
    dharm.ingest([write_texts(texts), texts / "0.txt"], corpus := tmp_path / "corpus")
    if as_released:
        inputs = ((f"2 text files from {texts}/Secret.txt", 400),)
        change_corpus(corpus, lambda one: one.with_batch(replace(one.batches[0], inputs=inputs)))
    dharm.delete(corpus, "Secret.txt")
    dharm.compact(corpus)
    assert holding(corpus, "Secret") == []


def test_a_document_of_two_batches_outlives_the_first_after_its_repeat_is_compacted(empty):
    empty.configure(train=QUICK, retrain={"keep": 1})
    shared, own = planted.records(2, seed=1)
    empty.take("first", ROWS)
    empty.take("second", [shared, own])
    empty.take("third", [shared, *planted.records(2, seed=2)])
    empty.take("fourth", planted.records(2, seed=3))
    assert dharm.compact(empty.home)["rows"][1] == 46
    dharm.drop(empty.home, 1)
    assert empty.run()["version"]["data"]["removed"] == 1
    assert (shared["id"] in empty.ids, own["id"] in empty.ids) == (True, False)
    dharm.drop(empty.home, 2)
    assert shared["id"] not in empty.ids


@pytest.mark.parametrize("moment", ["during", "after", "after, and killed"])
def test_a_round_that_overlaps_an_erasure_brings_nothing_back(empty, monkeypatch, moment):
    """On an object store, no lock keeps a round and a compaction apart."""
    empty.configure(train=QUICK)
    empty.take("first", [saying("quokka"), *ROWS[1:]])
    trained, store, redact = [], candidates.store_version, erasure.redact
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(candidates, "store_version", lambda *given: trained.append(given) or 1 / 0)
        empty.take("second", planted.records(3, seed=1))

    def beside_a_round(*given):
        if trained and moment == "during":
            store(*trained.pop())
        redact(*given)

    monkeypatch.setattr(erasure, "redact", beside_a_round)
    dharm.delete(empty.home, ROWS[0]["id"])
    dharm.compact(empty.home)
    if trained:
        with monkeypatch.context() as patch, pytest.raises((Overtaken, ZeroDivisionError)):
            if "killed" in moment:
                patch.setattr(ledger, "catch_up", lambda _: 1 / 0)
            store(*trained.pop())
    if "killed" not in moment:
        assert (holding(empty.home, "quokka"), empty.live) == ([], 2 if moment == "during" else 1)
    assert empty.run()["outcome"] == "promoted"
    assert (holding(empty.home, "quokka"), len(empty.ids)) == ([], 42)


def test_a_report_that_is_written_just_after_an_erasure_is_taken_back(empty, monkeypatch):
    empty.configure(train=QUICK, export={"report": True})
    empty.add("first", [saying("quokka"), *ROWS[1:]])
    report = reports.report

    def overtaken(*given, **options):
        monkeypatch.setattr(reports, "report", report)
        dharm.delete(empty.home, ROWS[0]["id"])
        keep_up(Home.open(empty.home), open_corpus(empty.home), Placement())
        report(*given, **options)
        assert holding(empty.home, "quokka") == ["reports/000001.html"]

    monkeypatch.setattr(reports, "report", overtaken)
    empty.run()
    assert holding(empty.home, "quokka") == []
    assert (empty.home / "reports/000001.html").exists()


@pytest.mark.parametrize("place", ["round.checkpoint", "corpus/manifests"])
def test_an_erasure_fails_aloud_if_something_cannot_go(empty, monkeypatch, place):
    empty.configure(train=QUICK)
    secret = write_texts(empty.folder / "incoming")
    empty.run()
    (empty.home / "round.checkpoint").mkdir()
    (empty.home / "round.checkpoint/000000007").write_text("Secret")
    dharm.delete(empty.home, secret.name)

    def refusing(real):
        def change(*paths, **options):
            if str(paths[-1]).startswith(f"{empty.home}/{place}"):
                raise PermissionError("refused")
            return real(*paths, **options)

        return change

    with monkeypatch.context() as patch, pytest.raises(dharm.DharmError, match="refused"):
        patch.setattr(shutil, "rmtree", refusing(shutil.rmtree))
        patch.setattr(os, "replace", refusing(os.replace))
        dharm.compact(empty.home)
    dharm.compact(empty.home)
    assert holding(empty.home, "Secret") == []


def test_an_erased_term_leaves_no_gap_in_a_model(empty):
    empty.configure(train=QUICK, ingest={"category": "desk"})
    rows = [row | {"desk": f"desk {k % 3}"} for k, row in enumerate(ROWS)]
    empty.take("first", [saying("quokka", desk="Secret"), *rows[1:]])
    before = load_model(empty.home)
    dharm.delete(empty.home, ROWS[0]["id"])
    shares = dharm.transform(empty.home, empty.home, kind="shares")
    dharm.compact(empty.home)
    words, desks = (one.terms.to_pylist() for one in load_model(empty.home).features.lexicons)
    assert set(words) < set(before.words.to_pylist()) - {"quokka"}
    assert sorted(desks) == ["desk 0", "desk 1", "desk 2"]
    after = dharm.transform(empty.home, empty.home, kind="shares")
    np.testing.assert_allclose(after, shares, atol=0.01)
    assert empty.take("second", rows[:1] + planted.records(5, seed=1))["outcome"] == "promoted"


def test_every_exported_array_loses_a_deleted_row_and_its_earlier_text(empty):
    empty.configure(train=QUICK, export={"codes": "codes-{version}.npy"})
    empty.take("first", ROWS)
    empty.take("second", [saying("wombats", ROWS[5]), *planted.records(2, seed=1)])
    paths = [empty.folder / f"codes-{version}.npy" for version in (1, 2)]
    expected = list(map(np.load, paths))
    expected[0][5] = expected[1][empty.ids.index(ROWS[5]["id"])] = np.nan
    dharm.delete(empty.home, ROWS[5]["id"])
    np.testing.assert_equal(list(map(np.load, paths)), expected)


def test_an_erasure_clears_the_drafts_of_runs_that_died_on_other_machines(empty):
    empty.configure(train=QUICK)
    empty.take("first", ROWS)
    for name in ("versions/.000001", ".corpus"):
        (draft := empty.home / f"{name}.partial-{'0' * 8}-{'0' * 12}/new").mkdir(parents=True)
        (draft / "terms").write_text("quokka")
        os.utime(draft.parent, (time.time() - 7200,) * 2)
    dharm.delete(empty.home, ROWS[0]["id"])
    dharm.compact(empty.home)
    assert holding(empty.home, "quokka") == []


def test_a_document_that_an_earlier_release_took_in_again_after_its_deletion_stays(empty):
    empty.configure(train=QUICK)
    empty.admit("first", ROWS)
    empty.admit("second", [saying("wombat")])
    as_released = {"matched": 0, "deleted": (0, 1), "unerased": (0, 1)}
    change_corpus(empty.home, lambda one: replace(one, record=()).with_history(**as_released))
    empty.admit("third", [saying("wombat"), *planted.records(1, seed=1)])
    assert (empty.ids.count(ROWS[0]["id"]), len(empty.ids)) == (1, 41)


def test_a_deletion_outlasts_the_thinning_of_the_record(empty):
    """The row that showed was a repeat, as the document had gone back to its first text."""
    empty.configure(train=QUICK, retrain={"keep": 1})
    empty.take("first", ROWS)
    empty.take("second", [saying("wombat")])
    for seed in (1, 2):
        empty.take(str(seed), planted.records(1, seed))
    assert dharm.compact(empty.home)["rows"] == [43, 42]
    for count in (38, 39, 40):
        empty.admit("dump", ROWS[:count])
    dharm.delete(empty.home, ROWS[0]["id"])
    dharm.compact(empty.home)
    assert open_corpus(empty.home).history.thinned_repeats
    empty.admit("again", [ROWS[0], *planted.records(1, seed=3)])
    assert (ROWS[0]["id"] in empty.ids, len(empty.ids)) == (False, 42)


def test_a_growing_file_does_not_put_expired_documents_back_on_the_disk(empty, monkeypatch):
    empty.configure(train=QUICK, retrain={"expire": "30d"})
    log, start = [row | {"title": "Secret"} for row in ROWS], time.time()
    for day in (0, 40, 41):
        monkeypatch.setattr(time, "time", lambda day=day: start + day * 86_400)
        log += planted.records(30, seed=day + 1)
        empty.take("log", log)
    assert (holding(empty.home, "Secret"), len(empty.ids)) == ([], 60)


def test_the_reason_for_setting_a_batch_aside_loses_words_with_marks_too(job):
    spam = " ".join(["o'quokka", "wombat.js", "cheap", "pills", "casino", "bonus"] * 9)
    rows = [saying(spam, row) for row in planted.records(40, seed=1)]
    assert "o'quokka" in job.take("spam", rows)["aside"][0]["reason"]
    dharm.delete(job.home, [row["id"] for row in rows])
    dharm.compact(job.home)
    assert holding(job.home, "quokka", "wombat", "casino") == []


def test_a_batch_that_waits_through_an_erasure_still_follows_the_rule_for_repeats(
    empty, monkeypatch
):
    empty.configure(train=QUICK, retrain={"repeats": "keep"})
    empty.take("first", ROWS)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("dharm.jobs.round.admit", lambda *_: 1 / 0)
        empty.take("second", [saying("wombat")])
    dharm.delete(empty.home, ROWS[1]["id"])
    dharm.compact(empty.home)
    empty.run()
    assert empty.ids.count(ROWS[0]["id"]) == 2


def test_drafts_go_though_the_document_has_no_word_of_its_own(empty):
    empty.configure(train=QUICK)
    secret = write_texts(empty.folder / "incoming")
    secret.write_text(ROWS[0]["text"])
    empty.run()
    (draft := empty.home / f"reports/.000001.html.partial-{'0' * 8}-{'0' * 12}").mkdir()
    (draft / "000001.html").write_text(secret.name)
    os.utime(draft, (time.time() - 7200,) * 2)
    manifests = empty.home / "corpus/manifests"
    shutil.copy(manifests / "000001.json", manifests / f".{'0' * 12}.unfinished")
    dharm.delete(empty.home, secret.name)
    dharm.compact(empty.home)
    assert holding(empty.home, "Secret") == []


def test_a_round_erases_from_tables_that_were_exported_before_homes_recorded_them(empty):
    empty.configure(train=QUICK, export={"codes": "codes-{version}.csv"})
    empty.take("first", [ROWS[0] | {"id": "Secret"}, *ROWS[1:]])
    (empty.home / "exported.json").unlink()
    dharm.delete(empty.home, "Secret")
    empty.run()
    assert (empty.folder / "codes-1.csv").read_text().count("\n") == len(ROWS)
    assert holding(empty.folder, "Secret") == ["incoming/first.jsonl"]
