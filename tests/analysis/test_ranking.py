import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from dharm.analysis.search import ranking
from dharm.analysis.search.postings import Postings, QueryStem, WordIndex
from dharm.analysis.search.ranking import Cosine, DocumentVectors, WordScores, rank

DOCUMENT = st.tuples(st.sampled_from([0, 0, 1, 2, 7, 8]), st.integers(-4, 5), st.booleans())


@settings(max_examples=300)
@given(
    st.lists(DOCUMENT, max_size=30),
    st.integers(1, 12),
    st.sampled_from([(False, 1), (True, 0), (True, 0.25), (True, 4)]),
    st.booleans(),
)
def test_the_ranking_is_that_of_a_full_stable_sort(documents, top, scored_by, words_first):
    """A document has a score by words, four times its cosine or 5 for none, and is allowed."""
    has_words, weight = scored_by
    words, quarters, allowed = np.array(documents, np.float32).reshape(-1, 3).T
    words, has_vector = words * allowed * has_words, (quarters < 5) & (weight > 0)
    rows = DocumentVectors(quarters[:, None] / 4, has_vector.astype(np.float32))
    cosines = [Cosine(rows, np.ones(1, np.float32), weight)] if weight else []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "_BLOCK", 4)
        by_words = WordScores(words) if has_words else None
        found, scores = rank(by_words, cosines, allowed > 0, top, words_first)
    bonus = 2 * weight * words_first
    totals = words / words.max(initial=1) + bonus * (words > 0) + weight * has_vector * quarters / 4
    expected = sorted(np.flatnonzero(allowed * (words + has_vector)), key=lambda k: -totals[k])
    assert found.tolist() == expected[:top]
    assert scores == pytest.approx(totals[found] / (weight + (1 + bonus) * words.any() or 1))


@given(st.integers(0, 999), st.lists(st.integers(0, 20), max_size=4))
def test_scores_are_bm25_however_the_documents_are_divided(seed, cuts):
    rng = np.random.default_rng(seed)
    counts, stems = rng.poisson(0.4, (20, 8)).astype(np.float32), pa.array(list("abcdefgh"))
    parts = []
    for some in np.split(counts, sorted(cuts)):
        order = rng.permutation(8)
        parts.append(Postings(stems.take(order), sp.csc_array(some[:, order]), some.sum(axis=1)))
    index = WordIndex(parts)
    query = index.query({"c": QueryStem("C", 2), "z": QueryStem("Z", 1), "a": QueryStem("A", 1)})
    having, lengths = (counts > 0).sum(axis=0), counts.sum(axis=1, keepdims=True)
    terms = counts / (counts + 1.5 * (0.25 + 0.75 * lengths / lengths.mean()))
    terms *= np.log(1 + (20 - having + 0.5) / (having + 0.5))
    np.testing.assert_allclose(index.scores(query), 2 * terms[:, 2] + terms[:, 0], rtol=1e-5)
    for row, words in zip(terms, index.matches(query, np.arange(20)), strict=True):
        parts = {"C": 2 * row[2], "A": row[0]}
        assert words == sorted(filter(parts.get, parts), key=parts.get, reverse=True)
