"""Real Dask workers, each in a network namespace of its own, joined to the driver by a switch.

The caller must be in a namespace of its own too, which keeps all this off the machine's network.
"""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

from dharm.parallel.cluster import Cluster
from dharm.parallel.group import WorkerGroup
from tests.parallel.processes import wait_for

SUBNET = "10.0.0"
SCHEDULER = f"tcp://{SUBNET}.1:8786"
WARM_UP, STEPS = 3, 12


def run(command, inside=()):
    subprocess.run([*inside, *command.split()], check=True)


class Switch:
    def __init__(self, folder):
        self._folder, self._processes, self._ports = folder, [], []
        # If it answered for the driver's address, what comes in would skip the driver's link.
        run("ip link add name switch up arp off type bridge")
        run("ip link add name port1 type veth peer name wire")
        self._plug(1, ())
        self._dask((), 1, "scheduler", "--scheduler-file", str(folder / "scheduler.json"))
        wait_for((folder / "scheduler.json").exists, "the scheduler")

    def _plug(self, number, inside):
        run(f"ip link set port{number} master switch up")
        run(f"ip address add {SUBNET}.{number}/24 dev wire", inside)
        run("ip link set wire up", inside)
        run("ip link set lo up", inside)
        self._ports += [(f"port{number}", ()), ("wire", inside)]

    def _dask(self, inside, number, *arguments):
        command = [*inside, sys.executable, "-m", "dask", *arguments, "--no-dashboard"]
        with (self._folder / f"dask-{number}.log").open("w") as log:
            process = subprocess.Popen([*command, "--host", f"{SUBNET}.{number}"], stderr=log)
        self._processes.append(process)

    def grow(self, workers):
        while len(self._ports) // 2 <= workers:
            self._add_worker()

    def _add_worker(self):
        number = len(self._ports) // 2 + 1
        holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        self._processes.append(holder)
        theirs, ours = (Path(f"/proc/{pid}/ns/net") for pid in (holder.pid, "self"))
        wait_for(lambda: theirs.readlink() != ours.readlink(), "a network namespace")
        run(f"ip link add name port{number} type veth peer name wire netns {holder.pid}")
        inside = ["nsenter", f"--net={theirs}"]
        self._plug(number, inside)
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", str(self._folder)]
        self._dask(inside, number, "worker", SCHEDULER, *options)

    def limit(self, gigabits):
        """Each link, each way. The queue is long enough to drop nothing."""
        for device, inside in self._ports:
            bucket = f"tbf rate {gigabits}gbit burst 80kb limit 32mb"
            run(f"tc qdisc replace dev {device} root {bucket}", inside)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


def bytes_on_the_wire():
    """To and from the driver and its scheduler, as the kernel counts them."""
    (line,) = (one for one in Path("/proc/net/dev").read_text().splitlines() if "wire:" in one)
    counts = line.split(":")[1].split()
    return int(counts[0]) + int(counts[8])


@contextlib.contextmanager
def stepping(job, count):
    """A function that trains on the workers, once there are `count`."""
    with contextlib.closing(Cluster(SCHEDULER, 0)) as cluster:
        wait_for(lambda: len(cluster.workers()) == count, "the workers")

        def train(batch):
            """The clock, the meter's bytes and the kernel's, after each step."""
            optimiser, readings = job.optimiser(), []
            workers.assign(job.task, job.steps(batch), job.units)
            for _ in range(WARM_UP + STEPS):
                gradient = workers.sum_step(optimiser)
                optimiser.apply(gradient.rows, gradient.values)
                readings.append([time.perf_counter(), workers.meter.bytes, bytes_on_the_wire()])
            assert workers.size == count
            return readings[WARM_UP - 1 :]

        with contextlib.closing(WorkerGroup(cluster, job.data.pools)) as workers:
            yield train
