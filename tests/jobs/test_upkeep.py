"""Years of rounds: erasure, retention, expiry, a flat cost, and what an operator sees."""

import dataclasses
import json
import shutil
import time

import numpy as np
import pyarrow as pa
import pytest
from prometheus_client.parser import text_string_to_metric_families

import dharm
from dharm import tuning
from dharm.corpus import repeats
from dharm.store import archive, home
from dharm.store.corpus import open_corpus
from dharm.training.warm.running_counts import read_term_counts
from tests import planted
from tests.jobs import rounds
from tests.jobs.rounds import Job
from tests.store.disks import failing_after, files_of, holding, moments, restore
from tests.test_fixtures import FIXTURES

QUICK = {"topics": 3, "epochs": 1, "units": 6}
TRACES = ("secret-id", "Secret", "quokka", "wombat")


def indexed_stems(home):
    tables = (pa.ipc.open_stream(path.read_bytes()) for path in home.glob("index/*/*/words-*"))
    return [stem for table in tables for stem in table.read_all()["stem"].to_pylist()]


def with_secret(folder, home="home"):
    """A job whose every kind of file holds something of the document `secret-id`."""
    job, rows = Job(folder, home), planted.records(90)
    tables = {
        "ingest": {"tags": "authors", "stem": True},
        "export": {"report": True, "index": True},
    }
    job.configure(train=QUICK | {"min_df": 1}, **tables)
    text = " ".join([*planted.WORDS[:40], "quokkas quokkas"])
    secret = {"id": "secret-id", "title": "Secret title", "text": text, "authors": ["Ann Secret"]}
    job.take("first", [*rows, secret])
    job.take("second", [*planted.records(20, seed=1), secret | {"text": f"{text} wombat"}])
    return job, secret


@pytest.fixture(scope="module")
def _secret(tmp_path_factory):
    return with_secret(tmp_path_factory.mktemp("secret"))


@pytest.fixture
def secretive(_secret, tmp_path):
    job = Job(shutil.copytree(_secret[0].folder, tmp_path / "job"))
    shutil.copy(_secret[0].file, job.file)
    return job, _secret[1]


@pytest.mark.parametrize("by", ["round", "compact"])
def test_nothing_of_a_deleted_document_stays_in_the_home(secretive, by):
    job, secret = secretive
    assert job.take("aside", [*rounds.copies(30), secret])["outcome"] == "set aside"
    places = {name.split("/")[0] for name in holding(job.home, *TRACES)}
    assert places >= {"corpus", "versions", "reports", "index"}
    assert "quokka" in " ".join(indexed_stems(job.home))
    dharm.delete(job.home, "secret-id")
    hits = dharm.search(job.home, planted.WORDS[0], top=999)
    shown, codes = job.shown, dharm.transform(job.home / "versions/000001", job.home)
    job.run() if by == "round" else dharm.compact(job.home)
    assert (holding(job.home, *TRACES), job.shown) == ([], shown)
    np.testing.assert_array_equal(dharm.transform(job.home / "versions/000001", job.home), codes)
    assert (job.home / f"reports/{job.live:06d}.html").exists()
    stems = indexed_stems(job.home)
    assert planted.WORDS[0] in stems and "quokka" not in " ".join(stems)
    assert by == "round" or dharm.search(job.home, planted.WORDS[0], top=999) == hits

    job.take(
        "again", [secret, secret | {"id": "other", "title": "", "text": "zzaa", "authors": []}]
    )
    assert (holding(job.home, *TRACES), job.ids[-1]) == ([], "other")
    while job.live > 1:
        dharm.rollback(job.home)
    result = job.take("later", planted.records(30, seed=2))
    assert (result["outcome"], result["version"]["data"]["removed"]) == ("promoted", 1)
    assert (holding(job.home, *TRACES), len(job.ids)) == ([], 120)
    assert_counts_are_exact(job)


def assert_counts_are_exact(job):
    counts = read_term_counts(str(job.home / f"versions/{job.live:06d}"))
    corpus = open_corpus(job.home)
    assert (counts.documents, len(counts.fields["text"].terms)) == (corpus.documents, corpus.words)
    assert counts.fields["text"].documents.sum() == corpus.entries


