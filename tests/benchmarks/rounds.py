"""A job's long run: `python -m tests.benchmarks.rounds [ROUNDS] [s3]`, by default 100.

The large corpus comes in date order, 200 abstracts a round, and its files stay in the inbox. The
job has 50 topics and an index, and is otherwise as by default. All rounds run in this process.

- A round's figures are means over the rounds 13 to 28, or over the 32 that end at the one named.
  They include compaction. Files and bytes are those of the home that are opened or listed.
- With `s3`, a copy of the home on moto does the 8 rounds around round 20, and around the last.
- Size: the home without `versions`, against one ingest of the same documents and its index.
- mAP: one abstract in 101 reaches no job. Up to a thousand of those search all the others, and
  one with the same first category is relevant.
"""

import collections
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import fsspec
import numpy as np

import dharm
from dharm.analysis import retrieval
from dharm.store import locations
from dharm.store.model import read_record
from tests import planted
from tests.benchmarks import protocol
from tests.jobs.rounds import Job, watching_files
from tests.store import s3_servers

BATCH, TOPICS = 200, 50
EARLY, MEAN_OF, ON_S3 = slice(12, 28), 32, 8
MARKS = (100, 300, 1000)


class Stream:
    def __init__(self, rounds):
        table = protocol.large_corpus().slice(0, (rounds + ON_S3) * (BATCH + 2))
        is_test = np.arange(len(table)) % 101 == 100
        self.train, self.test = table.filter(~is_test), table.filter(is_test)

    def deliver(self, job, number):
        job.add(f"{number:05d}", self.train.slice((number - 1) * BATCH, BATCH).to_pylist())


def new_job(folder, home="home"):
    folder.mkdir()
    job = Job(folder, home)
    job.configure(train={"topics": TOPICS}, export={"report": True, "index": True})
    return job


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def megabytes(paths):
    return sum(path.stat().st_size for path in paths) / 1e6


def s3_requests(stream, job, done, folder):
    """The mean number of a round, over those that follow round `done`."""
    import s3fs

    settings = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
    with s3_servers.moto(folder) as endpoint, mock.patch.dict(os.environ, settings):
        fsspec.config.conf["s3"] = {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"}
        fsspec.filesystem("s3").makedirs("rounds", exist_ok=True)
        twin = new_job(folder / f"s3-{done}", f"s3://rounds/{done}")
        for path in files_in(job.home):
            locations.replace_file(f"{twin.home}/{path.relative_to(job.home)}", path.read_bytes())
        for path in (job.folder / "incoming").iterdir():
            (twin.folder / "incoming" / path.name).hardlink_to(path)
        server, requests = s3fs.core.aiobotocore.endpoint.AioEndpoint, []
        send = server._send
        with mock.patch.object(server, "_send", lambda *a: (requests.append(1), send(*a))[1]):
            for number in range(done + 1, done + ON_S3 + 1):
                stream.deliver(twin, number)
                twin.run()
    return len(requests) / ON_S3


def against_one_run(stream, job, rounds, folder):
    train = stream.train.slice(0, rounds * BATCH)
    test = stream.test.slice(0, rounds * 2)
    test = test.take(np.random.default_rng(0).permutation(len(test))[: protocol.QUERIES])
    once = new_job(folder / "once")
    once.take("all", train.to_pylist())
    ours = megabytes(files_in(job.home)) - megabytes(files_in(job.home / "versions"))
    corpus = dharm.ingest(once.folder / "incoming", folder / "corpus")
    theirs = megabytes(files_in(folder / "corpus")) + megabytes(files_in(once.home / "index"))
    row(f"Size after {rounds:,} rounds, MB, and one ingest and index", ours, theirs, "≤ 2×")
    queries = planted.write(folder / "test.jsonl", test.to_pylist())
    alike = test["label"].to_numpy()[:, None] == train["label"].to_numpy()
    codes = ([dharm.transform(one.home, of) for of in (queries, corpus)] for one in (job, once))
    found = [retrieval.summarise(retrieval.histograms(*pair, alike))["map"] for pair in codes]
    print(f"| mAP, and one fresh training | {found[0]:.3f} | {found[1]:.3f} |", end=" ")
    print(f"{found[0] - found[1]:+.3f} | within .02 |")


def row(name, value, base, target):
    print(f"| {name} | {value:,.2f} | {base:,.2f} | {value / base:.2f}× | {target} |", flush=True)


def main(rounds, on_s3, folder):
    stream, job = Stream(rounds), new_job(folder / "job")
    costs, outcomes = collections.defaultdict(list), collections.Counter()
    renewals = []
    print("| Rounds of 200 documents | Then | Round 20, or the peer | Ratio | Target |")
    print("| --- | --- | --- | --- | --- |")
    for number in range(1, rounds + 1):
        stream.deliver(job, number)
        with watching_files(job.home) as touched:
            result, seconds = protocol.cpu_seconds(job.run)
        outcomes[result["outcome"]] += 1
        if (
            number > 2
            and read_record(job.home / f"versions/{result['live']:06d}")["since_renewal"][0] == 0
        ):
            renewals.append(number)
        for name, value in {"CPU seconds": seconds, **touched}.items():
            costs[name].append(value)
        if on_s3 and number == 20 - ON_S3 // 2:
            early_requests = s3_requests(stream, job, number, folder)
        if number in (*MARKS, rounds):
            for name, values in costs.items():
                means = np.mean(values[-MEAN_OF:]), np.mean(values[EARLY])
                row(f"{name} around round {number:,}", *means, "≤ 1.5×" * ("CPU" in name))
            target = "≤ 2,000" * (number == 100)
            print(f"| Files after {number:,} rounds | {len(files_in(job.home)):,} | | | {target} |")
        if on_s3 and number == rounds - ON_S3 // 2:
            late_requests = s3_requests(stream, job, number, folder)
            row(f"S3 requests around round {rounds}", late_requests, early_requests, "≤ 1.5×")
    against_one_run(stream, job, rounds, folder)
    print(f"\n{dict(outcomes)}; {dharm.info(job.home)['topics']} topics; all visited in {renewals}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, protocol.one_core():
        main(int(sys.argv[1]) if sys.argv[1:] else 100, "s3" in sys.argv, Path(scratch))
