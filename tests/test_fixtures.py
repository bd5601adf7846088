"""Stores of every released format open whole, and a newer format is refused."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import dharm
from dharm.store.codes import remove_codes
from dharm.store.corpus import open_corpus, read_shard
from dharm.store.model import load_model
from tests import planted
from tests.jobs.rounds import Job

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "model-v1.json").read_text(encoding="utf-8"))
OPTIONS_2 = {"topics": 2, "units": 3, "epochs": 6, "batch": 0, "holdout": 0, "min_df": 1}


def test_a_model_of_format_1_gives_the_results_that_it_gave():
    model = dharm.load(FIXTURES / "model-v1")
    assert [topic["words"] for topic in model.topics(3)] == EXPECTED["topics"]
    for kind, codes in EXPECTED["codes"].items():
        found = model.set_params(kind=kind).transform(FIXTURES / "corpus-v1")
        np.testing.assert_allclose(found, codes, atol=1e-4)
    field, values = EXPECTED["predicted"]
    assert dharm.predict(model, FIXTURES / "corpus-v1", field=field)[field].to_pylist() == values


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    shutil.copytree(FIXTURES / "checkpoint-v1", tmp_path / "model.checkpoint")
    log = tmp_path / "log.jsonl"
    options = {**EXPECTED["options"], "resume": True, "log": log}
    model = dharm.train(FIXTURES / "corpus-v1", tmp_path / "model", **options)
    events = map(json.loads, log.read_text().splitlines())
    assert next(event["step"] for event in events if event["event"] == "step") == 4
    finished = dharm.load(FIXTURES / "model-v1").weights_  # Its hidden units have been rotated.
    np.testing.assert_allclose(model.weights_ @ model.weights_.T, finished @ finished.T, atol=0.03)


@pytest.mark.parametrize("kind", ["model", "checkpoint"])
def test_a_newer_format_is_refused(tmp_path, kind):
    name = "model" if kind == "model" else "model.checkpoint"
    store = shutil.copytree(FIXTURES / f"{kind}-v1", tmp_path / name)
    root = min(store.rglob("zarr.json"), key=lambda path: len(path.parts))
    root.write_text(re.sub(r'"format": \d+', '"format": 99', root.read_text()))
    with pytest.raises(dharm.InputError, match=f"{kind} format 99.*upgrade dharm"):
        dharm.train(FIXTURES / "corpus-v1", tmp_path / "model", resume=True, **EXPECTED["options"])


def test_a_checkpoint_of_format_2_resumes(tmp_path):
    shutil.copytree(FIXTURES / "checkpoint-v2", tmp_path / "model.checkpoint")
    log, corpus = tmp_path / "log.jsonl", FIXTURES / "corpus-v2"
    model = dharm.train(corpus, tmp_path / "model", resume=True, log=log, **OPTIONS_2)
    events = map(json.loads, log.read_text().splitlines())
    assert next(event["step"] for event in events if event["event"] == "step") == 4
    finished = dharm.load(FIXTURES / "model-v2")
    np.testing.assert_allclose(model.weights_, finished.weights_, atol=0.01)


def test_codes_of_format_1_lose_a_deleted_row(tmp_path):
    store = shutil.copytree(FIXTURES / "codes-v1.zarr", tmp_path / "codes.zarr")
    first, *others = zarr.open_group(store)["id"][:].tolist()
    remove_codes(str(store), {first})
    left = zarr.open_group(store)
    assert left["id"][:].tolist() == others
    np.testing.assert_allclose(left["codes"][:], EXPECTED["codes"]["code"][1:], atol=1e-4)


def test_a_damaged_model_is_refused(cli, tmp_path):
    model = shutil.copytree(FIXTURES / "model-v1", tmp_path / "model")
    (model / "parameters/encoder/c/0/0").unlink()
    status, _, errors = cli("topics", model)
    assert status == 2
    assert "damaged (array encoder" in errors


def test_a_home_of_format_1_opens_whole_and_goes_on(tmp_path):
    job = Job(tmp_path)
    shutil.copytree(FIXTURES / "home-v1", job.home)
    job.configure(train={"topics": 3})
    assert [(one["status"], one["live"]) for one in dharm.versions(job.home)] == [
        ("promoted", True),
        ("failed", False),
    ]
    assert [batch["state"] for batch in dharm.batches(job.home)] == ["in", "aside"]
    assert (len(job.ids), "d0-3" in job.ids) == (199, False)
    result = job.take("later", planted.records(100, seed=1))
    assert (result["live"], result["version"]["afresh"]) == (3, False)
    assert dharm.topics(job.home)[1]["name"] == "Second"


def test_a_home_of_format_2_opens_whole_and_goes_on(tmp_path):
    """It has a merged shard, an erased document, and filed batches and versions."""
    job = Job(tmp_path)
    shutil.copytree(FIXTURES / "home-v2", job.home)
    job.configure(train={"topics": 2, "units": 2}, ingest={"stop_words": "none"})
    assert [bool(one["path"]) for one in dharm.versions(job.home)] == [False] * 3 + [True]
    assert [batch["documents"] for batch in dharm.batches(job.home)] == [20, 2, 2, 2]
    assert (len(job.ids), "d0-3" in job.ids) == (25, False)
    result = job.take("later", planted.records(20) + planted.records(3, seed=9))
    assert (result["version"]["data"]["added"], result["version"]["afresh"]) == (3, False)


@pytest.mark.parametrize(
    ("version", "terms"),
    [(1, {"gpt", "strasse", "https", "otter", "org"}), (2, {"gpt-4", "straße"})],
)
def test_a_store_keeps_its_word_rules_as_it_grows(tmp_path, version, terms):
    text = "GPT-4, Straße: https://otter.org"
    assert set(load_model(FIXTURES / f"model-v{version}").schema.tokeniser.split(text)) == terms
    location = shutil.copytree(FIXTURES / f"corpus-v{version}", tmp_path / "corpus")
    fields = open_corpus(location).schema.fields
    record = {column: "2024-01-01" for field in fields for column in field.columns}
    (tmp_path / "more.jsonl").write_text(json.dumps(record | {fields[0].columns[0]: text}))
    corpus = dharm.ingest(tmp_path / "more.jsonl", location, append=True)
    added = read_shard(corpus.location, corpus.shards[-1]).fields[fields[0].name]
    # The older corpus has a fixed vocabulary, whose `otter` only its own rules find in a link.
    assert set(added.terms.to_pylist()) == ({"otter"} if version == 1 else terms)
    assert json.loads((location / "zarr.json").read_text())["attributes"]["format"] == 2


def test_a_model_of_format_2_gives_the_results_that_it_gave():
    expected = json.loads((FIXTURES / "model-v2.json").read_text(encoding="utf-8"))
    model = dharm.load(FIXTURES / "model-v2")
    assert [topic["words"] for topic in model.topics(3)] == expected["topics"]
    for found in (
        model.transform(FIXTURES / "corpus-v2"),
        model.transform_texts(expected["texts"]),
    ):
        np.testing.assert_allclose(found, expected["codes"], atol=1e-4)
    shares = dharm.transform(model, FIXTURES / "corpus-v2", kind="shares")
    np.testing.assert_allclose(shares, expected["shares"], atol=1e-4)
