"""Vectors beside the words: their weight, their training, and all that uses the model."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

import dharm
from dharm.errors import InputError
from dharm.store.model import load_model
from dharm.text import embedding
from tests import planted, tiny_embedder
from tests.jobs.rounds import Job
from tests.parallel.processes import bits

DIMENSIONS = 24
CENTRES = np.random.default_rng(0).standard_normal((planted.TOPICS, DIMENSIONS))


def documents(count, seed=0):
    """Texts of three words, too few to be sure of, and vectors that are surer."""
    matrix, labels = planted.counts(count, seed, length=3)
    vectors = CENTRES[labels] + 0.7 * np.random.default_rng(seed).normal(size=(count, DIMENSIONS))
    return pa.table(
        {
            "id": [f"d{seed}-{row}" for row in range(count)],
            "text": [
                " ".join(np.repeat(planted.WORDS, row.astype(int))) for row in matrix.toarray()
            ],
            "label": [f"Label {label}" for label in labels],
            "vector": vectors.tolist(),
        }
    )


def with_vectors(table, vectors):
    return table.drop_columns("vector").append_column("vector", pa.array(vectors))


def agreement(model, table):
    shares = dharm.transform(model, table, kind="shares")
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-4)
    return nmi(table["label"].to_pylist(), shares.argmax(axis=1))


TRAINING, NEW = documents(1200), documents(300, seed=1)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return dharm.ingest(TRAINING, tmp_path_factory.mktemp("wing") / "corpus", vectors="vector")


@pytest.fixture(scope="module")
def winged(stored, tmp_path_factory):
    location = tmp_path_factory.mktemp("wing") / "model"
    dharm.train(stored, location, topics=planted.TOPICS)
    return location


@pytest.fixture(scope="module")
def plain():
    return dharm.train(TRAINING, topics=planted.TOPICS)


def test_good_vectors_lead_and_topics_are_still_words(winged, plain):
    assert agreement(plain, NEW) < 0.6
    assert agreement(winged, NEW) > 0.85
    assert len(planted.recovered(dharm.topics(winged, words=5))) == planted.TOPICS


@pytest.mark.parametrize("kind", ["random", "shuffled", "constant"])
def test_useless_vectors_change_nothing(kind, plain, caplog):
    rng, own = np.random.default_rng(1), np.array(TRAINING["vector"].to_pylist())
    vectors = {
        "random": rng.normal(size=own.shape),
        "shuffled": rng.permutation(own),
        "constant": np.ones_like(own),
    }[kind]
    model = dharm.train(with_vectors(TRAINING, vectors.tolist()), vectors="vector", topics=6)
    assert "the vectors are left out" in caplog.text
    np.testing.assert_allclose(dharm.transform(model, NEW), dharm.transform(plain, NEW), atol=1e-3)


def test_either_part_alone_codes_a_document(winged):
    wordless = NEW.set_column(1, "text", pa.array(["nothing known"] * len(NEW)))
    assert agreement(winged, wordless) > 0.9
    assert agreement(winged, NEW.drop_columns("vector")) > 0.35


def test_some_training_documents_may_lack_a_vector():
    vectors = [v if row % 2 else None for row, v in enumerate(TRAINING["vector"].to_pylist())]
    model = dharm.train(with_vectors(TRAINING, vectors), vectors="vector", topics=planted.TOPICS)
    assert agreement(model, NEW) > 0.85


@pytest.mark.parametrize(
    "options",
    [
        {"start": "random"},
        {"start": "random", "objective": "ml"},
        {"objective": "mcl", "counts": "raw"},
        {"matching": 0},
        {"readout": "principal"},
    ],
    ids=str,
)
def test_each_objective_learns_the_vectors(stored, options):
    model = dharm.train(stored, topics=planted.TOPICS, **options)
    codes = dharm.transform(model, NEW, given="vectors")
    labels = np.array(NEW["label"].to_pylist())
    cosines = np.corrcoef(codes) - 2 * np.eye(len(codes))
    assert np.mean(labels[cosines.argmax(axis=1)] == labels) > 0.9


@pytest.mark.parametrize("objective", ["pl", "ml"])
def test_the_steps_teach_the_wing_to_follow_from_the_words(stored, objective, tmp_path):
    """From random weights, the words' hidden mean comes to predict the vector."""
    dharm.train(stored, tmp_path / "model", start="random", objective=objective, units=8)
    model = load_model(tmp_path / "model")
    hidden = dharm.transform(tmp_path / "model", NEW, kind="hidden", given="text")
    predicted = hidden @ model.table[model.layout.wing.span, :8].T
    vectors = np.array(NEW["vector"].to_pylist())
    assert np.corrcoef(predicted.ravel(), (vectors - vectors.mean(axis=0)).ravel())[0, 1] > 0.3


def test_the_bits_do_not_depend_on_the_workers(stored):
    options = {"topics": planted.TOPICS, "batch": 1100, "epochs": 3}
    assert bits(dharm.train(stored, workers=2, **options)) == bits(dharm.train(stored, **options))


