"""`Harmonium` and the functions among other libraries' objects."""

import os
from dataclasses import replace
from html.parser import HTMLParser

import dask.array
import distributed
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
import sparse
from gensim.corpora import Dictionary, MmCorpus, UciCorpus
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import dharm
from dharm.estimator import from_model
from dharm.readers.gensim_corpora import read_bags
from dharm.readers.matrices import MOST_DOCUMENTS
from tests import planted

MATRIX, LABELS = planted.counts(300)
FRAME = pd.DataFrame(MATRIX.toarray(), columns=planted.WORDS, index=range(7, 307))
BAGS = [[(int(id), row[id]) for id in np.flatnonzero(row)] for row in MATRIX.toarray()]
DICTIONARY = Dictionary([[word] for word in planted.WORDS])


@pytest.fixture(scope="module")
def fitted():
    return dharm.Harmonium(6, vocabulary=planted.WORDS).fit(MATRIX)


def as_dask(matrix, chunks):
    """Cut by SciPy, since `sparse` would first compile its indexing."""
    array = dask.array.from_array(scipy.sparse.csr_matrix(matrix), chunks, asarray=False)
    return array.map_blocks(sparse.COO.from_scipy_sparse, meta=sparse.zeros((0, 0)))


def same(one, other):
    return one.weights_.tobytes() == other.weights_.tobytes() and one.topics() == other.topics()


@estimator_checks.parametrize_with_checks([dharm.Harmonium(2, epochs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_scikit_learns_checks_of_pandas(check):
    check("Harmonium", dharm.Harmonium(2, epochs=1))


def test_a_grid_search_prefers_enough_topics(fitted):
    assert fitted.score(MATRIX) == dharm.evaluate(fitted, MATRIX)["gain"] > 0.2
    steps = make_pipeline(CountVectorizer(), dharm.Harmonium())
    folds = KFold(2, shuffle=True, random_state=0)
    grid = GridSearchCV(steps, {"harmonium__n_components": [1, 6]}, cv=folds, error_score="raise")
    grid.fit([row["text"] for row in planted.records(300)])
    assert grid.best_params_ == {"harmonium__n_components": 6}


def test_a_frames_columns_are_words(fitted):
    other = dharm.Harmonium(6).set_output(transform="pandas")
    codes = other.fit_transform(FRAME)
    assert same(other, fitted)
    assert same(dharm.train(FRAME.astype(pd.SparseDtype(float, 0)), topics=6), fitted)
    assert list(codes.columns) == [f"harmonium{k}" for k in range(6)]
    assert codes.index.equals(FRAME.index)
    shuffled = FRAME.iloc[:, ::-1].assign(unheard=3)
    np.testing.assert_allclose(fitted.transform(shuffled), codes, atol=1e-5)
    np.testing.assert_allclose(dharm.transform(fitted, shuffled), codes, atol=1e-5)
    assert not hasattr(other.fit(BAGS), "feature_names_in_")
    with pytest.raises(dharm.InputError, match="must hold counts"):
        dharm.train(pd.DataFrame({"apple": [1] * 100 + ["many"], "pear": 2}))


@pytest.mark.parametrize("form", ["list", "generator", "file"])
def test_a_gensim_corpus_gives_the_matrixs_model(fitted, tmp_path, form):
    MmCorpus.serialize(str(tmp_path / "bags.mm"), BAGS)
    forms = {"list": BAGS, "generator": iter(BAGS), "file": MmCorpus(str(tmp_path / "bags.mm"))}
    other = clone(dharm.Harmonium(6, vocabulary=DICTIONARY))
    np.testing.assert_allclose(
        other.fit_transform(forms[form]), fitted.transform(MATRIX), atol=1e-5
    )
    assert same(other, fitted)


def test_the_functions_take_gensim_corpora_and_mappings(fitted, tmp_path):
    UciCorpus.serialize(str(tmp_path / "bags"), BAGS, id2word=DICTIONARY)
    assert same(dharm.train(UciCorpus(str(tmp_path / "bags")), topics=6), fitted)
    stored = dharm.ingest(iter(BAGS), tmp_path / "corpus", vocab=DICTIONARY.token2id)
    assert (stored.documents, stored.words, stored.tokens) == (300, 400, MATRIX.sum())
    assert dharm.evaluate(fitted, iter(BAGS)) == dharm.evaluate(fitted, MATRIX)
    codes = dharm.transform(fitted, [[(1, 2)], []], vocab={0: "unheard", 1: "zzaa"})
    np.testing.assert_allclose(codes, fitted.transform_texts(["zzaa zzaa", ""]), atol=1e-5)


def test_ids_that_the_fit_never_saw_are_left_out(fitted):
    np.testing.assert_allclose(fitted.transform([[(3, 1), (400, 5)]]), fitted.transform([[(3, 1)]]))


@pytest.mark.parametrize(
    ("documents", "vocab", "cause"),
    [
        ([[(0, 1)], [(400, 1)]], DICTIONARY, "document 1 .* word id 400"),
        ([[(-1, 1)]], None, "word id -1"),
        ([[(0.5, 1)]], None, "word id 0.5"),
        ([[(0, 1), (1, -2)]], None, "row 0, column 1.*Negative"),
        ([[("word", 1)]], None, "doc2bow"),
        (iter([["12", "34"]]), None, "doc2bow"),
        ([[(0, 1)]], {0: "first", 2: "third"}, "none with the id 1"),
        (iter([]), None, "no documents"),
    ],
)
def test_a_bad_gensim_corpus_is_refused(documents, vocab, cause):
    with pytest.raises(dharm.InputError, match=cause):
        dharm.train(documents, vocab=vocab)


@given(st.lists(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5))), min_size=1))
def test_bags_keep_every_count(bags):
    expected, counts = np.zeros((len(bags), 10)), read_bags(iter(bags), 7, drop_beyond=True)
    for row, bag in enumerate(bags):
        for id, count in bag:
            expected[row, id] += count
    for _ in range(2):
        ((indptr, entries),) = counts.blocks()
        found = scipy.sparse.csr_array((*entries()[::-1], indptr), counts.shape)
        assert (found.toarray() == expected[:, :7]).all()


