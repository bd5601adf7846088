"""Input, corpus, checkpoint, model and codes on SeaweedFS, with worker processes."""

import contextlib
import io
import json
import signal
import time

import numpy as np
import pytest

import dharm
from dharm.store.staging import staged
from tests import planted
from tests.cluster.machines import Machine, start_on_loopback
from tests.jobs.rounds import Job
from tests.parallel.processes import halting, has_halted


@pytest.fixture(scope="module")
def endpoint(endpoint_of):
    return endpoint_of("seaweed")


@pytest.fixture(scope="module")
def settings(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@pytest.fixture(scope="module")
def s3(endpoint, settings):
    s3fs = pytest.importorskip("s3fs")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        system = s3fs.S3FileSystem(
            endpoint_url=endpoint,
            key="dummy",
            secret="dummy",
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        system.mkdir("jobs")
        yield system


@pytest.fixture(scope="module")
def machine(settings, tmp_path_factory):
    with contextlib.closing(Machine(tmp_path_factory.mktemp("s3"), **settings)) as machine:
        yield machine


@pytest.fixture(scope="module")
def there(machine):
    return start_on_loopback(machine, 2)


@pytest.fixture(scope="module")
def corpus_url(s3, there, reference):
    s3.put_file(str(reference.texts), "jobs/texts.jsonl")
    return dharm.ingest("s3://jobs/*.jsonl", "s3://jobs/corpus", scheduler=there).location


@pytest.fixture(scope="module")
def model_url(there, corpus_url, reference):
    dharm.train(corpus_url, "s3://jobs/model", scheduler=there, **reference.settings)
    return "s3://jobs/model"


def downloaded(s3, url, folder):
    s3.get(url, str(folder / "copy"), recursive=True)
    return folder / "copy"


def test_training_gives_the_bits_of_a_local_run(s3, model_url, reference, tmp_path):
    reference.assert_same_bits(downloaded(s3, model_url, tmp_path))


def test_info_and_topics(cli, corpus_url, model_url):
    corpus, model, topics = (
        json.loads(cli(*command, "--json").out)
        for command in [("info", corpus_url), ("info", model_url), ("topics", model_url)]
    )
    assert (corpus["documents"], corpus["words"]) == (4000, len(planted.WORDS))
    assert model["topics"] == planted.TOPICS
    assert len(planted.recovered(topics)) == planted.TOPICS


def test_transform(s3, there, corpus_url, model_url, reference):
    dharm.transform(model_url, corpus_url, "s3://jobs/codes.npy", scheduler=there)
    codes = np.load(io.BytesIO(s3.cat_file("jobs/codes.npy")))
    np.testing.assert_array_equal(codes, dharm.transform(reference.model, reference.corpus))


def test_another_machine_resumes_from_the_checkpoint(
    s3, settings, machine, there, corpus_url, reference, steps_in, tmp_path
):
    job = ["train", corpus_url, "-o", "s3://jobs/resumed", *reference.options, "--resume"]
    first, second = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    driver = machine.start("python", *halting(6), *job, "--scheduler", there, "--log", first)
    driver.until(lambda: has_halted(driver.popen))
    driver.popen.send_signal(signal.SIGTERM)
    driver.popen.send_signal(signal.SIGCONT)
    assert driver.wait() == 1
    assert s3.find("jobs/resumed.checkpoint")

    with contextlib.closing(Machine(tmp_path / "other", **settings)) as other:
        other.run("dharm", *job, "--log", second)
    assert steps_in(second)[0] > steps_in(first)[-1]
    reference.assert_same_bits(downloaded(s3, "s3://jobs/resumed", tmp_path))


def test_what_killed_runs_left_goes_once_it_is_old(s3, monkeypatch):
    def replace_store():
        with staged("s3://jobs/swept", "codes", overwrite=True):
            during = len(s3.ls("jobs/swept"))
        return during, len(s3.ls("jobs/swept"))

    s3.pipe_file("jobs/swept/content-0a/zarr.json", b"{}")
    assert replace_store() == (2, 3)
    monkeypatch.setattr("dharm.system.drafts.ABANDONED_SECONDS", -60)
    assert replace_store() == (3, 2)  # Meanwhile the root, its content and the new content.


def test_runs_meet_in_a_home_on_s3_while_readers_see_whole_models(s3, machine, tmp_path):
    job = Job(tmp_path, home="s3://jobs/home")
    job.configure(inputs="s3://jobs/arriving/*.jsonl", export={"codes": "s3://jobs/{version}.csv"})
    for seed, size in enumerate((900, 300)):
        s3.put_file(job.add(str(seed), planted.records(size, seed)), f"jobs/arriving/{seed}.jsonl")
        if not seed:
            assert job.run()["outcome"] == "promoted"
    runs, seen = [machine.start("dharm", "run", job.file) for _ in range(2)], []
    while any(run.popen.poll() is None for run in runs):
        seen.append(job.live)
        time.sleep(0.5)
    assert [run.wait() for run in runs] == [0, 0], [run.output for run in runs]
    assert seen == sorted(seen) and set(seen) <= {1, 2}
    assert (job.live, len(dharm.versions(job.home)), len(job.ids)) == (2, 2, 1200)
    assert s3.cat_file("jobs/2.csv").count(b"\n") == 1201
    assert (dharm.rollback(job.home), job.run()["outcome"], job.live) == (1, "nothing new", 1)