@pytest.mark.parametrize("where", ["local", "seaweed"])
def test_an_erasure_that_is_killed_is_finished_by_the_next(secretive, bucket_on, where):
    job, _ = secretive
    dharm.delete(job.home, "secret-id")
    shown, files = job.shown, files_of(job.home)
    place = str(job.home) if where == "local" else bucket_on(where)
    with failing_after(10_000, job.home) as tried:
        dharm.compact(job.home)
    # On S3, that is while the first version's earlier content is being removed.
    for changes in moments(tried, 2) if where == "local" else [70]:
        restore(place, files)
        with failing_after(changes, place):
            dharm.compact(place)
        assert all(dharm.topics(version["path"]) for version in dharm.versions(place))
        dharm.compact(place)
        assert holding(place, *TRACES) == []
        assert read_term_counts(f"{place}/versions/000002").documents == len(shown)
        assert open_corpus(place).documents == len(shown)


def test_the_name_of_a_text_file_is_erased_and_the_file_is_not_read_again(empty):
    empty.configure(train=QUICK)
    for k, row in enumerate(planted.records(30)):
        (empty.folder / f"incoming/{'Secret' if k == 4 else k}.txt").write_text(row["text"])
    empty.run()
    dharm.delete(empty.home, "Secret.txt")
    empty.run()
    assert holding(empty.home, "Secret") == []
    assert (empty.run()["outcome"], len(empty.states), len(empty.ids)) == ("nothing new", 1, 29)


def test_a_text_without_an_id_stays_out_when_its_words_have_left_the_tokeniser(empty):
    empty.configure(train=QUICK, ingest={"stem": True})
    secret = {"text": "zzaa quokkas"}
    empty.take("first", [secret, *({"text": row["text"]} for row in planted.records(40))])
    dharm.delete(empty.home, "0")
    dharm.compact(empty.home)
    empty.take("again", [secret])
    assert (holding(empty.home, "quokka"), len(empty.ids)) == ([], 40)


def test_a_replaced_text_goes_once_no_kept_version_has_it(empty):
    rows = planted.records(60)
    empty.configure(train=QUICK, retrain={"keep": 2})
    empty.take("first", [rows[0] | {"title": "Draft"}, *rows[1:]])
    empty.take("second", [rows[0] | {"title": "Final"}])
    dharm.compact(empty.home)
    dharm.rollback(empty.home)
    assert empty.shown[0] == ("d0-0", "Draft")
    dharm.promote(empty.home, 2)
    empty.take("third", planted.records(5, seed=1))
    assert dharm.compact(empty.home)["rows"] == [66, 65]
    assert (holding(empty.home / "corpus", "Draft"), empty.run()["outcome"]) == ([], "nothing new")
    empty.take("first", [rows[0] | {"title": "Draft"}, *rows[1:], *planted.records(1, seed=2)])
    assert dict(empty.shown)["d0-0"] == "Final"  # That file has merely gone on holding the draft.
    empty.take("back", [rows[0] | {"title": "Draft"}])
    assert dict(empty.shown)["d0-0"] == "Draft"
    assert_counts_are_exact(empty)


def test_the_record_does_not_grow_with_a_file_that_comes_whole_again_and_again(empty, monkeypatch):
    monkeypatch.setattr(repeats, "HOLDERS", 1)
    empty.configure(train=QUICK, retrain={"keep": 1})
    rows = planted.records(60)
    for count in range(53, 60):
        assert empty.take("dump", rows[:count])["version"]["data"]["documents"] == count
        dharm.compact(empty.home)
    assert sum(page.rows for page in open_corpus(empty.home).record) < 5 * 60
    assert empty.ids == [row["id"] for row in rows[:59]]


