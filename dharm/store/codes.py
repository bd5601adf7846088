"""Documents' codes as a zarr group with the arrays `codes` and `id`."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import zarr
from numpy.typing import NDArray

from dharm.store.locations import Location, is_local, storage_errors
from dharm.store.staging import staged

CHUNK_ROWS = 16_384


def write_codes(
    location: Location,
    parts: Iterable[tuple[pa.Array, NDArray[np.float32]]],
    topics: int,
    overwrite: bool,
) -> None:
    with staged(location, "codes", overwrite) as content, storage_errors(content, "write"):
        store = content if is_local(content) else zarr.storage.FsspecStore.from_url(content)
        ids = zarr.create_array(store, name="id", shape=(0,), chunks=(CHUNK_ROWS,), dtype=str)
        codes = zarr.create_array(
            store, name="codes", shape=(0, topics), chunks=(CHUNK_ROWS, topics), dtype="float32"
        )
        for names, values in parts:
            ids.append(np.array(names.to_pylist(), dtype=object))
            codes.append(values)
