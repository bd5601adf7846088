"""Erasure and compaction where histories are awkward: what must go, and what must stay."""

import os
import time
from dataclasses import replace

import pytest

import dharm
from dharm.corpus.compaction import Compaction
from dharm.jobs import candidates
from dharm.store.corpus import change_corpus, open_corpus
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


def test_a_plain_corpus_forgets_the_name_of_an_erased_file(tmp_path):
    (texts := tmp_path / "texts").mkdir()
    dharm.ingest([write_texts(texts), texts / "0.txt"], corpus := tmp_path / "corpus")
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


def test_a_version_that_is_stored_during_an_erasure_is_erased_too(empty, monkeypatch):
    """On an object store, no lock keeps a round and a compaction apart."""
    empty.configure(train=QUICK)
    empty.take("first", [saying("quokka"), *ROWS[1:]])
    trained, store, run = [], candidates.store_version, Compaction.run
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(candidates, "store_version", lambda *given: trained.append(given) or 1 / 0)
        empty.take("second", planted.records(3, seed=1))

    def beside_a_round(work, cluster):
        if trained:
            store(*trained.pop())
        return run(work, cluster)

    monkeypatch.setattr(Compaction, "run", beside_a_round)
    dharm.delete(empty.home, ROWS[0]["id"])
    dharm.compact(empty.home)
    assert (holding(empty.home, "quokka"), empty.live) == ([], 2)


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
