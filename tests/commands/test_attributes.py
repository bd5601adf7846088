"""Labels, tags and times: training with them, predicting them, and scoring by them."""

import json

import numpy as np
import pandas as pd
import pytest

import dharm
from tests import planted

NEW = planted.records(300, seed=1)
FIELDS = {"category": "label", "tags": "authors", "time": "date"}


def column(table, name):
    return table[name].to_pylist()


def without(rows, *names):
    return [{key: value for key, value in row.items() if key not in names} for row in rows]


def scrambled(rows, name):
    values = np.random.default_rng(0).permutation(len(rows))
    return [{**row, name: rows[other][name]} for row, other in zip(rows, values, strict=True)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"objective": "ml"},
        {"objective": "mcl"},
        {"objective": "ml", "sweeps": 2, "samples": 2},
        {"predict": "label"},
        {"objective": "cl", "predict": "label"},
        {"objective": "cl", "predict": "label", "gradient": "cd"},
        {"conditional": ["label,date=5", "text,authors=0.1"]},
    ],
    ids=str,
)
def test_every_objective_learns_the_label_from_the_words(rich_corpus, tmp_path, options):
    model = dharm.train(rich_corpus, topics=6, start="random", **options)
    words = planted.write(tmp_path / "t.jsonl", without(NEW, "label", "authors", "date"))
    predicted = column(dharm.predict(model, words, field="label"), "label")
    assert (
        np.mean([guess == row["label"] for guess, row in zip(predicted, NEW, strict=True)]) > 0.95
    )


def test_predict_writes_ids_values_and_probabilities(cli, rich_model, new_texts, tmp_path):
    output = tmp_path / "out.csv"
    assert cli("predict", rich_model, new_texts, "--field", "date", "-o", output)[:2] == (0, "")
    table = pd.read_csv(output, dtype={"date": str})
    assert list(table) == ["id", "date", "probability"]
    assert table["id"].tolist() == [row["id"] for row in NEW]
    assert (table["date"] == [row["date"][:4] for row in NEW]).mean() > 0.95
    every = dharm.predict(rich_model, new_texts, field="label", top=99).to_pandas()
    np.testing.assert_allclose(every.groupby("id")["probability"].sum(), 1, rtol=1e-5)


def test_the_likeliest_authors_are_those_of_the_topic(rich_model, new_texts):
    table = dharm.predict(rich_model, new_texts, field="authors", top=3).to_pandas()
    expected = np.repeat([row["label"][-1] for row in NEW], 3)
    assert (table["authors"].str[-2] == expected).mean() > 0.95
    assert table["probability"].mean() > 0.4  # Of 2/3 at best, and 1/9 without the words.


@pytest.mark.parametrize("field", ["label", "authors", "date"])
def test_a_predicted_field_never_leaks(rich_model, tmp_path, field):
    versions = [NEW, scrambled(NEW, field), without(NEW, field), [{**r, field: "?"} for r in NEW]]
    paths = [planted.write(tmp_path / f"{k}.jsonl", rows) for k, rows in enumerate(versions)]
    paths.append(dharm.ingest(paths[1], tmp_path / "corpus", **FIELDS).location)
    first, *others = (dharm.predict(rich_model, path, field=field) for path in paths)
    assert all(first.equals(other) for other in others)


@pytest.mark.parametrize("kind", ["code", "hidden"])
def test_codes_come_from_the_words_unless_more_is_given(rich_model, new_texts, tmp_path, kind):
    bare = planted.write(tmp_path / "t.jsonl", without(NEW, "label", "authors", "date"))
    codes = dharm.transform(rich_model, new_texts, kind=kind)
    assert (codes == dharm.transform(rich_model, bare, kind=kind)).all()
    richer = dharm.transform(rich_model, new_texts, kind=kind, given=["text", "authors"])
    assert not np.allclose(codes, richer)


