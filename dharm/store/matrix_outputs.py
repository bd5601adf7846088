"""Write a count matrix from runs of rows, as Matrix Market or as SciPy's .npz."""

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from dharm.text.documents import Counts


class Size(NamedTuple):
    rows: int
    columns: int
    entries: int


def write_matrix_market(file: IO[bytes], parts: Iterable[Counts], size: Size) -> None:
    """The `indices` of the parts are columns. gensim reads no other banner than this one."""
    import pyarrow.csv

    file.write(b"%%MatrixMarket matrix coordinate real general\n" + b"%d %d %d\n" % size)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
    first = 1
    for part in parts:
        lengths = np.diff(part.indptr)
        rows = np.repeat(np.arange(first, first + len(lengths)), lengths)
        table = pa.table({"row": rows, "column": part.indices + 1, "count": part.data})
        lines = pa.BufferOutputStream()
        pyarrow.csv.write_csv(table, lines, options)
        file.write(lines.getvalue())
        first += len(lengths)


def write_npz(file: IO[bytes], parts: Iterable[Counts], size: Size) -> None:
    """Write a CSR array. A zip takes one member at a time, so two wait in temporary files."""
    index = "<i4" if size.entries < 2**31 else "<i8"
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        tempfile.TemporaryFile() as data,
        tempfile.TemporaryFile() as indptr,
    ):
        for name, value in (("format", b"csr"), ("shape", size[:2]), ("_is_array", True)):
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.array(value), allow_pickle=False)
        before = 0
        indptr.write(np.zeros(1, index).tobytes())
        with _member(archive, "indices", index, size.entries) as member:
            for part in parts:
                member.write(part.indices.astype(index).tobytes())
                data.write(part.data.astype("<f4").tobytes())
                indptr.write((before + part.indptr[1:]).astype(index).tobytes())
                before += len(part.data)
        waiting = ("data", data, "<f4", size.entries), ("indptr", indptr, index, size.rows + 1)
        for name, values, dtype, length in waiting:
            values.seek(0)
            with _member(archive, name, dtype, length) as member:
                shutil.copyfileobj(values, member)


@contextlib.contextmanager
def _member(archive: zipfile.ZipFile, name: str, dtype: str, length: int) -> Any:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header: Any = {"descr": dtype, "fortran_order": False, "shape": (length,)}
        npy.write_array_header_1_0(member, header)
        yield member
