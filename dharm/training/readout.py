"""Run the stages of `model.readout` over the training documents."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.rows import Floats
from dharm.model import clustering, readout
from dharm.model.clustering import ClusteringSample
from dharm.model.layout import Layout
from dharm.model.readout import Axes, Encoded
from dharm.training.objective import predicted_blocks
from dharm.training.passes import Passes
from dharm.training.pools import Stream


class Topics(NamedTuple):
    """The fields of `TopicModel` that the readout finds."""

    encoder: Floats | None
    axes: Axes | None
    occurrence: Floats
    sizes: NDArray[np.float64]


def read_topics(passes: Passes, table: Floats, boilerplate: Floats) -> Topics:
    """Find the topics of a trained table, and rotate its weights, in place, to match them."""
    layout, settings = passes.data.layout, passes.settings
    encoder = axes = None
    if settings.readout == "topics":
        encoder = smoothed_encoder(passes, table)
        sample = clustering_sample(passes, table, encode_sample(passes, encoder, boilerplate))
        seeds = [sample.toward(encoder[seed.rows, : layout.topics]) for seed in passes.data.seeds]
        axes = clustering.fit_axes(sample, Stream.READOUT.generator(settings.seed), seeds)
        align_to_axes(layout, table, encoder, sample, axes)
    elif settings.readout == "principal":
        readout.turn_to_principal_axes(layout, table)
    return count_occurrence(passes, table, encoder, axes, boilerplate)


def smoothed_encoder(
    passes: Passes, table: Floats, complete: Callable[[Floats], None] | None = None
) -> Floats:
    """(states, width) for each state, the mean direction of its documents.

    `complete` adds to the sums, in place, what the documents that are not visited would.
    """
    layout, encoder, predicts = passes.data.layout, table, bool(passes.settings.predict)
    frequency = layout.frequency()
    for _ in range(2 if layout.length < tuning.readout.short_text and not predicts else 1):
        task = readout.Smoothing(layout.content)
        sums = passes.over_all(task, readout.centred(layout, encoder)).values
        if complete:
            complete(sums)
        sums /= (frequency + 1).astype(np.float32)[:, None]
        if predicts:  # Smoothing would blur the very differences that were trained for.
            for b in layout.content:
                sums[layout.blocks[b].span] = table[layout.blocks[b].span]
        encoder = readout.centred(layout, sums)
        encoder[frequency == 0] = 0  # A listed word that training never saw says nothing.
    return encoder


def encode_sample(
    passes: Passes, encoder: Floats, boilerplate: Floats, share: float = 1.0
) -> Encoded:
    """This share of the usual sample. Documents without a known word are left out, if any has."""
    layout, tuned = passes.data.layout, tuning.readout
    size = round(share * max(tuned.documents, tuned.documents_per_topic * layout.topics))
    task = readout.Encoding(layout.content, boilerplate)
    chunks = passes.over_sample(task, encoder, size, Stream.READOUT).notes
    vectors, amounts = map(np.concatenate, zip(*chunks, strict=True))
    kept = vectors.any(axis=1) | ~vectors.any()
    return Encoded(vectors[kept], amounts[kept])


def clustering_sample(passes: Passes, table: Floats, encoded: Encoded) -> ClusteringSample:
    layout = passes.data.layout
    predicted = predicted_blocks(passes.settings, layout)
    emphasis = clustering.emphasis_of(layout, table, predicted) if predicted else None
    return ClusteringSample.of(encoded.vectors[:, : layout.topics], encoded.boilerplate, emphasis)


def align_to_axes(
    layout: Layout, table: Floats, encoder: Floats, sample: ClusteringSample, axes: Axes
) -> None:
    """Bring the encoder and the weights, in place, into the form that the axes expect."""
    encoder[:, : layout.topics] = encoder[:, : layout.topics] @ sample.metric
    readout.align_hidden(layout, table, encoder, axes)


def count_occurrence(
    passes: Passes, table: Floats, encoder: Floats | None, axes: Axes | None, boilerplate: Floats
) -> Topics:
    layout = passes.data.layout
    task = readout.Occurrence(layout, axes, boilerplate)
    sums, notes = passes.over_all(task, table if encoder is None else encoder)
    sizes = np.array(notes, np.float64).sum(axis=0)
    return Topics(encoder, axes, readout.occurrence_of(sums, layout.topics), sizes)
