"""How many topics a model gets, apart from its hidden units, and when training stops."""

import json
import logging
import signal

import numpy as np
import pytest

import dharm
from dharm.store.model import load_model
from dharm.training.validation import Validation
from tests import planted
from tests.jobs.rounds import Job, foreign
from tests.parallel.test_resume import interrupt_at


@pytest.mark.parametrize(("topics", "units"), [(6, 20), (40, 8)])
def test_topics_are_read_from_any_number_of_units(corpus, topics, units):
    model = dharm.train(corpus, topics=topics, units=units)
    assert planted.recovered(model.topics()) == set(range(6))
    assert model.weights_.shape[1] == units
    for kind, columns in [("code", topics), ("shares", topics), ("hidden", units)]:
        assert model.set_params(kind=kind).transform(corpus).shape == (1500, columns)
        assert len(model.get_feature_names_out()) == columns


def test_the_number_of_topics_does_not_change_the_weights(corpus):
    few, many = (dharm.train(corpus, topics=topics) for topics in (3, 30))
    assert few.weights_.tobytes() == many.weights_.tobytes()


def test_auto_finds_the_planted_number_and_says_why(cli, corpus, tmp_path):
    status, _, said = cli("train", corpus, "-o", tmp_path / "model", "--topics", "auto")
    assert (status, len(dharm.topics(tmp_path / "model"))) == (0, planted.TOPICS)
    assert "chose 6 topics" in said and "silhouette" in said
    assert load_model(tmp_path / "model").record["topics_chosen"]["reason"] in said


@pytest.mark.parametrize(("documents", "topics"), [(2, 1), (9, 1), (30, 6)])
@pytest.mark.parametrize("asked", [50, "auto"])
def test_a_tiny_corpus_gets_no_more_topics_than_it_can_bear(tmp_path, documents, topics, asked):
    rows = planted.records(300)[:: 300 // documents][:documents]
    model = dharm.train(planted.write(tmp_path / "few.jsonl", rows), topics=asked)
    assert len(model.topics()) == topics if asked == 50 else len(model.topics()) <= topics


@pytest.mark.parametrize(
    "options",
    [{"topics": "many"}, {"units": 9, "readout": "weights"}, {"matching": 1, "objective": "ml"}],
)
def test_options_that_cannot_work_are_refused(corpus, options):
    with pytest.raises(dharm.InputError, match=f"--{next(iter(options))}"):
        dharm.train(corpus, **options)


def test_training_stops_when_held_out_documents_match_worse(corpus, tmp_path, monkeypatch, caplog):
    def peaking(self, optimiser):
        return -abs(optimiser.step / optimiser.rule.steps - 0.3)

    def steps(name, **options):
        monkeypatch.setattr(Validation, "matching", peaking)
        model = dharm.train(corpus, tmp_path / name, topics=6, log=tmp_path / "log", **options)
        last = json.loads((tmp_path / "log").read_text().splitlines()[-2])
        return last["step"] / last["steps"], model.weights_

    with caplog.at_level(logging.INFO, "dharm"):
        share, weights = steps("stopped")
    assert 0.45 < share < 0.6 and "match no better" in caplog.text
    assert steps("as asked", epochs=6)[0] == 1
    interrupt_at(monkeypatch, 20)
    with pytest.raises(KeyboardInterrupt):
        steps("resumed")
    assert np.array_equal(steps("resumed", resume=True)[1], weights)


def test_an_interrupt_within_a_step_loses_no_check(corpus, tmp_path, monkeypatch):
    def check(self, state, plain=Validation.check):
        if len(state.curve) == 2:
            monkeypatch.undo()
            signal.raise_signal(signal.SIGTERM)
        return plain(self, state)

    monkeypatch.setattr(Validation, "check", check)
    with pytest.raises(KeyboardInterrupt):
        dharm.train(corpus, tmp_path / "model", topics=6)
    resumed = dharm.train(corpus, tmp_path / "model", topics=6, resume=True)
    assert dharm.info(resumed)["training"] == dharm.info(dharm.train(corpus, topics=6))["training"]


def test_a_job_that_starts_small_gets_its_topics_as_it_grows(tmp_path):
    job, rows = Job(tmp_path), planted.records(90)
    job.configure(train={"topics": 6}, retrain={"screen": False, "tolerance": 1})
    for first in range(3):
        job.take(str(first), rows[first::6])
        assert len(dharm.topics(job.home)) == (3, 6, 6)[first]


def test_a_job_may_change_its_gradient(tmp_path):
    job = Job(tmp_path)
    job.configure(train={"topics": 6})
    job.take("first", planted.records(600))
    job.configure(train={"topics": 6, "gradient": "cd"})
    assert job.take("second", planted.records(100, seed=1))["version"]["status"] != "failed"


@pytest.mark.parametrize("options", [{}, {"scale": "none"}, {"holdout": 0}])
def test_held_out_words_are_predicted_better_than_by_their_frequencies(corpus, new_texts, options):
    assert dharm.evaluate(dharm.train(corpus, topics=6, **options), new_texts)["gain"] > 0


def test_a_tight_new_subject_costs_the_other_documents_no_gain(corpus, tmp_path, new_texts):
    rows = planted.records(1500) + foreign(80)
    mixed = dharm.train(planted.write(tmp_path / "mixed.jsonl", rows), topics=7)
    gains = [dharm.evaluate(m, new_texts)["gain"] for m in (dharm.train(corpus, topics=6), mixed)]
    assert gains[1] > 0.9 * gains[0] > 0.3
