"""Documents' codes as a zarr group with the arrays `codes` and `id`; removal from any export."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zarr
from numpy.typing import NDArray

from dharm.store import runs
from dharm.store.locations import Location, file_system, is_local, storage_errors
from dharm.store.outputs import escape_formulas, write_npy, write_table
from dharm.store.runs import Runs
from dharm.store.staging import open_store, staged

CHUNK_ROWS = 16_384


def write_codes(
    location: Location,
    parts: Iterable[tuple[pa.Array, NDArray[np.float32]]],
    topics: int,
    overwrite: bool,
) -> None:
    with staged(location, "codes", overwrite) as content, storage_errors(content, "write"):
        store = _zarr_store(content)
        ids = zarr.create_array(store, name="id", shape=(0,), chunks=(CHUNK_ROWS,), dtype=str)
        codes = zarr.create_array(
            store, name="codes", shape=(0, topics), chunks=(CHUNK_ROWS, topics), dtype="float32"
        )
        for names, values in parts:
            ids.append(np.array(names.to_pylist(), dtype=object))
            codes.append(values)


def _zarr_store(content: str) -> Any:
    return content if is_local(content) else zarr.storage.FsspecStore.from_url(content)


def remove_codes(location: str, ids: set[str]) -> None:
    """Rewrite exported codes or assignments (.csv, .parquet, .zarr) without these ids, if any."""
    unwanted = pa.array(ids, pa.string())
    if location.lower().endswith(".csv"):
        unwanted = escape_formulas(unwanted)
    read = _zarr_rows if location.lower().endswith(".zarr") else _table_rows
    with storage_errors(location, "read"):
        found = (part for part in read(location) if pc.is_in(part["id"], unwanted).true_count)
        if (first := next(found, None)) is None:
            return
    left = (part.filter(pc.invert(pc.is_in(part["id"], unwanted))) for part in read(location))
    if read is _table_rows:
        write_table(location, map(pa.table, left), first.schema)
    else:
        topics = first["codes"].type.list_size
        parts = ((p["id"], p["codes"].flatten().to_numpy().reshape(-1, topics)) for p in left)
        write_codes(location, parts, topics, overwrite=True)


def blank_codes(location: str, rows: Runs, expected: int) -> None:
    """Fill these rows of an .npy file of `expected` rows with NaN. The others keep their places."""
    system, path = file_system(location)
    with storage_errors(location, "read"), system.open(path, "rb") as file:
        np.lib.format.read_magic(file)
        (count, columns), _, dtype = np.lib.format.read_array_header_1_0(file)
        if (count, dtype) != (expected, "<f4"):
            raise ValueError("it is not the array that was exported")

        def parts() -> Iterator[NDArray[np.float32]]:
            for start in range(0, count, CHUNK_ROWS):
                codes = np.frombuffer(file.read(4 * columns * CHUNK_ROWS), dtype).reshape(
                    -1, columns
                )
                is_blank = runs.contains(rows, start + np.arange(len(codes)))
                yield np.where(is_blank[:, None], np.float32("nan"), codes)

        write_npy(location, parts(), columns)


def _zarr_rows(location: str) -> Iterator[pa.RecordBatch]:
    store = _zarr_store(open_store(location, "codes"))
    ids, codes = (zarr.open_array(store, path=name, mode="r") for name in ("id", "codes"))
    for start in range(0, ids.shape[0], CHUNK_ROWS):
        names, values = (np.asarray(one[start : start + CHUNK_ROWS]) for one in (ids, codes))
        rows = pa.FixedSizeListArray.from_arrays(values.ravel(), codes.shape[1])
        yield pa.record_batch({"id": pa.array(names.tolist(), pa.string()), "codes": rows})


def _table_rows(location: str) -> Iterator[pa.RecordBatch]:
    from pyarrow import csv, parquet

    system, path = file_system(location)
    with system.open(path, "rb") as file:
        if location.lower().endswith(".parquet"):
            yield from parquet.ParquetFile(file).iter_batches()
            return
        names = file.readline().decode("utf-8-sig").strip().replace('"', "").split(",")
        if file.tell() == system.size(path):
            return
        numbers = {name: pa.float32() for name in names if name.startswith("topic_")}
        numbers |= {"share": pa.float32(), "fit": pa.float32()}
        numbers |= {"version": pa.int32(), "topic": pa.int32()}
        yield from csv.open_csv(
            file,
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()) | numbers,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
