"""The probabilities of `predict` are as often right as they say, however a model was trained."""

import json
from dataclasses import replace

import numpy as np
import pytest

import dharm
from dharm import tuning
from dharm.store.corpus import read_shard
from dharm.store.model import load_model
from dharm.training.progress import Progress
from tests import planted
from tests.jobs.rounds import Job

FIELDS = {"category": "label", "tags": "authors", "time": "date"}


def uncertain(documents, seed, length=40):
    """Planted documents. Each attribute is that of a random other document in a third of them."""
    rows, rng = planted.records(documents, seed), np.random.default_rng(seed)
    return [
        row
        | {"text": " ".join(rng.permutation(row["text"].split())[:length])}
        | {name: rng.choice(rows)[name] for name in FIELDS.values() if rng.random() < 1 / 3}
        for row in rows
    ]


def errors(model, path):
    """By field. That of the authors is over all their probabilities, since each has its own."""
    scores = dharm.evaluate(model, path, queries=1)["prediction"]
    found = {name: own["calibration_error"] for name, own in scores.items()}
    if "authors" in found:
        rows = {row["id"]: row for row in map(json.loads, path.read_text().splitlines())}
        table = dharm.predict(model, path, field="authors", top=99).to_pydict()
        pairs = zip(table["id"], table["authors"], strict=True)
        has, chances = [name in rows[id]["authors"] for id, name in pairs], table["probability"]
        gaps = np.bincount(np.multiply(chances, 10).astype(int), np.subtract(chances, has))
        found["authors"] = np.abs(gaps).sum() / len(has)
    return found


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uncertain")
    path = planted.write(folder / "train.jsonl", uncertain(3000, 0))
    return dharm.ingest(path, folder / "corpus", **FIELDS)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return planted.write(tmp_path_factory.mktemp("new") / "new.jsonl", uncertain(1500, 1))


@pytest.mark.parametrize("options", [{}, {"predict": "label"}, {"bayesian": True}], ids=str)
def test_every_kind_of_attribute_is_calibrated(corpus, new, options):
    found = errors(dharm.train(corpus, topics=6, **options), new)
    assert len(found) == 3
    assert max(found.values()) < 0.07


def test_short_texts_are_calibrated(tmp_path):
    train, new = (
        planted.write(tmp_path / f"{seed}.jsonl", uncertain(3000, seed, 4)) for seed in (0, 1)
    )
    assert errors(dharm.train(train, topics=6, category="label"), new)["label"] < 0.07


def test_warm_rounds_stay_calibrated_when_a_batch_has_one_label(tmp_path, new):
    job = Job(tmp_path)
    job.configure(ingest=FIELDS)
    job.take("first", uncertain(3000, 0))
    result = job.take("second", [row for row in uncertain(3000, 2) if row["label"] == "Label 0"])
    assert (result["live"], result["version"]["afresh"]) == (2, False)
    assert max(errors(job.home, new).values()) < 0.07


def test_evaluate_scores_the_probabilities_that_predict_gives(corpus, tmp_path):
    rows = uncertain(300, 1)
    rows[0]["label"] = "never seen"
    model, path = dharm.train(corpus, topics=6), planted.write(tmp_path / "new.jsonl", rows)
    table = dharm.predict(model, path, field="label", top=6)
    chances = table["probability"].to_numpy().reshape(-1, 6)
    values = np.reshape(table["label"].to_pylist(), (-1, 6))
    is_right = values == np.array([[row["label"]] for row in rows])
    sure, bins = chances[:, 0], (chances[:, 0] * 10).astype(int)
    gaps = [abs(np.sum((sure - is_right[:, 0])[bins == k])) for k in range(10)]
    scores = dharm.evaluate(model, path)["prediction"]["label"]
    assert (scores["accuracy"], scores["unseen"]) == (is_right[:, 0].mean(), 1)
    assert scores["calibration_error"] == pytest.approx(sum(gaps) / 300, abs=1e-5)
    assert scores["log_loss"] == pytest.approx(-np.log(chances[is_right]).mean(), abs=1e-5)


def test_workers_a_resume_and_storage_change_no_probability(corpus, new, tmp_path, monkeypatch):
    def predicted(model):
        return [dharm.predict(model, new, field=name, top=2) for name in FIELDS.values()]

    def interrupt(self, step, *_):
        if step == 3:
            raise KeyboardInterrupt

    options = {"topics": 6, "bayesian": True, "epochs": 2}
    expected = predicted(dharm.train(corpus, **options))
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "after", interrupt)
        with pytest.raises(KeyboardInterrupt):
            dharm.train(corpus, tmp_path / "model", **options)
    assert (tmp_path / "model.checkpoint").exists()
    dharm.train(corpus, tmp_path / "model", resume=True, workers=2, **options)
    assert predicted(tmp_path / "model") == expected


def test_predictions_keep_when_the_units_change_places(corpus, tmp_path):
    dharm.train(corpus, tmp_path / "model", topics=6, readout="weights", bayesian=True, epochs=2)
    model = load_model(tmp_path / "model")
    batch = model.features.batch(read_shard(corpus.location, corpus.shards[0]))
    moved = model.take(np.array([3, 0, 5, 1, 2, 4]))
    before, after = (one.prediction(1).probabilities(batch) for one in (model, moved))
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_a_field_with_too_many_values_is_only_calibrated(corpus, new, monkeypatch, caplog):
    monkeypatch.setattr(tuning, "classifier", replace(tuning.classifier, states=10))
    model = dharm.train(corpus, topics=6, bayesian=True)
    assert "--bayesian leaves out 'authors'" in caplog.text
    assert errors(model, new)["authors"] < 0.07


@pytest.mark.parametrize("holdout", [None, 0])
def test_a_tiny_corpus_with_a_lone_label_and_few_tags(tmp_path, holdout):
    rows = [row | {"label": "same", "authors": []} for row in planted.records(30)]
    rows[1]["authors"] = rows[2]["authors"] = ["Ann"]
    path = planted.write(tmp_path / "few.jsonl", rows)
    model = dharm.train(path, topics=2, holdout=holdout, bayesian=True, **FIELDS)
    assert (dharm.predict(model, path, field="label")["probability"].to_numpy() == 1).all()
    assert np.isfinite(dharm.predict(model, path, field="authors")["probability"]).all()