def test_many_rounds_keep_a_home_small_and_its_history_whole(empty, cli, monkeypatch):
    for owner, name, value in [
        (archive, "LISTED", 2),
        (archive, "PAGE_FILES", 6),
        (home, "HISTORY_PAGE", 2),
    ]:
        monkeypatch.setattr(owner, name, value)
    monkeypatch.setattr("dharm.store.numbered.KEPT", 3)
    monkeypatch.setattr("dharm.corpus.compaction.FAN_IN", 3)
    empty.configure(train=QUICK, retrain={"keep": 2}, export={"index": True})
    empty.take("00", first := planted.records(80))
    assert cli("pin", empty.home, 1).status == 0
    costs = []
    for number in range(1, 14):
        empty.add(f"{number:02d}", planted.records(12, seed=number))
        with rounds.watching_files(empty.home) as touched:
            assert empty.run()["outcome"] == "promoted"
        costs.append([touched["Files read"], touched["Files written"], touched["Names listed"]])
    assert (np.mean(costs[-4:], axis=0) < 1.3 * np.mean(costs[4:8], axis=0)).all()
    corpus, ledger = open_corpus(empty.home), home.Home.open(empty.home).ledger()
    assert max(map(len, (corpus.stored, corpus.record, corpus.batches.listed, ledger.versions))) < 7
    versions = dharm.versions(empty.home)
    assert [one["version"] for one in versions] == list(range(1, 15))
    assert [one["version"] for one in versions if one["path"]] == [1, 13, 14]
    assert [batch["files"] for batch in dharm.batches(empty.home)][5] == ["incoming/05.jsonl"]
    assert "it has been pruned" in cli("promote", empty.home, 3).err

    # The inbox, repeats, corrections and verdicts all reach into what has been filed away.
    (empty.folder / "incoming/03.jsonl").rename(empty.folder / "incoming/renamed.jsonl")
    assert empty.run()["outcome"] == "nothing new"
    data = empty.take("00", [first[0] | {"title": "Mended"}, *first[1:]])["version"]["data"]
    assert (data["added"], data["removed"], empty.shown[-1]) == (1, 1, ("d0-0", "Mended"))
    dharm.drop(empty.home, 4)
    assert empty.run()["version"]["data"]["removed"] == 12
    assert_counts_are_exact(empty)
    dharm.promote(empty.home, 1)
    assert empty.ids == [row["id"] for row in first]
    assert [cli("unpin", empty.home, 1).status for _ in range(2)] == [0, 2]


@pytest.mark.parametrize("passes", [True, False])
def test_now_and_then_a_round_visits_all_documents(job, monkeypatch, passes):
    small = {"renewal_rounds": 2, "renewal_share": 0.02, "least_replayed": 300}
    monkeypatch.setattr(tuning, "warm_start", dataclasses.replace(tuning.warm_start, **small))
    objections = iter([[], [] if passes else ["worse"], []])
    monkeypatch.setattr("dharm.jobs.gate.reasons", lambda _: next(objections))
    meanings, visited = rounds.meanings(job.home), []
    for seed in (1, 2):
        assert job.take(str(seed), planted.records(20, seed))["outcome"] == "promoted"
        visited.append(dharm.info(job.home)["training"]["visited"] > 1400)
    assert (visited, rounds.meanings(job.home)) == ([False, passes], meanings)
    assert dharm.info(job.home)["training"]["since_renewal"] == [0, 0]


def test_documents_expire_unless_they_are_delivered_again(empty, cli, monkeypatch):
    start, old = (
        time.time(),
        [row | {"title": f"Old {k}."} for k, row in enumerate(planted.records(60))],
    )

    def on_day(day, name, rows):
        monkeypatch.setattr(time, "time", lambda: start + day * 86_400)
        return empty.take(name, rows)

    empty.configure(train=QUICK, retrain={"expire": "30d"})
    on_day(0, "log", old)
    dharm.pin(empty.home, 1)
    on_day(20, "again", old[:1])
    on_day(25, "log", old + planted.records(60, seed=1))
    result = on_day(40, "new", planted.records(20, seed=2))
    assert (result["version"]["data"]["removed"], empty.ids[:2]) == (59, ["d0-0", "d1-0"])
    assert not holding(empty.home, *(row["title"] for row in old[1:]))
    assert_counts_are_exact(empty)
    assert (dharm.rollback(empty.home), len(empty.ids)) == (2, 61)
    on_day(100, "nothing", [])
    assert (empty.ids, holding(empty.home, "Old 0.")) == ([], [])
    assert "has expired" in cli("accept", empty.home, 3).err
    assert on_day(101, "anew", old)["outcome"] == "promoted"
    assert len(empty.ids) == 60


