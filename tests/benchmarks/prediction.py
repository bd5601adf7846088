"""How good the probabilities of `dharm predict` are: python -m tests.benchmarks.prediction

Models are trained from raw text with the defaults and one seed. Each cell has `dharm evaluate`'s
accuracy, log loss and calibration error on the test documents.

- calibration: the harmonium's own conditional beside what `predict` gives. For arXiv, the test
  documents have their other attributes. "In 4 rounds" is a first fit and three warm starts.
- bayesian: the posterior's mode beside `--bayesian`, before calibration and after it.

protocol.py says where to get 20 Newsgroups and arXiv. The other two folders hold train.jsonl.gz and
test.jsonl.gz, with `text` and `label`:

- banking77: PolyAI's banking queries, `banking_data` of GitHub's PolyAI-LDN/task-specific-datasets.
- stackoverflow: the question titles of GitHub's jacoxu/StackOverflow, with a random fifth to test.
"""

import argparse
import json
import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import dharm
from dharm.analysis.accuracy import Outcomes
from dharm.model.prediction import Classifier
from dharm.store.corpus import open_corpus, read_shard
from dharm.store.model import load_model
from tests.benchmarks import protocol
from tests.jobs.rounds import Job

LABEL = {"category": "label"}
ATTRIBUTES = {"category": "label", "tags": "categories", "time": "date"}
TITLES = {"20news": "20 Newsgroups", "banking77": "Banking77", "stackoverflow": "StackOverflow"}


class Task:
    """A corpus, or a random part of its training documents, and all its test documents."""

    def __init__(self, name, scratch, documents=None):
        folder = protocol.data_folder()
        if name == "arxiv":
            train, test = protocol.arxiv(folder)
        else:
            train, test = (
                protocol.records(folder / name / f"{part}.jsonl.gz") for part in ("train", "test")
            )
        self.rows = random.Random(0).sample(train, documents or len(train))
        self.title = f"{TITLES.get(name, 'arXiv')}, {len(self.rows):,}"
        self.fields = ATTRIBUTES if name == "arxiv" else LABEL
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.train, self.test = self.ingest(self.rows, "train"), self.ingest(test, "test")

    def write(self, rows, name):
        keys, path = ["text", *self.fields.values()], self.folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps({k: row[k] for k in keys}) + "\n" for row in rows))
        return path

    def ingest(self, rows, name):
        return dharm.ingest(self.write(rows, name), self.folder / name, **self.fields).location

    def model(self, **options):
        dharm.train(self.train, self.folder / "model", overwrite=True, **options)
        return load_model(self.folder / "model")

    def model_in_rounds(self, rounds):
        job = Job(self.folder)
        job.configure(ingest=self.fields, train={"topics": 50})
        for k, part in enumerate(np.array_split(self.rows, rounds)):
            self.write(part, f"incoming/{k}")
            job.run()
        return load_model(job.home)

    def cell(self, model, field="label", change=lambda classifier: classifier):
        prediction = model.prediction(model.block_named(field, ""))
        prediction = replace(prediction, classifier=change(prediction.classifier))
        shards = map(partial(read_shard, self.test), open_corpus(self.test).shards)
        first, *rest = (Outcomes.of(prediction, one, model.features.batch(one)) for one in shards)
        total = sum(rest, first)
        cell = f"{total.accuracy:.3f}, {total.log_loss:.2f}, {total.calibration_error:.3f}"
        return cell.replace(", 0.", ", .").removeprefix("0")


def calibration(scratch):
    def row(task, model, how, field="label"):
        plain = task.cell(model, field, lambda _: Classifier())
        return [task.title, how, plain, task.cell(model, field)]

    for name, documents in (*((name, None) for name in TITLES), ("20news", 300)):
        task = Task(name, scratch, documents)
        yield row(task, task.model(), "Defaults")
        yield row(task, task.model(predict="label"), "`--predict`")
        if name == "20news" and not documents:
            yield row(task, task.model_in_rounds(4), "In 4 rounds")
    task = Task("arxiv", scratch, 20_000)
    model = task.model()
    for kind, field in ATTRIBUTES.items():
        yield row(task, model, f"`--{kind}`", field)


def bayesian(scratch):
    for name in ("20news", "banking77"):
        for documents in (300, None):
            task = Task(name, scratch, documents)
            models = task.model(), task.model(bayesian=True)
            before = [task.cell(m, change=partial(replace, calibration=None)) for m in models]
            yield [task.title, *before, *map(task.cell, models)]


TABLES = {
    "calibration": (calibration, ["Documents", "Training", "The harmonium's own", "`predict`"]),
    "bayesian": (
        bayesian,
        ["Documents", "Mode", "Bayesian", "Mode, calibrated", "Bayesian, calibrated"],
    ),
}


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.prediction")
    parser.add_argument("--only", choices=list(TABLES))
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as scratch, protocol.one_core():
        for rows, header in [TABLES[only]] if only else TABLES.values():
            protocol.print_table(header, list(rows(scratch)))


if __name__ == "__main__":
    main()
