"""The inner loops of `model.matching`, which gives the formulas."""

import numpy as np

from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import blend, copy_row, dot, exp, kernel, prefer_wide_vectors

FAINT = 1e-3  # A view that is this much shorter than its whole has no word, only rounding.


@kernel
def unit_views(quarters: Floats, a: Floats, b: Floats, whole: Floats, lengths: Floats) -> Offsets:
    """The directions of each document's two views and whole, and the views' `lengths`.

    Rows 4d to 4d + 3 of `quarters` are document d's. Returns the documents that have both views.
    """
    usable, count = np.empty(len(a), np.int64), 0
    for d in range(len(a)):
        blend(whole, d, 1.0, quarters, 4 * d + 1, 1.0, quarters, 4 * d + 2)
        blend(a, d, 1.0, whole, d, 1.0, quarters, 4 * d + 3)
        blend(b, d, 1.0, whole, d, 1.0, quarters, 4 * d)
        blend(whole, d, 1.0, a, d, 1.0, quarters, 4 * d)
        lengths[d, 0], lengths[d, 1] = np.sqrt(dot(a, d, a, d)), np.sqrt(dot(b, d, b, d))
        length = np.sqrt(dot(whole, d, whole, d))
        if length > 0 and min(lengths[d, 0], lengths[d, 1]) > FAINT * length:
            blend(a, d, 1 / lengths[d, 0], a, d, 0.0, a, d)
            blend(b, d, 1 / lengths[d, 1], b, d, 0.0, b, d)
            blend(whole, d, 1 / length, whole, d, 0.0, whole, d)
            usable[count] = d
            count += 1
    return usable[:count]


@kernel
def residuals(
    matches: Floats, likeness: Floats, sharpness: float, neighbour_sharpness: float, share: float
) -> None:
    """Overwrite `matches` with the derivatives for its logits, t − p, summed over both ways.

    `matches` has the cosines of views a with views b. `likeness` has those of the wholes, and is
    used up. It is symmetric, so its rows' sums are its columns' too.
    """
    prefer_wide_vectors()
    f32, size = np.float32, len(matches)
    by_row, by_column, by_likeness = np.zeros((3, size), f32)
    for i in range(size):
        match, like = matches[i], likeness[i]
        like[i] = -np.inf
        matched = alike = f32(0)
        for j in range(size):
            match[j] = power = exp(match[j] * f32(sharpness))
            matched += power
            by_column[j] += power
        for j in range(size):
            like[j] = power = exp(like[j] * f32(neighbour_sharpness))
            alike += power
        by_row[i], by_likeness[i] = 1 / matched, share / alike
    for j in range(size):
        by_column[j] = 1 / by_column[j]
    for i in range(size):
        match, like, own_row, own_likeness = matches[i], likeness[i], by_row[i], by_likeness[i]
        for j in range(size):
            match[j] = like[j] * (own_likeness + by_likeness[j]) - match[j] * (
                own_row + by_column[j]
            )
        match[i] += 2 * (1 - share)


@kernel
def pull_quarters(
    group: Indices,
    a: Floats,
    b: Floats,
    for_a: Floats,
    for_b: Floats,
    lengths: Floats,
    scale: float,
    pull: Floats,
) -> None:
    """From the gradients for a group's directions, which are used up, to those for its quarters.

    Only the part that turns a direction counts. The rest would change no cosine.
    """
    for k, d in enumerate(group):
        first, second = scale / lengths[d, 0], scale / lengths[d, 1]
        blend(pull, 4 * d + 3, first, for_a, k, -first * dot(for_a, k, a, k), a, k)
        blend(pull, 4 * d, second, for_b, k, -second * dot(for_b, k, b, k), b, k)
        blend(pull, 4 * d + 1, 1.0, pull, 4 * d, 1.0, pull, 4 * d + 3)
        copy_row(pull, 4 * d + 2, pull, 4 * d + 1)
