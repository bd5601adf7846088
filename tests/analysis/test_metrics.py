import importlib.util
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

import dharm
from dharm.analysis import coherence, retrieval
from dharm.model.likelihood import HeldOut
from tests.benchmarks import protocol
from tests.model.test_predictive import ALL_KINDS, halves_of, random_documents
from tests.model.tiny import batch_of, layout_of, table_of


@given(st.integers(0, 999), st.integers(1, 199))
def test_streamed_retrieval_agrees_with_sorting(seed, cut):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=220)
    codes = rng.standard_normal((220, 3)) + 2 * np.eye(3)[labels]
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    queries, index, alike = codes[:20], codes[20:], labels[:20, None] == labels[20:]
    parts = (slice(cut), slice(cut, None))
    scores = retrieval.summarise(
        sum(retrieval.histograms(queries, index[p], alike[:, p]) for p in parts)
    )

    hits = np.take_along_axis(alike, np.argsort(-queries @ index.T), axis=1)
    precisions = [(np.cumsum(row) / np.arange(1, 201))[row] for row in hits]
    assert scores["map"] == pytest.approx(np.mean([p.mean() for p in precisions]), abs=2e-3)
    assert scores["p10"] == pytest.approx(hits[:, :10].mean(), abs=6e-3)
    half = next(point["precision"] for point in scores["curve"] if point["recall"] == 0.5)
    assert half == pytest.approx(np.mean([p[(len(p) - 1) // 2] for p in precisions]), abs=3e-3)


def test_a_constant_code_scores_at_chance_even_when_the_index_is_sorted():
    alike = (np.arange(1000) < 200)[None]
    scores = retrieval.summarise(retrieval.histograms(np.ones((1, 2)), np.ones((1000, 2)), alike))
    assert [scores[key] for key in ("map", "p10", "chance")] == pytest.approx([0.2] * 3, abs=2e-3)


def test_the_mean_cosine_ignores_signs_and_lengths():
    weights = np.array([[1, -3, 0], [0, 0, 2], [0, 0, 2]], np.float32)
    assert coherence.mean_cosine(weights) == pytest.approx(1 / 3)


def test_gain_is_the_full_softmax_of_one_half_given_the_other():
    layout = layout_of(ALL_KINDS)
    documents, table = random_documents(layout, 50), table_of(layout)
    batch = batch_of(layout, documents)
    scorer = HeldOut(layout, batch, (0,), np.random.default_rng(0))
    halves = halves_of(layout, batch)[:, :, :7]
    given_half = halves[:, ::-1]
    hidden = given_half @ table[:7, :2] / np.maximum(given_half.sum(axis=2, keepdims=True), 1)
    logits = log_softmax(table[:7, 2] + hidden @ table[:7, :2].T, axis=2)
    gain = (halves * (logits - np.log(layout.blocks[0].probability))).sum() / halves.sum()
    assert scorer.score(table[scorer.rows]).gain == pytest.approx(gain, abs=1e-5)


@pytest.mark.parametrize(("content", "target"), [((0,), 0), ((0,), 2), ((0,), 3), ((2,), 2)])
def test_a_model_without_topics_gains_nothing(content, target):
    layout = layout_of(ALL_KINDS, content=content)
    table = table_of(layout, size=0)
    table[:, 2] = np.concatenate([block.fitted_potentials() for block in layout.blocks])
    batch = batch_of(layout, random_documents(layout, 50))
    scorer = HeldOut(layout, batch, (target,), np.random.default_rng(0))
    assert scorer.score(table[scorer.rows]).gain == pytest.approx(0, abs=1e-4)


def test_the_benchmarks_score_as_the_yardstick_does(data, monkeypatch):
    path = data.parent / "yardstick.py"
    if not path.exists():
        pytest.skip(f"there is no {path}")
    spec = importlib.util.spec_from_file_location("yardstick", path)
    yardstick = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "yardstick", yardstick)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    spec.loader.exec_module(yardstick)

    train, test = protocol.newsgroups(data)
    ours, theirs = protocol.Counted.of(train, test), yardstick.count(train, test)
    assert ours.words.tolist() == theirs.vocabulary
    assert (ours.train != theirs.train).nnz == (ours.test != theirs.test).nnz == 0

    model = dharm.Harmonium(vocabulary=ours.words).fit(ours.train)
    train_codes, test_codes = model.transform(ours.train), model.transform(ours.test)
    topics = [topic["words"] for topic in model.topics()]
    found = yardstick.retrieval(theirs, train_codes, test_codes)
    coherent = yardstick.coherence(theirs, topics)
    assert ours.search(train_codes, test_codes[ours.queries]) == pytest.approx(found, abs=2e-3)
    assert ours.coherence(topics) == pytest.approx(coherent, abs=1e-5)
    evaluated = dharm.evaluate(model, ours.test)
    assert {name: evaluated[name] for name in coherent} == pytest.approx(coherent, abs=1e-5)
    # The defaults' quality on real text must not slip.
    assert found["map"] > 0.58
    assert found["p10"] > 0.68
    assert evaluated["gain"] > 0.36
    assert coherent["npmi"] > 0.18
    assert coherent["diversity"] > 0.8
