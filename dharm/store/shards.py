"""A shard: consecutive documents, written once and laid out so that anndata opens them."""

import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.errors import DharmError, InputError, Overtaken
from dharm.options import suggest
from dharm.store import locations, runs
from dharm.store.arrays import checksum_of, read_known, write_arrays
from dharm.store.chunks import Array
from dharm.store.locations import Location, join, locate
from dharm.store.runs import Runs
from dharm.store.staging import check_in_sight, kind_of
from dharm.text.counting import hash_strings
from dharm.text.documents import Counts, Documents, Provenance, Vectors
from dharm.text.labels import label_keys
from dharm.text.schema import VECTORS, Schema

REMEDY = "restore it from a copy, or ingest the input again"
_IDS, _HASHES, _SNIPPETS = "obs/_index", "obs/content_hash", "obs/snippet"
_VECTORS = "obsm/vectors"  # (documents, dimensions), with zeros where there is none
_COPIES = "uns/copies"
_PROVENANCE = [f"uns/provenance_{name}" for name in Provenance._fields]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class ShardInfo:
    """A shard's entry in the manifest. Its counts leave out the hidden rows, as all readers do."""

    path: str  # within the store; unlike all else here, it may differ from run to run
    documents: int
    entries: int  # non-zeros of the content fields
    tokens: int | float  # their sum, a float only where counts are fractional
    checksum: str
    fields: tuple[str, ...]
    snippets: bool
    serials: Runs  # of its stored rows, in order
    stored_entries: int  # those of the hidden rows too
    hidden: Runs = ()  # the places of the rows that are left out
    bytes: int = 0  # on disk, or 0 if it was stored without being measured
    vectors: bool = False  # whether the last field holds vectors
    provenance: bool = False  # whether it has its rows' provenance
    merged: bool = False  # whether a compaction wrote it

    @property
    def rows(self) -> int:
        """The number of stored rows, hidden ones too."""
        return self.documents + runs.size(self.hidden)

    @property
    def identity(self) -> str:
        """The same for two shards if they give the same documents."""
        return checksum_of([self.checksum, self.hidden]) if self.hidden else self.checksum

    @property
    def shown_serials(self) -> Runs:
        return runs.of(runs.members(self.serials)[self.shown()]) if self.hidden else self.serials

    def shown(self) -> NDArray[np.intp]:
        """(documents,) the stored row of each document."""
        return runs.members(runs.without((0, self.rows), self.hidden))

    def whole(self) -> "ShardInfo":
        """The shard with no row hidden. Here and below, entries and tokens may be estimates."""
        return self._hiding(())

    def keeping(self, documents: NDArray[np.integer]) -> "ShardInfo":
        """The shard with all other documents hidden."""
        return self._hiding(runs.without((0, self.rows), runs.of(self.shown()[documents])))

    def showing(self, serials: Runs) -> "ShardInfo":
        """The shard with just those of its rows that have these serials, hidden ones too."""
        low, high = (bisect.bisect_right(serials, self.serials[end]) for end in (0, -1))
        if low == high:
            return self._hiding(() if low % 2 else (0, self.rows))
        wanted = runs.contains(serials[low - low % 2 : high], runs.members(self.serials))
        return self._hiding(runs.of(np.flatnonzero(~wanted)))

    def _hiding(self, hidden: Runs) -> "ShardInfo":
        if hidden == self.hidden:
            return self
        documents = self.rows - runs.size(hidden)
        entries = round(self.stored_entries * documents / self.rows)
        tokens = round(entries * self.tokens / self.entries) if self.entries else entries
        return replace(self, documents=documents, entries=entries, tokens=tokens, hidden=hidden)


def write_shard(
    location: str,
    path: str,
    serials: Runs,
    documents: Documents,
    schema: Schema,
    snippets: pa.Array | None = None,
    provenance: Provenance | None = None,
    copies: NDArray[np.bool_] | None = None,
) -> ShardInfo:
    """Write `documents` at `path` within the store at `location`. A merged shard has `copies`."""
    check_in_sight(location, path.rpartition("/")[0], "corpus")
    arrays: dict[str, Array] = {_IDS: documents.ids, _HASHES: documents.content_hash}
    if snippets is not None:
        arrays[_SNIPPETS] = snippets
    if provenance is not None:
        arrays.update(zip(_PROVENANCE, provenance, strict=True))
    if copies is not None:
        arrays[_COPIES] = copies
    for position, field in enumerate(schema.fields):
        counts = documents.fields[field.name]
        if field.kind == "vectors":
            assert isinstance(counts, Vectors)
            arrays[_VECTORS] = counts.matrix()
        else:
            parts = (counts.indptr, counts.indices, counts.data, counts.terms)
            arrays.update(zip(_field_arrays(position), parts, strict=True))
    size = content_size(documents, schema)
    return ShardInfo(
        path=path,
        documents=len(documents),
        **size,
        checksum=write_arrays(join(location, path), arrays, annotations=_for_anndata(arrays)),
        fields=tuple(field.name for field in schema.fields),
        snippets=snippets is not None,
        serials=serials,
        stored_entries=size["entries"],
        bytes=locations.size(join(location, path)),
        vectors=_VECTORS in arrays,
        provenance=provenance is not None,
        merged=copies is not None,
    )


