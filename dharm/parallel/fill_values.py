"""Dask sends a `sparse` array without its fill value, so a sum, which is all fill, arrives as 0."""

import functools
from typing import Any


@functools.cache
def keep_fill_values() -> None:
    """From now on this process pickles such arrays for transit, which any receiver can read."""
    import sparse
    from distributed.protocol import dask_serialize

    plain = dask_serialize.dispatch(sparse.COO)

    def serialize(array: Any) -> Any:
        if array.fill_value != 0:
            raise NotImplementedError  # Dask's signal to try its next serializer
        return plain(array)

    dask_serialize.register(sparse.COO, serialize)
