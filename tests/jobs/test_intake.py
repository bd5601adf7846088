"""What a round does with each kind of file, and with ids that it has seen."""

import json
import os
import shutil
import time

import pytest

import dharm
from tests import planted
from tests.jobs import rounds


def test_with_nothing_new_nothing_changes(job, cli):
    before, first = job.files(), job.folder / "incoming/first.jsonl"
    assert cli("run", job.file).status == 0
    os.utime(first)
    shutil.copy(first, first.with_name("again.jsonl"))
    first.with_name("blank.jsonl").touch()
    assert job.run()["outcome"] == "nothing new"
    assert job.files() == before


def test_no_input_yet_is_no_error_but_a_missing_folder_is(empty, cli):
    assert empty.run()["outcome"] == "nothing new"
    assert "no promoted version" in cli("topics", empty.home).err
    empty.configure(inputs="incomming/*.jsonl")
    status, _, error = cli("run", empty.file)
    assert (status, "no folder" in error) == (2, True)


def test_a_delta_table_is_refused_by_name(empty, cli):
    empty.add("part-00000", planted.records(10))
    (log := empty.folder / "incoming/_delta_log").mkdir()
    (log / "0.json").write_text("{}")
    status, _, error = cli("run", empty.file)
    assert (status, "Delta format" in error) == (2, True)


def test_sparks_unfinished_parts_are_not_read_even_beside_a_damaged_file(empty):
    (empty.folder / "incoming/_temporary").mkdir()
    empty.add("_temporary/part-00001", planted.records(7, seed=1))
    empty.add("part-00000", planted.records(10))
    (empty.folder / "incoming/part-00002.csv").write_bytes(b"\0\1\2" * 9)
    empty.admit()
    assert len(empty.ids) == 10


def test_a_dry_run_says_what_would_happen(job, cli, tmp_path):
    job.add("second", planted.records(100, seed=1))
    job.add("first", planted.records(1501))
    before = job.files()
    status, out, _ = cli("run", job.file, "--dry-run")
    assert (status, job.files()) == (0, before)
    assert "incoming/second.jsonl" in out
    files = {one["file"]: one["changed"] for one in job.run(dry_run=True)["files"]}
    assert files == {"incoming/first.jsonl": True, "incoming/second.jsonl": False}
    new = rounds.Job(tmp_path)
    new.add("first", planted.records(10))
    assert new.run(dry_run=True)["trains"]
    assert not new.home.exists()


@pytest.mark.parametrize("keys", [("id", "text"), ("text",)])
def test_a_file_that_grows_adds_only_its_new_documents(job, keys):
    rows = [{key: row[key] for key in keys} for row in planted.records(300, seed=1)]
    job.take("log", rows[::2])
    result = job.take("log", rows[::2] + rows[1::2])
    assert result["version"]["data"] == result["version"]["data"] | {"added": 150, "removed": 0}
    assert len(set(job.ids)) == len(job.ids) == dharm.info(job.home / "corpus")["documents"] == 1800


def test_a_later_document_replaces_one_with_its_id_and_no_shard_is_rewritten(job):
    shards, rows = job.files("corpus/shards"), planted.records(100, seed=1)
    rows[1]["id"] = "d0-7"
    data = job.take("second", rows)["version"]["data"]
    assert (data["added"], data["removed"], job.ids.count("d0-7")) == (100, 1, 1)
    assert dharm.search(job.home, job.home, rows[1]["text"], top=1)[0]["id"] == "d0-7"
    assert shards.items() <= job.files("corpus/shards").items()


def test_repeats_can_be_kept(job):
    job.configure(retrain={"repeats": "keep"})
    job.take("second", [{**row, "id": "d0-7"} for row in planted.records(20, seed=1)])
    assert job.ids.count("d0-7") == 21


def test_a_file_that_is_being_written_waits(job):
    rows = planted.records(100, seed=1)
    planted.write(job.folder / "incoming/second.jsonl.part", rows)
    with (job.folder / "incoming/third.jsonl").open("w") as file:
        print(json.dumps(rows[0]), file=file, flush=True)
        result = job.run()
        assert (result["outcome"], result["unfinished"]) == (
            "nothing new",
            ["incoming/third.jsonl"],
        )
    job.configure(retrain={"settle": 60})
    assert job.run()["unfinished"] == ["incoming/third.jsonl"]
    os.utime(file.name, (time.time() - 61,) * 2)
    assert job.run()["version"]["data"]["added"] == 1


def test_an_unreadable_file_holds_no_other_up_and_is_read_once_mended(job, cli):
    rows = planted.records(100, seed=2)
    job.add("good", planted.records(100, seed=1))
    broken = job.add("broken", rows)
    broken.write_bytes(broken.read_bytes()[:-50])
    (job.folder / "incoming/no-rows.csv").write_text("id,text\n")
    status, _, error = cli("run", job.file)
    assert (status, "broken.jsonl, line 100" in error, job.live) == (2, True, 2)
    job.add("broken", rows)
    assert cli("run", job.file).status == 0
    assert len(job.ids) == 1700


def test_a_mistake_in_the_job_is_not_blamed_on_a_file(empty):
    empty.configure(ingest={"vocab": "words.txt"})
    (empty.folder / "words.txt").write_text("\n".join(planted.WORDS))
    empty.take("first", planted.records(50))
    empty.add("second", planted.records(50, seed=1))
    with pytest.raises(dharm.InputError, match="no scheduler file"):
        empty.run(scheduler=str(empty.folder / "missing.json"))
    (empty.folder / "words.txt").write_text("\n".join([*planted.WORDS, "another"]))
    with pytest.raises(dharm.InputError, match=r"^\[ingest\] vocab .* is not the list"):
        empty.run()
    empty.configure()
    assert empty.run()["version"]["data"]["added"] == 50


