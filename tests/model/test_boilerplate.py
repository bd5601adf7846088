"""A signature is found, and makes no topic; words that merely share a subject are left alone."""

import numpy as np
import scipy.sparse

import dharm
from dharm.workflows.train import train
from tests import planted

SIGNATURE = [f"signed{letter}" for letter in "abcdefghij"]


def test_a_signature_is_found_and_heads_no_topic(tmp_path):
    matrix, labels = planted.counts(1500)
    signed = (labels == 0) & (np.arange(len(labels)) % 3 == 0)
    counts = scipy.sparse.hstack([matrix, np.outer(signed, np.ones(len(SIGNATURE)))], format="csr")
    model = train(counts, tmp_path / "model", topics=6, vocab=planted.WORDS + SIGNATURE)
    np.testing.assert_allclose(model.boilerplate[-10:], 9, rtol=0.1)
    assert model.boilerplate[:-10].max() < 0.3
    assert planted.recovered(dharm.topics(tmp_path / "model")) == set(range(6))
    # The counts of documents stay true, though the signed ones weigh less.
    np.testing.assert_allclose(model.occurrence[-1].sum(), model.layout.frequency()[-1], rtol=1e-4)


def test_topics_whose_words_all_come_together_are_not_boilerplate():
    rng = np.random.default_rng(0)
    own = np.arange(60) // 12 == rng.integers(5, size=(600, 1))
    model = train(rng.poisson(3 * own + 0.01), topics=5)
    assert model.boilerplate.max() < 0.3
    assert sorted(map(set, model.best_rows(10) // 12), key=min) == [{k} for k in range(5)]
