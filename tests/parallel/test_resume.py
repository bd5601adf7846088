"""Whatever happens to the driver, `--resume` ends in the same bits as an undisturbed run."""

import json
import logging
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import dharm
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from dharm.training import data as training_data
from dharm.training.progress import Progress
from tests import planted
from tests.parallel.processes import OPTIONS, bits, wait_for


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def resumed_from(counts, model, **placement):
    log = model.with_name("resumed.jsonl")
    dharm.train(counts, model, resume=True, log=log, **OPTIONS, **placement)
    events = map(json.loads, log.read_text().splitlines())
    return next(event["step"] for event in events if event["event"] == "started")


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGTERM, 2), (signal.SIGINT, 1)])
def test_a_signal_saves_a_checkpoint_and_leaves_no_process(
    counts, undisturbed, processes, number, workers
):
    run = processes.train(counts, "--workers", workers)
    with run.paused():
        children = psutil.Process(run.process.pid).children(recursive=True)
        run.process.send_signal(number)
    status, errors = run.finish()
    assert status == 1
    assert "--resume goes on from there" in errors
    assert len(children) == workers
    assert all(map(is_gone, children))
    assert not run.model.exists()
    assert resumed_from(counts, run.model) >= run.steps()[-1]["step"]
    assert bits(run.model) == undisturbed
    assert not list(processes.folder.glob("*model.*"))


def test_a_driver_killed_in_mid_checkpoint(counts, undisturbed, processes):
    run = processes.train(counts, "--workers", 1, "--checkpoint-every", 0, halts=["checkpoint"])
    with run.paused():
        children = psutil.Process(run.process.pid).children()
        run.process.kill()
    assert list(processes.folder.glob("model.checkpoint/.*/new/*/state/table"))
    wait_for(lambda: all(map(is_gone, children)), "the orphaned worker to leave")
    assert resumed_from(counts, run.model, workers=2) == 2
    assert bits(run.model) == undisturbed


def test_a_killed_scheduler(counts, undisturbed, processes):
    scheduler = processes.scheduler()
    processes.worker()
    run = processes.train(counts, "--scheduler", processes.scheduler_file)
    with run.paused():
        scheduler.kill()
        processes.started[1].wait(60)  # A worker does not outlive its scheduler.
    status, errors = run.finish()
    assert status == 1
    assert "scheduler" in errors
    assert resumed_from(counts, run.model) >= 5
    assert bits(run.model) == undisturbed


def test_a_scheduler_lost_in_mid_send_leaves_no_traceback(processes, client, caplog, monkeypatch):
    async def cut_off(stream):
        stream.send({"op": "heartbeat-client"})
        stream.comm.abort()
        await stream.stopped.wait()

    def tracebacks(level):
        caplog.clear()
        caplog.set_level(level, "distributed")
        with connect(Placement(scheduler=str(processes.scheduler_file)), 0) as cluster:
            cluster.run(cut_off(cluster.client.scheduler_comm))
            logging.getLogger("distributed.core").warning("from the program's own scheduler")
        assert "own scheduler" in caplog.text
        return [record for record in caplog.records if record.exc_info]

    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    assert not tracebacks(logging.INFO)
    assert tracebacks(logging.DEBUG)


def interrupt_at(monkeypatch, number):
    def after(self, step, *others, plain=Progress.after):
        if step == number:
            monkeypatch.undo()
            raise KeyboardInterrupt
        return plain(self, step, *others)

    monkeypatch.setattr(Progress, "after", after)


