"""Write results row by row, to a file that appears whole or not at all."""

import contextlib
import io
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.errors import DharmError, InputError
from dharm.readers.access import check_bucket, exists, is_remote_error, is_url, url_system
from dharm.system import drafts, permissions

log = logging.getLogger("dharm")

TABLE_SUFFIXES = (".csv", ".parquet")
# A spreadsheet runs a cell that begins so as a formula, even in quotes. A plain number is safe.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def check_file_output(output: str, suffixes: tuple[str, ...], overwrite: bool) -> str:
    """Refuse an output of an unknown format, or one that exists. Returns its suffix."""
    suffix = Path(output).suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"{output}: the output's name must end in one of {', '.join(suffixes)}")
    if suffix != ".zarr":
        check_free(output, overwrite)
    return suffix


def check_free(output: str, overwrite: bool) -> None:
    if not is_url(output) and Path(output).is_dir():
        raise InputError(f"{output} is a folder; choose another output")
    check_bucket(output)
    if not overwrite and exists(output):
        raise InputError(f"{output} exists already; pass --overwrite to replace it")


@contextlib.contextmanager
def whole_file(output: str) -> Iterator[IO[bytes]]:
    """A seekable file, which is moved or uploaded to `output` if the block ends well."""
    with whole_files([output]) as (file,):
        yield file


@contextlib.contextmanager
def whole_files(outputs: Sequence[str]) -> Iterator[list[IO[bytes]]]:
    """Files of one folder, written in private. The last is the output, and the others go with it.

    None is moved into place until all are written, and an old output never has new companions.
    """
    output = outputs[-1].removeprefix("file://")
    draft = drafts.temporary_folder() if is_url(output) else drafts.draft_of(Path(output))
    try:
        with draft as folder:
            written = [folder / Path(one).name for one in outputs]
            with contextlib.ExitStack() as stack:
                files: list[IO[bytes]] = [stack.enter_context(one.open("w+b")) for one in written]
                yield files
                for file in files:
                    file.flush()
                    os.fsync(file.fileno())
            if is_url(output):
                _upload(written, outputs)
            else:
                _move_in(written, Path(output))
    except Exception as error:
        if not (isinstance(error, OSError) or is_remote_error(error)):
            raise
        mistake = isinstance(
            error, PermissionError | IsADirectoryError | NotADirectoryError | FileExistsError
        )
        raise (InputError if mistake else DharmError)(f"{output}: cannot write: {error}") from error


def _move_in(written: list[Path], output: Path) -> None:
    for file in written:
        permissions.inherit(file, output.with_name(file.name), output)
    # A file without companions takes the place of the old one in a single rename.
    drafts.publish(written[0].parent, replace=len(written) > 1 and output.exists())


def _upload(written: list[Path], outputs: Sequence[str]) -> None:
    system, path = url_system(outputs[-1])
    if len(outputs) > 1 and system.exists(path):
        system.rm_file(path)
    for file, output in zip(written, outputs, strict=True):
        system.put_file(str(file), url_system(output)[1])


def write_npy(output: str, parts: Iterable[NDArray[np.float32]], columns: int) -> None:
    with whole_file(output) as file:
        file.write(_npy_header(0, columns))
        rows = 0
        for part in parts:
            file.write(np.ascontiguousarray(part, "<f4").tobytes())
            rows += len(part)
        file.seek(0)  # NumPy leaves draft in a header for the first dimension to grow.
        file.write(_npy_header(rows, columns))


def _npy_header(rows: int, columns: int) -> bytes:
    header = io.BytesIO()
    facts: Any = {"descr": "<f4", "fortran_order": False, "shape": (rows, columns)}
    np.lib.format.write_array_header_1_0(header, facts)
    return header.getvalue()


def write_table(output: str, parts: Iterable[pa.Table], schema: pa.Schema) -> None:
    """Write CSV or Parquet, as the output's name says."""
    with whole_file(output) as file:
        if Path(output).suffix.lower() == ".parquet":
            _write_parquet(file, parts, schema)
        else:
            _write_csv(file, parts, schema)


def _write_parquet(file: IO[bytes], parts: Iterable[pa.Table], schema: pa.Schema) -> None:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for part in parts:
            writer.write_table(part)


def _write_csv(file: IO[bytes], parts: Iterable[pa.Table], schema: pa.Schema) -> None:
    import pyarrow.csv

    file.write("\ufeff".encode())  # Without the mark, Excel reads UTF-8 as a legacy code page.
    names = escape_formulas(pa.array(schema.names)).to_pylist()
    changed = False
    empty = schema.empty_table().rename_columns(names)
    with pyarrow.csv.CSVWriter(file, empty.schema) as writer:
        for part in parts:
            columns = [escape_formulas(c) if c.type == pa.string() else c for c in part.columns]
            written = pa.table(columns, names=names)
            changed = changed or not written.rename_columns(part.column_names).equals(part)
            writer.write_table(written)
    if changed:
        log.warning(
            "some text began like a spreadsheet formula, and now has an apostrophe in front; "
            "a .parquet output keeps it as it is"
        )


def escape_formulas(texts: Any) -> Any:
    """Puts an apostrophe before what a spreadsheet would run."""
    risky = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
