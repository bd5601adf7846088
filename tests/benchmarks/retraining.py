"""Replay arXiv month by month: `python -m tests.benchmarks.retraining [replay] [theme] [wrecks]`.

Every tenth paper is a test document and reaches no job. The others come one month a round.

- replay: "words kept" is the share of an id's 20 best words that it still has a month later, and
  the cosine is between the test documents' codes in successive months. Both are means over all
  months. mAP, NPMI and diversity are after the last month. The gain is on the test documents of the
  last two files, as the last is one day. Training time is the mean of the last three whole months,
  and covers counting, the steps and the readout, but not ingest or the gate. The fresh fit is all
  of `dharm.train`, over three seeds. gensim makes 5 passes a month. It cannot take in new words, so
  it is given the final vocabulary from the start.
- theme: in the 13th month, posts of one of the 20 Newsgroups are planted as 5% of the documents.
- wrecks: in the same month, a setting is wrong or the file is garbage.

The rounds' constants were chosen on a validation split of these training documents.
"""

import itertools
import shutil
import string
import sys
import tempfile
from pathlib import Path

import numpy as np

import dharm
from dharm.jobs import candidates
from dharm.model.vectors import unit
from tests import planted
from tests.benchmarks import protocol
from tests.benchmarks.protocol import cpu_seconds, one_core
from tests.jobs.rounds import Job

TOPICS = 50
SETTINGS = {"topics": TOPICS}
LATE_ROUNDS = slice(-4, -1)  # The last three whole months. The very last file is one day.
BRANCH = 12  # The planted theme and the wrecks come in this month, counted from 0.


