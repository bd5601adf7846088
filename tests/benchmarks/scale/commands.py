"""Run dharm's commands as a user would, and measure them from outside."""

import contextlib
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

import dharm
from tests.benchmarks.scale import zipf
from tests.parallel.processes import logged_steps


@dataclass
class Cost:
    seconds: float
    cpu: float  # seconds, with the workers'
    driver: float  # peak resident MB
    worker: float  # of the largest worker
    together: float  # the most MB that all held at one time


def megabytes(pid, measure):
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split(measure)[1].split()[0]) * 1024e-6
    return 0


def run(*arguments, others=(), most=math.inf, stop=lambda: False):
    """`others` are processes, beside the command's own children, whose children are workers.

    The command is killed if all hold more than `most` MB, and told to end once `stop` says so.
    """
    started, before = time.perf_counter(), os.times()
    driver = worker = together = looked = stopped = 0
    with subprocess.Popen([sys.executable, "-m", "dharm", *map(str, arguments), "-q"]) as process:
        while process.poll() is None:
            if time.time() > looked + 0.5:
                looked, workers = time.time(), _children([process, *others])
            driver = max(driver, megabytes(process.pid, "VmHWM:"))
            worker = max([worker, *(megabytes(pid, "VmHWM:") for pid in workers)])
            now = sum(megabytes(pid, "VmRSS:") for pid in (process.pid, *workers))
            if (together := max(together, now)) > most:
                process.kill()
                sys.exit(f"dharm {arguments[0]} held over {most:,} MB, {driver:,.0f} in the driver")
            if not stopped and (stopped := stop()):
                process.terminate()
            time.sleep(0.03)
    if process.returncode and not stopped:
        sys.exit(f"dharm {arguments[0]} failed")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(time.perf_counter() - started, cpu, driver, worker, together)


def _children(parents):
    """One that has only just been forked still shows its parent's memory, and is left out."""
    with contextlib.suppress(psutil.Error):
        children = [child for p in parents for child in psutil.Process(p.pid).children()]
        return [child.pid for child in children if child.cmdline() != child.parent().cmdline()]
    return []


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
    def started(self):
        return next(event["seconds"] for event in self.events if event["event"] == "started")

    @property
    def epoch_seconds(self):
        return self.steps[-1]["seconds"] - self.started

    @property
    def recovered(self):
        return zipf.recovered(dharm.topics(self.model))


def train(corpus, *options, name="model", stop_after=math.inf, **watching):
    model, log = corpus.with_name(name), corpus.with_name(f"{name}.jsonl")
    log.write_text("")
    if stop_after < math.inf:
        watching["stop"] = lambda: len(logged_steps(log)) >= stop_after
    fresh = [] if "--resume" in options else ["--overwrite"]
    cost = run("train", corpus, "-o", model, *fresh, "--log", log, *options, **watching)
    return Training(cost, model, [json.loads(line) for line in log.read_text().splitlines()])
