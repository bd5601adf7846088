import numpy as np
import pytest

import dharm
from dharm.commands.opening import as_model
from tests import planted

DOCUMENTS = 240
TOPICS = 8
SHORT = {"topics": TOPICS, "epochs": 60}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("presets")
    path = planted.write(folder / "train.jsonl", planted.records(DOCUMENTS))
    return dharm.ingest(path, folder / "corpus", category="label", tags="authors").location


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    location = tmp_path_factory.mktemp("presets") / "words"
    return dharm.ingest(planted.counts(DOCUMENTS)[0], location, vocab=planted.WORDS).location


@pytest.fixture(scope="module")
def lognormal(words):
    return dharm.train(words, preset="lognormal", topics=TOPICS)


def retrieval(model, texts):
    return dharm.evaluate(model, texts, by="label")["retrieval"]["label"]["map"]


def table_of(model):
    return as_model(model).table


def neighbours_alike(model):
    """The share of new documents whose nearest one has their planted topic."""
    matrix, labels = planted.counts(200, seed=1)
    codes = model.transform(matrix)
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    return np.mean(labels[(codes @ codes.T - 2 * np.eye(len(codes))).argmax(axis=1)] == labels)


def test_lognormal_learns_with_its_own_defaults(lognormal):
    assert neighbours_alike(lognormal) > 0.9
    assert dharm.info(lognormal)["training"]["gain"] > 0.1


def test_multi_conditional_learning_learns_at_its_own_rate(words):
    model = dharm.train(words, preset="lognormal", objective="mcl", topics=TOPICS, epochs=400)
    assert neighbours_alike(model) > 0.9
    assert dharm.info(model)["training"]["gain"] > 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "ml"},
        {"objective": "cl", "predict": "label"},
        {"predict": "label"},
        {"conditional": ["label", "text,authors=0.001"]},
    ],
    ids=["ml", "cl", "pl", "weighted"],
)
def test_random_field_learns_with_its_own_defaults(small, new_texts, options):
    model = dharm.train(small, preset="random-field", topics=TOPICS, **options)
    assert retrieval(model, new_texts) > 0.8


def test_random_field_leaves_the_saddle_at_zero_on_binary_words(tmp_path):
    rows = [
        {"words": [w for w in row["text"].split() if w[-1] in "abcdef"], "label": row["label"]}
        for row in planted.records(DOCUMENTS)
    ]
    path = planted.write(tmp_path / "binary.jsonl", rows)
    options = {"tags": "words", "category": "label", "predict": "label"}
    model = dharm.train(path, preset="random-field", topics=TOPICS, epochs=200, **options)
    assert np.abs(model.weights_).max() > 0.3
    assert retrieval(model, path) > 0.4  # Chance is 1/6.


def test_long_documents_do_not_diverge():
    matrix, _ = planted.counts(40, length=1500)
    model = dharm.train(matrix, preset="lognormal", topics=TOPICS, epochs=300)
    assert neighbours_alike(model) > 0.9


def test_the_last_word_and_label_are_pinned_and_no_tag_is(small):
    model = as_model(dharm.train(small, preset="random-field", predict="label", **SHORT))
    still = np.flatnonzero(~model.table[:, :TOPICS].any(axis=1))
    pinned = [block.span.stop - 1 for block in model.layout.blocks if block.name != "authors"]
    assert still.tolist() == pinned
    assert len(pinned) == 2


def test_potentials_stay_at_the_papers_constants(small):
    model = as_model(dharm.train(small, preset="random-field", objective="ml", **SHORT))
    for block in model.layout.blocks:
        constant = 0 if block.name == "authors" else -np.log(block.states - 1)
        np.testing.assert_allclose(model.table[block.span, TOPICS], constant, rtol=1e-6)


def test_learned_potentials_move_from_the_frequencies(words):
    fitted, learned = (
        table_of(dharm.train(words, preset="lognormal", potentials=kind, **SHORT))[:, TOPICS]
        for kind in ("fitted", "learned")
    )
    assert np.exp(fitted).sum() == pytest.approx(1, abs=1e-4)
    assert np.mean(learned != fitted) > 0.9
    assert np.corrcoef(learned, fitted)[0, 1] > 0.99


def test_each_step_takes_the_whole_corpus(lognormal):
    facts = dharm.info(lognormal)
    assert facts["training"]["steps"] == facts["settings"]["epochs"] == 3000


def test_strengths_are_log_normal_medians_of_raw_counts(lognormal):
    matrix, _ = planted.counts(20, seed=2)
    hidden = matrix @ lognormal.weights_
    np.testing.assert_allclose(lognormal.transform(matrix), hidden, atol=1e-4)
    strengths = dharm.transform(lognormal, matrix, kind="strengths")
    np.testing.assert_allclose(strengths, np.exp(hidden), rtol=1e-3)


def test_word_tables_hold_raw_signed_weights(lognormal):
    for topic, column in zip(
        dharm.topics(lognormal, words=5, weights=True), lognormal.weights_.T, strict=True
    ):
        order = np.argsort(column)
        assert topic["words"] == lognormal.vocabulary_[order[:-6:-1]].tolist()
        assert topic["weights"] == column[order[:-6:-1]].tolist()
        assert topic["negative_weights"] == column[order[:5]].tolist()
        assert topic["weights"][0] > 0 > topic["negative_weights"][0]


@pytest.fixture(scope="module")
def weak_and_strong(words):
    options = {"preset": "lognormal", "potentials": "fitted", "topics": 12, "epochs": 600}
    return [
        dharm.train(words, prior_variance=v, readout="principal", **options) for v in (1, 0.003)
    ]


def test_a_stronger_prior_gives_smaller_weights(weak_and_strong):
    weak, strong = (np.linalg.norm(model.weights_) for model in weak_and_strong)
    assert strong < 0.7 * weak


def test_the_directions_that_the_prior_removes_are_marked_trivial(weak_and_strong):
    """The prior has no favoured axes, so it is on the principal ones that whole topics vanish."""
    marked = [sum("trivial" in topic for topic in model.topics()) for model in weak_and_strong]
    spurious = 12 - (planted.TOPICS - 1)  # Six topics differ in five directions.
    assert marked[0] < spurious <= marked[1] < 10
