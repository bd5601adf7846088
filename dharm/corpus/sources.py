"""The one way to read documents: a corpus or raw input, as pieces for workers."""

import contextlib
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from dharm.corpus.embedding import embedded_here
from dharm.corpus.pieces import TextPiece, unobserved_fields
from dharm.corpus.raw import (
    Inputs,
    Piece,
    RawInput,
    Source,
    estimate_seconds,
    input_names,
    is_array,
)
from dharm.errors import DharmError, InputError
from dharm.options import name_key, suggest
from dharm.readers import planning
from dharm.readers.companions import checked_words, read_vocabulary
from dharm.readers.contents import check_fit, with_contents
from dharm.readers.copies import is_web_address, needs_copy
from dharm.readers.count_lines import LABEL
from dharm.readers.files import InputFile
from dharm.readers.frames import Frame
from dharm.readers.matrices import Matrix
from dharm.readers.records import typed
from dharm.readers.rows import Request, Rows
from dharm.readers.settings import IngestSettings
from dharm.store.corpus import Corpus, ShardInfo, open_corpus, read_shard, read_snippets
from dharm.store.staging import kind_of
from dharm.text.counting import pool_counts
from dharm.text.documents import Counts, Documents
from dharm.text.embedder import EmbedderError
from dharm.text.embedder_files import same_embedder
from dharm.text.schema import Schema, column_key
from dharm.text.vocabulary import Vocabulary

__all__ = [
    "Inputs",
    "Piece",
    "Source",
    "as_corpus",
    "documents_from_texts",
    "estimate_seconds",
    "listed_words",
    "open_for_ingest",
    "open_source",
]

log = logging.getLogger("dharm")

Words: TypeAlias = pa.Array | Sequence[str]

_SECONDS_PER_STORED_ENTRY = 4e-8


def open_source(
    inputs: Inputs,
    schema: Schema,
    settings: IngestSettings | None = None,
    *,
    words: Words | None = None,
    vocab: Sequence[str] | None = None,
) -> Source:
    """Input for a model that has this schema and these `words`.

    Columns other than the text may be absent. Of `settings`, only those that say how a file is
    read apply. `vocab` lists the words of a matrix, in place of a file; a matrix with no list of
    its own must have a column for each of `words`.
    """
    settings = settings or IngestSettings()
    if corpus := as_corpus(inputs):
        return _corpus_source(corpus, schema)
    schema = planning.with_columns(schema, settings)
    raw = RawInput.find(inputs, settings, schema)
    known = _as_words(words)
    if raw.contents:
        check_fit(schema, raw.contents, announce=True)
    if raw.matrices or raw.contents:
        columns = [*raw.contents.modalities, *[LABEL] * raw.contents.labels] if raw.contents else []
        _check_kept(schema, list(set(columns)), "input of counts")
    if schema.vector_field and (raw.matrices or (raw.contents and schema.embeds)):
        log.warning("counts come without vectors, so the model goes by the words alone")
    if raw.is_numbered:
        own = raw.words(_given_words(settings, vocab))
        if raw.matrices:
            return raw.counts(schema, own, known, 0)
        if own is None and not schema.fixed_vocabulary:
            raise InputError(
                f"{raw.files[0]} has numbers in place of words, and the model was trained on "
                "words; name the list of its words with --vocab"
            )
        return raw.numbered_lines(schema, own, known, 0, for_model=True)
    named = filter(None, (*settings.text, settings.id, *schema.kept_columns))
    request = raw.dated(Request(schema, tuple(map(column_key, named))), settings.date_order)
    return raw.texts(request, known if schema.fixed_vocabulary else None, 0)


def open_for_ingest(
    inputs: Inputs,
    settings: IngestSettings,
    base: Corpus | None = None,
    vocab: Sequence[str] | None = None,
) -> Source:
    """Raw input for a new corpus, or to be appended to `base`.

    Every named column must exist, but for that of the vectors.
    """
    if corpus := as_corpus(inputs):
        raise InputError(f"{corpus.location} is a corpus already; ingest reads raw files")
    own = _given_words(settings, vocab)
    schema = base.schema if base else planning.new_schema(settings, own is not None)
    raw = RawInput.find(inputs, settings, schema)
    own = raw.words(own, fitted=True)
    known = _check_append(base, settings, own, raw.is_numbered) if base else None
    first_row = base.rows if base else 0
    if raw.matrices:
        _refuse_columns(settings, raw.matrices[0])
        schema = base.schema if base else planning.new_schema(settings, fixed_vocabulary=True)
        return raw.counts(schema, own, known, first_row)
    if raw.contents:
        if base is None:
            is_fixed = own is not None or raw.is_numbered
            schema = planning.new_schema(with_contents(settings, raw.contents), is_fixed)
        check_fit(schema, raw.contents, announce=base is not None)
    elif base is None and own is None and settings.tags and not settings.text:
        schema = _text_or_tags(raw, schema)
    if base:
        schema = replace(
            schema, embedder=same_embedder(schema.embedder, settings.embed, base.location)
        )
    elif settings.embed is not None:
        schema = raw.with_embedder(schema, settings.embed)
    schema = raw.with_dimensions(schema)
    if raw.is_numbered:
        return raw.numbered_lines(schema, own, known, first_row, for_model=False)
    required = tuple(key for key in schema.named_keys if key not in schema.vector_keys)
    request = raw.dated(Request(schema, required), settings.date_order)
    source = raw.texts(request, known if own is None else own, first_row, base)
    if own is not None and not schema.tokeniser.tokenised:
        _warn_of_unreachable(own, schema)
    return source


