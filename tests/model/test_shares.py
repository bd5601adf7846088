"""Shares are proportions: the kernel against plain EM, and whole models on known mixtures."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.kernels.mixture import fit_proportions, likeliest_topics, values_at
from dharm.kernels.rows import side_by_side
from tests import planted
from tests.model.tiny import dense, sparse


def drawn(seed, mixed, topics=23):
    """Documents' counts, a table with rows from empty to full, and some topics for each."""
    rng = np.random.default_rng(seed)
    table = rng.random((12, topics)) * (rng.random((12, topics)) < np.linspace(0, 1, 12)[:, None])
    chosen = rng.random((5, topics)).argsort(axis=1)[:, :mixed].astype(np.int32)
    return rng.poisson(0.7, (5, 12)), table, chosen, *rng.random((2, 5, mixed), np.float32)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_likeliest_topics_are_those_of_the_dense_scores(seed, mixed):
    counts, votes, near, prior, _ = drawn(seed, mixed)
    chosen, *found = likeliest_topics(tuple(sparse(counts)), tuple(sparse(votes)), near, prior, 23)
    priors = np.zeros((5, 23))
    np.put_along_axis(priors, near, prior, 1)
    scores = counts @ votes + priors
    assert (chosen == np.argsort(-scores)[:, :mixed]).all()
    np.testing.assert_allclose(
        found, np.take_along_axis(np.stack([scores, priors]), chosen[None], 2), 1e-5
    )


@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([0.002, 0.5]))
def test_values_are_looked_up_in_rows_of_any_length(seed, mixed, density):
    rng, chosen = np.random.default_rng(seed), drawn(seed, mixed)[2]
    table = rng.random((23, 900)) * (rng.random((23, 900)) < np.linspace(0, 1, 23)[:, None])
    counts = rng.poisson(density, (5, 900))
    rows, states = np.nonzero(counts)
    found = values_at(sparse(counts), sparse(table), 900, chosen)
    np.testing.assert_allclose(found, table[chosen[rows].T, states], 1e-6)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_kernel_is_plain_em_over_the_chosen_topics(seed, mixed):
    counts, table, chosen, shares, prior = drawn(seed, mixed)
    likelihoods = values_at(sparse(counts), sparse(table.T), 12, chosen)
    found = fit_proportions(tuple(sparse(counts)), likelihoods, shares, prior, 7)
    for _ in range(7):
        ratios = counts / (np.einsum("dk,wdk->dw", shares, table[:, chosen]) + 1e-30)
        shares = shares * np.einsum("dw,wdk->dk", ratios, table[:, chosen]) + prior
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
