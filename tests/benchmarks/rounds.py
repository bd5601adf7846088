"""A job's long run: `python -m tests.benchmarks.rounds [ROUNDS] [--s3] [--folder FOLDER]`.

The large corpus comes in date order, 200 abstracts a round, and its files stay in the inbox. The
job has 50 topics and an index, and is otherwise as by default. All rounds run in this process. A
run that was stopped goes on in its FOLDER. With `--again`, a copy of the job there does 32 more
rounds, to time them against early ones, and the job stays as it is. It then does the same as
`dharm run` commands, as a schedule would, so that each round has a process to start.

- A figure is the mean over the 32 rounds that end at the one named, compaction included. After each
  of them, a copy of the job as it was at round 12 does the next of its rounds 13 to 28, so that the
  machine's drift and load fall on both sides alike. Files and bytes are those of the home.
- A large job seldom visits all its documents, so one row has the whole second half of the run. For
  that, the copy also does a round after every eighth.
- With `--s3`, copies of the home on moto then do the 8 rounds around round 20 and round 300.
- Size: the home without `versions`, against one ingest of the same documents and its index.
- mAP: one abstract in 101 reaches no job. Up to a thousand of those search all the others, and
  one with the same first category is relevant.
"""

import argparse
import json
import os
import shutil
import subprocess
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
COPIED, EARLY, MEAN_OF, NOW_AND_THEN, ON_S3 = 12, 16, 32, 8, 8  # rounds
MARKS, S3_MARKS = (100, 300, 1000), (20, 300)


class Stream:
    def __init__(self, rounds):
        table = protocol.large_corpus().slice(0, (rounds + ON_S3) * (BATCH + 2))
        is_test = np.arange(len(table)) % 101 == 100
        self.train, self.test = table.filter(~is_test), table.filter(is_test)

    def deliver(self, job, number):
        job.add(f"{number:05d}", self.train.slice((number - 1) * BATCH, BATCH).to_pylist())

    def measure(self, job, run=Job.run):
        """Do the job's next round, and return its costs."""
        self.deliver(job, number := delivered(job) + 1)
        with watching_files(job.home) as touched:
            result, seconds = protocol.cpu_seconds(lambda: run(job))
        record = read_record(job.home / f"versions/{result['live']:06d}")
        facts = {"outcome": result["outcome"], "renewed": not record["since_renewal"][0]}
        return {"round": number, **facts, "costs": {"CPU seconds": seconds, **touched}}


def as_command(job):
    command = [sys.executable, "-m", "dharm", "run", job.file, "--json", "--quiet"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def delivered(job):
    return len(list((job.folder / "incoming").iterdir()))


def copied(folder, to):
    shutil.rmtree(to, ignore_errors=True)
    return shutil.copytree(folder, to)


def new_job(folder, home="home"):
    folder.mkdir(parents=True, exist_ok=True)
    job = Job(folder, home)
    job.configure(train={"topics": TOPICS}, export={"report": True, "index": True})
    return job


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def megabytes(paths):
    return sum(path.stat().st_size for path in paths) / 1e6


def s3_requests(stream, job, folder):
    """The mean number of a round, over the job's next ones."""
    import s3fs

    done = delivered(job)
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


def compare_on_s3(stream, folder):
    requests = []
    for mark in S3_MARKS:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            job = new_job(folder / f"round-{mark - ON_S3 // 2}")
            requests.append(s3_requests(stream, job, Path(scratch)))
    row(f"S3 requests around round {S3_MARKS[1]}", requests[1], requests[0], "≤ 1.5×")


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


def compare(lines, when, costs=None):
    """The costs of these rounds against those of the early ones that ran between them."""
    early = [line["early"] for line in lines if "early" in line]
    for name in (costs or lines[0]["costs"]) if early else ():
        means = (np.mean([one["costs"][name] for one in some]) for some in (lines, early))
        row(f"{name} {when}", *means, "≤ 1.5×" * ("CPU" in name))


def early_round(stream, folder, run=Job.run):
    job = new_job(folder / "early")
    if not COPIED <= delivered(job) < COPIED + EARLY:
        job = new_job(copied(folder / "copy", job.folder))
    return stream.measure(job, run)


def main(rounds, on_s3, folder):
    stream, job, log = Stream(rounds), new_job(folder / "job"), folder / "rounds.jsonl"
    lines, marks = [], {*MARKS, rounds}
    if log.exists():  # A round that the stop cut short is finished, and left out of the figures.
        lines = list(map(json.loads, log.read_text().splitlines()))
        job.run()
        shutil.rmtree(folder / "early", ignore_errors=True)
    print("| Rounds of 200 documents | Then | Round 20, or the peer | Ratio | Target |")
    print("| --- | --- | --- | --- | --- |", flush=True)
    for number in range(delivered(job) + 1, rounds + 1):
        lines.append(line := stream.measure(job))
        if number == COPIED:
            copied(job.folder, folder / "copy")
        is_compared = any(0 <= mark - number < MEAN_OF for mark in marks)
        if number > COPIED and (is_compared or (2 * number > rounds and not number % NOW_AND_THEN)):
            line["early"] = early_round(stream, folder)
        if number + ON_S3 // 2 in S3_MARKS:
            copied(job.folder, folder / f"round-{number}")
        with log.open("a") as file:
            print(json.dumps(line), file=file)
        if number in marks:
            compare(lines[-MEAN_OF:], f"around round {number:,}")
            files, target = len(files_in(job.home)), "≤ 2,000" * (number == 100)
            print(f"| Files after {number:,} rounds | {files:,} | | | {target} |", flush=True)
    compare(lines[len(lines) // 2 :], f"in all rounds after {rounds // 2:,}")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        against_one_run(stream, job, rounds, Path(scratch))
    if on_s3:
        compare_on_s3(stream, folder)
    promoted = sum(line["outcome"] == "promoted" for line in lines)
    print(f"\n{promoted} of {len(lines)} promoted; {dharm.info(job.home)['topics']} topics")
    print(f"all documents visited in {[line['round'] for line in lines if line['renewed']]}")


def time_again(folder):
    stream = Stream(delivered(new_job(folder / "job")) + MEAN_OF + 1)
    for how, run in {"in one process": Job.run, "as commands": as_command}.items():
        job = new_job(copied(folder / "job", folder / "late"))
        shutil.rmtree(folder / "early", ignore_errors=True)
        lines = [
            stream.measure(job, run) | {"early": early_round(stream, folder, run)}
            for _ in range(MEAN_OF + 1)
        ]
        when = f"up to round {delivered(job):,}, {how}"
        compare(lines[1:], when, ["CPU seconds"])  # The first loads the compiled code.
    print(f"\nall documents visited in {[line['round'] for line in lines if line['renewed']]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", type=int, nargs="?", default=100)
    parser.add_argument("--s3", action="store_true")
    parser.add_argument("--again", action="store_true")
    parser.add_argument("--folder", type=Path)
    asked = parser.parse_args()
    if asked.s3 and asked.rounds < S3_MARKS[1]:
        parser.error(f"--s3 needs at least {S3_MARKS[1]} rounds")
    if asked.again and not asked.folder:
        parser.error("--again needs the --folder of an earlier run")
    with tempfile.TemporaryDirectory() as scratch, protocol.one_core():
        if asked.again:
            time_again(asked.folder)
        else:
            main(asked.rounds, asked.s3, asked.folder or Path(scratch))
