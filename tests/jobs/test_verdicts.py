"""What was held back, rolled back or deleted stays out."""

import csv
import shutil

import pyarrow.parquet
import pytest
import zarr

import dharm
from tests import planted
from tests.jobs import rounds

EXPORTS = {"codes": "codes.csv", "index": True, "report": True}


def everything_shown(job):
    """The text of the home's reports, a new report, the exported codes and all hits of a search."""
    dharm.report(job.home, job.folder / "report.html", overwrite=True)
    paths = [
        job.folder / "report.html",
        *job.home.glob("reports/*.html"),
        *job.folder.glob("*.csv"),
    ]
    hits = dharm.search(job.home, job.home, topic=0, top=10_000)
    return "".join(path.read_text() for path in paths) + "".join(f'"{h["id"]}"' for h in hits)


def hold_back(job):
    job.configure(retrain={"window": 1500, "screen": False}, export=EXPORTS)
    assert job.take("doubtful", rounds.foreign(1600))["outcome"] == "held back"


def roll_back(job):
    job.configure(retrain={"screen": False}, export=EXPORTS)
    assert job.take("doubtful", rounds.foreign(1600))["outcome"] == "promoted"
    assert dharm.rollback(job.home) == 1
    job.run()


def promote_the_first(job):
    job.configure(retrain={"screen": False}, export=EXPORTS)
    job.take("doubtful", rounds.foreign(1600))
    dharm.promote(job.home, 1)
    job.run()


@pytest.mark.parametrize("verdict", [hold_back, roll_back, promote_the_first])
def test_a_batch_stays_out_until_it_is_accepted(job, cli, verdict):
    verdict(job)
    assert "foreign0-" not in everything_shown(job)
    assert "version 2, which had it, was" in cli("batches", job.home).out
    assert (cli("run", job.file).status, len(dharm.versions(job.home))) == (0, 2)
    for seed in (1, 2):
        result = job.take(f"month{seed}", planted.records(300, seed))
        assert (result["outcome"], result["version"]["data"]["added"]) == ("promoted", 300)
        assert [batch["batch"] for batch in result["aside"]] == [1]
        assert "foreign0-" not in everything_shown(job)
        assert not set(rounds.FOREIGN) & set(dharm.load(job.home).vocabulary_)
    assert cli("accept", job.home, 1).status == 0
    assert (job.run()["outcome"], job.states) == ("promoted", ["in"] * 4)
    assert "foreign0-" in everything_shown(job)


@pytest.mark.parametrize("verdict", [hold_back, roll_back])
def test_accepting_at_once_overrules_the_gate_and_a_rollback_overrules_that(job, verdict):
    verdict(job)
    dharm.accept(job.home, 1)
    assert (job.run()["outcome"], job.live, len(job.ids)) == ("promoted", 3, 3100)
    dharm.rollback(job.home)
    assert (job.run()["outcome"], job.live, len(job.ids)) == ("nothing new", 1, 1500)


def test_promoting_a_version_lets_its_batch_in(job):
    hold_back(job)
    dharm.promote(job.home, 2)
    assert (job.states, job.run()["outcome"]) == (["in", "in"], "nothing new")


def test_what_a_rejected_batch_replaced_comes_back(job):
    before = job.shown
    job.take("second", [*planted.records(100, seed=1), {"id": "d0-5", "text": "zzaa zzab"}])
    dharm.rollback(job.home)
    assert job.shown == before


@pytest.mark.parametrize("keys", [("id", "text"), ("text",)])
def test_a_rejected_batch_does_not_ride_in_on_its_file_when_that_grows_or_changes(job, keys):
    rows = [{key: row[key] for key in keys} for row in planted.records(300, seed=1)[::-1]]
    job.take("log", rows[0::3])
    dharm.rollback(job.home)
    assert job.take("log", rows[0::3] + rows[1::3])["version"]["data"]["added"] == 100
    (batch,) = job.take("log", rows[3::3] + rows[1::3])["batches"]
    assert (job.live, "99 of the 100 documents of batch 1" in batch["reason"]) == (3, True)
    dharm.accept(job.home, 3)
    assert job.run()["version"]["data"]["added"] == 99
    assert job.take("log", rows[3::3] + rows[1::3] + rows[2::3])["version"]["data"]["added"] == 100


def test_most_of_a_dropped_batch_stays_out_but_a_small_overlap_bars_nothing(job):
    rows = planted.records(100, seed=1)
    job.admit("first", rows)
    dharm.drop(job.home, 1)
    job.admit("window", rows[20:] + planted.records(50, seed=2))
    job.admit("next", rows[:15] + planted.records(50, seed=3))
    assert job.states == ["in", "dropped", "aside", "in"]


