import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.corpus.views import is_held_out
from dharm.parallel.cluster import Cluster
from dharm.parallel.tree import deal
from dharm.store.corpus import open_corpus, read_shard
from dharm.training import pools
from dharm.training.data import TrainingData
from dharm.training.defaults import default_holdout
from dharm.training.pools import StepPlan
from dharm.training.settings import TrainSettings
from dharm.training.start import select_all
from tests import planted


@given(
    st.lists(st.integers(0, 300), min_size=1, max_size=12).filter(any),
    st.integers(1, 2000),
    st.integers(1, 100),
)
def test_an_epoch_visits_each_document_once_with_seeds_of_its_own(sizes, batch, chunk):
    steps = list(StepPlan(tuple(sizes), 4, batch, chunk, (0,)).epoch(3))
    chunks = [chunk for chunks in steps for chunk in chunks]
    visits = sorted((c.pool, place) for c in chunks for place in range(c.start, c.stop))
    assert visits == [(pool, place) for pool, size in enumerate(sizes) for place in range(size)]
    assert all(steps)
    assert len({chunk.key for chunk in chunks}) == len(chunks)


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_a_worker_is_told_of_each_pool_before_it_needs_it(workers):
    """Seventeen pools are open three or four at a time."""
    sizes = tuple(np.random.default_rng(0).integers(15_000, 26_000, 17))
    steps = list(StepPlan(sizes, pools.OPEN_POOLS, 16_384, 512, (0,)).epoch(0))
    for share in zip(*(deal(chunks, [1] * workers) for chunks in steps), strict=True):
        needed = [{chunk.pool for chunk in chunks} for chunks in share]
        told = [{pool for chunk in chunks for pool in chunk.upcoming} for chunks in share]
        assert set.union(*needed) - needed[0]
        for step in range(1, len(steps)):
            assert needed[step] <= needed[step - 1] | told[step - 1]
        assert max(map(len, told)) <= -(-pools.OPEN_POOLS // workers) + 1


def test_a_full_batch_is_one_step_whatever_the_pools():
    assert StepPlan((100,) * 30, 4, 3000, 512, (0,)).steps_per_epoch() == 1


@pytest.mark.parametrize("is_sorted", [True, False])
def test_every_chunk_mixes_the_labels_of_a_corpus_too_large_for_one_pool(
    tmp_path, monkeypatch, is_sorted
):
    rows = planted.records(2400)
    rows = rows if is_sorted else list(np.random.default_rng(0).permutation(rows))
    for first in range(0, len(rows), 100):  # Each append is a shard.
        path = planted.write(tmp_path / "part.jsonl", rows[first : first + 100])
        corpus = dharm.ingest(path, tmp_path / "corpus", category="label", append=True)
    monkeypatch.setattr(pools, "OPEN_ENTRIES", corpus.entries // 2 + 1)
    chosen = select_all(corpus, TrainSettings(batch=480).with_preset(), Cluster(None, 0))
    data = TrainingData.of(corpus, chosen.counts, chosen.settings)
    assert (len(data.pool_sizes), data.pools.at_once) == ((2, 1) if is_sorted else (8, 4))
    for chunks in data.step_plan(chosen.settings).steps(0, 10):
        for chunk in chunks:
            counts = np.unique(data.pools.take(chunk)[1].indices, return_counts=True)[1]
            assert len(counts) == planted.TOPICS
            assert counts.max() < 0.33 * counts.sum()


def held_out_ids(location, share):
    corpus = open_corpus(location)
    shards = [read_shard(location, shard) for shard in corpus.shards]
    return {id for docs in shards for id in docs.ids.filter(is_held_out(docs, share)).to_pylist()}


def test_content_alone_decides_what_is_held_out(corpus, tmp_path):
    rows = planted.records(1500)
    copies = [{**row, "id": "copy " + row["id"]} for row in reversed(rows)]
    other = dharm.ingest(planted.write(tmp_path / "t.jsonl", copies), tmp_path / "c").location
    held = held_out_ids(corpus, 0.05)
    assert 45 < len(held) < 105
    assert held_out_ids(other, 0.05) == {"copy " + id for id in held}
    assert held_out_ids(corpus, default_holdout(100_000)) < held


def test_held_out_documents_leave_no_trace_in_the_model(tmp_path):
    matrix, _ = planted.counts(600)
    corpus = dharm.ingest(matrix, tmp_path / "all", vocab=planted.WORDS)
    held = sorted(map(int, held_out_ids(corpus.location, 0.2)))
    options = {"topics": 6, "epochs": 2, "batch": 100}
    with_them = dharm.train(corpus, holdout=0.2, **options)
    kept = matrix[np.setdiff1d(np.arange(600), held)]
    without = dharm.train(kept, vocab=planted.WORDS, holdout=0, **options)
    assert len(held) > 80
    assert with_them.weights_.tobytes() == without.weights_.tobytes()
    assert with_them.components_.tobytes() == without.components_.tobytes()