def test_messages_about_input_name_keys_and_not_flags(empty):
    (unread,) = empty.take("only--digits", [{"text": "123"}])["unreadable"]
    assert "only--digits.jsonl" in unread["error"]
    assert "[ingest] stop_words" in unread["error"]


def test_text_files_are_documents_with_their_paths_as_ids(empty):
    for k, row in enumerate(planted.records(60)):
        path = empty.folder / f"incoming/{k % 2}/{k // 2}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(row["text"])
    empty.configure(inputs=["incoming/0/*.txt", "incoming/1/*.txt"])
    empty.run()
    (empty.folder / "incoming/1/5.txt").write_text("zzaa zzab")
    assert empty.run()["version"]["data"]["removed"] == 1
    assert (len(empty.ids), empty.ids[-1]) == (60, "1/5.txt")


@pytest.mark.parametrize("garbage", [rounds.noise, rounds.shuffled, rounds.copies])
def test_garbage_is_set_aside_and_the_next_round_is_unharmed(job, cli, garbage):
    job.add("garbage", garbage(600))
    status, out, _ = cli("run", job.file)
    assert (status, job.live, "incoming/garbage.jsonl" in out) == (3, 1, True)
    result = job.take("second", planted.records(300, seed=1))
    assert (result["outcome"], len(job.ids)) == ("promoted", 1800)
    assert [batch["batch"] for batch in result["aside"]] == [1]
    assert cli("drop", job.home, 1).status == 0
    assert job.run() == job.run() | {"outcome": "nothing new", "aside": []}


def test_an_accepted_batch_comes_in_and_a_dropped_one_goes_out(job, cli):
    assert job.take("foreign", rounds.foreign(300))["outcome"] == "set aside"
    assert "aside" in cli("batches", job.home).out
    assert cli("accept", job.home, 1).status == 0
    assert job.run()["outcome"] == "promoted"
    assert "foreign" in rounds.meanings(job.home)
    dharm.drop(job.home, 1)
    assert job.run()["version"]["data"]["removed"] == 300
    assert not set(rounds.FOREIGN) & set(dharm.load(job.home).vocabulary_)
    assert cli("accept", job.home, 9).status == 2


def test_deleted_documents_are_gone_from_everything_and_stay_gone(job, cli, tmp_path):
    job.configure(export={"codes": "codes.csv", "index": True})
    job.run()
    example = dharm.load(job.home)._model.examples[0][0]["id"]
    (tmp_path / "ids.txt").write_text("d0-1\nd0-2\nnobody\n")
    status, _, error = cli("delete", job.home, example, "--ids", tmp_path / "ids.txt")
    assert (status, "'nobody'" in error) == (0, True)
    gone = {example, "d0-1", "d0-2"}
    assert not gone & {hit["id"] for hit in dharm.search(job.home, job.home, "zzaa", top=1500)}
    result = job.take("first", planted.records(1500) + planted.records(1, seed=1))
    assert (result["version"]["data"]["added"], result["version"]["data"]["removed"]) == (1, 3)
    assert not gone & set(job.ids)
    assert '"d0-1"' not in (job.folder / "codes.csv").read_text()
    assert example not in [one["id"] for one in dharm.load(job.home)._model.examples[0]]
    assert cli("delete", job.home, "d0-1").status == 2


def test_dropping_a_batch_undoes_what_it_did_to_others_but_not_a_deletion(job):
    good, original = planted.records(100, seed=1), job.ids
    job.take("mixed", [*good, {"id": "d0-5", "text": "zzaa"}, *rounds.noise(20)])
    dharm.delete(job.home, "d1-0")
    job.take("mixed", good)
    dharm.drop(job.home, 1)
    assert job.ids == original + [row["id"] for row in good[1:]]


def test_a_file_loses_nothing_to_one_that_is_set_aside(job):
    good = planted.records(100, seed=1)
    job.add("bad", good[:50] + rounds.noise(200))
    assert [batch["state"] for batch in job.take("good", good)["batches"]] == ["aside", "in"]
    assert len(job.ids) == 1600


def test_small_files_of_garbage_are_judged_together(job):
    for k in range(5):
        job.add(str(k), rounds.noise(45)[k::5])
    assert job.run()["outcome"] == "set aside"


def test_a_tiny_first_round_bars_nothing(empty):
    empty.take("trial", planted.records(3))
    assert empty.take("real", planted.records(500, seed=1))["outcome"] == "promoted"


def test_a_readme_stays_out_when_the_tables_have_gone_and_so_does_an_append(job, cli, new_texts):
    (job.folder / "incoming/README.txt").write_text("Put the exports here.")
    (job.folder / "incoming/first.jsonl").unlink()
    assert job.run()["outcome"] == "nothing new"
    assert "belongs to a job" in cli("ingest", new_texts, "-o", job.home, "--append").err


def test_an_archive_is_taken_in(empty):
    path = planted.write(empty.folder / "first.jsonl", planted.records(300))
    shutil.make_archive(str(empty.folder / "incoming/first"), "zip", empty.folder, path.name)
    empty.configure(inputs="incoming")
    assert [batch["documents"] for batch in empty.run()["batches"]] == [300]
