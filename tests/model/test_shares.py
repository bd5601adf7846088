"""Shares are proportions: the kernel against plain EM, and whole models on known mixtures."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.kernels.mixture import fit_proportions
from dharm.kernels.rows import side_by_side, widen
from tests import planted
from tests.model.tiny import dense, sparse


@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_kernel_is_plain_em_over_the_best_topics(seed, mixed):
    rng = np.random.default_rng(seed)
    counts, likelihoods = rng.poisson(0.7, (5, 12)), rng.random((12, 6))
    scores, prior = rng.random((2, 5, 6), np.float32)
    table = widen(np.hstack([np.zeros((12, 2)), likelihoods]))
    found = fit_proportions(*sparse(counts), table, 2, scores, prior, mixed, 7)
    kept = scores >= np.sort(scores)[:, [-mixed]]
    shares = scores * kept
    for _ in range(7):
        shares = (shares * ((counts / (shares @ likelihoods.T)) @ likelihoods) + prior) * kept
    np.testing.assert_allclose(found, shares / shares.sum(axis=1, keepdims=True), atol=1e-4)


@given(st.integers(0, 1000))
def test_blocks_side_by_side_keep_their_rows(seed):
    counts = np.random.default_rng(seed).poisson(0.5, (6, 9))
    blocks = [sparse(counts[:, first : first + 3], first) for first in (0, 3, 6)]
    assert (dense(side_by_side(blocks), 9) == counts).all()


@pytest.fixture(scope="module")
def fitted():
    counts, labels = planted.counts(1500)
    options = {"counts": "raw", "holdout": 0}
    return dharm.Harmonium(6, kind="shares", options=options).fit(counts), counts, labels


@pytest.mark.parametrize("second", [0, 0.1, 0.2, 0.4])
def test_a_second_subject_gets_its_share_of_the_words(fitted, second):
    model, counts, labels = fitted
    means = [counts[labels == k].sum(axis=0).ravel() for k in (0, 1)]
    means = np.array([np.ravel(mean) / mean.sum() for mean in means])
    mixtures = np.random.default_rng(0).multinomial(200, [1 - second, second] @ means, 50)
    topic = model.transform(counts[labels == 1]).mean(axis=0).argmax()
    shares = model.transform(scipy.sparse.csr_array(mixtures))
    assert shares[:, topic].mean() == pytest.approx(second, abs=0.025)


def test_sizes_are_the_mean_shares(fitted):
    model, counts, _ = fitted
    np.testing.assert_allclose(model.transform(counts).mean(axis=0), model.shares_, atol=1e-4)