@pytest.fixture
def stopped(counts, tmp_path, monkeypatch):
    interrupt_at(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        dharm.train(counts, tmp_path / "model", **OPTIONS)
    return tmp_path / "model"


def test_rows_that_lag_behind_are_saved_as_they_stand(tmp_path, monkeypatch):
    matrix = planted.counts(200, length=5)[0]
    options = {"topics": 3, "batch": 4, "candidates": 4, "epochs": 2, "potentials": "learned"}
    interrupt_at(monkeypatch, 41)
    with pytest.raises(KeyboardInterrupt):
        dharm.train(matrix, tmp_path / "model", **options)
    resumed = dharm.train(matrix, tmp_path / "model", resume=True, **options)
    assert bits(resumed) == bits(dharm.train(matrix, **options))


def test_with_no_checkpoint_it_starts_afresh_and_once_done_does_nothing(
    counts, undisturbed, tmp_path
):
    assert resumed_from(counts, tmp_path / "model") == 0
    written = (tmp_path / "model/zarr.json").stat().st_mtime_ns
    assert bits(dharm.train(counts, tmp_path / "model", resume=True, **OPTIONS)) == undisturbed
    assert (tmp_path / "model/zarr.json").stat().st_mtime_ns == written
    with pytest.raises(dharm.InputError, match="holds a model made with the default --seed"):
        dharm.train(counts, tmp_path / "model", resume=True, seed=1, **OPTIONS)


def test_other_settings_or_data_are_refused_and_the_checkpoint_is_kept(counts, corpus, stopped):
    with pytest.raises(dharm.InputError, match="was made with --topics 6"):
        dharm.train(counts, stopped, resume=True, **{**OPTIONS, "topics": 7})
    with pytest.raises(dharm.InputError, match="was made with other data"):
        dharm.train(corpus, stopped, resume=True, **OPTIONS)
    with pytest.raises(dharm.InputError, match="unfinished run, at step 7; pass --resume"):
        dharm.train(counts, stopped, **OPTIONS)
    moved = shutil.copytree(counts, stopped.with_name("moved"))
    assert resumed_from(moved, stopped) == 7


def test_a_checkpoint_with_its_words_in_other_rows_is_refused(counts, stopped, monkeypatch):
    def reversed_terms(corpus, counted, settings, plain=training_data.choose_states):
        features, layout = plain(corpus, counted, settings)
        (lexicon,) = features.lexicons
        return replace(features, lexicons=(replace(lexicon, terms=lexicon.terms[::-1]),)), layout

    monkeypatch.setattr(training_data, "choose_states", reversed_terms)
    with pytest.raises(dharm.InputError, match="keeps other words"):
        dharm.train(counts, stopped, resume=True, **OPTIONS)


def test_a_finished_run_leaves_the_checkpoint_of_its_successor(tmp_path, monkeypatch):
    texts, model = planted.write(tmp_path / "a.jsonl", planted.records(300)), tmp_path / "model"
    dharm.train(texts, model, topics=2)
    interrupt_at(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        dharm.train(texts, model, topics=3, overwrite=True)
    dharm.train(texts, model, topics=2, resume=True)
    assert {path.name for path in tmp_path.iterdir()} == {"a.jsonl", "model", "model.checkpoint"}


def test_steps_outlive_a_failure_of_the_readout(counts, undisturbed, tmp_path, monkeypatch):
    def exhausted(*arguments):
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("dharm.training.start.read_topics", exhausted)
        dharm.train(counts, tmp_path / "model", **OPTIONS)
    assert resumed_from(counts, tmp_path / "model") == 2 * OPTIONS["epochs"]
    assert bits(tmp_path / "model") == undisturbed


def test_a_damaged_checkpoint_is_refused(counts, stopped):
    next(stopped.parent.glob("model.checkpoint/*/state/velocity/c/*/*")).unlink()
    with pytest.raises(dharm.InputError, match=r"damaged \(array velocity.*--overwrite"):
        dharm.train(counts, stopped, resume=True, **OPTIONS)
    dharm.train(counts, stopped, overwrite=True, topics=2)
    assert [path.name for path in stopped.parent.iterdir()] == ["model"]


def test_a_folder_in_the_checkpoints_place_is_left_alone(counts, tmp_path):
    notes = tmp_path / "model.checkpoint/2024/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(dharm.InputError, match="holds 2024"):
        dharm.train(counts, tmp_path / "model", overwrite=True)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("options", [[], ["--checkpoint-every", 0]], ids=["model", "checkpoint"])
def test_a_full_disk_is_a_clear_error(cli, counts, tmp_path, options):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        status, _, errors = cli("train", counts, "-o", tmp_path / "model", *options)
        left = [path for path in Path(tmp_path).rglob("*") if path.is_file()]
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
    assert (status, left) == (1, [])
    assert "the disk is full" in errors


def test_the_log_records_each_step_and_splits_the_time(cli, counts, tmp_path):
    log = tmp_path / "log.jsonl"
    _, _, errors = cli("train", counts, "-o", tmp_path / "model", "--log", log, "--workers", 1)
    *_, end = events = [json.loads(line) for line in log.read_text().splitlines()]
    steps = [event for event in events if event["event"] == "step"]
    assert [step["step"] for step in steps] == list(range(1, len(steps) + 1))
    assert len(steps) == dharm.info(tmp_path / "model")["training"]["steps"]
    assert steps[-1]["gain"] > 0
    parts = [end[name] for name in ("compute", "traffic", "storage")]
    assert min(parts) > 0
    assert sum(parts) == pytest.approx(end["seconds"], rel=0.05)
    assert "compute" in errors.splitlines()[-1]
    assert "\r" not in errors
