"""Chinese headlines, beside LSA on the same terms: `python -m tests.benchmarks.chinese`.

Every tenth row is a test document. With `validation`, those are set aside unread, and every tenth
of the others takes their place: settings are chosen there.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import dharm
from tests.benchmarks import protocol
from tests.benchmarks.peers.tools import fit_lsa

TOPICS = 50
SEEDS = (0, 1, 2)
VARIANTS = {
    "jieba (default)": {},
    "ICU": {"segmenter": "icu"},
    "Pairs of characters": {"segmenter": "pairs"},
}


def run_lsa(counted, seed):
    fit = fit_lsa(counted, TOPICS, seed)
    return counted.search(fit.codes, fit.coder(counted.test[counted.queries])())


def scores(runs):
    values = ([run[key] for run in runs] for key in ("map", "p10"))
    return [f"{np.mean(some):.3f} ± {np.ptp(some) / 2:.3f}" for some in values]


def compare(train, test, options, folder):
    """A row of the table, and the topics of the first seed."""
    path = protocol.write_texts(train, folder / "train.jsonl")
    models = [dharm.train(path, topics=TOPICS, seed=seed, **options) for seed in SEEDS]
    counted = protocol.Counted.by_dharm(train, test, **options)
    texts = [row["text"] for row in train], [test[k]["text"] for k in counted.queries]
    ours = [counted.search(*map(model.transform_texts, texts)) for model in models]
    theirs = [run_lsa(counted, seed) for seed in SEEDS]
    return [f"{len(counted.words):,}", *scores(ours), *scores(theirs)], models[0].topics()


def main(validation):
    train, test = protocol.thucnews(protocol.data_folder())
    if validation:
        train, test = protocol.split(train)
    print(f"{len(train):,} + {len(test):,} headlines, {TOPICS} topics\n")
    with tempfile.TemporaryDirectory() as scratch:
        results = {n: compare(train, test, o, Path(scratch)) for n, o in VARIANTS.items()}
    header = ["Segmenter", "Terms", "dharm: mAP", "P@10", "LSA: mAP", "P@10"]
    protocol.print_table(header, [[name, *row] for name, (row, _) in results.items()])
    for topic in next(iter(results.values()))[1]:
        print(f"{topic['id']:2} {' '.join(topic['words'])}")


if __name__ == "__main__":
    main("validation" in sys.argv[1:])
