"""A shard: consecutive documents, written once and laid out so that anndata opens them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.errors import DharmError, InputError
from dharm.options import suggest
from dharm.store.arrays import checksum_of, read_known, write_arrays
from dharm.store.chunks import Array
from dharm.store.locations import Location, join, locate
from dharm.store.staging import check_in_sight, kind_of
from dharm.text.documents import Counts, Documents, Provenance, Vectors
from dharm.text.schema import VECTORS, Schema

REMEDY = "restore it from a copy, or ingest the input again"
_IDS, _HASHES, _SNIPPETS = "obs/_index", "obs/content_hash", "obs/snippet"
_VECTORS = "obsm/vectors"  # (documents, dimensions), with zeros where there is none
_PROVENANCE = [f"uns/provenance_{name}" for name in Provenance._fields]


@dataclass(frozen=True)
class ShardInfo:
    """A shard's entry in the manifest. Its counts leave out the hidden rows, as all readers do."""

    name: str  # its number in the corpus, as six digits
    path: str  # within the store; unlike all else here, it may differ from run to run
    documents: int
    entries: int  # non-zeros of the content fields
    tokens: int | float  # their sum, a float only where counts are fractional
    checksum: str
    batch: int  # 0 for the first ingest, then one more for each append
    fields: tuple[str, ...]
    snippets: bool
    hidden: tuple[int, ...] = ()  # where each run of rows that are left out starts and stops
    deleted: tuple[int, ...] = ()  # each hidden row that a user took out, and that never comes back
    vectors: bool = False  # whether the last field holds vectors

    @property
    def rows(self) -> int:
        """The number of stored rows, hidden ones too."""
        return self.documents + sum(self.hidden[1::2]) - sum(self.hidden[::2])

    @property
    def identity(self) -> str:
        """The same for two shards if they give the same documents."""
        return checksum_of([self.checksum, self.hidden]) if self.hidden else self.checksum

    def whole(self) -> "ShardInfo":
        """The shard with no row hidden. Its entries and tokens are estimates."""
        share = self.rows / max(self.documents, 1)
        entries, tokens = round(self.entries * share), round(self.tokens * share)
        return replace(self, documents=self.rows, entries=entries, tokens=tokens, hidden=())

    def shown(self) -> NDArray[np.intp]:
        """(documents,) the stored row of each document."""
        rows = np.arange(self.rows)
        return rows[np.searchsorted(self.hidden, rows, side="right") % 2 == 0]

    def keeping(self, documents: NDArray[np.integer]) -> "ShardInfo":
        """The shard with all other documents hidden. Its entries and tokens are estimates."""
        hide = np.ones(self.rows, np.int8)
        hide[self.shown()[documents]] = 0
        share = len(documents) / max(self.documents, 1)
        return replace(
            self,
            documents=len(documents),
            entries=round(self.entries * share),
            tokens=round(self.tokens * share),
            hidden=tuple(np.flatnonzero(np.diff(hide, prepend=0, append=0)).tolist()),
        )


def write_shard(
    location: str,
    path: str,
    batch: int,
    documents: Documents,
    schema: Schema,
    snippets: pa.Array | None = None,
    provenance: Provenance | None = None,
) -> ShardInfo:
    """Write `documents` at `path` within the store at `location`."""
    check_in_sight(location, path.rpartition("/")[0], "corpus")
    arrays: dict[str, Array] = {_IDS: documents.ids, _HASHES: documents.content_hash}
    if snippets is not None:
        arrays[_SNIPPETS] = snippets
    if provenance is not None:
        arrays.update(zip(_PROVENANCE, provenance, strict=True))
    for position, field in enumerate(schema.fields):
        counts = documents.fields[field.name]
        if field.kind == "vectors":
            assert isinstance(counts, Vectors)
            arrays[_VECTORS] = counts.matrix()
        else:
            parts = (counts.indptr, counts.indices, counts.data, counts.terms)
            arrays.update(zip(_field_arrays(position), parts, strict=True))
    return ShardInfo(
        name=path.rsplit("/", 1)[-1],
        path=path,
        documents=len(documents),
        **content_size(documents, schema),
        checksum=write_arrays(join(location, path), arrays, annotations=_for_anndata(arrays)),
        batch=batch,
        fields=tuple(field.name for field in schema.fields),
        snippets=snippets is not None,
        vectors=_VECTORS in arrays,
    )


