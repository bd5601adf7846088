"""Run dharm's commands as a user would, and measure them from outside."""

import contextlib
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

import dharm
from tests.benchmarks.scale import zipf


@dataclass
class Cost:
    seconds: float
    driver: float  # peak resident MB
    worker: float  # of the largest worker


def peak_megabytes(pid):
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000
    return 0


def run(*arguments, others=()):
    """`others` are processes, beside the command's own children, whose children are workers."""
    started, driver, worker = time.perf_counter(), 0, 0
    with subprocess.Popen([sys.executable, "-m", "dharm", *map(str, arguments), "-q"]) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                parents = [psutil.Process(p.pid) for p in (process, *others)]
                children = [child for parent in parents for child in parent.children()]
                # A child that has only just been forked still shows its parent's peak.
                running = (c for c in children if time.time() - c.create_time() > 1.5)
                worker = max([worker, *(peak_megabytes(child.pid) for child in running)])
            driver = max(driver, peak_megabytes(process.pid))
            time.sleep(0.2)
    if process.returncode:
        sys.exit(f"dharm {arguments[0]} failed")
    return Cost(time.perf_counter() - started, driver, worker)


@dataclass
class Training:
    cost: Cost
    model: Path
    events: list

    @property
    def steps(self):
        return [event for event in self.events if event["event"] == "step"]

    def per_step(self, key):
        """The first step also waits for shards and kernels to load, so it is left out."""
        return (self.steps[-1][key] - self.steps[0][key]) / (len(self.steps) - 1)

    def mean(self, key):
        return sum(step[key] for step in self.steps) / len(self.steps)

    @property
    def nanoseconds_per_token(self):
        return 1e9 * self.per_step("seconds") / (self.mean("documents") * zipf.LENGTH)

    @property
    def epoch_seconds(self):
        started = next(event for event in self.events if event["event"] == "started")
        return self.steps[-1]["seconds"] - started["seconds"]

    @property
    def recovered(self):
        return f"{zipf.recovered(dharm.topics(self.model))} of {zipf.PLANTED}"


def train(corpus, *options, others=(), name="model"):
    model, log = corpus.with_name(name), corpus.with_name(f"{name}.jsonl")
    log.unlink(missing_ok=True)
    cost = run("train", corpus, "-o", model, "--overwrite", "--log", log, *options, others=others)
    return Training(cost, model, [json.loads(line) for line in log.read_text().splitlines()])
