"""A signature is found, and makes no topic; words that merely share a subject are left alone."""

import numpy as np
import scipy.sparse

import dharm
from dharm.commands.train import train_model
from dharm.parallel.cluster import Cluster
from dharm.training.warm.partial_fit import go_on
from dharm.training.warm.selection import without_documents
from tests import planted

SIGNATURE = [f"signed{letter}" for letter in "abcdefghij"]


def signed_counts(documents, share=3, seed=0):
    """One in `share` of the first topic's documents has the signature."""
    matrix, labels = planted.counts(documents, seed)
    signed = (labels == 0) & (np.arange(len(labels)) % share == share - 1)
    return scipy.sparse.hstack([matrix, np.outer(signed, np.ones(len(SIGNATURE)))], format="csr")


def test_a_signature_is_found_and_heads_no_topic(tmp_path):
    model = train_model(
        signed_counts(1500), tmp_path / "model", topics=6, vocab=planted.WORDS + SIGNATURE
    )
    np.testing.assert_allclose(model.boilerplate[-10:], 9, rtol=0.1)
    assert model.boilerplate[:-10].max() < 0.3
    assert planted.recovered(dharm.topics(tmp_path / "model")) == set(range(6))
    # The counts of documents stay true, though the signed ones weigh less.
    np.testing.assert_allclose(model.occurrence[-1:].sum(), model.layout.frequency()[-1], rtol=1e-4)


def test_a_later_round_remembers_a_signature_that_it_does_not_see():
    words = planted.WORDS + SIGNATURE
    model = train_model(signed_counts(1500), topics=6, vocab=words)
    later = go_on(model, None, signed_counts(300, share=1000, seed=1), words)
    np.testing.assert_allclose(later.boilerplate[-10:], model.boilerplate[-10:], rtol=1e-3)


def test_removed_documents_take_away_what_they_had_added(tmp_path):
    corpus = dharm.ingest(signed_counts(1500), tmp_path / "c", vocab=planted.WORDS + SIGNATURE)
    model = train_model(corpus, topics=6)
    left = without_documents(model, corpus, Cluster(None, 0))
    assert max(left.occurrence.max(), left.members.max(), left.sizes.max()) < 0.01


def test_topics_whose_words_all_come_together_are_not_boilerplate():
    rng = np.random.default_rng(0)
    own = np.arange(60) // 12 == rng.integers(5, size=(600, 1))
    model = train_model(rng.poisson(3 * own + 0.01), topics=5)
    assert model.boilerplate.max() < 0.3
    assert sorted(map(set, model.best_rows(10) // 12), key=min) == [{k} for k in range(5)]
