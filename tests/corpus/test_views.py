"""Samples of a corpus, and the difference between two of its views."""

import numpy as np
import pytest

import dharm
from dharm.corpus.views import change_between, newest, sample
from dharm.store.corpus import open_corpus
from tests import planted


@pytest.mark.parametrize("seed", range(4))
def test_one_large_batch_does_not_shrink_a_sample_of_the_small_ones(tmp_path, seed):
    for number, count in enumerate([100] * 30 + [9000]):
        dharm.ingest(planted.counts(count, number, length=4)[0], tmp_path / "corpus", append=True)
    some = sample(open_corpus(tmp_path / "corpus"), 3000, np.random.default_rng(seed))
    assert some.documents == pytest.approx(3000, rel=0.05)
    assert sum(s.documents for s in some.shards if s.rows == 100) == pytest.approx(750, rel=0.15)


def test_a_change_parts_two_views_into_kept_added_and_removed_rows(tmp_path):
    def rows(view):
        return {(shard.path, row) for shard in view.shards for row in shard.shown().tolist()}

    for seed in range(4):
        dharm.ingest(planted.counts(20, seed, length=4)[0], tmp_path / "corpus", append=True)
    corpus, rng = open_corpus(tmp_path / "corpus"), np.random.default_rng(0)
    for _ in range(30):
        before, now = (
            sample(newest(corpus, size), count, rng) for size, count in rng.integers(1, 90, (2, 2))
        )
        old, new = rows(before), rows(now)
        assert list(map(rows, change_between(before, now))) == [old & new, new - old, old - new]
