"""What the parts of a step cost, measured in one process on real chunks."""

import asyncio
import contextlib
import itertools
import time
import zlib
from dataclasses import dataclass, replace

import numpy as np
from distributed.comm import connect, listen

from dharm.kernels.buffers import Recycler, aligned_empty
from dharm.kernels.fixed import FixedSum
from dharm.kernels.half import to_halves
from dharm.kernels.rows import RowIndex, widen
from dharm.model.optimiser import Optimiser
from dharm.parallel.cluster import Cluster
from dharm.parallel.links import Link
from dharm.parallel.tree import taken
from dharm.parallel.worker import ShardWorker
from dharm.store.corpus import open_corpus
from dharm.store.model import load_model
from dharm.training.data import TrainingData
from dharm.training.defaults import state_pace, step_rule, with_data_defaults
from dharm.training.objective import gradient_for
from dharm.training.settings import TrainSettings
from dharm.training.start import select_all

CHUNKS_AT_ONCE = 16
MOST_CHUNKS = 2048  # About a million documents, in which the corpus's are used twice.


class Job:
    """The default training of a corpus, at the weights of its trained model."""

    def __init__(self, corpus, model):
        chosen = select_all(open_corpus(corpus), TrainSettings().with_preset(), Cluster(None, 0))
        self.data = TrainingData.of(chosen.corpus, chosen.counts, chosen.settings)
        self.settings = with_data_defaults(chosen.settings, self.data)
        self.task = gradient_for(self.settings, self.data.layout)
        self.table, self.units = load_model(model).table, self.data.layout.units

    def optimiser(self):
        rule = step_rule(self.settings, self.data, state_pace(self.settings, self.data))
        return Optimiser(widen(self.table), rule)

    def steps(self, batch):
        return self.data.step_plan(replace(self.settings, batch=batch)).steps(0, None)


@dataclass(frozen=True)
class Parts:
    """Times are seconds of CPU."""

    chunk: float  # documents
    prepare: float  # a chunk
    compute: float
    chunks: list  # So many chunks together
    rows: list  # use so many rows,
    sum_bytes: list  # and their sum packs into so many bytes.
    row_bytes: int  # of weights
    per_row: dict  # for each thing that is done to one
    per_message: float  # at each end of a link
    per_byte: float

    def rows_of(self, chunks):
        return self._of(chunks, self.rows)

    def bytes_down(self, chunks):
        return self.rows_of(chunks) * self.row_bytes

    def bytes_up(self, chunks):
        return self._of(chunks, self.sum_bytes)

    def _of(self, chunks, measured):
        return chunks and np.interp(np.log(chunks), np.log(self.chunks), measured)


def timed(work, *arguments):
    started = time.thread_time()
    return work(*arguments), time.thread_time() - started


def measure(job):
    worker, (states, width) = ShardWorker(job.data.pools), job.table.shape
    worker.begin(job.task, job.units)
    chunks = itertools.chain.from_iterable(job.steps(job.settings.batch))
    halves, total = to_halves(widen(job.table)), FixedSum.zeros(states, width)
    done, documents, times, sizes = 0, 0, [], []
    while done < MOST_CHUNKS:
        own = list(itertools.islice(chunks, min(max(done, 1), CHUNKS_AT_ONCE)))
        prepared, preparing = timed(worker.prepare, own)
        (part, _), computing = timed(worker.compute, prepared, halves[prepared.rows])
        total.add_packed(part.packed(), prepared.rows)
        times.append([preparing / len(own), computing / len(own)])
        documents += sum(chunk.stop - chunk.start for chunk in own)
        if (done := done + len(own)).bit_count() == 1:
            rows = np.count_nonzero(total.bounds)
            sizes.append([done, rows, total.packed().nbytes - 2 * (states - rows)])
    return Parts(
        documents / done,
        *np.median(times, axis=0),
        *map(list, zip(*sizes, strict=True)),
        halves[0].nbytes,
        _row_costs(job, prepared.rows, part),
        *asyncio.run(_link_costs()),
    )


def _row_costs(job, rows, total):
    optimiser, index, packed = job.optimiser(), RowIndex(len(job.table)), total.packed()
    halves, every = to_halves(optimiser.table), np.arange(len(rows), dtype=np.int32)
    floats = aligned_empty(len(rows), total.width)
    works = {
        "name": lambda: index.union([rows, rows[:0]]),
        "read": lambda: to_halves(optimiser.read(rows)),
        "take": lambda: taken(halves, rows),
        "pack": total.packed,
        "add": lambda: FixedSum.zeros(len(rows), total.width).add_packed(packed, every),
        "floats": lambda: total.write_floats(floats),
        "apply": lambda: optimiser.apply(rows, floats),
    }
    with Recycler().in_use():
        times = [[timed(work)[1] for work in works.values()] for _ in range(15)]
    return dict(zip(works, np.median(times, axis=0) / len(rows), strict=True))


@contextlib.asynccontextmanager
async def _linked():
    """Both ends of a link."""
    accepted = asyncio.Queue()
    async with listen("tcp://127.0.0.1", accepted.put) as listener:
        near = Link(await connect(listener.contact_address), "near")
        far = Link(await accepted.get(), "far")
        with contextlib.closing(near), contextlib.closing(far):
            yield near, far


async def _link_costs(size=2**19, messages=300):
    """The two ends are taken to cost the same."""
    seconds = []
    async with _linked() as (near, far):
        for content in np.ones(1, np.uint8), np.ones(size, np.uint8):
            started = time.process_time()
            for _ in range(messages):
                await near.send(content)
                await far.receive()
            seconds.append((time.process_time() - started) / messages / 2)
    return seconds[0], (seconds[1] - seconds[0]) / size


async def arrives_whole(size):
    """Whether a single message of this many bytes does."""
    sent = np.zeros(size, np.uint8)
    sent[-256:] = np.arange(256)
    async with _linked() as (near, far):
        await near.send(sent)
        return zlib.crc32(await far.receive()) == zlib.crc32(sent)
