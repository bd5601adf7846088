"""The inner loops of `model.optimiser`, which gives the formulas."""

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import AHEAD, Floats, Indices
from dharm.kernels.simd import blend, copy_row, dot, exp, kernel, prefetch

SPENT = 1e-6  # Momentum that has decayed to this share is dropped.
STRIP = 128  # Rows whose step sizes are found together.
LARGEST_WEIGHT = 1e3  # Root mean square of a row. Trained weights are of order 1.


@kernel
def catch_up(
    rows: Indices,
    table: Floats,
    velocity: Floats,
    size: Floats,
    current: Indices,
    step: int,
    units: int,
    rates: NDArray[np.float64],
    elapsed: NDArray[np.float64],
    momentum: float,
    prior: float,
    keep: bool,
    out: Floats,
) -> None:
    """`out` gets the rows as the steps that they missed leave them. `keep` stores that too."""
    for k in range(len(rows)):
        ahead = rows[min(k + AHEAD, len(rows) - 1)]
        prefetch(table, ahead)
        prefetch(velocity, ahead)
        row = rows[k]
        if current[row] == step:
            copy_row(out, k, table, row)
            continue
        # Over the missed steps, w ← kept w + coasted m and m ← left m. θ is never shrunk.
        strength = prior * size[row]
        kept = exp(np.float32(-strength * (elapsed[step] - elapsed[current[row]])))
        coasted, unshrunk, left = 0.0, 0.0, 1.0
        for missed in range(current[row], step):
            left *= momentum
            if left < SPENT:
                left = 0.0
                break
            shrinkage = exp(np.float32(-strength * (elapsed[step] - elapsed[missed + 1])))
            coasted += rates[missed] * left * shrinkage
            unshrunk += rates[missed] * left
        blend(out, k, kept, table, row, coasted, velocity, row)
        out[k, units] = table[row, units] + unshrunk * velocity[row, units]
        if keep:
            current[row] = step
            copy_row(table, row, out, k)
            blend(velocity, row, left, velocity, row, 0.0, velocity, row)


@kernel
def apply_gradient(
    rows: Indices,
    gradient: Floats,
    table: Floats,
    velocity: Floats,
    square: Floats,
    seen: Floats,
    size: Floats,
    current: Indices,
    pinned: NDArray[np.bool_],
    pace: Floats,
    units: int,
    potential_rate: float,
    rate: float,
    momentum: float,
    prior: float,
    adaptive: bool,
    square_decay: float,
) -> int:
    """One step of these rows. Returns how many have grown beyond all reason."""
    # The step sizes first, in a loop of their own: each is a chain of slow scalar operations, and
    # only a short loop lets several of those overlap.
    runaways = 0
    for first in range(0, len(rows), STRIP):
        strip, g = rows[first : first + STRIP], gradient[first : first + STRIP]
        for k in range(len(strip)):
            row = strip[k]
            g[k, units] *= potential_rate
            if pinned[row]:
                g[k] = 0
            if adaptive:
                square[row] += (1 - square_decay) * (dot(g, k, g, k) / units - square[row])
                seen[row] += (1 - square_decay) * (1 - seen[row])
                size[row] = pace[row] / (np.sqrt(square[row] / seen[row]) + np.float32(1e-6))
            current[row] += 1
        for k in range(len(strip)):
            row, ahead = strip[k], rows[min(first + k + AHEAD, len(rows) - 1)]
            prefetch(table, ahead)
            prefetch(velocity, ahead)
            potential, kept = table[row, units], exp(np.float32(-rate * prior * size[row]))
            blend(velocity, row, momentum, velocity, row, (1 - momentum) * size[row], g, k)
            blend(table, row, kept, table, row, rate, velocity, row)
            runaways += not dot(table, row, table, row) < LARGEST_WEIGHT**2 * units
            table[row, units] = potential + rate * velocity[row, units]
    return runaways
