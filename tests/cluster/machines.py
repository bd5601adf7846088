"""Places to run programs in: this machine, and hosts made of Linux namespaces."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.parallel.processes import listeners

CLUSTER = Path(__file__).parents[2] / "cluster"
PATIENCE = 180  # Seconds after which a wait is a failure. Nothing should come near it.
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin", "/sbin"])


def require(*programs):
    if missing := [name for name in programs if not shutil.which(name, path=PATH)]:
        pytest.skip(f"{', '.join(missing)} not found; .ci/services installs what is needed")


class Process:
    """A program in the background. Its stdout and stderr go to one file."""

    def __init__(self, command, log, **options):
        self._log = log
        with log.open("wb") as file:
            self.popen = subprocess.Popen(
                command, stdout=file, stderr=file, start_new_session=True, **options
            )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait(self):
        return self.popen.wait(PATIENCE)

    def finish(self):
        assert self.wait() == 0, self.output
        return self.output

    def until(self, condition):
        """Wait for something that this program should bring about, and return it."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self.popen.poll() is None or condition(), f"it ended early:\n{self.output}"
            assert time.monotonic() < deadline, f"it did not get there:\n{self.output}"
            time.sleep(0.02)
        return result

    def kill(self):
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait(PATIENCE)


class Machine:
    """Runs programs with none of the user's own settings, and kills what is left on closing."""

    def __init__(self, folder, **environment):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        foreign = ("AWS_", "DASK_", "FSSPEC_", "SBATCH_", "SLURM_")
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
            "PATH": PATH,
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "DASK_ROOT_CONFIG": str(folder / "none"),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            **environment,
        }
        # Dozens of interpreters start here, and compiling Dask anew would triple the time of each.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self._prefix = []
        self._processes = []
        self._numbers = itertools.count()

    def start(self, *command, stdin=subprocess.DEVNULL, **environment):
        process = Process(
            [*self._prefix, *map(str, command)],
            self.folder / f"{next(self._numbers)}-{Path(command[0]).name}.log",
            stdin=stdin,
            cwd=self.folder,
            env=self.environment | environment,
        )
        self._processes.append(process)
        return process

    def run(self, *command, **environment):
        return self.start(*command, **environment).finish()

    def listeners(self):
        """Where the programs that run here listen."""
        running = [one.popen.pid for one in self._processes if one.popen.poll() is None]
        return set().union(*map(listeners, running))

    def close(self):
        for process in self._processes:
            process.kill()


class Host(Machine):
    """Has its own network, with no way out, and its own process ids.

    The namespaces have no names and no mounts. They last as long as their first process, which
    ends when its standard input closes, so they go even if the tests are killed.
    """

    def __init__(self, folder, **environment):
        require("unshare", "nsenter", "ip")
        super().__init__(folder, **environment)
        unshare = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc"]
        if self.start(*unshare, "true").wait():
            pytest.skip("making namespaces needs root")
        # A shell, since the first process must reap orphans.
        first = "echo ready; cat; exit"
        self._holder = self.start(*unshare, "bash", "-c", first, stdin=subprocess.PIPE)
        self._holder.until(lambda: "ready" in self._holder.output)
        self.pid = psutil.Process(self._holder.popen.pid).children()[0].pid
        entered = ["--net", "--uts", "--pid", "--mount", f"--wd={folder}"]
        self._prefix = ["nsenter", f"--target={self.pid}", *entered]
        self.run("hostname", "localhost")
        self.run("ip", "link", "set", "lo", "up")

    def plug(self, other, bridge):
        """Give another host an eth0, whose cable ends in a bridge of this one."""
        port = f"port{other.pid}"
        ends = [port, "netns", self.pid, "type", "veth", "peer", "eth0", "netns", other.pid]
        # From outside, where both process ids have a meaning. Neither end appears there.
        command = ["ip", "link", "add", *map(str, ends)]
        subprocess.run(command, check=True, env=self.environment, timeout=PATIENCE)
        self.run("ip", "link", "set", port, "master", bridge, "up")
        other.run("ip", "link", "set", "eth0", "up")

    def ports(self):
        """The ports on which programs listen here, except Slurm's daemons."""
        lines = self.run("ss", "--no-header", "--tcp", "--listening", "--numeric", "--processes")
        ours = [line for line in lines.splitlines() if "slurm" not in line]
        return sorted({int(line.split()[3].rsplit(":", 1)[1]) for line in ours})

    def bytes_received(self, device):
        (link,) = json.loads(self.run("ip", "-json", "-statistics", "link", "show", device))
        return link["stats64"]["rx"]["bytes"]

    def close(self):
        self._holder.popen.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._holder.wait()
        super().close()


def _start_all(head, scheduler, workers):
    """`workers` gives (machine, command) for an address. Returns that when all have joined."""
    scheduler = head.start(*scheduler)
    announced = "Scheduler at:"
    scheduler.until(lambda: announced in scheduler.output)
    address = scheduler.output.split(announced)[1].split()[0]
    for worker in [machine.start(*command) for machine, command in workers(address)]:
        worker.until(lambda worker=worker: "Registered to:" in worker.output)
    return address


def start_cluster(head, address, workers):
    """Run cluster/hosts. `workers` are (machine, options)."""
    script = CLUSTER / "hosts/worker.sh"
    return _start_all(
        head,
        [CLUSTER / "hosts/scheduler.sh", address],
        lambda found: [(machine, [script, found, 1, *options]) for machine, options in workers],
    )


def start_on_loopback(machine, workers):
    """A cluster of Dask's own commands, which the tests' process can join with no certificate."""
    place = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["dask", "worker", "--no-nanny", "--nthreads", 1, *place]
    return _start_all(
        machine,
        ["dask", "scheduler", "--port", 0, *place],
        lambda found: [(machine, [*worker, found])] * workers,
    )
