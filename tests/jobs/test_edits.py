"""An edit of a home is a version, and its later versions keep the edit."""

import shutil
from pathlib import Path

import pytest

import dharm
from dharm.store.home import Home
from tests import planted
from tests.jobs.rounds import Job, foreign


def subjects(model):
    """For each id, the planted topics that its words are of."""
    return {
        topic["id"]: {planted.topic_of(w) if w in planted.WORDS else "new" for w in topic["words"]}
        for topic in dharm.topics(model)
    }


def names(model):
    return {topic["id"]: topic["name"] for topic in dharm.topics(model) if "name" in topic}


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    job.take("first", planted.records(900))
    return job


def test_an_edit_is_a_live_version_that_a_rollback_undoes(cli, job):
    dharm.name(job.home, 4, "Four")
    before = dharm.topics(job.home)
    assert cli("edit", job.home, "--merge", "1,Four", "--hide", 0).status == 0
    assert (job.live, list(subjects(job.home)), names(job.home)) == (2, [1, 2, 3, 5], {1: "Four"})
    assert [topic["id"] for topic in dharm.compare(job.home)["vanished"]] == [0, 4]
    assert job.run()["outcome"] == "nothing new"
    assert dharm.rollback(job.home) == 1
    assert dharm.topics(job.home) == before
    assert (job.run()["outcome"], job.states) == ("nothing new", ["in"])


def test_edits_survive_warm_rounds_new_themes_and_fresh_fits(job):
    dharm.edit(job.home, merge=[1, 4], hide=0, split=2)
    dharm.name(job.home, 1, "Both")
    dharm.name(job.home, 5, "Five")
    meant = subjects(job.home)
    assert list(meant) == [1, 2, 3, 5, 6]
    assert job.take("second", planted.records(300, seed=2))["outcome"] == "promoted"
    assert subjects(job.home) == meant
    assert job.take("third", [*planted.records(300, seed=3), *foreign(90)])["outcome"] == "promoted"
    meant |= {7: {"new"}}
    assert subjects(job.home) == meant
    job.configure(retrain={"tolerance": 1})  # So small a corpus is judged by chance.
    assert job.run(refit=True)["outcome"] == "promoted"
    assert subjects(job.home) == meant
    assert names(job.home) == {1: "Both", 5: "Five"}


def test_with_another_output_the_home_stays_as_it_is(job):
    before = job.files()
    dharm.edit(job.home, output=job.folder / "copy", topics=8)
    assert (len(dharm.topics(job.folder / "copy")), job.files()) == (8, before)


def test_a_split_quotes_no_deleted_document(job):
    dharm.delete(job.home, job.ids[1:])
    examples = dharm.edit(job.home, split=0)._fitted().examples
    assert {one["id"] for some in examples for one in some} <= set(job.ids)


def test_a_home_is_not_edited_during_a_run(job):
    with Home.open(job.home).run_lock(), pytest.raises(dharm.DharmError, match="a run is at work"):
        dharm.edit(job.home, hide=0)
    assert job.live == 1


def test_a_released_home_gets_an_edited_version(tmp_path):
    home = shutil.copytree(Path(__file__).parents[1] / "fixtures/home-v1", tmp_path / "home")
    before = dharm.topics(home)
    dharm.edit(home, split=0)
    assert len(dharm.topics(home)) == len(before) + 1
    dharm.rollback(home)
    assert dharm.topics(home) == before
