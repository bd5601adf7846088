"""Run the stages of `model.readout` over the training documents."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.rows import Floats
from dharm.model import clustering, readout, wing
from dharm.model.clustering import ClusteringSample, Points
from dharm.model.readout import Axes, Encoded
from dharm.model.shares import Counted, Mixture, Occurrence, PartCounted
from dharm.model.sparse import Sparse
from dharm.model.trained import Coding
from dharm.training.languages import count_languages
from dharm.training.objective import predicted_blocks
from dharm.training.passes import Passes
from dharm.training.pools import Stream


class Topics(NamedTuple):
    """The fields of `TopicModel` that the readout finds."""

    encoder: Floats | None
    axes: Axes | None
    stability: Floats | None
    occurrence: Sparse
    members: NDArray[np.float64]
    sizes: NDArray[np.float64]
    proportional: bool
    word_languages: Floats | None


def read_topics(
    passes: Passes, table: Floats, boilerplate: Floats, choose: Callable[[Points], int]
) -> Topics:
    """Find the topics of a trained table, as many as `choose` gives for a sample."""
    layout, settings = passes.data.layout, passes.settings
    encoder = axes = stability = None
    if settings.readout == "topics":
        encoder, rng = smoothed_encoder(passes, table), Stream.READOUT.generator(settings.seed)
        sample = clustering_sample(passes, table, encode_sample(passes, encoder, boilerplate))
        seeds = [sample.toward(encoder[seed.rows, : layout.units]) for seed in passes.data.seeds]
        centres, owners = clustering.find_topics(sample.points, choose(sample.points), rng, seeds)
        axes = sample.axes(centres, sample.code_centres(centres, owners))
        stability = clustering.stability(sample.points, centres, rng)
        readout.transform(encoder, sample.metric)
    elif settings.readout == "principal":
        readout.turn_to_principal_axes(layout, table)
    proportional, rows = axes is not None, table if encoder is None else encoder
    counted = count_topics(passes, rows, axes, boilerplate, proportional)
    return Topics(encoder, axes, stability, *counted, proportional, count_languages(passes))


def smoothed_encoder(
    passes: Passes, table: Floats, add_unvisited: Callable[[Floats], None] | None = None
) -> Floats:
    """(states, width) for each state, the mean direction of its documents.

    `add_unvisited` adds to the sums, in place, what the documents that are not visited would.
    """
    layout, frequency = passes.data.layout, passes.data.layout.frequency()
    encoder = passes.over_all(readout.Smoothing.of(layout, table), table).values
    if add_unvisited:
        add_unvisited(encoder)
    encoder /= (frequency + 1).astype(np.float32)[:, None]
    if passes.settings.predict:  # Smoothing would blur the very differences that were trained for.
        for b in layout.content:
            encoder[layout.blocks[b].span] = table[layout.blocks[b].span]
    if layout.wing:  # Every document has every dimension, so none is noisy for being rare.
        encoder[layout.wing.span] = table[layout.wing.span]
    readout.centre(layout, encoder)
    encoder[frequency == 0] = 0  # A listed word that training never saw says nothing.
    if layout.wing:
        wing.balance(layout, encoder, passes.documents(tuning.wing.documents))
    return encoder


def encode_sample(
    passes: Passes, encoder: Floats, boilerplate: Floats, share: float = 1.0
) -> Encoded:
    """This share of the usual sample. Documents without a known word are left out, if any has."""
    layout, tuned = passes.data.layout, tuning.readout
    size = round(
        share * max(tuned.documents, tuned.documents_per_topic * passes.settings.likely_topics)
    )
    task = readout.Encoding(layout.coded, boilerplate)
    chunks = passes.over_sample(task, encoder, size, Stream.READOUT).notes
    vectors, amounts = map(np.concatenate, zip(*chunks, strict=True))
    kept = vectors.any(axis=1) | ~vectors.any()
    return Encoded(vectors, amounts) if kept.all() else Encoded(vectors[kept], amounts[kept])


def clustering_sample(passes: Passes, table: Floats, encoded: Encoded) -> ClusteringSample:
    layout = passes.data.layout
    predicted = predicted_blocks(passes.settings, layout)
    emphasis = clustering.emphasis_of(layout, table, predicted) if predicted else None
    vectors = encoded.vectors[:, : layout.units]
    return ClusteringSample.of(vectors, encoded.boilerplate, emphasis, layout.lead)


def count_topics(
    passes: Passes,
    table: Floats,
    axes: Axes | None,
    boilerplate: Floats,
    proportional: bool,
    add_unvisited: Callable[[Counted, bool], Counted] = lambda counted, is_content: counted,
) -> tuple[Sparse, NDArray[np.float64], NDArray[np.float64]]:
    """The `occurrence`, `members` and `sizes` of a model. With `axes`, `table` is its encoder.

    The words are counted first, since proportions follow from them. `add_unvisited` completes the
    sums of the content, and then those of the attributes, with the documents that are not visited.
    """
    layout, tuned, documents = passes.data.layout, tuning.shares, passes.data.documents

    def count(coding: Coding, blocks: tuple[int, ...]) -> Counted:
        task = Occurrence(layout, blocks, coding.sparse, boilerplate)
        return PartCounted.added(passes.over_all(task, table, PartCounted.compacted).notes).whole()

    def sampled(coding: Coding, size: int) -> tuple[NDArray[np.float64], int]:
        task = Occurrence(layout, (), coding.sparse, boilerplate)
        _, parts, seen = passes.over_sample(task, table, size, Stream.READOUT)
        return np.sum([part.totals for part in parts], axis=0), seen

    belonging = sharing = Coding(
        layout, axes, "cluster" if proportional else "shares", layout.coded
    )
    visited = count(belonging, layout.content)
    words = add_unvisited(visited, True)
    if proportional:
        sharing = replace(belonging, kind="shares", mixture=Mixture.of(layout, words.occurrence))
    if layout.attributes:
        values, sizes = add_unvisited(count(sharing, layout.attributes), False)
        blocks = (
            (values if b in layout.attributes else words.occurrence)[block.span]
            for b, block in enumerate(layout.blocks)
        )
        return scipy.sparse.vstack(list(blocks), format="csr"), words.totals, sizes
    if not proportional:
        return *words, words.totals
    # A sample tells how far shares depart from the members, far better than it tells the shares.
    size = max(tuned.documents, tuned.documents_per_topic * len(words.totals))
    sizes, seen = sampled(sharing, size)
    if seen < documents:
        departures = (sizes - sampled(belonging, size)[0]) * (documents / seen)
        sizes = np.maximum(visited.totals + departures, sizes)
        sizes *= visited.totals.sum() / sizes.sum()
    nothing = Sparse(words.occurrence.shape, dtype=np.float32)
    return *words, add_unvisited(Counted(nothing, sizes), False).totals
