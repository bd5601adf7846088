import numpy as np
import pytest

from dharm import tuning
from dharm.model import start
from dharm.model.blocks.multinomial import Multinomial
from dharm.model.layout import Layout
from tests import planted
from tests.model.tiny import run, sparse


@pytest.mark.parametrize("left_out", [0, 10])
def test_the_spectral_start_converges_on_correspondence_analysis(monkeypatch, left_out):
    counts = planted.counts(600)[0].toarray()
    kept = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[: counts.shape[1] - left_out])
    exact = {"smoothing": 0, "longest_row": 99}
    monkeypatch.setattr(start, "MOST_STATES", len(kept))
    monkeypatch.setattr(tuning, "start", tuning.StartTuning(**exact))
    layout = Layout((Multinomial("text", 0, counts.sum(axis=0), 600, True),), units=5)

    def covariance(task, probe):
        product, note = run(task, (sparse(counts),), probe)
        return product.astype(np.float32), note

    weights = start.spectral_weights(layout, [covariance] * 12, np.random.default_rng(0))
    assert not np.delete(weights, kept, axis=0).any()
    counts, weights = counts[:, kept], weights[kept]
    words, documents = counts.sum(axis=0), counts.sum(axis=1)
    _, values, vectors = np.linalg.svd(counts / np.sqrt(np.outer(documents, words)))
    expected = vectors[1:6].T * values[1:6] / np.sqrt(words / words.sum())[:, None]
    np.testing.assert_allclose(weights @ weights.T, expected @ expected.T, atol=0.02)
