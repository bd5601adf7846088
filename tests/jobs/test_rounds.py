"""What carries over from version to version, and what the gate lets through."""

import json
import time

import numpy as np
import pyarrow.parquet
import pytest

import dharm
from dharm.model.vectors import unit
from dharm.store.corpus import open_corpus
from dharm.store.home import Home
from tests import planted
from tests.jobs import rounds


def test_ids_names_and_codes_carry_over(job, cli, new_texts):
    assert cli("name", job.home, 2, "Second").status == 0
    meanings, codes = rounds.meanings(job.home), dharm.transform(job.home, new_texts)
    first = job.files("versions")
    for seed in (2, 3):
        assert job.take(str(seed), planted.records(500, seed))["outcome"] == "promoted"
    assert sorted(meanings) == list(range(planted.TOPICS))
    assert (rounds.meanings(job.home), job.live) == (meanings, 3)
    assert [topic.get("name") for topic in dharm.topics(job.home)][1:3] == [None, "Second"]
    assert (unit(codes) * unit(dharm.transform(job.home, new_texts))).sum(axis=1).min() > 0.95
    assert first.items() <= job.files("versions").items()


def test_a_fresh_fit_keeps_the_ids_too(job):
    dharm.name(job.home, 4, "Fourth")
    meanings = rounds.meanings(job.home)
    job.configure(train={"seed": 5})
    result = job.run(refit=True)
    assert (result["version"]["afresh"], result["changes"]["appeared"]) == (True, [])
    assert (rounds.meanings(job.home), dharm.topics(job.home)[4]["name"]) == (meanings, "Fourth")


@pytest.mark.parametrize("apart", [False, True])
def test_a_foreign_theme_gets_a_new_id(job, apart):
    meanings, ordinary = rounds.meanings(job.home), planted.records(950, seed=1)
    job.add("foreign", rounds.foreign(50) if apart else [])
    changes = job.take("second", ordinary + ([] if apart else rounds.foreign(50)))["changes"]
    assert rounds.meanings(job.home) == [*meanings, "foreign"]
    assert [(topic["id"], topic["replaces"]) for topic in changes["appeared"]] == [(6, None)]
    assert set(changes["new_words"]["words"]) <= set(rounds.FOREIGN)
    assert changes["new_words"]["count"] > 30
    job.take("third", planted.records(500, seed=2) + rounds.foreign(300, seed=1))
    assert rounds.meanings(job.home) == [*meanings, "foreign"]  # and not a second one


def without(topic, rows):
    return [row for row in rows if row["label"] != f"Label {topic}"]


def test_in_a_window_a_theme_takes_a_faded_id_and_says_so(job):
    job.configure(retrain={"window": 1200})
    faded = rounds.meanings(job.home).index(0)
    pure = [
        " ".join(w for w in row["text"].split() if planted.topic_of(w))
        for row in without(0, planted.records(1500, 1))
    ]
    job.take("second", [{"text": text} for text in pure[::2]])
    job.take("third", [{"text": text} for text in pure[1::2]])
    result = job.take("fourth", without(0, planted.records(400, seed=2)) + rounds.foreign(50))
    assert result["version"]["data"]["documents"] == 1200
    assert rounds.meanings(job.home).index("foreign") == faded
    (appeared,) = result["changes"]["appeared"]
    assert (appeared["id"], bool(appeared["replaces"])) == (faded, True)


def test_words_age_out_of_a_window_of_days(job, monkeypatch):
    job.configure(retrain={"window": "30d"})
    start, rare = time.time(), planted.records(1500, seed=1)
    for day, rows in (
        (20, [{**r, "text": r["text"] + " passing" * (k < 9)} for k, r in enumerate(rare)]),
        (40, planted.records(800, 2)),
        (60, planted.records(800, 3)),
    ):
        monkeypatch.setattr("dharm.jobs.inbox.time.time", lambda day=day: start + day * 86_400)
        result = job.take(f"day{day}", rows)
    assert result["version"]["data"]["documents"] == 1600
    assert result["changes"]["retired_words"] == {"count": 1, "words": ["passing"]}


