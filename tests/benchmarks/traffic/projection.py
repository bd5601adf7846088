"""The time of a step on a tree of workers, from its measured parts.

Between two steps' computing lies a *gap*: the sum goes up the tree, the driver applies it, and the
weights come down. Each way is a pipeline of slices, which takes as long as its slowest stage, and
one slice of every other. Workers prepare a later step in the gap, so

    step = max(computing + gap, computing + preparing + the busiest worker's time on messages)

Workers are *busy* while they compute or prepare, and not while they pass rows on.

It assumes that the driver and each worker have a core like this one and a full-duplex link of their
own, without TLS; that shards are in memory; that no worker straggles; and that no step is scored.
It keeps this corpus's vocabulary, where a corpus with room for the largest steps would have more.
"""

import math
from typing import NamedTuple

from dharm.parallel.group import SLICE_ROWS
from dharm.parallel.tree import Branches, deal


class Network(NamedTuple):
    gigabits: float  # a second, on each link and each way
    latency: float  # seconds, one way
    cores: float = math.inf  # that all the processes share


class Node(NamedTuple):
    own: int  # chunks
    chunks: int  # with those of all below it
    below: list

    def descendants(self):
        return [node for child in self.below for node in (child, *child.descendants())]


def tree(workers, chunks, is_driver=True):
    """As `dharm.parallel.tree` lays it out and deals to it."""
    sizes = Branches(range(workers if is_driver else workers - 1)).sizes
    own, *dealt = map(len, deal(range(chunks), [0 if is_driver else 1, *sizes]))
    return Node(own, chunks, [tree(*pair, False) for pair in zip(sizes, dealt, strict=True)])


def step_seconds(parts, workers, chunks, network):
    driver, cost = tree(workers, chunks), parts.per_row
    slices = math.ceil(parts.rows_of(chunks) / SLICE_ROWS)

    def on_links(node, size):
        """The CPU of a node's end of all its links."""
        links = node.below if node is driver else [node, *node.below]
        return sum(
            (slices + 1) * parts.per_message + size(n.chunks) * parts.per_byte for n in links
        )

    def cpu_down(node):
        taking = cost["take"] * sum(map(parts.rows_of, [node.own, *(n.chunks for n in node.below)]))
        reading = cost["read"] * parts.rows_of(chunks) * (node is driver)
        return reading + taking + on_links(node, parts.bytes_down)

    def cpu_up(node):
        adding = cost["add"] * sum(parts.rows_of(child.chunks) for child in node.below)
        own = (cost["pack"] + cost["add"]) * parts.rows_of(node.own) * bool(node.below)
        result = cost["floats" if node is driver else "pack"] * parts.rows_of(node.chunks)
        return adding + own + result + on_links(node, parts.bytes_up)

    def pipeline(cpu, size):
        stages, node, depth = [cpu(driver)], driver, 0
        while node.below:  # The first branch is the largest.
            sending = sum(8 * size(child.chunks) for child in node.below) / network.gigabits / 1e9
            node, depth = node.below[0], depth + 1
            stages += [sending, cpu(node)]
        return max(stages) + (sum(stages) - max(stages)) / slices + depth * network.latency

    def cpu(node):
        naming = cost["name"] * sum(parts.rows_of(child.chunks) for child in node.below)
        return node.own * (parts.prepare + parts.compute) + naming + cpu_down(node) + cpu_up(node)

    nodes, applying = driver.descendants(), cost["apply"] * parts.rows_of(chunks)
    gap = pipeline(cpu_up, parts.bytes_up) + applying + pipeline(cpu_down, parts.bytes_down)
    computing = parts.compute * max(chunks / network.cores, *(node.own for node in nodes))
    shared = (sum(map(cpu, [driver, *nodes])) + applying) / network.cores
    return max(computing + gap, *map(cpu, nodes), shared)


def busy(parts, workers, chunks, seconds):
    return chunks * (parts.prepare + parts.compute) / (workers * seconds)