def test_a_scored_field_never_leaks(rich_model, tmp_path):
    """With labels that have nothing to do with the rest, every score must be at chance."""
    path = planted.write(tmp_path / "t.jsonl", scrambled([{**r, "text": ""} for r in NEW], "label"))
    scores = dharm.evaluate(rich_model, path, by="label", given=["text", "label"])
    assert scores["prediction"]["label"]["accuracy"] < 0.25
    assert scores["retrieval"]["label"]["map"] < 0.2
    with pytest.raises(dharm.InputError, match="cannot be judged by it"):
        dharm.evaluate(rich_model, path, by="label", given="label")


def test_evaluate_reports_every_measure(cli, rich_model, rich_corpus, new_texts):
    arguments = ["evaluate", rich_model, new_texts, "--index", rich_corpus]
    scores = json.loads(cli(*arguments, "--json").out)
    assert scores["documents"] == 300
    assert scores["gain"] > 0.3
    assert scores["npmi"] > 0.3
    assert scores["diversity"] == 1
    assert 0 < scores["topic_cosine"] < 0.5
    assert set(scores["prediction"]) == {"label", "authors", "date"}
    assert scores["prediction"]["label"]["accuracy"] > 0.95
    assert set(scores["retrieval"]) == {"label", "date"}
    assert scores["retrieval"]["label"]["map"] > 0.95
    assert scores["retrieval"]["label"]["chance"] == pytest.approx(1 / 6, abs=0.01)
    assert "accuracy" in cli(*arguments).out


@pytest.mark.parametrize(("window", "days"), [("1y", 366), ("45d", 45), ("2m", 62)])
def test_a_time_is_relevant_within_the_window(rich_model, new_texts, window, days):
    found = dharm.evaluate(rich_model, new_texts, by="date", window=window)["retrieval"]["date"]
    dates = np.array([row["date"] for row in NEW], "datetime64[D]").astype(int)
    near = (np.abs(dates[:, None] - dates) <= days).sum(axis=1) - 1  # No query finds itself.
    assert found["chance"] == pytest.approx(near[near > 0].mean() / 299)


def test_retrieval_by_a_field_that_the_model_lacks(model, rich_corpus, new_texts):
    by_tags = dharm.evaluate(model, rich_corpus, by="authors", queries=50)["retrieval"]["authors"]
    assert (by_tags["queries"], by_tags["map"] > 0.95) == (50, True)
    assert dharm.evaluate(model, new_texts, category="label")["retrieval"]["label"]["map"] > 0.95


def test_a_query_does_not_find_itself_in_a_named_index(rich_model, new_texts, tmp_path):
    index = dharm.ingest(new_texts, tmp_path / "corpus", **FIELDS)
    alone, named = (dharm.evaluate(rich_model, new_texts, index=i) for i in (None, index))
    assert named["retrieval"] == alone["retrieval"]


def test_transform_does_not_read_fields_that_it_does_not_use(rich_model, tmp_path):
    path = planted.write(tmp_path / "t.jsonl", [{**NEW[0], "date": "1/2/2017", "label": [1, 2]}])
    assert dharm.transform(rich_model, path).any()


def test_workers_give_the_same_scores_over_many_shards(rich_model, tmp_path):
    for first in range(0, 300, 60):
        path = planted.write(tmp_path / "t.jsonl", NEW[first : first + 60])
        corpus = dharm.ingest(path, tmp_path / "corpus", append=True, **FIELDS)
    scores = dharm.evaluate(rich_model, corpus, workers=2)
    assert scores == dharm.evaluate(rich_model, corpus)
    whole = dharm.evaluate(rich_model, planted.write(tmp_path / "t.jsonl", NEW))
    assert scores["npmi"] == whole["npmi"]
    assert scores["retrieval"]["label"]["map"] == pytest.approx(whole["retrieval"]["label"]["map"])


def test_a_label_unseen_in_training_counts_as_a_miss(rich_model, tmp_path):
    rows = [{**row, "label": "Novel"} if k % 3 == 0 else row for k, row in enumerate(NEW)]
    scores = dharm.evaluate(rich_model, planted.write(tmp_path / "t.jsonl", rows))
    assert scores["prediction"]["label"]["unseen"] == 100
    assert scores["prediction"]["label"]["accuracy"] == pytest.approx(2 / 3, abs=0.02)