def content_size(documents: Documents, schema: Schema) -> dict[str, Any]:
    """The `entries` and `tokens` of a shard that holds these documents."""
    words = [documents.fields[field.name].data for field in schema.content_fields]
    tokens = float(sum(data.sum(dtype=np.float64) for data in words))
    whole = int(tokens) if tokens.is_integer() else tokens
    return {"entries": sum(map(len, words)), "tokens": whole}


def _wherever_it_lies(
    read: Callable[Concatenate[Location, ShardInfo, Arguments], Result],
) -> Callable[Concatenate[Location, ShardInfo, Arguments], Result]:
    """Make a reader follow rows into the shard that a compaction has put in place of theirs."""

    @wraps(read)
    def following(
        location: Location, info: ShardInfo, /, *more: Arguments.args, **named: Arguments.kwargs
    ) -> Result:
        while True:
            try:
                return read(location, info, *more, **named)
            except InputError:
                if (successor := _successor(location, info)) is None:
                    raise
                info = successor

    return following


def _successor(location: Location, info: ShardInfo) -> ShardInfo | None:
    """The same rows in today's shard. None unless a compaction has taken this one away."""
    from dharm.store.corpus import open_corpus  # It lists shards, and so imports this module.

    corpus, wanted = open_corpus(location), info.shown_serials
    shards = [one for one in corpus.stored if runs.common(one.serials, info.serials)]
    if not corpus.history.compactions or any(one.path == info.path for one in shards):
        return None
    if not shards or runs.without(wanted, shards[0].serials):
        raise Overtaken(
            f"{location}: documents that this run was reading have been erased or replaced, and "
            "the corpus has been compacted since; run it again"
        )
    return shards[0].showing(wanted) if shards[0].merged else None


@_wherever_it_lies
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


@_wherever_it_lies
def read_terms(location: Location, info: ShardInfo, field: str) -> pa.Array:
    """The terms of one field, without its counts."""
    if info.hidden:
        return read_shard(location, info, [field], ids=False).fields[field].terms
    name = _named_arrays(info, field)[-1]
    return _read(location, info, [name])[name]


def stored_words(location: str, schema: Schema, shard: ShardInfo) -> NDArray[np.uint64]:
    return word_hashes(schema, (read_terms(location, shard, f.name) for f in schema.content_fields))


def word_hashes(schema: Schema, terms: Iterable[pa.Array]) -> NDArray[np.uint64]:
    """Hashes by which distinct words are counted. A fixed vocabulary needs none."""
    if schema.fixed_vocabulary:
        return np.empty(0, np.uint64)
    if not schema.word_fields:
        terms = map(label_keys, terms)
    return np.concatenate([hash_strings(some) for some in terms])


@_wherever_it_lies
def read_snippets(location: Location, info: ShardInfo) -> pa.Array | None:
    """Each document's title or first words, or None where they were not kept."""
    if not info.snippets:
        return None
    snippets = _read(location, info, [_SNIPPETS])[_SNIPPETS]
    return snippets.take(info.shown()) if info.hidden else snippets


@_wherever_it_lies
def read_copies(location: Location, info: ShardInfo) -> NDArray[np.bool_]:
    """Whether each document has the words of an earlier row of the shard that it came in.

    That never changes, so running counts take away just what they have added.
    """
    if info.merged:
        return np.asarray(_read(location, info, [_COPIES])[_COPIES][info.shown()])
    is_copy = np.ones(info.rows, np.bool_)
    is_copy[np.unique(_read(location, info, [_HASHES])[_HASHES], return_index=True)[1]] = False
    return is_copy[info.shown()]


def read_provenance(location: Location, info: ShardInfo) -> Provenance:
    """The provenance of every stored row."""
    return Provenance(*_read(location, info, _PROVENANCE).values())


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