def documents_from_texts(
    texts: Iterable[str], schema: Schema, words: Words | None = None, as_queries: bool = False
) -> Documents:
    """Each text as a document, in the main words field. `words` are the model's.

    Some embedders read a text in another way if it is a query.
    """
    listed, request = list(texts), Request(schema)
    rows = Rows(range(1, len(listed) + 1), request.keys[:1], [listed].__getitem__)
    records = typed(InputFile("the texts", "lines"), rows, request, has_title=False)
    records = embedded_here(records, schema, as_queries) if schema.embeds else records
    known = _as_words(words) if schema.fixed_vocabulary else None
    return TextPiece([records], 0, request, None if known is None else Vocabulary.of(known)).load()


def listed_words(options: dict[str, Any]) -> Sequence[str] | None:
    """Take `vocab` out of the options if it is a list of words, not a file."""
    is_file = isinstance(options.get("vocab"), str | os.PathLike)
    return None if is_file else options.pop("vocab", None)


def as_corpus(inputs: Inputs) -> Corpus | None:
    """The corpus that `inputs` names, or None for raw input. A model is refused."""
    if isinstance(inputs, list | tuple) and len(inputs) == 1 and isinstance(inputs[0], Corpus):
        return inputs[0]
    if isinstance(inputs, Corpus | Frame) or is_array(inputs):
        return inputs if isinstance(inputs, Corpus) else None
    names = input_names(inputs)
    stores = [name for name in names if _is_store(name)]
    if stores and len(names) > 1:
        raise InputError(f"{stores[0]} is a {kind_of(stores[0])}, and cannot join other inputs")
    return open_corpus(stores[0]) if stores else None


def _is_store(name: str) -> bool:
    if is_web_address(name) and "?" not in name and Path(name).suffix in ("", ".zarr"):
        with contextlib.suppress(DharmError):  # Reading it as a file will say what is wrong.
            return kind_of(name) is not None
    return bool(name and not needs_copy(name) and not Path(name).is_file() and kind_of(name))


def _text_or_tags(raw: RawInput, schema: Schema) -> Schema:
    tags_alone = schema.without_text()
    if any(raw.has_columns(schema)) or not all(raw.has_columns(tags_alone)):
        return schema
    log.info(
        f"the input has no column 'text', so the documents consist of the tags in "
        f"{tags_alone.fields[0].name!r} (--text names a column of text)"
    )
    return tags_alone


def _as_words(words: Words | None) -> pa.Array | None:
    if words is None or isinstance(words, pa.Array):
        return words
    return pa.array(list(map(str, words)), pa.string())


def _given_words(settings: IngestSettings, vocab: Sequence[str] | None) -> pa.Array | None:
    if vocab is not None:
        listed = vocab.to_pylist() if isinstance(vocab, pa.Array) else vocab
        return checked_words(listed, "the vocabulary", "position", 0)
    return None if settings.vocab is None else read_vocabulary(settings.vocab)


def _check_append(
    base: Corpus, settings: IngestSettings, own: pa.Array | None, counts: bool
) -> pa.Array | None:
    """Refuse input that does not fit the corpus, and return the corpus's fixed vocabulary."""
    planning.check_same_schema(base.schema, settings, base.location)
    known = base.vocabulary()
    if known is None and (counts or own is not None):
        raise InputError(
            f"{base.location} was made from text without --vocab, so only such text can be appended"
        )
    if own is not None and not own.equals(known):
        raise InputError(
            f"--vocab differs from the list that {base.location} was made with; "
            "leave it out to use that list, or ingest into a new corpus"
        )
    return known