def test_counts_run_on_so_a_pruned_word_gets_in_and_attributes_grow(empty):
    empty.configure(ingest={"category": "label", "tags": "authors", "time": "date"})
    rows = planted.records(900)
    for k, row in enumerate(rows):
        row["date"] = f"2020-01-{1 + k % 20:02d}"
    rows[0]["text"] += " newcomer"
    empty.take("first", rows)
    assert "newcomer" not in dharm.load(empty.home).vocabulary_
    later = planted.records(600, seed=1)
    for k, row in enumerate(later):
        row |= {"date": f"2020-{2 + k % 3:02d}-{1 + k % 28:02d}"}
        row["text"] += " newcomer" * (k < 2)
        if row["label"] == "Label 5":
            row |= {"label": "Fresh", "authors": ["Newcomer"]}
    empty.take("second", later)
    assert "newcomer" in dharm.load(empty.home).vocabulary_
    fifth = rounds.meanings(empty.home).index(5)
    for field, value in (("label", "Fresh"), ("label", "Label 5"), ("authors", "Newcomer")):
        assert np.argmax(dharm.profile(empty.home, field, value)[0]["topics"]) == fifth
    periods = dharm.profile(empty.home, "date")  # Days have given way to weeks.
    assert (periods[0]["value"], periods[-1]["value"]) == ("2020-W01", "2020-W18")
    assert sum(p["documents"] for p in periods) == pytest.approx(0.95 * 1500, rel=0.03)


@pytest.mark.parametrize(
    ("wrecked", "status"),
    [
        ({"rate": 1e4}, "failed"),
        ({"units": 1}, "held back"),
        ({"max_words": 20}, "held back"),
        ({"topics": 1}, "held back"),
    ],
)
def test_a_wrecked_candidate_is_held_back_and_the_next_is_promoted(job, cli, wrecked, status):
    job.configure(train=wrecked)
    job.add("second", planted.records(500, seed=1))
    outcome = cli("run", job.file)
    assert (outcome.status, job.live, "because" in outcome.out) == (3, 1, True)
    entry = dharm.versions(job.home)[1]
    assert (entry["status"], entry["live"], bool(entry["reasons"])) == (status, False, True)
    assert (entry["path"] is None) == (status == "failed")
    assert cli("run", job.file).status == 0
    job.configure()
    assert (job.run()["outcome"], job.states) == ("nothing new", ["in", "aside"])
    dharm.accept(job.home, 1)
    assert (job.run()["version"]["data"]["added"], job.live) == (500, 3)


def test_gains_on_recent_documents_do_not_make_up_for_losses_on_old_ones(job):
    job.configure(train={"max_words": 60}, retrain={"screen": False})
    scores = job.take("foreign", rounds.foreign(1500))["version"]["scores"]
    passed = {s["documents"]: s["passed"] for s in scores if s["measure"] == "gain"}
    assert (passed, job.live) == ({"old": False, "recent": True}, 1)


def test_each_round_writes_what_changed_and_stamps_its_exports(job):
    job.configure(export={"codes": "out/codes.parquet", "index": True, "report": True})
    rising = [row for row in planted.records(3000, seed=1) if row["label"] == "Label 3"]
    result = job.take("second", rising + planted.records(200, seed=2))
    third = rounds.meanings(job.home).index(3)
    assert [topic["id"] for topic in result["changes"]["rose"]] == [third]
    assert len(result["changes"]["fell"]) == planted.TOPICS - 1
    reports = job.home / "reports"
    assert json.loads((reports / "000002.json").read_text())["changes"] == result["changes"]
    assert f"Topics that rose\n{third:>5}" in (reports / "000002.txt").read_text()
    assert (reports / "000002.html").exists()
    for version in (2, 1):
        table = pyarrow.parquet.read_table(job.folder / "out/codes.parquet").to_pydict()
        assert (table["id"], set(table["version"])) == (job.ids, {version})
        np.testing.assert_array_equal(table["topic_0"], dharm.transform(job.home, job.home)[:, 0])
        indexed = {path.parent.name for path in job.home.glob("index/segments/*/words-*")}
        assert indexed == {shard.checksum for shard in open_corpus(job.home).shards}
        dharm.promote(job.home, 1)
        assert job.run()["outcome"] == "nothing new"


