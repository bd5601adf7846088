"""Speed on arXiv at 50 topics, with nothing else running.

From raw files, both tools start from all 17 gzipped files with two cores, and the times include
start-up. dharm's is the median of three runs. tomotopy uses its own tokeniser.

Coding is from counts in memory, on one core. dharm's time includes checking the matrix, weighting
its counts and the exponential readout; SciPy only multiplies it by a float32 table of the same
size. tomotopy takes its default of 100 iterations a document. It and gensim are fitted to a tenth
of the documents.

Training is from stored counts to finished topics, by CPU time on one core, after imports and
compilation. dharm's is the median of five seeds, and tomotopy's of its 200 iterations alone. Each
row has a process and a core of its own. In the AVX2 row, Numba, NumPy, OpenBLAS and tomotopy are
all held to those instructions.
"""

import dataclasses
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from tests.benchmarks import protocol
from tests.benchmarks.peers import tools
from tests.benchmarks.peers.quality import USUAL, counted_corpus

INSTRUCTIONS = {
    "All that the CPU has": {},
    "AVX2": {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
        "NPY_ENABLE_CPU_FEATURES": "X86_V3",
        "OPENBLAS_CORETYPE": "Haswell",
        "TOMOTOPY_ISA": "avx2",
    },
}


def median_seconds(work, repeats):
    return np.median([protocol.cpu_seconds(work)[1] for _ in range(repeats)])


def coding(folder):
    """The peers are fitted to a tenth of the documents, as only their coding is timed."""
    counted = counted_corpus("arxiv")
    tenth = dataclasses.replace(counted, train=counted.train[::10])
    test, few = counted.test.astype(np.float32), counted.test[counted.queries]
    weights = np.random.default_rng(0).random((test.shape[1], USUAL), np.float32)
    with protocol.one_core(), threadpool_limits(1):
        calls = {
            "dharm": (test, tools.fit_dharm(counted, USUAL, 0).coder(test), 21),
            "SciPy's product alone": (test, lambda: test @ weights, 21),
            "gensim": (few, tools.fit_gensim(tenth, USUAL, 0).coder(few), 3),
            "tomotopy": (few, tools.fit_tomotopy(tenth, USUAL, 0).coder(few), 1),
        }
        rates = {name: X.shape[0] / median_seconds(*call) for name, (X, *call) in calls.items()}
    rows = [[name, f"{own:,.0f}", f"{rates['dharm'] / own:,.1f}×"] for name, own in rates.items()]
    protocol.print_table(["Coding", "Documents a CPU second", "dharm's lead"], rows)


def commands(folder):
    """From the raw files to a saved model. dharm's first run has no compiled kernels."""

    def wall_seconds(*arguments):
        started = time.perf_counter()
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}
        subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True)
        return time.perf_counter() - started

    files, cores = sorted(protocol.data_folder().glob("arxiv/*.gz")), len(os.sched_getaffinity(0))
    line = ["-m", "dharm", "train", *files, "-o", folder / "model", "-q", "--overwrite"]
    first, *later = (wall_seconds(*line) for _ in range(4))
    script = Path(__file__).with_name("tomotopy_raw.py")
    times = {
        "tomotopy, with its own tokeniser": wall_seconds(script, folder / "lda", cores, *files),
        "`dharm train`": np.median(later),
        "… its first run after installing, which compiles kernels": first,
    }
    peer = next(iter(times.values()))
    rows = [[name, f"{own:.1f}", f"1/{peer / own:.1f}"] for name, own in times.items()]
    protocol.print_table([f"Raw files to a saved model, {cores} cores", "Wall s", "Share"], rows)


def training_row(core):
    os.sched_setaffinity(0, [core])
    counted = counted_corpus("arxiv")
    with threadpool_limits(1):
        own = np.median([tools.fit_dharm(counted, USUAL, seed).seconds for seed in range(5)])
        peer = tools.fit_tomotopy(counted, USUAL, 0).seconds
    blas = {pool.get("architecture") for pool in threadpool_info()} - {None}
    used = ", ".join([*sorted(blas), tools.tomotopy.isa])
    return [used, f"{own:.2f}", f"{peer:.0f}", f"{peer / own:.0f}×"]


def training(folder):
    """The libraries choose their instructions as they are imported, from the environment."""
    cores, started = sorted(os.sched_getaffinity(0)), {}
    for k, (name, variables) in enumerate(INSTRUCTIONS.items()):
        with mock.patch.dict(os.environ, variables):
            pool = multiprocessing.get_context("spawn").Pool(1)
        started[name] = pool, pool.apply_async(training_row, [cores[k % len(cores)]])
    rows = [[name, *row.get()] for name, (_, row) in started.items()]
    for pool, _ in started.values():
        pool.terminate()
    header = ["Instructions", "OpenBLAS's, tomotopy's", "dharm, CPU s", "tomotopy", "dharm's lead"]
    protocol.print_table(header, rows)


PARTS = {"training": training, "coding": coding, "commands": commands}
