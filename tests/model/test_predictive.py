"""The direct gradient, against a plain float64 loss and against enumeration."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from dharm.kernels.rows import RowIndex, SparseRows
from dharm.model.contrastive import ContrastiveGradient
from dharm.model.layout import Conditional
from dharm.model.prediction import Classifier, Prediction
from dharm.model.predictive import PredictiveGradient
from dharm.model.sums import Objective
from tests.model.tiny import batch_of, dense, layout_of, run, table_of

ALL_KINDS = [("multinomial", 7), ("multinomial", 4), ("bernoulli", 5), ("discrete", 3)]


def random_documents(layout, count, seed=0):
    """Each block is missing from about a fifth of them."""
    rng, blocks = np.random.default_rng(seed), []
    for block in layout.blocks:
        present = rng.random((count, block.states)) < 0.5
        values = {
            "multinomial": present * rng.uniform(0.3, 3, present.shape),
            "bernoulli": present,
            "discrete": np.eye(block.states)[rng.integers(block.states, size=count)],
        }[block.kind]
        blocks.append(values * (rng.random((count, 1)) < 0.8))
    return np.hstack(blocks)


def halves_of(layout, batch, seed=0):
    """(documents, 2, states) the content, cut as a task with this seed cuts it."""
    rng = np.random.default_rng(seed)
    halves = sum(dense(batch[b].halves(rng), layout.states) for b in layout.content)
    return halves.reshape(-1, 2, layout.states)


def plain_objective(layout, conditionals, documents, halves, table):
    weights, potentials = table[:, : layout.units], table[:, layout.units]
    kinds = np.concatenate([[block.kind] * block.states for block in layout.blocks])

    def term(block, target, given, known):
        n = max(given[kinds == "multinomial"].sum(), 1) if layout.scaled else 1
        logits = (potentials + weights @ (given @ weights) / n)[block.span]
        x = target[block.span]
        if block.kind == "bernoulli":
            logits = logits - np.log(2) * block.content
            unknown = 1 - known[block.span]
            return x @ logits - unknown @ np.logaddexp(0, logits)
        if block.kind == "discrete":
            logits = logits + (weights[block.span] ** 2).sum(axis=1) / (2 * n)
        return x @ log_softmax(logits)

    total = 0
    for conditional in conditionals:
        targets = [layout.blocks[b] for b in conditional.targets]
        hidden = np.zeros(layout.states, bool)
        for block in targets:
            hidden[block.span] = True
        for document, pair in zip(documents, halves, strict=True):
            rest = document * ~hidden
            for block in (block for block in targets if document[block.span].any()):
                if block.content:
                    both = (pair, pair[::-1])
                    value = sum(term(block, a, rest + b * hidden, b) for a, b in both)
                else:
                    value = term(block, document, rest, 0 * document)
                total += conditional.weight * value
    return total


CASES = {
    "words": ([("multinomial", 9)], (0,), [Conditional((0,))]),
    "tags alone": (
        [("bernoulli", 6), ("discrete", 3)],
        (0,),
        [Conditional((0,)), Conditional((1,))],
    ),
    "label": (ALL_KINDS, (0, 1), [Conditional((3,))]),
    "tags": (ALL_KINDS, (0, 1), [Conditional((2,))]),
    "one text field": (ALL_KINDS, (0, 1), [Conditional((1,))]),
    "weighted groups": (ALL_KINDS, (0, 1), [Conditional((0, 1, 2), 0.3), Conditional((2, 3), 2)]),
}


@pytest.mark.parametrize("scaled", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_with_every_state_a_candidate_the_gradient_matches_finite_differences(case, scaled):
    kinds, content, conditionals = CASES[case]
    layout = layout_of(kinds, scaled=scaled, content=content)
    documents, table = random_documents(layout, 40), table_of(layout, size=0.4)
    batch = batch_of(layout, documents)
    gradient, _ = run(PredictiveGradient(layout, tuple(conditionals), 100), batch, table)

    halves = halves_of(layout, batch)
    expected = np.zeros_like(gradient)
    for place in np.ndindex(layout.states, layout.units + 1):
        nudge = np.zeros_like(gradient)
        nudge[place] = 1e-5
        up, down = (
            plain_objective(layout, conditionals, documents, halves, table + sign * nudge)
            for sign in (1, -1)
        )
        expected[place] = (up - down) / 2e-5
    np.testing.assert_allclose(gradient, expected, atol=2e-3, rtol=1e-3)
    index, term = RowIndex(layout.states), PredictiveGradient(layout, tuple(conditionals), 100)
    note = term.prepare_term(batch, np.random.default_rng(0), index)(table[index.finish()], None)
    weights = [c.weight for c in conditionals for _ in c.targets]
    value = plain_objective(layout, conditionals, documents, halves, table.astype(float))
    assert note[:, 0] @ weights == pytest.approx(value, rel=1e-4)


@pytest.mark.parametrize("kind", ["bernoulli", "discrete"])
def test_sampled_candidates_give_the_full_gradient_on_average(kind):
    layout = layout_of([("discrete", 6), (kind, 150)], content=())
    rng = np.random.default_rng(0)
    documents = np.hstack([np.eye(n)[rng.integers(n, size=200)] for n in (6, 150)])
    batch, table = batch_of(layout, documents), table_of(layout, size=0.3)
    table[6:, 2] = np.log(layout.blocks[1].probability)
    exact, _ = run(PredictiveGradient(layout, (Conditional((1,)),), 150), batch, table)
    task = PredictiveGradient(layout, (Conditional((1,)),), 40)
    samples = np.array([run(task, batch, table, seed)[0] for seed in range(400)])
    error = np.linalg.norm(samples.mean(axis=0) - exact)
    assert error < 0.03 * np.linalg.norm(exact) < np.linalg.norm(samples[0] - exact)


@pytest.mark.parametrize("scaled", [True, False])
def test_a_labels_probabilities_agree_with_enumeration(scaled):
    layout = layout_of(ALL_KINDS, scaled=scaled, content=(0, 1))
    documents, table = random_documents(layout, 30), table_of(layout, size=0.4)
    expected = []
    for document in documents:
        options = np.hstack([np.tile(document[:-3], (3, 1)), np.eye(3)])
        n = max(document[:11].sum(), 1) if scaled else 1
        # y integrates out of the joint density to give exp(θᵀx + |Wᵀx|² / 2n).
        energies = options @ table[:, 2] + ((options @ table[:, :2]) ** 2).sum(axis=1) / (2 * n)
        expected.append(softmax(energies))
    batch = batch_of(layout, documents)
    prediction = Prediction(layout, table, 3, Classifier())
    np.testing.assert_allclose(prediction.probabilities(batch), expected, atol=1e-5)
    best, chances = prediction.likeliest(batch, 2)
    assert (best == np.argsort(-np.array(expected))[:, :2]).all()
    np.testing.assert_allclose(chances, -np.sort(-np.array(expected))[:, :2], atol=1e-5)


@pytest.mark.parametrize("gradient", [PredictiveGradient, ContrastiveGradient])
@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_the_rows_that_a_step_uses_do_not_grow_with_the_block(gradient, kind):
    def rows_used(states):
        layout, index = layout_of([(kind, states)]), RowIndex(states)
        indices = np.random.default_rng(0).permutation(states)[:6400].astype(np.int32)
        batch = (SparseRows(np.arange(0, 6401, 50), indices, np.ones(6400, np.float32)),)
        task = gradient(layout, (Conditional((0,)),), 256)
        task = task if gradient is ContrastiveGradient else Objective(((task, 1),))
        task.prepare(batch, np.random.default_rng(0), index)
        return len(index.finish())

    assert rows_used(1_000_000) < 1.2 * rows_used(50_000) < 2.4 * 6400
