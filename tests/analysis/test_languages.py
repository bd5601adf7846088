"""A topic's words in each language, and the counts that they come from."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import dharm
from dharm import tuning
from dharm.cli import printing
from dharm.commands.opening import as_model
from dharm.model.sparse import Sparse
from dharm.training import languages
from tests.jobs.rounds import Job
from tests.multilingual import NOUNS, sentences

MIXED = sentences(german=120, english=80, russian=60)
OPTIONS = {"topics": 2, "holdout": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("languages")
    dharm.ingest(MIXED, folder / "corpus", vectors="emb")
    dharm.train(folder / "corpus", folder / "model", **OPTIONS)
    return folder


def counted(model):
    """The documents of each pair of a word and a language, as the model has them."""
    model = as_model(model)
    words, names = (lexicon.terms.to_pylist() for lexicon in model.features.lexicons[:2])
    pairs = np.argwhere(model.word_languages)
    return {(words[w], names[j]): float(model.word_languages[w, j]) for w, j in pairs}


def planted_counts(frame):
    rows = zip(frame.text, frame.written_in, strict=True)
    return Counter((w, name) for text, name in rows for w in set(text.split()) & nouns(name))


def nouns(language):
    return set(" ".join(NOUNS[language]).split())


def test_the_stored_model_has_each_words_documents_by_language(folder):
    assert counted(folder / "model") == planted_counts(MIXED)


def test_each_language_lists_its_own_words_and_the_main_one_labels(folder, monkeypatch):
    topics = dharm.topics(folder / "model", words=5)
    for topic in topics:
        assert list(topic["languages"]) == ["german", "english", "russian"]
        subject = topic["words"][0] in " ".join(own[1] for own in NOUNS.values())
        for language, words in topic["languages"].items():
            assert len(words) == 5
            assert set(words) <= set(NOUNS[language][subject].split())
        assert topic["label"] == ", ".join(topic["languages"]["german"][:3])


def test_a_language_needs_a_real_share_and_english_wins_a_near_tie(folder):
    model = as_model(folder / "model")
    text, block, *others = model.layout.blocks
    occurrence = model.occurrence.toarray()
    occurrence[block.span, 0] = 99, 1, 50
    assert list(dharm.topics(replace(model, occurrence=Sparse(occurrence)))[0]["languages"]) == [
        "german",
        "russian",
    ]
    tied = replace(block, frequency=np.array([100.0, 95, 60]))
    model = replace(model, layout=replace(model.layout, blocks=(text, tied, *others)))
    for topic in dharm.topics(model):
        assert set(topic["label"].split(", ")) <= nouns("english")


def test_the_command_prints_a_line_for_each_language(folder, capsys):
    printing.topics(topics := dharm.topics(folder / "model"))
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    for topic in topics:
        for language, words in topic["languages"].items():
            assert [language, *words] in lines


def test_an_edit_keeps_them(folder, tmp_path):
    dharm.edit(folder / "model", folder / "corpus", output=tmp_path / "edited", split=[0])
    assert counted(tmp_path / "edited") == planted_counts(MIXED)
    assert all(topic["languages"] for topic in dharm.topics(tmp_path / "edited"))


def test_a_users_category_serves_only_beside_vectors(monkeypatch):
    monkeypatch.setattr(languages, "MOST_LANGUAGES", 2)
    own = MIXED.assign(Language=MIXED.written_in.str[:2])
    model = dharm.train(own, vectors="emb", category="Language", **OPTIONS)
    assert {name for topic in dharm.topics(model) for name in topic["languages"]} == {"ge", "en"}
    assert "languages" not in dharm.topics(dharm.train(own, category="Language", **OPTIONS))[0]


def test_a_round_keeps_the_counts_of_documents_that_it_does_not_visit(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "warm_start", replace(tuning.warm_start, least_replayed=30))
    job, more = Job(tmp_path), sentences(1, russian=30)  # Russian overtakes English.
    job.configure(ingest={"vectors": "emb"}, train={"topics": 2, "holdout": 0.05})
    job.take("first", MIXED.assign(id=MIXED.index).to_dict("records"))
    job.take("second", more.assign(id=more.index + 1000).to_dict("records"))
    model = as_model(job.home)
    assert model.record["visited"] < model.documents / 2
    expected = planted_counts(MIXED) + planted_counts(more)
    assert counted(model) == pytest.approx(dict(expected), rel=0.25)  # Some are held out.
