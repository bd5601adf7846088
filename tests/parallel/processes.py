"""Real schedulers, workers and drivers, each a process of its own on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil

import dharm

# Three chunks a step, and enough steps for a fault to arrive in their midst.
OPTIONS = {"topics": 6, "batch": 1500, "epochs": 120}
PATIENCE = 120
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s"}  # The least that Dask allows.


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def logged_steps(log):
    """The steps in a `--log` file, which may still be being written."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == "step"]


def bits(model):
    model = model if isinstance(model, dharm.Harmonium) else dharm.load(model)
    return model.weights_.tobytes() + model.components_.tobytes()


def listening_hosts(pid):
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"}


class Processes:
    """Ends all that it started."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *arguments, env=None):
        errors = self.folder / f"stderr-{len(self.started)}"
        with errors.open("w") as file:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                stdout=file,
                stderr=file,
                cwd=self.folder,
                env={**os.environ, "DASK_TEMPORARY_DIRECTORY": str(self.folder), **(env or {})},
            )
        process.errors = errors
        self.started.append(process)
        return process

    def scheduler(self):
        self.scheduler_file = self.folder / f"scheduler-{len(self.started)}.json"
        process = self._dask("scheduler", "--port", 0)
        wait_for(lambda: self.scheduler_file.exists() and self.scheduler_file.stat().st_size, "it")
        return process

    def worker(self, *options, env=None):
        return self._dask("worker", "--no-nanny", "--nthreads", 1, *options, env=env)

    def _dask(self, *arguments, env=None):
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        place = ["--scheduler-file", self.scheduler_file]
        return self.start("-m", "dask", *arguments, *private, *place, env=env)

    def client(self):
        from distributed import Client

        return Client(scheduler_file=str(self.scheduler_file), set_as_default=False)

    def train(self, corpus, *options, env=None):
        return Run(self, corpus, options, env)

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


class Run:
    """`dharm train`, followed through its log."""

    def __init__(self, processes, corpus, options, env):
        self.model = processes.folder / "model"
        self._log = processes.folder / f"log-{len(processes.started)}.jsonl"
        flags = [part for name, value in OPTIONS.items() for part in (f"--{name}", value)]
        command = ["train", corpus, "-o", self.model, "--log", self._log, *flags, *options]
        self.process = processes.start("-m", "dharm", *command, env=env)

    def steps(self):
        return logged_steps(self._log)

    def reach(self, condition):
        def reached():
            running = self.process.poll() is None
            found = any(map(condition, self.steps()[-200:]))
            assert found or running, self.process.errors.read_text()
            return found

        wait_for(reached, "a step")

    @contextlib.contextmanager
    def paused(self, workers=None):
        """Holds the driver still in mid-run, so that a fault cannot come too late."""
        self.reach(lambda step: step["step"] >= 5 and workers in (None, step["workers"]))
        self.process.send_signal(signal.SIGSTOP)
        assert self.steps()[-1]["step"] < self.steps()[-1]["steps"]
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def finish(self):
        status, errors = self.process.wait(PATIENCE), self.process.errors.read_text()
        assert "Traceback" not in errors, errors
        return status, errors