def test_versions_are_listed_compared_promoted_rolled_back_and_pruned(job, cli):
    for seed in (1, 2, 3):
        job.take(str(seed), planted.records(200, seed) + rounds.foreign(40 * (seed == 3)))
    dharm.name(job.home, 6, "Foreign")
    assert "live" in cli("versions", job.home).out.splitlines()[-1]
    assert json.loads(cli("compare", job.home, 1, 4, "--json").out)["appeared"][0]["id"] == 6
    assert "vanished" in cli("compare", job.home, 4, 1).out
    assert (cli("rollback", job.home).status, job.live) == (0, 3)
    assert job.run()["outcome"] == "nothing new"
    # The same id is given out again, and the name of its other meaning does not follow it.
    dharm.accept(job.home, 3)
    assert job.take("4", planted.records(100, seed=4))["version"]["parent"] == 3
    assert "name" not in dharm.topics(job.home)[6]
    assert (cli("promote", job.home, 4).status, dharm.topics(job.home)[6]["name"]) == (0, "Foreign")
    assert dharm.prune(job.home, keep=1) == [1, 2, 3]
    assert sorted(path.name for path in (job.home / "versions").iterdir()) == ["000004", "000005"]
    assert "pruned" in cli("promote", job.home, 2).err
    assert (dharm.rollback(job.home), cli("rollback", job.home).status) == (5, 2)
    assert cli("name", dharm.versions(job.home)[-1]["path"], 0, "x").status == 2


@pytest.mark.parametrize(
    "train",
    [
        {"objective": "ml"},
        {"predict": "label"},
        {"counts": "raw", "potentials": "learned", "step_size": "plain", "pin_last": True},
        {"seed_topic": ["Mine: " + " ".join(planted.WORDS[180:183])]},
    ],
)
def test_other_kinds_of_model_are_retrained_too(empty, train):
    empty.configure(train=train, ingest={"category": "label"})
    empty.take("first", planted.records(1000))
    before = dharm.topics(empty.home)
    result = empty.take("second", planted.records(500, seed=1))
    assert (result["outcome"], result["version"]["afresh"]) == ("promoted", False)
    for old, new in zip(before, dharm.topics(empty.home), strict=True):
        assert len(set(old["words"]) & set(new["words"])) >= 4
        assert old.get("name") == new.get("name")


@pytest.mark.parametrize("seed", [0, 4])
def test_raw_weights_keep_their_directions(empty, seed):
    """A theme's words have nearly equal weights, so which ten are the largest is chance."""
    empty.configure(train={"readout": "weights", "seed": seed})
    empty.take("first", planted.records(1000))
    result = empty.take("second", planted.records(500, seed=1))
    assert (result["outcome"], result["version"]["afresh"]) == ("promoted", False)
    old, new = (dharm.load(version["path"]) for version in dharm.versions(empty.home))
    rows = [[list(m.vocabulary_).index(word) for word in planted.WORDS] for m in (old, new)]
    for before, after in zip(old.components_[:, rows[0]], new.components_[:, rows[1]], strict=True):
        assert np.corrcoef(before, after)[0, 1] > 0.9


def test_seeds_that_are_added_later_name_a_topic_or_wait_for_their_documents(job):
    seeds = [
        "Mine: " + " ".join(planted.WORDS[180:183]),
        "Foreign: " + " ".join(rounds.FOREIGN[:3]),
    ]
    job.configure(train={"seed_topic": seeds})
    assert job.run()["changes"]["appeared"] == []
    assert dharm.topics(job.home)[rounds.meanings(job.home).index(3)]["name"] == "Mine"
    changes = job.take("second", planted.records(300, seed=1) + rounds.foreign(60))["changes"]
    assert [(topic["id"], topic["name"]) for topic in changes["appeared"]] == [(6, "Foreign")]
    assert rounds.meanings(job.home)[6:] == ["foreign"]


def test_a_topic_that_has_changed_by_small_steps_loses_its_name(job):
    dharm.name(job.home, 0, "Old")
    dharm.name(job.home, 1, "Steady")
    # As if many rounds had led here from other words.
    Home.open(job.home).change(lambda ledger: ledger.named_for.update({"0@1": rounds.FOREIGN[:20]}))
    changes = job.take("second", planted.records(100, seed=1))["changes"]
    assert [topic["id"] for topic in changes["appeared"]] == [0]
    assert [topic.get("name") for topic in dharm.topics(job.home)[:2]] == [None, "Steady"]


def test_a_flood_that_fills_the_window_is_held_back(job):
    job.configure(retrain={"window": 1500, "screen": False})
    result = job.take("flood", rounds.foreign(1600))
    assert (result["outcome"], "departed" in result["version"]["reasons"][0]) == ("held back", True)


def test_other_settings_that_cannot_be_judged_are_held_back(job):
    job.configure(train={"holdout": 0.001, "max_words": 30})
    assert job.run()["outcome"] == "held back"
