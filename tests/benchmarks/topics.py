"""Groups, stability and edits of topics: `python -m tests.benchmarks.topics`.

Models are trained on a corpus's training file, with the defaults, and scored on its test file. A
document's topic or group is the one with the largest share.

- Groups: the NMI of ten groups of 150 topics with the ten domains of CLINC150. Beside it are ten
  topics trained as such, random groups, and groups that are made with the training labels: each
  topic goes to its commonest domain.
- Stability: a topic has come back if one that was trained with another seed has the same documents,
  by a Jaccard index of at least a half. The table has the share that did, among the least, the
  middle and the most stable third of 50 topics, and Spearman's correlation of stability with that
  index. Each of three seeds is compared with the two others.
- Edits: the NMI with the labels after `edit --topics 20`, from 50 topics without and with the
  corpus and from 8, beside 20 topics trained as such, and the CPU seconds that each takes.

protocol.py says where to get 20news. The others have the same files and keys:

- clinc150: Larson et al.'s assistant queries, `data/data_full.json` of GitHub's clinc/oos-eval.
  `parent` is the domain, from `data/domains.json`.
- stackoverflow: Xu et al.'s 20,000 titles of questions, with 20 tags as labels, from `rawText` of
  GitHub's jacoxu/StackOverflow.
"""

import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import normalized_mutual_info_score as nmi

import dharm
from tests.benchmarks.protocol import data_folder, records, write_texts

SEEDS = 3


class Dataset:
    def __init__(self, name, scratch):
        folder, self.name = data_folder() / name, name
        self.train, self.test = (records(folder / f"{part}.jsonl.gz") for part in ("train", "test"))
        texts = write_texts(self.train, scratch / f"{name}.jsonl")
        self.corpus = dharm.ingest(texts, scratch / name)

    def trained(self, topics, seed=0):
        return dharm.train(self.corpus, topics=topics, seed=seed)

    def shares(self, model, rows=None):
        texts = [row["text"] for row in rows or self.test]
        return model.set_params(kind="shares").transform_texts(texts)

    def nmi(self, shares, key="label"):
        return nmi([row[key] for row in self.test], shares.argmax(axis=1))


def groups(data):
    model = data.trained(150)
    shares, found = data.shares(model), np.zeros(150, int)
    for group in dharm.topics(model, groups=10):
        found[group["topics"]] = group["id"]
    parents = np.unique([row["parent"] for row in data.train], return_inverse=True)[1]
    ways = {
        "`--groups 10`": found,
        "Random groups": np.random.default_rng(0).permutation(found),
        "Groups made with the labels": (
            np.eye(10)[parents].T @ data.shares(model, data.train)
        ).argmax(0),
    }
    print("| CLINC150 | NMI with its ten domains |\n| --- | --- |")
    for name, owners in ways.items():
        print(f"| {name} | {data.nmi(shares @ np.eye(10)[owners], 'parent'):.3f} |")
    print(f"| `--topics 10` | {data.nmi(data.shares(data.trained(10)), 'parent'):.3f} |\n")


def best_overlaps(own, other, topics):
    both = np.zeros((topics, topics))
    np.add.at(both, (own, other), 1)
    either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
    return (both / np.maximum(either, 1)).max(axis=1)


def stability(data, models):
    main_topics = [data.shares(model).argmax(axis=1) for model in models]
    pairs = list(itertools.permutations(range(len(models)), 2))
    said = np.concatenate([[t["stability"] for t in models[i].topics()] for i, _ in pairs])
    found = np.concatenate([best_overlaps(main_topics[i], main_topics[j], 50) for i, j in pairs])
    thirds = np.array_split(np.argsort(said), 3)
    cells = [f"{np.mean(found[third] >= 0.5):.0%} (to {said[third].max():.2f})" for third in thirds]
    return f"| {data.name} | {' | '.join(cells)} | {spearmanr(said, found).statistic:.2f} |"


def edits(data, fine):
    coarse, cells = data.trained(8), []
    for make in (
        lambda: dharm.edit(fine, topics=20),
        lambda: dharm.edit(fine, data.corpus, topics=20),
        lambda: dharm.edit(coarse, data.corpus, topics=20),
        lambda: data.trained(20),
    ):
        started = sum(os.times()[:4])
        model = make()
        seconds = sum(os.times()[:4]) - started
        cells.append(f"{data.nmi(data.shares(model)):.3f} in {seconds:.1f} s")
    return f"| {data.name} | {' | '.join(cells)} |"


def main(scratch):
    groups(Dataset("clinc150", scratch))
    stable = [
        "| Came back | Least stable | Middle | Most stable | Correlation |",
        "| --- " * 5 + "|",
    ]
    edited = [
        "| NMI at 20 topics | From 50 | With the corpus | From 8 | Trained |",
        "| --- " * 5 + "|",
    ]
    for name in ("20news", "stackoverflow"):
        data = Dataset(name, scratch)
        models = [data.trained(50, seed) for seed in range(SEEDS)]
        stable.append(stability(data, models))
        edited.append(edits(data, models[0]))
    print(*stable, "", *edited, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="dharm-") as temporary:
        main(Path(temporary))