@pytest.mark.parametrize("options", [None, {"max_words": 100}])
def test_the_codes_of_a_dask_array_are_lazy(options):
    fitted, seen = dharm.Harmonium(6, options=options).fit(MATRIX), []
    array = as_dask(MATRIX, (70, 150))
    codes = fitted.transform(array.map_blocks(lambda x: seen.append(1) or x, meta=array._meta))
    assert (codes.chunks, seen) == ((array.chunks[0], (6,)), [])
    np.testing.assert_allclose(codes.compute(), fitted.transform(MATRIX), atol=1e-5)
    with pytest.raises(ValueError, match="expecting 400 features"):
        fitted.transform(array[:, :9])
    with pytest.raises(ValueError, match="Negative"):
        fitted.transform(-array).compute()


def test_workers_compute_and_store_a_dask_arrays_chunks(tmp_path, monkeypatch):
    matrix = planted.counts(MOST_DOCUMENTS + 900, length=60)[0]
    client, log = os.getpid(), tmp_path / "computed"

    def away_from_the_client(chunk):
        assert os.getpid() != client
        with log.open("a") as file:
            file.write(".")
        return chunk

    array = as_dask(matrix, ((5000, 0, 3000, 9000, 284), 250))
    array = array.map_blocks(away_from_the_client, meta=array._meta)
    expected = dharm.ingest(matrix, tmp_path / "expected")
    monkeypatch.setattr("dharm.readers.in_memory._row_parts", None)
    stored = dharm.ingest(array, tmp_path / "corpus", workers=2)
    assert (stored.identity, len(stored.shards)) == (expected.identity, 3)
    assert len(log.read_text()) == array.npartitions


def test_a_corpus_opens_as_a_lazy_array(texts, new_texts, tmp_path):
    dharm.ingest(new_texts, tmp_path / "corpus")
    array, words = dharm.as_array(dharm.ingest(texts, tmp_path / "corpus", append=True))
    assert (array.chunks, words) == (((300, 1500), (400,)), planted.WORDS)
    whole = array.compute()
    assert isinstance(whole, sparse.COO)
    expected = scipy.sparse.vstack([planted.counts(300, seed=1)[0], planted.counts(1500)[0]])
    assert (whole.todense() == expected.toarray()).all()
    listed = ["unused", *planted.WORDS[::-1]]
    array, words = dharm.as_array(dharm.ingest(new_texts, tmp_path / "fixed", vocab=listed))
    assert words == listed
    assert (array.compute().todense()[:, :0:-1] == expected.toarray()[:300]).all()


def test_the_sum_of_a_lazy_array_survives_a_cluster(corpus):
    array, _ = dharm.as_array(corpus)
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None):
        assert float(array.sum().compute()) == 1500 * 40
        assert (array[:2] + 1).compute().todense().min() == 1


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_a_notebook_shows_the_topics_as_text():
    trained = dharm.train(MATRIX, topics=3, vocab=[f"<img src={word}>" for word in planted.WORDS])
    shown = from_model(replace(trained._fitted(), names={1: "<script>R&D"}))
    html = shown._repr_mimebundle_(include=None, exclude=None)["text/html"]
    page = Page(html)
    assert html == shown._repr_html_()
    assert set(page.tags) == {"table", "caption", "thead", "tbody", "tr", "th", "td"}
    assert page.tags.count("tr") == 4
    assert {"<script>R&D", *(", ".join(t["words"]) for t in shown.topics())} <= set(page.texts)
    assert "Harmonium" in dharm.Harmonium()._repr_mimebundle_()["text/html"]
    with sklearn.config_context(display="text"):
        assert list(shown._repr_mimebundle_()) == ["text/plain"]
