"""Real schedulers, workers and drivers, each a process of its own on loopback."""

import contextlib
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import psutil

import dharm

# Three chunks a step, and enough steps for a fault to arrive in their midst.
OPTIONS = {"topics": 6, "batch": 1500, "epochs": 20}
PATIENCE = 120
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s"}  # The least that Dask allows.


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def halting(*halts):
    """Python's arguments for a dharm command that stops itself: see halting.py."""
    return "-P", Path(__file__).with_name("halting.py"), ",".join(map(str, halts))


def has_halted(process):
    return process.poll() is None and psutil.Process(process.pid).status() == psutil.STATUS_STOPPED


def logged_steps(log):
    """The steps in a `--log` file, which may still be being written."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == "step"]


def bits(model):
    model = model if isinstance(model, dharm.Harmonium) else dharm.load(model)
    return model.weights_.tobytes() + model.components_.tobytes()


def listeners(pid):
    """The (host, port) of each socket on which a process or one of its descendants listens."""
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return {tuple(c.laddr) for p in family for c in p.net_connections() if c.status == "LISTEN"}


def is_greeted(address, context=None):
    """Whether Dask speaks to a caller that has this TLS context, or none."""
    with (
        socket.create_connection(address, PATIENCE) as line,
        contextlib.suppress(ssl.SSLError, ConnectionError),
    ):
        if context is None:
            line.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            return line.recv(1) not in (b"", b"\x15")  # The second begins an alert of TLS.
        with context.wrap_socket(line) as secured:
            return bool(secured.recv(1))
    return False


def trusting(*certificate_and_key):
    """A caller that accepts any server, so that a refusal is the server's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate_and_key:
        context.load_cert_chain(*certificate_and_key)
    return context


class Processes:
    """Ends all that it started."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *arguments, env=None):
        errors = self.folder / f"stderr-{len(self.started)}"
        process = self._launch([*map(str, arguments)], errors, env or {})
        process.errors = errors
        self.started.append(process)
        return process

    def _launch(self, arguments, errors, env):
        with errors.open("w") as file:
            return subprocess.Popen(
                [sys.executable, *arguments],
                stdout=file,
                stderr=file,
                cwd=self.folder,
                env={**os.environ, "DASK_TEMPORARY_DIRECTORY": str(self.folder), **env},
            )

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

    def train(self, corpus, *options, env=None, halts=(6,)):
        return Run(self, corpus, options, env, halts)

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


class Run:
    """`dharm train`, followed through its log. It waits for `paused` after each of `halts`."""

    def __init__(self, processes, corpus, options, env, halts):
        self.model = processes.folder / "model"
        self._log = processes.folder / f"log-{len(processes.started)}.jsonl"
        flags = [part for name, value in OPTIONS.items() for part in (f"--{name}", value)]
        command = ["train", corpus, "-o", self.model, "--log", self._log, *flags, *options]
        self.process = processes.start(*halting(*halts), *command, env=env)

    def steps(self):
        return logged_steps(self._log)

    def _has_halted(self):
        assert self.process.poll() is None, self.process.errors.read_text()
        return has_halted(self.process)

    @contextlib.contextmanager
    def paused(self, workers=None):
        wait_for(self._has_halted, "the driver to halt")
        assert workers in (None, self.steps()[-1]["workers"])
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def finish(self):
        status, errors = self.process.wait(PATIENCE), self.process.errors.read_text()
        assert "Traceback" not in errors, errors
        return status, errors
