"""Speed on arXiv at 50 topics, with nothing else running.

From raw files, both tools start from all 17 gzipped files with two cores, and the times include
start-up. dharm's is the median of three runs. tomotopy uses its own tokeniser.

Coding is from counts in memory, on one core. dharm's time includes checking the matrix, weighting
its counts and the exponential readout; SciPy only multiplies it by a float32 table of the same
size. tomotopy takes its default of 100 iterations a document. It and gensim are fitted to a tenth
of the documents.

Steps are those of whole runs on one core. The rate of their dense products is set against NumPy's
product of two float32 matrices of 1,024 by 1,024, timed between the run's own chunks.
"""

import contextlib
import dataclasses
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import dharm
from dharm.model import candidates as sampled_sums
from dharm.model.optimiser import Optimiser
from dharm.model.predictive import PredictiveGradient
from dharm.training.validation import Validation
from tests.benchmarks import protocol
from tests.benchmarks.peers import tools
from tests.benchmarks.peers.quality import USUAL, counted_corpus

SIDE = 1024  # Of the square matrices whose product shows what a core can do.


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


@contextlib.contextmanager
def timing(owner, name):
    """A list that gets the start, end and arguments' shapes of each call of a function."""
    function, calls = getattr(owner, name), []

    def timed(*arguments, **keywords):
        started = time.perf_counter()
        result = function(*arguments, **keywords)
        calls.append((started, time.perf_counter(), [getattr(a, "shape", ()) for a in arguments]))
        return result

    with mock.patch.object(owner, name, timed):
        yield calls


def seconds_in(calls):
    return sum(end - start for start, end, _ in calls)


@contextlib.contextmanager
def reference_products():
    """Time a large product now and then between chunks, as a shared core's speed drifts."""
    square, out = np.ones((2, SIDE, SIDE), np.float32)
    compute, calls, chunks = PredictiveGradient._compute, [], itertools.count()

    def after_a_product(*arguments):
        if next(chunks) % 16 == 0:
            started = time.perf_counter()
            np.matmul(square, square, out=out)
            calls.append((started, time.perf_counter(), []))
        return compute(*arguments)

    with mock.patch.object(PredictiveGradient, "_compute", after_a_product):
        yield calls


def step_profile(corpus, **options):
    """A run's model, its seconds a step, the shares in the table, and the core's product rate."""
    with (
        timing(Optimiser, "apply") as steps,
        timing(PredictiveGradient, "_compute") as gradients,
        timing(sampled_sums, "matmul") as products,
        reference_products() as references,
    ):
        model = dharm.train(corpus, **options)
    start, end = steps[0][1], steps[-1][1]
    gradients, products, references = (
        [c for c in calls if start < c[0] < end] for calls in (gradients, products, references)
    )
    gradient, dense, aside = map(seconds_in, (gradients, products, references))
    operations = sum(2 * np.prod(left) * right[1] for *_, (left, right) in products)
    rate, peak = operations / dense, 2 * SIDE**3 * len(references) / aside
    whole = end - start - aside
    return model, whole / (len(steps) - 1), (dense / gradient, dense / whole, rate / peak), peak


def kernels(folder):
    """The share of a PL step that its dense products take, and their rate; then CD's cost."""
    counted = counted_corpus("arxiv")
    corpus = dharm.ingest(counted.train, folder / "corpus", vocab=counted.words)
    rows = []
    with (
        protocol.one_core(),
        threadpool_limits(1),
        mock.patch.object(Validation, "is_due", return_value=False),
    ):
        for options in ({}, {"objective": "ml"}):
            dharm.train(counted.train[:600], **options)
        for candidates in (256, 1024, 4096):
            model, step, shares, peak = step_profile(corpus, candidates=candidates)
            cells = [*(f"{share:.0%}" for share in shares), f"{peak / 1e9:.0f}"]
            gain = dharm.evaluate(model, counted.test)["gain"]
            rows.append([f"{candidates:,}", f"{1000 * step:.1f}", *cells, f"{gain:.3f}"])
        epochs = {name: epoch_seconds(corpus, name) for name in ("pl", "ml")}
    header = ["Candidates", "ms a step", "Dense products: of the gradient's time", "of the step's"]
    protocol.print_table([*header, "Their rate", "of GFLOP/s", "Gain"], rows)
    print(f"An epoch of CD costs {epochs['ml'] / epochs['pl']:.2f} epochs of PL\n")


def epoch_seconds(corpus, objective):
    with timing(Optimiser, "apply") as steps:
        dharm.train(corpus, objective=objective, epochs=1)
    return steps[-1][1] - steps[0][1]


PARTS = {"coding": coding, "commands": commands, "kernels": kernels}
