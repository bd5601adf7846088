"""The memory that training needs. `tests.benchmarks.scale` holds it against real peaks."""

import math

from dharm.parallel.cluster import Cluster
from dharm.parallel.memory import PROCESS, Need, check_memory
from dharm.training.data import STEP_BYTES, TrainingData

# Bytes for each state beside the tables: its term, its counts, its step size, and indexes.
STATE_BYTES = 120
DRIVER_TABLES = 3  # Training holds two at a time. Loading a model or a checkpoint takes a third.
STEP_COPIES = 3  # Of a step's rows, between their reading and the adding of their sums.


def training_need(states: int, width: int, codes: bool) -> Need:
    """If the workers end by coding documents, each gets the encoder."""
    table, rest = 4 * width * states, STATE_BYTES * states
    process = PROCESS + STEP_COPIES * min(table, STEP_BYTES)
    return Need(DRIVER_TABLES * table + rest, codes * table + rest, process)


def check_fits(data: TrainingData, cluster: Cluster) -> None:
    layout, corpus = data.layout, data.corpus
    words = [len(one.terms) for one in data.features.lexicons if one.kind == "words"]
    # Documents are coded for each topic's examples, and for its shares over time.
    codes = any(shard.snippets for shard in corpus.shards)
    codes |= any(field.kind == "time" for field in corpus.schema.fields)

    def smaller(share: float) -> str:
        most = (share * layout.states - (layout.states - sum(words))) / max(len(words), 1)
        if not words or most < 10:
            return "raise --min-df or lower --units"
        step = 10 ** (int(math.log10(most)) - 1)
        return f"pass --max-words {int(most // step * step)} or fewer --units"

    what = f"a model of {layout.states:,} words and {layout.units} units"
    check_memory(cluster, training_need(layout.states, layout.width, codes), what, smaller)
