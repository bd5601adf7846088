"""The minimum of a smooth loss, by limited-memory BFGS with a backtracking line search.

The search begins with the identity as its Hessian, so the caller should scale the coordinates to
about that. SciPy's L-BFGS-B begins with a step of length 1, and at a loose tolerance may take the
small gain of that step for convergence.
"""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

MEMORY = 8  # Steps from which the Hessian is estimated.
EVALUATIONS = 60  # Of the loss, at most.
ROUNDING = 1e-6  # The share of a float32 sum below which a gain cannot be seen.


def minimum(
    loss: Callable[[Doubles], tuple[float, Doubles]], size: int, tolerance: float
) -> Doubles:
    """From zero, until a step promises to gain less than the share `tolerance` of the loss.

    `loss` gives its gradient too.
    """
    point, length = np.zeros(size), 1.0
    value, gradient = loss(point)
    history: deque[tuple[Doubles, Doubles]] = deque(maxlen=MEMORY)
    direction = -gradient
    for _ in range(EVALUATIONS):
        promise = -float(direction @ gradient)
        if promise <= tolerance * abs(value) or length * promise <= ROUNDING * abs(value):
            break
        step = length * direction
        new_value, new_gradient = loss(point + step)
        if not new_value <= value - 0.1 * length * promise:
            length /= 4
            continue
        if step @ (change := new_gradient - gradient) > 0:
            history.append((step, change))
        point, value, gradient, length = point + step, new_value, new_gradient, 1.0
        direction = -_over_hessian(gradient, history)
    return point


def _over_hessian(gradient: Doubles, history: deque[tuple[Doubles, Doubles]]) -> Doubles:
    """The two-loop recursion, over pairs of a step and the change that it made to the gradient."""
    result, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(step @ result / (step @ change))
        result -= shares[-1] * change
    if history:
        step, change = history[-1]
        result *= step @ change / (change @ change)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        result += (share - change @ result / (step @ change)) * step
    return result
