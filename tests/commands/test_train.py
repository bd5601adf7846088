import logging
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import dharm
from tests import planted

EVERY_TOPIC = set(range(planted.TOPICS))


@pytest.mark.parametrize("start", ["spectral", "random"])
@pytest.mark.parametrize("objective", ["pl", "ml", "mcl"])
def test_planted_topics_are_recovered(corpus, objective, start):
    model = dharm.train(corpus, topics=planted.TOPICS, objective=objective, start=start)
    assert planted.recovered(model.topics()) == EVERY_TOPIC
    assert dharm.info(model)["training"]["gain"] > 0.3
    np.testing.assert_allclose(model.shares_, 1 / planted.TOPICS, atol=0.04)


def test_the_defaults_suit_three_hundred_documents():
    model = dharm.train(planted.counts(300)[0], vocab=planted.WORDS, start="random")
    assert planted.recovered(model.topics(words=5)) == EVERY_TOPIC
    assert dharm.info(model)["training"]["gain"] > 0.2


def test_the_defaults_learn_from_three_hundred_news_stories(data):
    model = dharm.train(data / "formats/gensim/lee_background.cor", topics=10)
    assert dharm.info(model)["training"]["gain"] > 0.2
    assert any({"palestinian", "israeli"} <= set(topic["words"]) for topic in model.topics())


def test_the_seed_and_nothing_else_decides_the_model(texts, corpus):
    first, again = (dharm.train(inputs, topics=4, seed=7).weights_ for inputs in (corpus, texts))
    assert first.tobytes() == again.tobytes()
    assert not np.allclose(first, dharm.train(corpus, topics=4, seed=8).weights_)


def test_progress_shows_rate_time_left_and_held_out_likelihood(corpus, caplog):
    with caplog.at_level(logging.INFO, "dharm"):
        model = dharm.train(corpus, topics=6, start="random", matching=0)
    line = r"step +\d+/\d+  [\d,]+ documents/s  [\d.]+ s left  held-out likelihood -[\d.]+ \(gain"
    assert len(re.findall(line, caplog.text)) >= 4
    curve = dharm.info(model)["training"]["curve"]
    assert curve[-1]["gain"] > curve[0]["gain"]


@pytest.mark.parametrize(
    "options",
    [
        ["--rate", 50],
        ["--rate", 1e9],
        ["--rate", 50, "--holdout", 0],
        ["--rate", 1e4, "--step-size", "plain", "--objective", "ml"],
        ["--rate", 10, "--preset", "lognormal", "--epochs", 30],
    ],
)
def test_divergence_stops_with_a_message_and_no_model(cli, corpus, tmp_path, options):
    status, _, err = cli("train", corpus, "-o", tmp_path / "model", *options)
    assert status == 1
    assert re.search(r"training diverged at step \d+: .* --rate", err)
    assert not list(tmp_path.iterdir())


def test_the_model_prunes_and_the_corpus_does_not(tmp_path):
    rows = planted.records(200)
    rows = [
        {"text": row["text"] + " ubiquitous" + " unique" * (k == 0)} for k, row in enumerate(rows)
    ]
    corpus = dharm.ingest(planted.write(tmp_path / "t.jsonl", rows), tmp_path / "corpus")
    assert not {"unique", "ubiquitous"} & set(dharm.train(corpus, epochs=0).vocabulary_)
    everything = dharm.train(corpus, epochs=0, min_df=1, max_df=1).vocabulary_
    assert len(everything) == corpus.words
    assert dharm.train(corpus, epochs=0, max_df=1, max_words=5).vocabulary_[0] == "ubiquitous"
    with pytest.raises(dharm.InputError, match="lower --min-df"):
        dharm.train(corpus, min_df=1000)