def _refuse_columns(settings: IngestSettings, matrix: Matrix) -> None:
    for name in ("text", "id", "category", "tags", "time", "vectors", "embed"):
        if getattr(settings, name):
            raise InputError(f"{matrix.name} holds only counts, so --{name} does not apply")


def _warn_of_unreachable(words: pa.Array, schema: Schema) -> None:
    if lost := schema.tokeniser.unreachable(Vocabulary.of(words)):
        log.warning(
            "%s words of the vocabulary, such as %r, are not single words to the tokeniser and "
            "will never be counted (--digits allows bare numbers)",
            f"{len(lost):,}",
            lost[0],
        )


@dataclass(frozen=True)
class _ShardPiece:
    location: str
    info: ShardInfo
    schema: Schema
    origins: dict[str, list[str]]  # for each field wanted, the stored fields that make it up

    def __len__(self) -> int:
        return self.info.documents

    def load(self) -> Documents:
        names = [name for origin in self.origins.values() for name in origin]
        stored = read_shard(self.location, self.info, names)
        fields = (
            unobserved_fields(self.schema, len(stored)) if not all(self.origins.values()) else {}
        )
        for field in self.schema.fields:
            if origin := self.origins[field.name]:
                fields[field.name] = pool_counts([stored.fields[one] for one in origin])
            elif field.kind == "kept" and (snippets := read_snippets(self.location, self.info)):
                fields[field.name] = Counts.of_texts(snippets)
        return replace(stored, fields=fields)

    def read(self, snippets: bool) -> tuple[Documents, pa.Array | None]:
        return self.load(), read_snippets(self.location, self.info) if snippets else None


def _corpus_source(corpus: Corpus, schema: Schema) -> Source:
    origins = _origins(corpus, schema)
    if differences := planning.word_differences(corpus.schema, schema):
        log.warning(
            f"some words of {corpus.location} will not match the model's: "
            f"{', and '.join(differences)}; give the raw files, which are read in the model's way"
        )
    if schema.vector_field:
        _check_vectors(corpus, schema)
    pieces = [_ShardPiece(corpus.location, info, schema, origins) for info in corpus.shards]
    seconds = _SECONDS_PER_STORED_ENTRY * corpus.entries
    count = corpus.documents
    return Source(lambda *_: iter(pieces), schema, seconds, documents=count, expected=count)


def _check_vectors(corpus: Corpus, model: Schema) -> None:
    own = corpus.schema.embedder
    if corpus.schema.vector_field is None:
        log.warning(f"{corpus.location} has no vectors, so the model goes by the words alone")
    elif own and model.embedder and not own.is_same_as(model.embedder):
        raise EmbedderError(
            f"the vectors of {corpus.location} come from {own}, and the model's from "
            f"{model.embedder}; give the raw files, which are embedded in the model's way"
        )
    elif corpus.schema.dimensions != model.dimensions:
        raise InputError(
            f"the vectors of {corpus.location} have {corpus.schema.dimensions} dimensions, and the "
            f"model's have {model.dimensions}; ingest it with vectors like the model's"
        )


def _check_kept(schema: Schema, keys: list[str], holder: str) -> None:
    """Counted documents have lost all columns but those with these keys."""
    for column in schema.kept_columns:
        if column_key(column) not in keys:
            choice = f", or {suggest(column, keys)}" if keys else ""
            raise InputError(
                f"--keep: {holder} has no column {column!r}; give the raw table{choice}"
            )


def _origins(corpus: Corpus, schema: Schema) -> dict[str, list[str]]:
    """Fields match by name and kind. A model with one words field takes all the corpus's words."""
    stored = {(name_key(field.name), field.kind): [field.name] for field in corpus.schema.fields}
    origins = {f.name: stored.get((name_key(f.name), f.kind), []) for f in schema.fields}
    attributes = {column_key(field.name): [field.name] for field in corpus.schema.attribute_fields}
    snippets = ["snippet"] * any(shard.snippets for shard in corpus.shards)
    _check_kept(schema, [*attributes, *snippets], f"the corpus {corpus.location}")
    for field in (field for field in schema.fields if field.kind == "kept"):
        origins[field.name] = attributes.get(column_key(field.columns[0]), [])
    names = [field.name for field in schema.content_fields]
    if len(schema.word_fields) == 1:
        origins[names[0]] = [field.name for field in corpus.schema.word_fields]
    if not any(origins[name] for name in names):
        kind, flags = ("text", "--text and --apart") if schema.word_fields else ("tags", "--tags")
        raise InputError(
            f"{corpus.location} has none of the model's {kind} fields ({', '.join(names)}); "
            f"ingest it with the same {flags}"
        )
    return origins
