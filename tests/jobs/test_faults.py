"""Runs that are killed, and runs that meet, as real processes."""

import contextlib
import shutil

import pytest

import dharm
from dharm.jobs import intake, ledger
from dharm.store import numbered, staging
from dharm.store.home import Home
from tests import planted
from tests.jobs.rounds import Job, foreign
from tests.parallel.processes import Processes, bits, halting, has_halted, wait_for

EXPORTS = {"codes": "codes.csv", "index": True}


def test_a_run_that_ends_at_any_write_is_finished_by_the_next(job, tmp_path, monkeypatch):
    """A copy of the folder, just before or after a write, is what a kill there would leave."""
    job.configure(export=EXPORTS)
    job.add("second", planted.records(300, seed=1) + planted.records(5)[:1])
    before, left = bits(job.home), []

    def watched(write):
        def act(*arguments):
            left.append(shutil.copytree(job.folder, tmp_path / str(len(left))))
            result = write(*arguments)
            left.append(shutil.copytree(job.folder, tmp_path / str(len(left))))
            return result

        return act

    with monkeypatch.context() as patch:
        patch.setattr(numbered, "create", watched(numbered.create))
        patch.setattr(staging, "_publish_local", watched(staging._publish_local))
        job.run()
    after = bits(job.home)
    assert len(left) >= 10
    for again in map(Job, left):
        again.configure(export=EXPORTS)
        assert bits(again.home) in (before, after)
        again.run()
        assert (bits(again.home), again.ids, again.live) == (after, job.ids, 2)
        assert (again.folder / "codes.csv").read_bytes() == (job.folder / "codes.csv").read_bytes()
        assert (again.home / "reports/000002.json").exists()


def test_a_run_killed_in_training_goes_on_from_its_checkpoint(job, tmp_path):
    settings = {"epochs": 15, "log": "steps.jsonl"}
    job.add("second", planted.records(300, seed=1))
    twin = Job(shutil.copytree(job.folder, tmp_path / "twin"))
    twin.configure(train=settings)
    job.configure(train=settings | {"checkpoint_every": 0})
    with contextlib.closing(Processes(tmp_path)) as processes:
        run = processes.start(*halting(6), "run", job.file)
        wait_for(lambda: has_halted(run), "the run to halt")
    assert list(job.home.glob("round.checkpoint/0*[5-8]"))
    job.configure(train=settings)
    assert job.live == 1
    assert (job.run()["live"], twin.run()["live"]) == (2, 2)
    assert bits(job.home) == bits(twin.home)
    assert (job.folder / "steps.jsonl").read_text().count('"step": 1,') == 1
    assert not (job.home / "round.checkpoint").exists()


def test_a_hold_back_that_a_dying_run_could_not_report_is_reported_once(job, cli, monkeypatch):
    def die(*arguments):
        raise KeyboardInterrupt

    job.configure(train={"rate": 1e4})
    job.add("second", planted.records(500, seed=1))
    with monkeypatch.context() as patch:
        patch.setattr("dharm.jobs.exports.refresh", die)
        assert cli("run", job.file).status == 1
    assert [cli("run", job.file).status for _ in range(2)] == [3, 0]
    assert len(dharm.versions(job.home)) == 2


def test_a_second_run_leaves_the_work_to_the_first(job, cli):
    job.add("second", planted.records(300, seed=1))
    with Home.open(job.home).run_lock():
        status, _, error = cli("run", job.file)
    assert (status, "another run is at work" in error, job.live) == (0, True, 1)
    assert job.run()["live"] == 2


@pytest.mark.parametrize("overtaken_at", ["write_waiting", "amend", "write_model"])
def test_without_a_lock_the_slower_run_adds_nothing(job, monkeypatch, overtaken_at):
    owner = ledger if overtaken_at == "write_model" else intake
    real = getattr(owner, overtaken_at)

    def after_a_rival(*arguments):
        monkeypatch.setattr(owner, overtaken_at, real)
        assert job.run()["outcome"] == "promoted"
        return real(*arguments)

    monkeypatch.setattr("dharm.store.home.lock", lambda *_: True)
    monkeypatch.setattr(owner, overtaken_at, after_a_rival)
    job.add("second", planted.records(300, seed=1))
    assert job.run()["outcome"] == "nothing new"
    assert len(job.ids) == 1800
    assert len(dharm.versions(job.home)) == len(dharm.batches(job.home)) == 2


def test_a_rollback_during_training_is_respected(job, monkeypatch):
    job.take("second", planted.records(300, seed=1))
    real = ledger.write_model
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "write_model", lambda *a: (dharm.rollback(job.home), real(*a)))
        assert job.take("third", planted.records(300, seed=2))["outcome"] == "held back"
    assert (job.live, job.run()["version"]["parent"]) == (1, 1)


def test_workers_give_the_same_version(job, tmp_path):
    job.add("second", planted.records(900, seed=1) + foreign(50))
    dharm.delete(job.home, ["d0-3", "d0-700"])
    twin = Job(shutil.copytree(job.folder, tmp_path / "twin"))
    assert job.run(workers=2)["changes"] == twin.run()["changes"]
    assert bits(job.home) == bits(twin.home)


def test_a_damaged_ledger_and_a_newer_home_are_refused(job, cli):
    root = job.home / "zarr.json"
    newest = max((job.home / "ledger").iterdir())
    newest.write_text(newest.read_text().replace('"promoted": [1]', '"promoted": [2]'))
    assert "is damaged" in cli("topics", job.home).err
    root.write_text(root.read_text().replace('"format": 2', '"format": 99'))
    assert all("upgrade dharm" in cli(*c).err for c in (("run", job.file), ("topics", job.home)))
