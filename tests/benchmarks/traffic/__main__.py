"""`python -m tests.benchmarks.traffic [--beside FOLDER]... [--keep FOLDER]`"""

import argparse
import asyncio
import contextlib
import json
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet

from dharm.parallel.placement import usable_cores
from tests.benchmarks import protocol, traffic
from tests.benchmarks.traffic import network, parts
from tests.benchmarks.traffic.projection import Network, busy, step_seconds

LATENCY = 1e-4  # Seconds, one way, as within a data centre.
# Workers, documents a step or None for the default, and Gbit/s.
PROJECTED = [
    *((workers, None, 10) for workers in (2, 8, 64)),
    *((workers, 8192 * workers, 10) for workers in (8, 16, 256)),
    *((64, 64 * each, gigabits) for gigabits in (1, 10, 25) for each in (8192, 16384, 32768)),
]
CHECKED = {  # For each number of workers, the other two.
    1: [(None, 1), (8192, 10)],
    2: [(None, 0.05), (None, 1), (16384, 1)],
    7: [(None, 0.2), (14336, 0.2), (14336, 1)],
}


def megabytes_a_step(source, folder):
    """Of a default run on two workers, by the dharm in `source`."""
    corpus, model, log = (folder / name for name in ("corpus", "model", "log"))

    def dharm(*arguments):
        command = [sys.executable, "-m", "dharm", *map(str, arguments), "--workers", "2", "-q"]
        subprocess.run(command, cwd=source, check=True)

    folder.mkdir(exist_ok=True)
    if not corpus.exists():
        if not (texts := folder.with_name("large.parquet")).exists():
            pyarrow.parquet.write_table(protocol.large_corpus().select(["text"]), texts)
        dharm("ingest", texts, "-o", corpus)
    if not model.exists():
        log.unlink(missing_ok=True)
        dharm("train", corpus, "-o", model, "--log", log)
    events = map(json.loads, log.read_text().splitlines())
    moved = [event["bytes"] for event in events if event["event"] == "step"]
    return np.diff(moved).mean() / 1e6


def print_projection(measured, default):
    each = [1e6 * seconds / measured.chunk for seconds in (measured.compute, measured.prepare)]
    print("A document takes {:.1f} µs to compute and {:.1f} µs to prepare.".format(*each))
    print(f"A projection, with a latency of {1e3 * LATENCY:g} ms:\n")
    rows = []
    for workers, batch, gigabits in PROJECTED:
        chunks = round((batch or default) / measured.chunk)
        seconds = step_seconds(measured, workers, chunks, Network(gigabits, LATENCY))
        size = f"{batch:,}" if batch else f"{default:,}, the default"
        rate, share = chunks * measured.chunk / seconds, busy(measured, workers, chunks, seconds)
        rows.append(
            [workers, size, gigabits, f"{1e3 * seconds:.0f}", f"{rate:,.0f}", f"{share:.0%}"]
        )
    header = ["Workers", "Documents a step", "Gbit/s", "ms a step", "Documents a second", "Busy"]
    protocol.print_table(header, rows)


def print_check(job, measured, folder):
    rows = []
    with contextlib.closing(network.Switch(folder)) as switch:
        for workers, runs in CHECKED.items():
            switch.grow(workers)
            with network.stepping(job, workers) as train:
                for asked, gigabits in runs:
                    switch.limit(gigabits)
                    batch = asked or job.settings.batch
                    seconds, meter, wire = np.median(np.diff(train(batch), axis=0), axis=0)
                    chunks = round(batch / measured.chunk)
                    links = Network(gigabits, 0, usable_cores())
                    projected = step_seconds(measured, workers, chunks, links)
                    times = f"{1e3 * projected:.0f}", f"{1e3 * seconds:.0f}"
                    sizes = f"{meter / 1e6:.1f}", f"{wire / 1e6:.1f}"
                    ratio = f"{seconds / projected:.2f}"
                    rows.append([workers, f"{batch:,}", gigabits, *times, ratio, *sizes])
    print(f"The same formula against worker processes that share {usable_cores()} cores:\n")
    header = ["Workers", "Documents a step", "Gbit/s", "Projected ms", "Measured ms", "Ratio"]
    protocol.print_table([*header, "Driver's MB", "On the wire"], rows)


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks.traffic", description=traffic.__doc__
    )
    parser.add_argument("--beside", action="append", default=[], type=Path, metavar="FOLDER")
    parser.add_argument("--keep", type=Path, help="a folder for corpora and models, used again")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        again = [sys.executable, "-m", traffic.__name__, *sys.argv[1:], "--isolated"]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *again])
    network.run("ip link set lo up")
    logging.getLogger("dharm").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        sources = {"this": Path.cwd(), **{source.name: source for source in arguments.beside}}
        sizes = {name: megabytes_a_step(source, folder / name) for name, source in sources.items()}
        rows = [
            [name, f"{size:.1f}", f"{sizes['this'] / size:.2f}"] for name, size in sizes.items()
        ]
        protocol.print_table(["Version", "MB a step", "This one's, against it"], rows)
        whole = asyncio.run(parts.arrives_whole(2**31 + 2**20))
        print(f"One message of over 2 GiB {'arrives whole' if whole else 'IS DAMAGED'}.\n")
        job = parts.Job(folder / "this/corpus", folder / "this/model")
        measured = parts.measure(job)
        print_projection(measured, job.settings.batch)
        print_check(job, measured, Path(scratch))


if __name__ == "__main__":
    main()