def test_a_saved_model_codes_as_the_trained_one(stored, winged):
    trained = dharm.train(stored, topics=planted.TOPICS)
    np.testing.assert_array_equal(dharm.transform(winged, NEW), dharm.transform(trained, NEW))


def test_predictions_use_the_vectors():
    model = dharm.train(TRAINING, vectors="vector", category="label", topics=planted.TOPICS)
    assert dharm.evaluate(model, NEW)["prediction"]["label"]["accuracy"] > 0.95
    with pytest.raises(InputError, match="not for the vectors"):
        dharm.train(TRAINING, vectors="vector", predict="vectors")


def test_an_edit_and_a_report_go_by_them(stored, winged, tmp_path):
    dharm.edit(winged, stored, output=tmp_path / "fewer", topics=3)
    dharm.edit(tmp_path / "fewer", stored, output=tmp_path / "again", topics=planted.TOPICS)
    assert agreement(tmp_path / "again", NEW) > 0.85
    dharm.report(tmp_path / "again", tmp_path / "report.html")
    assert dharm.topics(winged)[0]["words"][0] in (tmp_path / "report.html").read_text()


def test_a_round_keeps_the_wing_and_the_topics(tmp_path):
    job, found = Job(tmp_path), []
    job.configure(ingest={"vectors": "vector"})
    for name, table in (("first", TRAINING), ("second", documents(400, seed=2))):
        job.take(name, table.to_pylist())
        found.append(dharm.transform(job.home, NEW, kind="shares").argmax(axis=1))
    model = load_model(job.home)
    assert (model.version, "visited" in model.record) == (2, True)
    assert np.mean(found[0] == found[1]) > 0.95
    assert agreement(job.home, NEW) > 0.85


def spoilt(table, kind):
    rng, own = np.random.default_rng(1), np.array(table["vector"].to_pylist())
    vectors = {
        "random": rng.normal(size=own.shape),
        "shuffled": rng.permutation(own),
        "another embedder's": own @ np.linalg.qr(rng.normal(size=(DIMENSIONS, DIMENSIONS)))[0],
    }
    return with_vectors(table, vectors[kind].tolist())


@pytest.mark.parametrize("kind", ["random", "shuffled", "another embedder's"])
def test_coding_notices_vectors_that_are_not_the_models_kind(winged, kind, caplog):
    dharm.transform(winged, NEW)
    dharm.transform(winged, NEW.filter(pc.field("label") == "Label 0"))
    unread = [f"{text} und noch viele fremde Wörter" for text in reversed(NEW["text"].to_pylist())]
    dharm.transform(winged, NEW.set_column(1, "text", pa.array(unread)))
    assert "do not go with" not in caplog.text
    dharm.transform(winged, spoilt(documents(1000, seed=4), kind), kind="shares")
    assert "the vectors do not go with the words" in caplog.text


def test_a_job_sets_bad_vectors_aside_and_outlasts_a_window_without_any(tmp_path):
    job = Job(tmp_path)
    job.configure(ingest={"vectors": "vector"}, train={"holdout": 0.2}, retrain={"window": 1200})
    job.take("1", TRAINING.to_pylist())
    job.take("2", spoilt(documents(500, seed=2), "shuffled").to_pylist())
    assert job.states == ["in", "aside"]
    for seed in (3, 4):
        job.take(str(seed), documents(600, seed).drop_columns("vector").to_pylist())
    assert job.live == 3
    assert agreement(job.home, NEW) > agreement(job.home, NEW.drop_columns("vector")) + 0.2
    job.take("5", documents(300, seed=5).to_pylist())
    assert job.live == 4


def test_a_job_whose_vectors_start_late_says_when_they_would_count(tmp_path, caplog):
    job, rows = Job(tmp_path), TRAINING.drop_columns("vector").to_pylist()
    job.configure(ingest={"vectors": "vector"}, retrain={"window": 1100})
    job.take("1", [*NEW[:1].to_pylist(), *rows])  # The window leaves out the only vector.
    assert dharm.info(job.home)["vector_weight"] == 0
    job.take("2", documents(500, seed=2).to_pylist())
    assert "--refit` weighs the vectors anew" in caplog.text
    job.run(refit=True)
    assert dharm.info(job.home)["vector_weight"] > 0


def test_nothing_is_embedded_for_vectors_that_do_not_count(tmp_path, monkeypatch):
    folder, rows = tiny_embedder.build(tmp_path / "embedder"), planted.records(200)
    table = pa.Table.from_pylist(rows)
    used = dharm.train(table, embed=folder, topics=3)
    monkeypatch.setattr(embedding, "_encoder", lambda _: lambda *_: np.ones(8))
    unused = dharm.train(table, embed=folder, topics=3)
    shutil.rmtree(folder)
    monkeypatch.setattr(embedding, "_encoder", None)
    assert dharm.transform(used, table, given="text").shape == (200, 3)
    assert dharm.evaluate(unused, table)["documents"] == 200
    assert dharm.edit(unused, table, topics=4).shares_.shape == (4,)
    with pytest.raises(InputError, match="left the vectors out"):
        dharm.transform(unused, table, given="vectors")