def test_a_matrix_keeps_every_column_and_an_unseen_word_says_nothing():
    matrix = scipy.sparse.hstack([np.zeros((400, 1)), planted.counts(400)[0]])
    model = dharm.train(matrix, topics=6, vocab=["unseen", *planted.WORDS])
    assert model.vocabulary_.tolist() == ["unseen", *planted.WORDS]
    assert not model.transform_texts(["unseen"]).any()


@pytest.mark.parametrize(
    "matrix",
    [
        np.ones((1, 2)),
        np.eye(3),
        np.ones((60, 4)),
        np.r_[np.zeros((5, 3)), [[1e9, 1e-9, 0]], [[0, 0.1, 0.2]]],
    ],
    ids=["one document", "no word shared", "all alike", "extreme counts"],
)
@pytest.mark.parametrize("topics", [1, 50])
def test_degenerate_corpora_give_finite_models(matrix, topics):
    model = dharm.train(matrix, topics=topics)
    assert np.isfinite(model.components_).all()
    assert np.isfinite(model.transform(matrix)).all()
    assert model.shares_.sum() == pytest.approx(1)


def test_an_output_is_replaced_only_when_asked_and_only_by_a_whole_model(cli, corpus, tmp_path):
    output = tmp_path / "model"
    assert cli("train", corpus, "-o", output, "--topics", 3).status == 0
    status, _, err = cli("train", corpus, "-o", output, "--topics", 4)
    assert status == 2
    assert "--overwrite" in err
    assert cli("train", corpus, "-o", output, "--overwrite", "--rate", 1e9).status == 1
    assert cli("train", corpus, "-o", corpus, "--overwrite").status == 2
    assert dharm.info(output)["topics"] == 3
    assert cli("train", corpus, "-o", output, "--overwrite", "--topics", 4).status == 0
    assert dharm.info(output)["topics"] == 4
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_training_on_raw_files_leaves_only_the_model(texts, tmp_path):
    dharm.train(texts, tmp_path / "model", topics=3)
    assert sorted(p.name for p in (tmp_path / "model").iterdir()) == ["parameters", "zarr.json"]


@pytest.mark.parametrize("workers", [[], ["--workers", 1]])
def test_a_damaged_shard_is_named(cli, corpus, tmp_path, workers):
    damaged = Path(shutil.copytree(corpus, tmp_path / "corpus"))
    next(damaged.glob("shards/*/*/X/data/c/0")).unlink()
    status, _, err = cli("train", damaged, "-o", tmp_path / "model", *workers)
    assert status == 2
    assert "000000 is damaged" in err
    assert not (tmp_path / "model").exists()


def test_text_fields_kept_apart_are_blocks_of_their_own(tmp_path):
    rows = [{**row, "title": " ".join(row["text"].split()[::6])} for row in planted.records(600)]
    path = planted.write(tmp_path / "t.jsonl", rows)
    model = dharm.train(path, topics=6, text=["text", "title"], apart=True)
    assert dharm.info(model)["fields"] == {"text": "words", "title": "words"}
    topics = [{"words": [w.split(":")[1] for w in topic["words"]]} for topic in model.topics()]
    assert planted.recovered(topics) == EVERY_TOPIC


def test_a_bare_text_is_read_into_the_largest_content_field(tmp_path):
    rows = [{**row, "title": " ".join(row["text"].split()[::6])} for row in planted.records(300)]
    path = planted.write(tmp_path / "t.jsonl", rows)
    for predict in ([], ["title"]):
        model = dharm.train(path, topics=6, text=["title", "text"], apart=True, predict=predict)
        expected = dharm.transform(model, path, given="text")[:5]
        found = model.transform_texts([*(row["text"] for row in rows[:5]), float("nan")])
        np.testing.assert_allclose(found, [*expected, np.zeros(6)], atol=1e-5)


def test_a_model_that_predicts_worse_than_frequencies_gets_a_warning(caplog):
    noise = np.random.default_rng(0).random((400, 300)) < 0.1
    dharm.train(noise.astype(float), rate=0.3, epochs=60)
    assert "worse than frequencies alone" in caplog.text
