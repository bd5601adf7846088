"""Names, seeded topics, and the documents that a model keeps as examples."""

import shutil

import pytest

import dharm
from tests import planted


def test_a_name_is_kept_changed_and_taken_away(cli, model, tmp_path):
    model = shutil.copytree(model, tmp_path / "model")
    assert cli("name", model, 1, "First try").status == 0
    dharm.name(model, 1, " Ice\n hockey ")
    dharm.name(model, 2, "Gone")
    dharm.name(model, 2, "")
    dharm.load(model).save(tmp_path / "copy")
    for place in (model, tmp_path / "copy"):
        assert [t.get("name") for t in dharm.topics(place)][:3] == [None, "Ice hockey", None]
    assert "Ice hockey" in cli("topics", model).out
    assert "ids go from 0 to 5" in cli("name", model, 6, "x").err
    assert "topic 1 is called" in cli("name", model, 0, "ice Hockey").err


def test_seeded_topics_come_first_in_their_order(corpus, caplog):
    def seed(topic):
        return " ".join(planted.WORDS[topic * planted.WORDS_PER_TOPIC :][3:6])

    for first, second in ((4, 1), (0, 5)):
        seeds = [f"Mine: {seed(first).upper()}", f"{seed(second)} nonesuch"]
        topics = dharm.train(corpus, topics=planted.TOPICS, seed_topic=seeds).topics(words=3)
        found = [{planted.topic_of(word) for word in topic["words"]} for topic in topics[:2]]
        assert found == [{first}, {second}]
        assert [topic.get("name") for topic in topics[:2]] == ["Mine", None]
    assert "nonesuch" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed_topic": "Name: nonesuch"}, "none of these words"),
        ({"seed_topic": ["zzaa", "zzab"], "topics": 1}, "more --seed-topic"),
        ({"seed_topic": "zzaa", "readout": "weights"}, "needs --readout topics"),
    ],
)
def test_a_seed_that_cannot_work_is_refused(corpus, options, message):
    with pytest.raises(dharm.InputError, match=message):
        dharm.train(corpus, **options)


def test_examples_are_of_their_topics_unless_no_text_is_to_be_kept(texts):
    labels = {row["id"]: int(row["label"][-1]) for row in planted.records(1500)}
    model = dharm.train(texts, topics=planted.TOPICS)
    for topic, examples in zip(model.topics(), model._model.examples, strict=True):
        assert [labels[one["id"]] for one in examples] == [planted.topic_of(topic["words"][0])] * 5
    assert dharm.train(texts, topics=2, snippets=False)._model.examples == []
