"""Run the papers' experiments: print their tables and draw their figures."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.benchmarks.papers import attributes, mixture, search, topics
from tests.benchmarks.papers.corpora import DATA
from tests.benchmarks.papers.results import Setup

# Each experiment, and the corpus that it needs.
EXPERIMENTS = {
    "nips-topics": (topics.nips_topics, "nips12"),
    "news-topics": (topics.news_topics, "20news"),
    "fading": (topics.fading, "nips12"),
    "retrieval": (search.run, "20news"),
    "mixture": (mixture.run, None),
    "domains": (attributes.domains, "20news_w100"),
    "years": (attributes.years, "nips12"),
    "labels": (attributes.labels, "20news"),
}


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.papers", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(EXPERIMENTS)} (default: all)")
    parser.add_argument("--seeds", type=int, default=3, help="how many (default: 3)")
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"), help="a folder")
    parser.add_argument(
        "--full", action="store_true", help="give the presets all their full-batch steps: hours"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in EXPERIMENTS]:
        parser.error(f"there is no experiment {unknown[0]!r}; choose from {', '.join(EXPERIMENTS)}")
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    return arguments


def main():
    arguments = parse_arguments()
    arguments.figures.mkdir(parents=True, exist_ok=True)
    # On one core dharm starts no worker process, so this one's CPU time is all there is.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for name in arguments.names or EXPERIMENTS:
        experiment, corpus = EXPERIMENTS[name]
        print(f"## {name}\n", flush=True)
        if corpus and not (DATA / corpus).is_dir():
            print(f"Skipped: {DATA / corpus} is absent. Set DHARM_DATA; see corpora.py.\n")
            continue
        started, seeds = time.process_time(), range(arguments.seeds)
        with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
            experiment(Setup(seeds, arguments.figures, Path(scratch), arguments.full))
        print(f"\n{name} took {time.process_time() - started:.0f} CPU seconds\n", flush=True)


if __name__ == "__main__":
    main()
