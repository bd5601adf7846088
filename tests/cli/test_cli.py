import json

import pytest

import dharm
from tests import planted


def test_from_raw_text_to_topics(cli, texts, tmp_path):
    corpus, model = tmp_path / "corpus", tmp_path / "model"
    assert cli("ingest", texts, "-o", corpus)[:2] == (0, "")
    facts = json.loads(cli("info", corpus, "--json").out)
    assert (facts["documents"], facts["words"], facts["tokens"]) == (1500, 400, 60_000)
    assert cli("train", corpus, "-o", model, "--topics", 6, "--quiet") == (0, "", "")
    facts = json.loads(cli("info", model, "--json").out)
    assert (facts["topics"], facts["words"], facts["version"]) == (6, 400, 1)

    topics = json.loads(cli("topics", model, "--json", "--words", 7).out)
    keys = ["id", "label", "words", "negative", "share", "stability"]
    assert [list(topic) for topic in topics] == [keys] * 6
    assert [topic["id"] for topic in topics] == list(range(6))
    assert sum(topic["share"] for topic in topics) == pytest.approx(1)
    for topic in topics:
        assert len(topic["words"]) == len(topic["negative"]) == 7
        assert planted.topic_of(topic["words"][0]) not in map(planted.topic_of, topic["negative"])
        assert " ".join(topic["words"]) in cli("topics", model).out
    assert "documents  1,500" in cli("info", corpus).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train nowhere.jsonl -o {new}", "nowhere.jsonl"),
        ("train {texts} -o {new} --text body", "body"),
        ("train {empty} -o {new}", "no documents"),
        ("train {corpus} -o {new} --topics 0", "--topics must be at least 1"),
        ("train {corpus} -o {new} --topics many", "invalid int or auto value"),
        ("train {corpus} -o {new} --epochs nan", "--epochs must be a finite number"),
        ("train {corpus} -o {new} --objective best", "invalid choice"),
        ("train {corpus} -o {new} --topic 5", "unrecognized arguments"),
        ("train {corpus} -o {new} --workers 2 --scheduler host:1", "give only one"),
        ("train {corpus} -o {new} --scheduler ftp://host", "HOST:PORT"),
        ("train {corpus} -o {new} --text title", "corpus already"),
        ("train {corpus} -o {empty}/model", "empty.jsonl"),
        ("train {model} -o {new}", "is a model"),
        ("topics {corpus}", "is a corpus"),
        ("topics {new}", "holds no model"),
        ("info {texts}", "neither a corpus nor a model"),
        ("transform {model} {texts} -o {new}.xls", ".parquet"),
        ("transform {model} {texts} -o {empty}/codes.npy", "cannot write"),
        ("transform {model} {texts} -o nosuch://bucket/codes.npy", "kind of URL"),
        ("", "COMMAND"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(
    cli, texts, corpus, model, tmp_path, arguments, cause
):
    (tmp_path / "empty.jsonl").touch()
    paths = {"texts": texts, "corpus": corpus, "model": model}
    paths |= {"new": tmp_path / "new", "empty": tmp_path / "empty.jsonl"}
    status, out, err = cli(*arguments.format(**paths).split())
    assert (status, out) == (2, "")
    assert cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["empty.jsonl"]


def test_a_misspelt_option_in_python_suggests_the_right_one(corpus):
    with pytest.raises(dharm.InputError, match="did you mean 'topics'"):
        dharm.train(corpus, topic=5)


def test_words_cannot_drive_the_terminal(cli, tmp_path):
    words = [f"\x1b[31m{word}" for word in planted.WORDS]
    dharm.train(planted.counts(100)[0], tmp_path / "model", topics=2, vocab=words)
    out = cli("topics", tmp_path / "model").out
    assert "?[31mzz" in out
    assert "\x1b" not in out


def test_a_value_that_is_not_utf_8_is_just_unknown(cli, rich_model):
    status, _, err = cli("profile", rich_model, "label", "caf\udce9")
    assert status == 2 and "training saw no label 'caf?'" in err
