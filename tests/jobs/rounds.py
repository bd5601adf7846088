"""A job in a folder of its own, and the kinds of input that come to it."""

import contextlib
import hashlib
import json
import os
import string
from pathlib import Path
from unittest import mock

import numpy as np

import dharm
from dharm.jobs.file import read_job
from dharm.jobs.round import _take_in
from dharm.parallel.placement import Placement
from dharm.store.corpus import open_corpus, read_shard, read_snippets
from dharm.store.home import Home
from tests import planted

FOREIGN = [f"qq{a}{b}" for a in "ab" for b in string.ascii_lowercase]


class Job:
    def __init__(self, folder, home="home"):
        self.folder, self.file = Path(folder), Path(folder) / "job.toml"
        self.home = home if "://" in home else self.folder / home
        self._home = home
        (self.folder / "incoming").mkdir(exist_ok=True)
        self.configure()

    def configure(self, inputs="incoming/*", **tables):
        defaults = {
            "ingest": {},
            "train": {"topics": planted.TOPICS},
            "retrain": {"settle": 0},
            "export": {"report": False},
        }
        lines = [f"inputs = {json.dumps(inputs)}", f"home = {json.dumps(self._home)}"]
        for name, keys in defaults.items():
            keys = keys | tables.get(name, {})
            lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
        self.file.write_text("\n".join(lines))

    def add(self, name, rows):
        return planted.write(self.folder / "incoming" / f"{name}.jsonl", rows)

    def run(self, **options):
        return dharm.run(self.file, **options)

    def take(self, name, rows):
        self.add(name, rows)
        return self.run()

    @property
    def ids(self):
        return [id for id, _ in self.shown]

    @property
    def shown(self):
        """Each document's id and snippet."""
        corpus, found = open_corpus(self.home), []
        for shard in corpus.shards:
            ids = read_shard(corpus.location, shard, ()).ids.to_pylist()
            found += zip(ids, read_snippets(corpus.location, shard).to_pylist(), strict=True)
        return found

    @property
    def states(self):
        return [batch["state"] for batch in dharm.batches(self.home)]

    def admit(self, name=None, rows=()):
        """Only the first half of a round: files come in, and nothing is screened or trained."""
        if name:
            self.add(name, rows)
        _take_in(read_job(self.file, Placement()), Home.create(self.home), None)

    @property
    def live(self):
        return dharm.info(self.home)["version"]

    def files(self, within=""):
        paths = (path for path in (self.home / within).rglob("*") if path.is_file())
        stored = (path for path in paths if path.parent.name != "rounds")
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in stored}


@contextlib.contextmanager
def watching_files(folder):
    """Counts what is read, written and listed within a folder, in this process."""
    names = ("Files read", "MB read", "Files written", "MB written", "Names listed")
    counts, prefix = dict.fromkeys(names, 0), str(folder)
    read, write, scan = Path.read_bytes, Path.write_bytes, os.scandir

    def count(path, verb, content):
        if str(path).startswith(prefix):
            counts[f"Files {verb}"] += 1
            counts[f"MB {verb}"] += len(content) / 1e6
        return content

    def scanning(path):
        if str(path).startswith(prefix):
            with scan(path) as entries:
                counts["Names listed"] += len(list(entries))
        return scan(path)

    with (
        mock.patch.object(Path, "read_bytes", lambda path: count(path, "read", read(path))),
        mock.patch.object(Path, "write_bytes", lambda p, b: write(p, count(p, "written", b))),
        mock.patch.object(os, "scandir", scanning),
    ):
        yield counts


def foreign(documents, seed=0):
    """On one theme, in words that the planted topics lack, among words that all share."""
    rng, zipf = np.random.default_rng(seed), 1 / np.arange(3, len(FOREIGN) + 3)
    common = planted.WORDS[-planted.COMMON_WORDS :]
    texts = (
        [*rng.choice(FOREIGN, 28, p=zipf / zipf.sum()), *rng.choice(common, 12)]
        for _ in range(documents)
    )
    return _rows(f"foreign{seed}", texts)


def noise(documents):
    letters = np.random.default_rng(0).choice(list(string.ascii_lowercase), (documents, 30, 7))
    return _rows("noise", (map("".join, words) for words in letters))


def shuffled(documents):
    """Known words at their usual rates, but dealt to documents at random."""
    words = " ".join(row["text"] for row in planted.records(documents, seed=99)).split()
    return _rows("shuffled", np.random.default_rng(0).permutation(words).reshape(documents, -1))


def copies(documents):
    return _rows("copy", [planted.records(1, seed=98)[0]["text"].split()] * documents)


def _rows(name, texts):
    return [{"id": f"{name}-{k}", "text": " ".join(words)} for k, words in enumerate(texts)]


def meanings(model):
    """For each id, the planted topic that most of its words are of, or "foreign"."""
    origins = (
        ["foreign" if word in FOREIGN else planted.topic_of(word) for word in topic["words"]]
        for topic in dharm.topics(model)
    )
    return [max(set(some), key=some.count) for some in origins]
