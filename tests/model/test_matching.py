"""The matching gradient against a plain float64 objective, and its held-out score."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from dharm import tuning
from dharm.model.matching import HeldOutMatching, MatchingGradient
from tests.model.tiny import batch_of, dense, layout_of, run, table_of


def directions(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def plain_objective(first, second, targets, weights):
    logits = directions(first @ weights) @ directions(second @ weights).T
    logits /= tuning.matching.temperature
    return (targets * (log_softmax(logits, axis=1) + log_softmax(logits.T, axis=1))).sum()


@pytest.mark.parametrize("content", [(0,), (0, 1)])
def test_the_gradient_matches_finite_differences(content):
    layout = layout_of([("multinomial", 9), ("multinomial", 4)], units=3, content=content)
    rng, table = np.random.default_rng(0), table_of(layout)
    documents = rng.uniform(0.5, 2, (40, 13)) * (rng.random((40, 13)) < 0.3)
    batch = batch_of(layout, documents)
    gradient, _ = run(MatchingGradient(layout, 0.5), batch, table)

    rng = np.random.default_rng(0)
    quarters = sum(dense(batch[b].dealt(4, rng), 13) for b in content).reshape(-1, 4, 13)
    first, second = quarters[:, 1:].sum(axis=1), quarters[:, :3].sum(axis=1)
    usable = first.any(axis=1) & second.any(axis=1)
    assert 20 < usable.sum() < 40
    weights, same = table[:, :3].astype(float), np.eye(usable.sum())
    whole = directions(quarters.sum(axis=1)[usable] @ weights)
    near = softmax(whole @ whole.T / tuning.matching.neighbour_temperature - 1e9 * same, axis=1)
    targets = same + tuning.matching.neighbour_share * (near - same)
    expected = np.zeros_like(gradient)
    for place in np.ndindex(13, 3):
        nudge = np.zeros_like(weights)
        nudge[place] = 1e-6
        up, down = (
            plain_objective(first[usable], second[usable], targets, weights + sign * nudge)
            for sign in (1, -1)
        )
        expected[place] = 0.5 * (up - down) / 2e-6
    np.testing.assert_allclose(gradient, expected, atol=2e-3, rtol=1e-3)


def test_a_lone_document_and_empty_ones_give_no_gradient():
    layout = layout_of([("multinomial", 9)])
    batch = batch_of(layout, np.vstack([np.ones(9), np.zeros((3, 9))]))
    assert not run(MatchingGradient(layout, 1), batch, table_of(layout))[0].any()


def test_held_out_halves_match_by_their_subject_and_not_by_chance():
    layout, rng = layout_of([("multinomial", 400)], units=4), np.random.default_rng(0)
    own = np.arange(400) // 100 == np.arange(200)[:, None] % 4
    scorer = HeldOutMatching(layout, batch_of(layout, own & (rng.random(own.shape) < 0.2)), rng)
    table = table_of(layout)
    assert scorer.score(table[scorer.rows]) < 0
    table[:, :4] = np.eye(4)[np.arange(400) // 100]
    sharp = np.exp(1 / tuning.matching.temperature)
    assert scorer.score(table[scorer.rows]) == pytest.approx(np.log(4 * sharp / (sharp + 3)), 1e-3)
