"""Spam on real documents is set aside, and a true subject is not."""

import gzip
import json
import random
import shutil

import pytest

import dharm
from tests import planted
from tests.jobs import rounds
from tests.jobs.rounds import Job

SPAM = ["buy", "cheap", "pills", "online", "casino", "bonus", "winner", "click", "discount"]


def with_spam(rows, words, every=1):
    return [
        row | {"text": f"{row['text']} {' '.join(words())}"} if k % every == 0 else row
        for k, row in enumerate(rows)
    ]


@pytest.mark.parametrize(
    ("words", "every", "why"),
    [
        (lambda: SPAM * 6, 1, "are said over and over in 100%"),
        (lambda: SPAM * 6, 25, "are said over and over in 4%"),
        (lambda: SPAM, 5, "pasted onto unrelated texts in 20%"),
        (lambda: random.sample(rounds.FOREIGN[:30], 15), 5, "pasted onto unrelated texts"),
    ],
)
def test_spam_is_set_aside(job, cli, words, every, why):
    random.seed(0)
    job.add("spam", with_spam(planted.records(600, seed=1), words, every))
    status, out, _ = cli("run", job.file)
    assert (status, job.live, why in out) == (3, 1, True), out


def test_spam_that_comes_a_few_documents_a_round_is_stopped_and_honest_ones_are_not(job):
    for seed, every in enumerate([1, 1, 0, 1, 0], 1):
        rows = planted.records(7, seed)
        job.take(str(seed), with_spam(rows, lambda: SPAM * 6) if every else rows)
    assert job.states[1:] == ["in", "aside", "in", "aside", "in"]


@pytest.mark.parametrize(("every", "state"), [(16, "in"), (4, "aside")])
def test_a_few_documents_of_a_new_subject_may_repeat_words_as_score_tables_do(job, every, state):
    job.add("ordinary", planted.records(700, seed=1))
    job.take("subject", with_spam(rounds.foreign(200), lambda: SPAM[:6] * 3, every))
    assert job.states == ["in", "in", state]


def test_a_signature_within_one_subject_is_neither_spam_nor_a_theme(job):
    rows = planted.records(600, seed=1)
    result = job.take("signed", with_spam(rows[:50], lambda: rounds.FOREIGN[:14]) + rows[50:])
    assert (result["outcome"], result["changes"]["appeared"]) == ("promoted", [])


def test_on_real_abstracts_spam_is_stopped_and_a_new_subject_gets_a_topic(data, tmp_path):
    def read(path):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            return list(map(json.loads, lines))

    first, second = map(read, sorted(data.glob("arxiv/*.jsonl.gz"))[:2])
    posts = [row for path in sorted(data.glob("20news/train*")) for row in read(path)]
    hockey = [row for row in posts if row["label"] == "rec.sport.hockey"][:100]
    job = Job(tmp_path)
    job.configure(train={"topics": 20})
    job.take("first", first)
    assert job.take("spam", with_spam(second[:1000], lambda: SPAM * 6))["outcome"] == "set aside"
    appeared = job.take("honest", second[1000:3000] + hockey)["changes"]["appeared"]
    assert any("hockey" in topic["words"] for topic in appeared)


def test_copies_of_one_document_do_not_prune_its_words(job, tmp_path):
    words = set(dharm.load(job.home).vocabulary_)
    twin = shutil.copytree(job.folder / "incoming", tmp_path / "files")
    shutil.copy(job.add("copies", rounds.copies(2000)), twin)
    assert set(dharm.train(twin, topics=3, epochs=0).vocabulary_) == words
    assert job.run()["outcome"] == "set aside"
    dharm.accept(job.home, 1)
    assert (job.run()["live"], set(dharm.load(job.home).vocabulary_)) == (2, words)
    dharm.delete(job.home, [f"copy-{k}" for k in range(0, 2000, 2)])
    assert (job.run()["live"], set(dharm.load(job.home).vocabulary_)) == (3, words)