def test_the_report_of_an_earlier_version_goes_when_its_batch_is_set_aside(job):
    job.configure(export={"report": True})
    job.take("second", planted.records(100, seed=1))
    dharm.rollback(job.home)
    job.take("third", planted.records(100, seed=2))
    dharm.promote(job.home, 2)
    job.run()
    dharm.promote(job.home, 3)
    assert job.states == ["in", "aside", "in"]
    assert not (job.home / "reports/000002.html").exists()


def exported(path):
    """Each id's code."""
    if path.suffix == ".zarr":
        group = zarr.open_group(path)
        return dict(zip(group["id"][:].tolist(), group["codes"][:].tolist(), strict=True))
    if path.suffix == ".parquet":
        return {row.pop("id"): row for row in pyarrow.parquet.read_table(path).to_pylist()}
    with path.open(encoding="utf-8-sig", newline="") as lines:
        return {row.pop("id").lstrip("'"): row for row in csv.DictReader(lines)}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "zarr"])
def test_a_deletion_reaches_the_codes_of_every_version_at_once(job, tmp_path, suffix):
    job.configure(export={"codes": f"out/codes-{{version}}.{suffix}"})
    job.run()
    odd = ["=1+1", "=2+2", 'two\nlines, "quoted"', "007"]
    rows = planted.records(100, seed=1)
    job.take("second", [row | {"id": id} for row, id in zip(rows, odd, strict=False)] + rows[4:])
    twin = shutil.copytree(job.folder, tmp_path / "twin")
    dharm.delete(twin / "home", ["d0-3", "=1+1"])
    for version in (1, 2):
        name = f"out/codes-{version}.{suffix}"
        before = exported(job.folder / name)
        assert before.pop("d0-3")
        assert version == 1 or before.pop("=1+1")
        assert list(exported(twin / name).items()) == list(before.items())


def test_an_export_that_its_owner_has_changed_does_not_stop_a_deletion(job, caplog):
    job.configure(export={"codes": "codes.csv"})
    job.run()
    (job.folder / "codes.csv").write_text("name;value\nd0-3;1\n")
    assert dharm.delete(job.home, "d0-3") == 1
    assert "could not be taken out of" in caplog.text


@pytest.mark.parametrize("verdict", [hold_back, roll_back])
def test_a_verdict_that_a_killed_run_did_not_carry_out_is_carried_out(job, monkeypatch, verdict):
    with monkeypatch.context() as patch:
        patch.setattr("dharm.jobs.verdicts._states_due", lambda *_: {})
        verdict(job)
    assert job.states == ["in", "in"]
    assert job.take("month", planted.records(300, seed=1))["version"]["data"]["added"] == 300
    assert job.states == ["in", "aside", "in"]


def test_a_deleted_document_shows_nowhere_even_after_a_rollback_or_an_edit(job, caplog):
    job.configure(export=EXPORTS)
    job.run()
    id = dharm.load(job.home)._model.examples[0][0]["id"]
    assert f'"{id}"' in (job.home / "reports/000001.html").read_text()
    job.take("second", planted.records(100, seed=1))
    dharm.delete(job.home, id)
    assert not any(f'"{id}"' in path.read_text() for path in job.home.glob("reports/*.html"))
    assert job.run()["live"] == 3
    for version in (2, 1):
        assert dharm.rollback(job.home) == version
        assert f'"{id}"' not in everything_shown(job)
    dharm.report(job.home / "versions/000001", job.folder / "old.html")
    assert f'"{id}"' not in (job.folder / "old.html").read_text()
    (row,) = (row for row in planted.records(1500) if row["id"] == id)
    for repeats, text in (("replace", row["text"] + " amended"), ("keep", "zzaa zzab zzac")):
        job.configure(export=EXPORTS, retrain={"repeats": repeats})
        job.take(repeats, [row | {"text": text}])
        assert f'"{id}"' not in everything_shown(job)
    assert "deleted documents that came again: 1" in caplog.text


def test_a_round_withdraws_what_a_killed_deletion_left(job, monkeypatch):
    job.configure(export=EXPORTS | {"codes": "codes-{version}.csv"})
    job.run()
    id = dharm.load(job.home)._model.examples[0][0]["id"]
    monkeypatch.setattr("dharm.jobs.curation.withdraw_documents", lambda *_: None)
    dharm.delete(job.home, id)
    assert job.run()["live"] == 2
    assert f'"{id}"' not in everything_shown(job)


def test_deleting_a_row_number_bars_no_later_file_from_using_it(empty):
    for seed in range(2):
        empty.admit(str(seed), [r | {"id": k} for k, r in enumerate(planted.records(20, seed))])
        assert seed or dharm.delete(empty.home, "7") == 1
    assert len(empty.ids) == 39