def content_size(documents: Documents, schema: Schema) -> dict[str, Any]:
    """The `entries` and `tokens` of a shard that holds these documents."""
    words = [documents.fields[field.name].data for field in schema.content_fields]
    tokens = float(sum(data.sum(dtype=np.float64) for data in words))
    whole = int(tokens) if tokens.is_integer() else tokens
    return {"entries": sum(map(len, words)), "tokens": whole}


def read_shard(
    location: Location, info: ShardInfo, fields: Sequence[str] | None = None, ids: bool = True
) -> Documents:
    """The shard's documents, with the named fields (all by default).

    Without `ids`, `Documents.ids` holds as many nulls as there are documents.
    """
    parts = {
        name: _named_arrays(info, name) for name in (info.fields if fields is None else fields)
    }
    names = [_HASHES, *([_IDS] if ids else []), *(n for part in parts.values() for n in part)]
    arrays = _read(location, info, names)
    stored = Documents(
        ids=arrays[_IDS] if ids else pa.nulls(info.rows, pa.string()),
        fields={name: _field_of(arrays, part) for name, part in parts.items()},
        content_hash=arrays[_HASHES],
    )
    return stored.take(info.shown()) if info.hidden else stored


def read_terms(location: Location, info: ShardInfo, field: str) -> pa.Array:
    """The terms of one field, without its counts."""
    if info.hidden:
        return read_shard(location, info, [field], ids=False).fields[field].terms
    name = _named_arrays(info, field)[-1]
    return _read(location, info, [name])[name]


def read_snippets(location: Location, info: ShardInfo) -> pa.Array | None:
    """Each document's title or first words, or None where they were not kept."""
    if not info.snippets:
        return None
    snippets = _read(location, info, [_SNIPPETS])[_SNIPPETS]
    return snippets.take(info.shown()) if info.hidden else snippets


def read_provenance(location: Location, info: ShardInfo) -> Provenance:
    """The provenance of every stored row. The batch's note says whether the shard has it."""
    return Provenance(*_read(location, info, _PROVENANCE).values())


def read_deleted_ids(location: Location, info: ShardInfo) -> list[str]:
    ids = _read(location, info, [_IDS])[_IDS].take(info.deleted).to_pylist() if info.deleted else []
    return list(ids)


def _read(location: Location, info: ShardInfo, names: list[str]) -> dict[str, Any]:
    try:
        return read_known(join(locate(location), info.path), names, info.checksum, remedy=REMEDY)
    except InputError as error:
        if kind_of(location):
            raise
        raise DharmError(
            f"a worker does not see {location}; the corpus must lie where all workers can read it, "
            "such as in a network folder or at an s3:// URL"
        ) from error


def _named_arrays(info: ShardInfo, field: str) -> tuple[str, ...]:
    if field not in info.fields:
        raise InputError(f"the corpus has no field {field!r}; {suggest(field, info.fields)}")
    is_vectors = info.vectors and field == VECTORS
    return (_VECTORS,) if is_vectors else _field_arrays(info.fields.index(field))


def _field_of(arrays: dict[str, Any], names: tuple[str, ...]) -> Counts:
    return (
        Vectors.of(arrays[_VECTORS]) if _VECTORS in names else Counts(*(arrays[n] for n in names))
    )


def _field_arrays(position: int) -> tuple[str, ...]:
    """The paths of a field's arrays, in the order of `Counts`."""
    if position == 0:
        return "X/indptr", "X/indices", "X/data", "var/_index"
    return tuple(f"uns/field{position}_{part}" for part in ("indptr", "indices", "data", "terms"))


def _for_anndata(arrays: dict[str, Array]) -> dict[str, dict[str, Any]]:
    def encoded(kind: str, version: str, **more: Any) -> dict[str, Any]:
        return {"encoding-type": kind, "encoding-version": version, **more}

    def frame(columns: list[str]) -> dict[str, Any]:
        return encoded("dataframe", "0.2.0", _index="_index", **{"column-order": columns})

    columns = [name.removeprefix("obs/") for name in (_HASHES, _SNIPPETS) if name in arrays]
    return {
        "": encoded("anndata", "0.1.0"),
        "X": encoded("csr_matrix", "0.1.0", shape=[len(arrays[_IDS]), len(arrays["var/_index"])]),
        "obs": frame(columns),
        "var": frame([]),
        "uns": encoded("dict", "0.1.0"),
        **({"obsm": encoded("dict", "0.1.0")} if _VECTORS in arrays else {}),
    } | {
        name: encoded("string-array" if isinstance(array, pa.Array) else "array", "0.2.0")
        for name, array in arrays.items()
    }
