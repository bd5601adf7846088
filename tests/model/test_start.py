import numpy as np

from dharm import tuning
from dharm.model import start
from dharm.model.blocks.multinomial import Multinomial
from dharm.model.layout import Layout, slabs
from tests import planted
from tests.model.tiny import run, sparse


def test_the_spectral_start_converges_on_correspondence_analysis(monkeypatch):
    exact = {"smoothing": 0, "longest_row": 99}
    monkeypatch.setattr(tuning, "start", tuning.StartTuning(**exact))
    monkeypatch.setattr(start, "slabs", lambda rows, size=7: slabs(rows, size))
    counts = planted.counts(600)[0].toarray()
    words, documents = counts.sum(axis=0), counts.sum(axis=1)
    layout = Layout((Multinomial("text", 0, words, 600, True),), units=5)

    def covariance(probe):
        product, note = run(start.Covariance((0,)), (sparse(counts),), probe)
        return product.astype(np.float32), note

    weights = start.spectral_weights(layout, [covariance] * 12, np.random.default_rng(0))
    _, values, vectors = np.linalg.svd(counts / np.sqrt(np.outer(documents, words)))
    expected = vectors[1:6].T * values[1:6] / np.sqrt(words / words.sum())[:, None]
    np.testing.assert_allclose(weights @ weights.T, expected @ expected.T, atol=0.02)