def test_any_block_may_be_missing_and_spellings_of_a_label_are_one(tmp_path):
    rng, rows = np.random.default_rng(0), planted.records(900)
    for row in rows:
        row["label"] = row["label"].upper() + " " if rng.random() < 0.2 else row["label"]
        row.update(
            {name: None for name in ("text", "label", "authors", "date") if rng.random() < 0.3}
        )
    for first in (0, 450):
        path = planted.write(tmp_path / "t.jsonl", rows[first::-1] if first else rows[451:])
        corpus = dharm.ingest(path, tmp_path / "corpus", append=True, **FIELDS)
    for objective in ("pl", "ml"):
        model = dharm.train(corpus, topics=6, objective=objective, start="random")
        assert dharm.info(model)["states"]["label"] == 6
        assert dharm.info(model)["training"]["gain"] > 0.3


def test_tags_alone_make_topics(tmp_path):
    rows = [{"words": row["text"].split(), "label": row["label"]} for row in planted.records(900)]
    path = planted.write(tmp_path / "t.jsonl", rows)
    model = dharm.train(path, topics=6, tags="words", category="label", start="random")
    assert dharm.info(model)["training"]["gain"] > 0.3
    assert len(planted.recovered(model.topics())) == 6
    assert dharm.evaluate(model, path)["retrieval"]["label"]["map"] > 0.9


def test_the_words_and_topics_of_an_author_a_label_and_each_period(cli, rich_model):
    origins = [planted.topic_of(topic["words"][0]) for topic in dharm.topics(rich_model)]
    for field, value in (("authors", "author 4b"), ("label", "Label 4"), ("date", "2004")):
        (found,) = dharm.profile(rich_model, field, value)
        assert set(map(planted.topic_of, found["words"])) == {4}
        assert origins[np.argmax(found["topics"])] == 4
    periods = json.loads(cli("profile", rich_model, "date", "--json").out)
    assert [period["value"] for period in periods] == [str(2000 + k) for k in range(6)]
    assert [origins[np.argmax(period["topics"])] for period in periods] == list(range(6))
    assert "Label 2 (" in cli("profile", rich_model, "label", "label 2").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train {corpus} -o {new} --predict lable", "did you mean 'label'"),
        ("train {corpus} -o {new} --objective cl", "needs a field to predict"),
        ("train {corpus} -o {new} --objective ml --predict label", "need --objective pl or cl"),
        ("train {corpus} -o {new} --conditional label=0", "must be above 0"),
        ("train {corpus} -o {new} --conditional label,year", "no field 'year'"),
        ("train {corpus} -o {new} --period fortnight", "--period must be"),
        ("train {texts} -o {new} --predict text", "no words or tags to predict from"),
        ("train {texts} -o {new} --predict label", "--category"),
        ("predict {model} {texts} -o {new}.csv", "--field"),
        ("predict {model} {texts} -o {new}.csv --field autors", "did you mean 'authors'"),
        ("predict {model} {texts} -o {new}.csv --field text", "is what the model reads"),
        ("evaluate {model} {corpus} --by colour", "no attribute 'colour'"),
        ("evaluate {model} {texts} --by colour", "colour"),
        ("evaluate {model} {corpus} --by date --window soon", "--window must be"),
        ("evaluate {model} {corpus} --by label --window 3", "applies to a time field"),
        ("profile {model} label Label_9", "training saw no label"),
    ],
)
def test_a_mistake_is_named(cli, texts, rich_corpus, rich_model, tmp_path, arguments, cause):
    paths = {"texts": texts, "corpus": rich_corpus, "model": rich_model, "new": tmp_path / "new"}
    status, out, err = cli(*arguments.format(**paths).split())
    assert (status, out) == (2, "")
    assert cause in err
    assert not list(tmp_path.iterdir())