class Months:
    def __init__(self, folder):
        paths, numbers = sorted(protocol.data_folder().glob("arxiv/*.jsonl.gz")), itertools.count()
        marked = [[(next(numbers) % 10, row) for row in protocol.records(path)] for path in paths]
        self.folder = folder
        self.train = [[row for mark, row in month if mark] for month in marked]
        tests = [[row for mark, row in month if not mark] for month in marked]
        self.counted = protocol.Counted.of(
            *([r for m in p for r in m] for p in (self.train, tests))
        )
        self.test = dharm.ingest(self._file(itertools.chain(*tests)), folder / "test")
        self.last = dharm.ingest(self._file(itertools.chain(*tests[-2:])), folder / "last")

    def _file(self, rows):
        return planted.write(self.folder / "rows.jsonl", rows)

    def job(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        job = Job(self.folder / name)
        job.configure(train=SETTINGS)
        return job

    def quality(self, model, corpus):
        codes = dharm.transform(model, corpus), dharm.transform(model, self.test)
        return {
            "map": self.counted.search(codes[0], codes[1][self.counted.queries])["map"],
            **{key: dharm.evaluate(model, self.test)[key] for key in ("npmi", "diversity")},
            "gain": dharm.evaluate(model, self.last)["gain"],
        }


def stability(words, codes):
    """Of each month's lists of best words and its codes of the test documents."""
    kept = [
        len(set(old) & set(new)) / len(old)
        for months in itertools.pairwise(words)
        for old, new in zip(*months, strict=False)
    ]
    cosines = [
        (unit(old) * unit(new[:, : old.shape[1]])).sum(axis=1).mean()
        for old, new in itertools.pairwise(codes)
    ]
    return [
        f"{np.mean(kept):.3f}",
        f"{np.mean(np.array(kept) >= 0.5):.1%}",
        f"{np.mean(cosines):.3f}",
    ]


def timed_training(seconds):
    """All that a round does to get its candidate: counting, the steps and the readout."""
    train = candidates.Candidate._train

    def timed(*arguments):
        result, spent = cpu_seconds(lambda: train(*arguments))
        seconds.append(spent)
        return result

    candidates.Candidate._train = timed


def replay(months):
    job, words, codes, training, whole, outcomes = months.job("replay"), [], [], [], [], []
    timed_training(training)
    for number, rows in enumerate(months.train):
        job.add(f"{number:02d}", rows)
        result, spent = cpu_seconds(job.run)
        dharm.pin(job.home, 1)  # It is scored at the end, long after it would have been pruned.
        whole.append(spent)
        outcomes.append(result["outcome"])
        words.append([topic["words"] for topic in dharm.topics(job.home, words=20)])
        codes.append(dharm.transform(job.home, months.test))
    fits = [cpu_seconds(lambda s=s: dharm.train(job.home, topics=TOPICS, seed=s)) for s in range(3)]
    fresh = np.mean([seconds for _, seconds in fits])
    late = np.mean(training[LATE_ROUNDS])

    def row(name, models, stable, seconds):
        scores = [months.quality(model, job.home) for model in models]
        means = (np.mean([score[key] for score in scores]) for key in scores[0])
        return [name, *stable, *(f"{mean:.3f}" for mean in means), seconds]

    blank, first = [""] * 3, dharm.versions(job.home)[0]["path"]
    table = [
        row("dharm run", [job.home], stability(words, codes), f"{late:.2f} ({late / fresh:.2f})"),
        row("A fresh fit, three seeds", [model for model, _ in fits], blank, f"{fresh:.2f}"),
        row("Frozen after the first month", [first], blank, ""),
        gensim_online(months, fresh),
    ]
    header = ["", "Words kept", "Topics that keep half", "Cosine of codes", "mAP", "NPMI"]
    protocol.print_table([*header, "Diversity", "Gain, last month", "Training CPU s"], table)
    print(
        f"{outcomes.count('promoted')} of {len(outcomes)} months promoted; {len(words[-1])} topics"
    )
    print(
        f"A late round in all, with ingest and the gate: {np.mean(whole[LATE_ROUNDS]):.1f} CPU s\n"
    )
    sizes = np.cumsum([len(rows) for rows in months.train])
    by_month = zip(sizes - np.diff(sizes, prepend=0), map(len, months.train), training, strict=True)
    table = [[f"{old:,}", f"{new:,}", f"{seconds:.2f}"] for old, new, seconds in by_month]
    protocol.print_table(["Documents before", "Added", "Training CPU s"], table[1:])


def gensim_online(months, fresh):
    """It cannot take in new words, so it is given the whole replay's vocabulary from the start."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    counted, words, codes, seconds = months.counted, [], [], []
    model = LdaModel(
        None, TOPICS, dict(enumerate(counted.words)), passes=5, eval_every=None, random_state=0
    )

    def bags(matrix):
        return list(Sparse2Corpus(matrix, documents_columns=False))

    def shares(matrix):
        gamma = model.inference(bags(matrix))[0]
        return gamma / gamma.sum(axis=1, keepdims=True)

    for start, stop in itertools.pairwise(np.cumsum([0, *map(len, months.train)])):
        month = bags(counted.train[start:stop])
        seconds.append(cpu_seconds(lambda month=month: model.update(month))[1])
        words.append([[word for word, _ in model.show_topic(k, 20)] for k in range(TOPICS)])
        codes.append(shares(counted.test[counted.queries]))
    scores = counted.search(shares(counted.train), codes[-1]) | counted.coherence(words[-1])
    figures = [f"{scores[key]:.3f}" for key in ("map", "npmi", "diversity")]
    late = np.mean(seconds[LATE_ROUNDS])
    name = "gensim's online update, 5 passes"
    return [name, *stability(words, codes), *figures, "", f"{late:.1f} ({late / fresh:.1f})"]


def branch(months, name):
    """A job that has had every month before BRANCH."""
    if not (months.folder / "trunk").exists():
        trunk = months.job("trunk")
        for number, rows in enumerate(months.train[:BRANCH]):
            trunk.take(f"{number:02d}", rows)
    shutil.copytree(months.folder / "trunk", months.folder / name)
    return months.job(name)


def theme(months):
    posts, month = protocol.newsgroups(protocol.data_folder())[0], months.train[BRANCH]
    table = []
    for group in ("rec.sport.hockey", "sci.space", "talk.politics.guns"):
        own = [
            {"id": f"post{k}", "text": p["text"]}
            for k, p in enumerate(posts)
            if p["label"] == group
        ]
        own = own[: len(month) // 19]
        result = branch(months, group).take("planted", month + own)
        found = (f"{t['id']}: {' '.join(t['words'])}" for t in result["changes"]["appeared"])
        new = " ".join(result["changes"]["new_words"]["words"][:6])
        table.append([f"{len(own)} of {group}", result["outcome"], "; ".join(found), new])
    protocol.print_table(["Planted", "Outcome", "Topics that appeared", "First new words"], table)


def wrecks(months):
    rng, month = np.random.default_rng(0), months.train[BRANCH]
    words = rng.permutation(" ".join(row["text"] for row in month).split())
    letters = rng.choice(list(string.ascii_lowercase), (len(month), 80, 6))
    floods = {
        "random letters": [" ".join(map("".join, text)) for text in letters],
        "shuffled words": [" ".join(text) for text in np.array_split(words, len(month))],
        "one text repeated": [month[0]["text"]] * len(month),
    }
    settings = [{"rate": 5.0}, {"max_words": 1000}, {"topics": 5}]
    cases = [(", ".join(f"`{k} = {v}`" for k, v in s.items()), s, month) for s in settings]
    cases += [(name, {}, [{"text": text} for text in texts]) for name, texts in floods.items()]
    table = []
    for number, (name, wrong, rows) in enumerate(cases):
        job = branch(months, f"wreck{number}")
        job.configure(train=SETTINGS | wrong)
        result = job.take("wreck", rows)
        why = result["version"]["reasons"] if result["version"] else [result["aside"][0]["reason"]]
        job.configure(train=SETTINGS)
        following = job.take("next", months.train[BRANCH + 1])["outcome"]
        table.append([name, result["outcome"], why[0] if why else "", following])
    protocol.print_table(["Wrecked by", "Outcome", "First reason", "Next month"], table)


if __name__ == "__main__":
    experiments = {"replay": replay, "theme": theme, "wrecks": wrecks}
    with tempfile.TemporaryDirectory() as scratch, one_core():
        loaded = Months(Path(scratch))
        for experiment in sys.argv[1:] or experiments:
            experiments[experiment](loaded)
