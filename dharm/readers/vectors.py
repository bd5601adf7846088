"""Vectors that the input brings along: from a record's value to numbers, checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.readers.records import BadValue, as_text

NO_VECTOR: NDArray[np.float32] = np.empty(0, np.float32)


def as_vector(value: Any, dimensions: int | None) -> NDArray[np.float32]:
    """A list of numbers, or one written out as in a CSV. It is empty if the value is missing.

    `dimensions` is the length that it must have, where that is known yet.
    """
    if isinstance(value, dict):
        raise BadValue(
            "there is an object where a vector belongs; name its list, as in NAME.values"
        )
    if not (isinstance(value, list | tuple) or np.ndim(value)):
        text = as_text(value).strip().strip("[](){}")
        value = text.split("," if "," in text else None)
    try:
        with np.errstate(over="ignore"):
            vector = np.array(value, np.float32)
    except (TypeError, ValueError, OverflowError):
        raise BadValue(f"{str(value)[:40]} is not a list of numbers") from None
    if not vector.size:
        return NO_VECTOR
    if vector.ndim > 1 or vector.size == 1:
        raise BadValue("a vector must be one flat list of several numbers")
    if dimensions not in (None, len(vector)):
        raise BadValue(
            f"the vector has {len(vector):,} numbers, and the others have {dimensions:,}; "
            "all must come from one embedding model"
        )
    if not (finite := np.isfinite(vector)).all():
        raise BadValue(
            f"number {finite.argmin() + 1} of the vector is missing, NaN or infinite; "
            "mend it, or leave the whole vector out"
        )
    return vector
