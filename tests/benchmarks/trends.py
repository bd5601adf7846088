"""Whether trends can be trusted: `python -m tests.benchmarks.trends [--model MODEL]`.

The intervals are checked on histories with known trends, drawn from made-up shares and from those
of the arXiv papers. It takes about four minutes. `--model` is one of arXiv, to save training it.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import dharm
from tests import planted
from tests.analysis import simulated
from tests.benchmarks.protocol import data_folder, print_table, records

HISTORIES, SHUFFLES, PLANTINGS = 200, 1000, 20


def arxiv(model):
    """The model, its papers' shares with their labels, and their months."""
    files = sorted((data_folder() / "arxiv").glob("*.jsonl.gz"))
    model = model or dharm.train(files, text=["title", "text"], category="label", time="date")
    fields = [(row["label"], row["date"][:7]) for file in files for row in records(file)]
    labels, months = (np.unique(one, return_inverse=True)[1] for one in zip(*fields, strict=True))
    shares = dharm.transform(model, files, kind="shares").astype(np.float64)
    return model, simulated.Pool(shares, labels), months


def coverages(pools, rng):
    for name, pool in pools.items():
        for each in (30, 300, 3000):
            for joining in (False, True):
                runs = [simulated.coverage(pool, rng, each, 12, joining) for _ in range(HISTORIES)]
                mix = "a source joins" if joining else "steady"
                yield [name, str(each), mix, *(f"{one:.1%}" for one in np.mean(runs, axis=0))]


def false_alarms(pools, months, rng):
    for name, pool in pools.items():
        for size in (100, 1000, len(pool.shares)):
            periods, runs = (
                rng.choice(months, size, replace=False),
                SHUFFLES // (1 + size // 20_000),
            )
            alarms = [simulated.false_alarm(pool, periods, rng) for _ in range(runs)]
            yield [name, f"{size:,}", str(runs), f"{np.mean(alarms):.1%}"]


def plantings(folder, rises):
    """From texts to verdicts: those of the topic that may rise, and of the joining source's.

    A rise leaves a little less for all other topics, so beside one the second may truly fall.
    """
    for seed in range(PLANTINGS):
        file = planted.write(folder / "history.jsonl", simulated.history(3000, seed, rises))
        model = dharm.train(file, topics=planted.TOPICS, category="source", time="date", seed=seed)
        found = simulated.by_planted_topic(dharm.topics(model), dharm.trends(model, file))
        yield [found[k]["verdict"] if k in found else "not found" for k in (0, 5)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    rng, (model, papers, months) = np.random.default_rng(0), arxiv(parser.parse_args().model)
    pools = {f"made up, {k} topics": simulated.made_up_pool(k, rng) for k in (6, 50)}
    some = rng.permutation(len(months))[:10_000]
    commonest = np.argsort(np.argsort(-np.bincount(papers.sources)))[papers.sources[some]]
    few_labels = simulated.Pool(papers.shares[some], np.minimum(commonest, 3))
    print_table(
        ["Shares", "Documents a period", "Mix", "Changes covered", "Points covered"],
        list(coverages(pools | {"arXiv": few_labels}, rng)),
    )
    print_table(
        ["Shares, with shuffled dates", "Documents", "Runs", "Any topic rising or falling"],
        list(false_alarms(pools | {"arXiv": papers}, months, rng)),
    )
    with tempfile.TemporaryDirectory() as folder:
        for rises in (True, False):
            first, second = map(Counter, zip(*plantings(Path(folder), rises), strict=True))
            print(f"{'a' if rises else 'no'} planted rise: {dict(first)}", end="; ")
            print(f"beside it, a source that joins half way: {dict(second)}")
    largest = max(dharm.trends(model), key=lambda trend: abs(trend["observed"]["change"]))
    print(
        f"arXiv's largest change as observed, {largest['observed']['change']:+.2%} for "
        f"{largest['label']}, is {largest['change']:+.2%} at a fixed mix: `{largest['verdict']}`"
    )


if __name__ == "__main__":
    main()
