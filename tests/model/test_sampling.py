"""Every sampler draws from the distribution that it claims."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from dharm.kernels.rows import RowIndex, SparseRows, take_rows, widen
from dharm.kernels.sampling import systematic
from dharm.model.blocks.base import Given
from dharm.model.blocks.multinomial import MetropolisHastings
from dharm.model.candidates import CandidateSampler, inclusion_probabilities
from dharm.model.contrastive import single_tokens
from tests.model.tiny import dense, layout_of, sparse, table_of

masses = st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=60).map(np.array)


@given(masses, st.integers(1, 200), st.floats(0, 0.999))
def test_systematic_points_fall_where_a_plain_search_puts_them(mass, count, shift):
    edges = np.cumsum(mass)
    points = (np.arange(count) + shift) * (edges[-1] / count)
    assert (systematic(edges, count, shift) == np.searchsorted(edges, points, "right")).all()


@given(masses, st.integers(1, 60))
def test_inclusion_is_proportional_to_mass_up_to_certainty(mass, size):
    inclusion = inclusion_probabilities(mass, size)
    assert inclusion.max() <= 1
    assert inclusion.sum() == pytest.approx(min(size, len(mass)))
    ratios = (inclusion / mass)[inclusion < 1]
    np.testing.assert_allclose(ratios, ratios[:1].repeat(len(ratios)))


def test_every_set_of_candidates_is_distinct_and_unbiased():
    block = layout_of([("discrete", 3), ("multinomial", 200)]).blocks[1]
    sampler, rng = CandidateSampler(block.probability, block.start, 40), np.random.default_rng(0)
    assert sampler.inclusion.max() == 1
    weighted = np.zeros(203)
    for _ in range(6000):
        rows, offsets = sampler.draw(4, rng).set(1)
        assert len(set(rows)) == 40
        weighted[rows] += np.exp(offsets) / 6000
    np.testing.assert_allclose(weighted[3:], 1, atol=0.15)
    assert not weighted[:3].any()


def test_proposals_follow_the_frequencies():
    block = layout_of([("multinomial", 300)]).blocks[0]
    pools = MetropolisHastings(block, 4000).proposals(50, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(pools.ravel()) / pools.size, block.probability, rtol=0.3)


def test_counts_are_cut_into_tokens_of_the_same_total():
    tokens = single_tokens(sparse([[3, 0, 1], [0, 0, 0], [0, 1.5, 0]]))
    assert tokens.indptr.tolist() == [0, 4, 4, 6]
    assert tokens.indices.tolist() == [0, 0, 0, 2, 1, 1]
    assert tokens.data.tolist() == [1, 1, 1, 1, 0.75, 0.75]


Y = np.array([0.9, -1.2, 1.0])  # Two hidden values, and the 1 that multiplies θ.


def redrawn(layout, table, rows, candidates, moves=8, observed=None):
    index, rng = RowIndex(layout.states), np.random.default_rng(1)
    local = index.localise(rows)
    redraw = layout.blocks[0].sampler(candidates, moves)(observed or local, rng, index)
    used = index.finish()
    hidden = widen(np.tile(Y, (rows.size, 1)), layout.width)
    drawn = redraw(local, Given(hidden, take_rows(table, used), used))
    return dense(drawn._replace(indices=used[drawn.indices]), layout.states)


def one_token_each(states):
    ones = np.ones(len(states), np.float32)
    return SparseRows(np.arange(len(states) + 1), np.asarray(states, np.int32), ones)


@pytest.mark.parametrize("kind", ["multinomial", "discrete"])
@pytest.mark.parametrize(("candidates", "moves"), [(12, 1), (4, 120)], ids=["exact", "moves"])
def test_a_redraw_reaches_the_softmax(kind, candidates, moves):
    layout = layout_of([(kind, 12)])
    table = table_of(layout)
    drawn = redrawn(layout, table, one_token_each([3] * 40_000), candidates, moves)
    np.testing.assert_allclose(drawn.mean(axis=0), softmax(table[:, :3] @ Y), atol=0.008)


def test_one_move_leaves_the_softmax_as_it_is():
    layout = layout_of([("multinomial", 12)])
    table = table_of(layout)
    target = softmax(table[:, :3] @ Y)
    start = np.random.default_rng(0).choice(12, 60_000, p=target)
    drawn = redrawn(layout, table, one_token_each(start), candidates=4, moves=1)
    assert (drawn.argmax(axis=1) != start).mean() > 0.2
    np.testing.assert_allclose(drawn.mean(axis=0), target, atol=0.006)


@pytest.mark.parametrize("candidates", [12, 4], ids=["exact", "sampled"])
def test_a_bernoulli_redraw_leaves_the_sigmoids_as_they_are(candidates):
    layout = layout_of([("bernoulli", 12)])
    table = table_of(layout)
    target = expit(table[:, :3] @ Y)
    start = np.random.default_rng(0).random((60_000, 12)) < target
    drawn = redrawn(layout, table, sparse(start), candidates, observed=one_token_each([0] * 60_000))
    assert (drawn != start).mean() > 0.1
    np.testing.assert_allclose(drawn.mean(axis=0), target, atol=0.012)


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli", "discrete"])
@pytest.mark.parametrize("candidates", [12, 4])
def test_an_unobserved_block_stays_unobserved(kind, candidates):
    layout = layout_of([(kind, 12)])
    documents = np.zeros((200, 12))
    documents[::2, 5] = 1
    drawn = redrawn(layout, table_of(layout), sparse(documents), candidates)
    assert drawn[::2].any()
    assert not drawn[1::2].any()