@pytest.mark.parametrize("keys", [{"retrain": {"expire": 30}}, {"export": {"metrics": "m.txt"}}])
def test_a_wrong_key_is_refused(empty, cli, keys):
    empty.configure(**keys)
    status, _, error = cli("run", empty.file)
    assert (status, f"[{next(iter(keys))}] " in error) == (2, True)


def test_each_round_leaves_a_line_and_its_metrics(job, monkeypatch):
    def metrics():
        families = text_string_to_metric_families((job.folder / "out/job.prom").read_text())
        samples = (sample for family in families for sample in family.samples)
        return {sample.labels.get("outcome", sample.name): sample.value for sample in samples}

    job.configure(export={"metrics": "out/job.prom"})
    job.take("second", planted.records(100, seed=1))
    assert (metrics()["dharm_documents"], metrics()["promoted"]) == (1600, 1)
    job.run()
    monkeypatch.setattr("dharm.jobs.exports.refresh", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        job.run()
    assert (metrics()["failed"], metrics()["promoted"]) == (1, 0)
    text = "".join(path.read_text() for path in sorted(job.home.glob("rounds/*.jsonl")))
    lines = list(map(json.loads, text.splitlines()))
    assert [line["outcome"] for line in lines] == ["promoted", "promoted", "nothing new", "failed"]
    sizes = [
        sum(map(len, files_of(job.home / part).values()))
        for part in ("corpus/shards", "corpus/record", "versions/000002")
    ]
    assert lines[1]["corpus_bytes"] == pytest.approx(sum(sizes[:2]), rel=0.01)
    assert (lines[1]["model_bytes"], lines[1]["added"], lines[1]["live"]) == (sizes[2], 100, 2)
    assert 0 <= lines[1]["drift"] < 0.3


@pytest.mark.parametrize("folder", ["corpus/manifests", "ledger"])
def test_a_round_that_fails_on_a_damaged_home_says_so_to_its_operator(job, folder):
    job.configure(export={"metrics": "job.prom"})
    max((job.home / folder).iterdir()).write_text("{")
    with pytest.raises(dharm.InputError, match="damaged"):
        job.run()
    line = json.loads(max(job.home.glob("rounds/*.jsonl")).read_text().splitlines()[-1])
    assert (line["outcome"], line["documents"]) == ("failed", None)
    assert 'outcome="failed"} 1.0' in (job.folder / "job.prom").read_text()


def test_a_released_home_migrates_whole_even_if_that_is_killed(tmp_path):
    job, files = Job(tmp_path), files_of(FIXTURES / "home-v1")
    restore(job.home, files)
    before = job.shown, job.states, dharm.topics(job.home)
    with failing_after(10_000, job.home) as tried:
        dharm.compact(job.home)
    for changes in moments(tried, 2):
        restore(job.home, files)
        with failing_after(changes, job.home):
            dharm.compact(job.home)
        assert (job.shown, job.states, dharm.topics(job.home)) == before
        assert dharm.compact(job.home)["rows"][1] == 211
        assert (job.shown, job.states, dharm.topics(job.home)) == before
    job.configure(train={"topics": 3})
    dharm.accept(job.home, 1)
    assert (
        job.take("again", planted.records(200) + planted.records(5, seed=1))["version"]["afresh"]
        is False
    )
    assert "d0-3" not in job.ids


def test_a_released_home_keeps_its_versions_until_its_owner_says_how_many(tmp_path, monkeypatch):
    monkeypatch.setattr("dharm.jobs.versions.KEPT_VERSIONS", 1)
    job = Job(tmp_path)
    shutil.copytree(FIXTURES / "home-v1", job.home)
    job.configure(train={"topics": 3})
    for seed in (1, 2, 3):
        job.take(str(seed), planted.records(20, seed))
    assert [one["version"] for one in dharm.versions(job.home) if one["path"]] == [1, 4, 5]
    assert dharm.prune(job.home, keep=1) == [1]
