"""Histories with known trends, drawn from a pool of documents' shares or written as text."""

from typing import NamedTuple

import numpy as np

from dharm.analysis.trends.findings import findings_of
from dharm.model.share_sums import Cells, ShareSums
from tests import planted


class Pool(NamedTuple):
    shares: np.ndarray  # (documents, topics)
    sources: np.ndarray  # (documents,) numbered from 0


def made_up_pool(topics, rng, documents=6000):
    """Most shares are near zero, topics differ in size, and each of three sources has its own."""
    sources = rng.integers(3, size=documents)
    leanings = rng.lognormal(0, 0.5, topics) * rng.lognormal(0, 0.7, (3, topics))
    shares = rng.gamma((leanings / leanings.sum(axis=1, keepdims=True))[sources]) + 1e-300
    return Pool(shares / shares.sum(axis=1, keepdims=True), sources)


def cells_of(periods, sources, shares):
    columns = np.asarray(periods), np.asarray(sources, np.uint64), np.ones(len(shares))
    return Cells.added([Cells(*columns, shares, shares**2)])


def findings(periods, sources, shares):
    cells, years = cells_of(periods, sources, shares), range(2000, 2001 + max(periods))
    sums = ShareSums("date", "year", list(map(str, years)), ["source"], cells, cells.as_one_point())
    return findings_of(sums)


def coverage(pool, rng, each, periods=12, joining=True):
    """Of one history, the shares of intervals that hold the truth: for changes, and for points.

    Documents of some topics get likelier with time and others less so. With `joining`, the sources'
    mix drifts too, and the last source comes half way.
    """
    count, times = pool.sources.max() + 1, np.linspace(-1, 1, periods)
    slopes = pool.shares @ rng.normal(0, 0.3, pool.shares.shape[1])
    mix = np.bincount(pool.sources) * np.exp(joining * times[:, None] * rng.normal(0, 0.5, count))
    mix[: joining * periods // 2, -1] = 0
    sizes = np.array([rng.multinomial(each, row / row.sum()) for row in mix])
    means, drawn = np.zeros((periods, count, pool.shares.shape[1])), []
    for source in range(count):
        own = np.flatnonzero(pool.sources == source)
        odds = np.exp(times[:, None] * slopes[own])
        odds /= odds.sum(axis=1, keepdims=True)
        means[:, source] = odds @ pool.shares[own]
        drawn += [rng.choice(own, n, p=p) for n, p in zip(sizes[:, source], odds, strict=True)]
    rows, when = np.concatenate(drawn), np.repeat(np.tile(range(periods), count), sizes.T.ravel())
    found = findings(when, pool.sources[rows], pool.shares[rows])

    halves = slice(found.split), slice(found.split, None)
    early, late = (sizes[half].sum(axis=0) for half in halves)
    weights = early * late / np.maximum(early + late, 1)
    weights /= weights.sum()
    before, after = (
        np.einsum("ps,psk,s->k", sizes[half], means[half], weights / np.maximum(n, 1))
        for half, n in zip(halves, (early, late), strict=True)
    )
    truths = after - before, np.einsum("psk,s->pk", means, weights)
    return [
        np.mean((interval.low <= truth) & (truth <= interval.high))
        for interval, truth in zip((found.comparison.fixed, found.levels), truths, strict=True)
    ]


def false_alarm(pool, periods, rng):
    """Whether any topic is called rising or falling, once so many documents get these periods."""
    rows = rng.permutation(len(pool.shares))[: len(periods)]
    verdicts = findings(periods, pool.sources[rows], pool.shares[rows]).verdicts
    return bool({"rising", "falling"} & set(verdicts))


def history(documents=3000, seed=0, rises=True, months=12):
    """Records in which planted topic 0 `rises`, and a source that is all topic 5 joins half way."""
    rng, rows = np.random.default_rng(seed), []
    for row in planted.records(documents, seed):
        topic, month = int(row["label"][-1]), int(rng.integers(months))
        source = "wire" if topic == 5 and rng.random() < 0.7 else rng.choice(["desk", "post"])
        if topic == 0 and rises:
            month = int(months * rng.power(1.7))
        elif source == "wire":
            month = months // 2 + month // 2
        rows.append(row | {"source": str(source), "date": f"2024-{month + 1:02d}-15"})
    rng.shuffle(rows)
    return sorted(rows, key=lambda row: row["date"])


def by_planted_topic(model_topics, trends):
    """The trends, by the planted topic that each one's best word belongs to."""
    pairs = zip(model_topics, trends, strict=True)
    return {planted.topic_of(topic["words"][0]): trend for topic, trend in pairs}
