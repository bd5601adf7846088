"""A job's versions keep the sums that trends are found from, and its summary agrees with them."""

import dataclasses

import pytest

import dharm
from dharm import tuning
from dharm.store.model import load_model
from tests import planted
from tests.analysis import simulated


def test_rounds_carry_the_sums_and_do_not_take_a_new_source_for_a_rise(empty, monkeypatch):
    tuned = dataclasses.replace(tuning.trends, recounted_documents=0, recounted_share=0.4)
    monkeypatch.setattr(tuning, "trends", tuned)
    job, rows = empty, simulated.history(2400, seed=1, rises=False)
    job.configure(ingest={"category": "source", "time": "date"}, retrain={"window": "1900"})
    old = [row for row in rows if row["source"] != "wire"]
    wire = [row for row in rows if row["source"] == "wire"]
    job.take("first", old[:1800])
    result = job.take("second", old[1800:2000] + wire[:150])
    assert result["outcome"] == "promoted"
    assert (result["changes"]["rose"], result["changes"]["fell"]) == ([], [])

    model = load_model(job.home)
    assert model.share_sums.changed == 350 + 250  # Those that came, and those that left the window.
    window = planted.write(job.folder / "window.jsonl", old[250:2000] + wire[:150])
    for kept, exact in zip(dharm.trends(model), dharm.trends(model, window), strict=True):
        assert [p["documents"] for p in kept["points"]] == [p["documents"] for p in exact["points"]]
        assert kept["change"] == pytest.approx(exact["change"], abs=0.005)
    found = simulated.by_planted_topic(dharm.topics(model), dharm.trends(job.home))
    assert found[5]["verdict"] == "mix"

    job.take("third", wire[150:250])
    assert load_model(job.home).share_sums.changed == 0
