import ast
import runpy
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import dharm
from tests import planted

MATRIX, LABELS = planted.counts(500)


@pytest.fixture(scope="module")
def fitted():
    return dharm.Harmonium(6, vocabulary=planted.WORDS).fit(MATRIX)


def as_pydata(matrix):
    return sparse.COO.from_scipy_sparse(matrix)


def as_dask(matrix):
    return dask.array.from_array(as_pydata(matrix), chunks=(120, 150), asarray=False)


@pytest.mark.parametrize(
    "form", [scipy.sparse.csc_matrix, lambda m: m.toarray(), as_pydata, as_dask]
)
def test_every_kind_of_array_gives_the_same_model(fitted, form):
    other = clone(fitted).fit(form(MATRIX))
    assert other.weights_.tobytes() == fitted.weights_.tobytes()
    np.testing.assert_allclose(other.transform(form(MATRIX)), fitted.transform(MATRIX), atol=1e-5)


def test_components_rank_each_topics_words(fitted):
    assert fitted.components_.shape == (6, len(planted.WORDS)) == (6, len(fitted.weights_))
    best = fitted.vocabulary_[np.argsort(-fitted.components_, kind="stable")[:, :10]]
    assert best.tolist() == [topic["words"] for topic in fitted.topics()]


def test_a_saved_model_comes_back_whole_and_can_be_trained_again(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = dharm.load(tmp_path / "model")
    assert (loaded.transform(MATRIX) == fitted.transform(MATRIX)).all()
    assert loaded.topics() == fitted.topics() == dharm.topics(tmp_path / "model")
    again = clone(loaded).set_params(vocabulary=planted.WORDS).fit(MATRIX)
    assert again.weights_.tobytes() == fitted.weights_.tobytes()
    with pytest.raises(dharm.InputError, match="overwrite"):
        fitted.save(tmp_path / "model")


def test_it_takes_a_corpus_files_and_strings(corpus, texts):
    estimator = dharm.Harmonium(6, kind="shares")
    shares = estimator.fit_transform(corpus)
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(estimator.transform(texts), shares, atol=1e-5)
    strings = [row["text"] for row in planted.records(1500)[:9]]
    np.testing.assert_allclose(estimator.transform_texts(strings), shares[:9], atol=1e-5)


def test_it_works_in_a_pipeline():
    steps = make_pipeline(CountVectorizer(), dharm.Harmonium(6), LogisticRegression())
    old, new = (
        [[row[key] for row in planted.records(300, seed)] for key in ("text", "label")]
        for seed in (0, 1)
    )
    assert steps.fit(*old).score(*new) > 0.98


def test_repeated_entries_are_summed_and_the_input_is_left_alone(fitted):
    repeated = scipy.sparse.csr_array(([1, 2, 0], [5, 5, 7], [0, 3]), (1, 400), np.float32)
    assert (fitted.transform(repeated) == fitted.transform(3 * np.eye(400)[[5]])).all()
    assert repeated.data.tolist() == [1, 2, 0]


@pytest.mark.parametrize("vocabulary", [None, planted.WORDS])
def test_a_pruned_model_still_takes_the_columns_that_it_was_fitted_on(vocabulary):
    estimator = dharm.Harmonium(6, vocabulary=vocabulary, options={"max_words": 100})
    codes = estimator.fit_transform(MATRIX)
    assert (estimator.n_features_in_, len(estimator.vocabulary_)) == (400, 100)
    assert LogisticRegression().fit(codes, LABELS).score(codes, LABELS) > 0.95


def test_bad_input_is_refused(fitted):
    with pytest.raises(NotFittedError):
        dharm.Harmonium().transform(MATRIX)
    with pytest.raises(ValueError, match="n_components must be at least 1"):
        dharm.Harmonium(0).fit(MATRIX)
    with pytest.raises(ValueError, match="is text where a path belongs"):
        dharm.Harmonium().fit(["a long text " * 50])
    with pytest.raises(ValueError, match="Negative"):
        fitted.transform(-MATRIX)
    with pytest.raises(ValueError, match="expecting 400 features"):
        fitted.transform(MATRIX[:, :9])


@pytest.mark.parametrize(("first", "seed"), [(200, 0), (200, 1), (200, 2), (3500, 0), (3500, 2)])
def test_partial_fit_learns_a_topic_that_comes_late_and_keeps_the_ids(first, seed):
    """A theme that has several of the seven topics may give some up, but never all."""
    matrix, labels = planted.counts(first + 1500)
    order = np.random.default_rng(0).permutation(len(labels))
    early = order[:first][labels[order[:first]] > 0]
    model = dharm.Harmonium(planted.TOPICS + 1, vocabulary=planted.WORDS, random_state=seed)
    test, _ = planted.counts(300, seed=1)

    def themes():
        return np.array([planted.topic_of(topic["words"][0]) for topic in model.topics()])

    score, before = model.partial_fit(matrix[early]).score(test), model.transform(test[100:])
    meant = themes()
    for rows in np.split(order[first:], 3):
        model.partial_fit(matrix[rows])
    assert model.score(test) > score + 0.03
    kept = themes() == meant
    assert (set(meant[kept]), set(themes())) == ({1, 2, 3, 4, 5}, {0, 1, 2, 3, 4, 5})
    after = model.transform(test[100:])
    assert np.corrcoef(before[:, kept].ravel(), after[:, kept].ravel())[0, 1] > 0.95
    assert model.partial_fit(matrix[:1]).score(test) > score + 0.03


def test_partial_fit_keeps_a_word_too_rare_for_the_larger_corpus(tmp_path):
    first = planted.records(300)
    for row in first[::100]:
        row["text"] += " quokka"
    texts = planted.write(tmp_path / "first.jsonl", first)
    dharm.train(texts, tmp_path / "model", topics=3, epochs=1, holdout=0)
    model = dharm.load(tmp_path / "model")
    words = model.vocabulary_.tolist()
    later = scipy.sparse.hstack([planted.counts(5500, seed=1)[0], np.zeros((5500, 1))], "csr")
    columns = [[*planted.WORDS, "quokka"].index(word) for word in words]
    assert "quokka" in words
    assert model.partial_fit(later[:, columns]).vocabulary_.tolist() == words


def test_a_loaded_model_goes_on_from_enough_documents(model):
    loaded = dharm.load(model)
    columns = [planted.WORDS.index(word) for word in loaded.vocabulary_]
    matrix, before = planted.counts(400, seed=1)[0][:, columns], loaded.topics()
    with pytest.raises(dharm.InputError, match="needs 60 new ones"):
        loaded.partial_fit(matrix[:5])
    after = loaded.partial_fit(matrix).topics()
    origins = [[planted.topic_of(t["words"][0]) for t in topics] for topics in (before, after)]
    assert origins[0] == origins[1]
    assert loaded.transform_texts("zzaa zzab").argmax() == origins[0].index(0)


def test_a_frames_columns_go_by_name_and_a_gensim_chunk_by_id():
    matrix = MATRIX[:100]
    frame = pd.DataFrame(matrix.toarray(), columns=planted.WORDS).iloc[:, ::-1]
    bags = [
        list(zip(row.indices, row.data, strict=True)) for row in scipy.sparse.csr_matrix(matrix)
    ]
    models = [dharm.Harmonium(2, epochs=1, vocabulary=planted.WORDS) for _ in range(3)]
    for model, chunk in zip(models, (matrix, frame, bags), strict=True):
        assert (model.partial_fit(chunk).partial_fit(chunk).weights_ == models[0].weights_).all()
    for method in (models[0].partial_fit, models[0].fit):
        with pytest.raises(dharm.InputError, match="not the vocabulary's words"):
            method(frame.iloc[:, :-1])


def test_errors_speak_of_texts_and_leave_longer_flags_alone():
    with pytest.raises(dharm.InputError, match="CountVectorizer"):
        dharm.Harmonium().fit(["some text", "more text"])
    with pytest.raises(dharm.InputError, match="--seed-topic"):
        dharm.Harmonium(2, options={"seed_topic": [""]}).fit(MATRIX)


def test_scikit_learn_still_reads_the_one_private_name_that_the_estimator_defines():
    class Minimal(ClassNamePrefixFeaturesOutMixin, BaseEstimator):
        _n_features_out = 2

        def fit(self):
            self.fitted_ = True
            return self

    advice = "scikit-learn no longer reads `_n_features_out`; change it in dharm/estimator.py"
    try:
        names = Minimal().fit().get_feature_names_out()
    except AttributeError:
        pytest.fail(advice)
    assert names.tolist() == ["minimal0", "minimal1"], advice


def test_nothing_private_is_imported_from_scikit_learn():
    private = [
        f"{path}: {node.module}.{alias.name}"
        for path in Path(dharm.__file__).parent.rglob("*.py")
        if "sklearn" in (source := path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("sklearn")
        for alias in node.names
        if "._" in f"{node.module}.{alias.name}"
    ]
    assert private == []


def test_scikit_learn_still_keeps_its_stop_words_in_the_private_file_that_is_read():
    path = Path(sklearn.__file__).parent / "feature_extraction/_stop_words.py"
    words = runpy.run_path(str(path)).get("ENGLISH_STOP_WORDS") if path.exists() else None
    assert words == ENGLISH_STOP_WORDS, "they have moved; change dharm/text/stop_words.py"
