"""How raw records become fields. A corpus keeps its schema, and so does a model trained on it."""

import dataclasses
import unicodedata
from dataclasses import dataclass
from typing import Any

from dharm.text.documents import FieldKind
from dharm.text.embedder import Embedder
from dharm.text.tokeniser import Tokeniser

_STORED_IF_SET = ("format", "sheet", "ids_from", "ids_format", "dimensions", "embedder")
VECTORS = "vectors"  # the name of the one field of that kind
LANGUAGE = "language"  # the name of the category that says which language a document is in


def column_key(name: str) -> str:
    """Names are of one column if they differ only in case, white space or the form of accents."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


@dataclass(frozen=True)
class Field:
    name: str
    kind: FieldKind
    columns: tuple[str, ...]

    @property
    def is_language(self) -> bool:
        return self.kind == "category" and column_key(self.name) == LANGUAGE

    @property
    def is_derived(self) -> bool:
        """Whether it is the language as the text shows it, and not as a column gives it."""
        return self.is_language and not self.columns


@dataclass(frozen=True)
class Schema:
    """The fields come in the order words, categories, tags, time, vectors.

    The first is the main one. Where the records have no text, the tags come first.
    """

    fields: tuple[Field, ...] = (Field("text", "words", ("text",)),)
    tokeniser: Tokeniser = dataclasses.field(default_factory=Tokeniser)
    id: str | None = None  # None: a column named "id" if there is one, else the row number
    fixed_vocabulary: bool = False  # from --vocab or a count matrix: the model does not prune
    date_order: str | None = None  # how to read dates with two readings, such as 7/2/2017
    # How the first input was read. For later input they are only defaults.
    format: str | None = None  # from --format
    sheet: str | None = None  # from --sheet
    ids_from: int | None = None  # the number of the first word, in files of `ids_format`
    ids_format: str | None = None
    dimensions: int | None = None  # of the vectors
    embedder: Embedder | None = None  # that makes those which the input does not bring

    @property
    def id_key(self) -> str:
        return column_key(self.id or "id")

    @property
    def named_keys(self) -> list[str]:
        """The keys of all the columns that are named, those of the main field first."""
        columns = [column for field in self.fields for column in field.columns]
        return list(dict.fromkeys(map(column_key, columns + ([self.id] if self.id else []))))

    @property
    def content_keys(self) -> list[str]:
        """The keys of the columns that hold the text, or the tags that stand in for it."""
        return [column_key(column) for field in self.content_fields for column in field.columns]

    @property
    def word_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.kind == "words")

    @property
    def content_fields(self) -> tuple[Field, ...]:
        """What the documents consist of: their words, or else their tags."""
        return self.word_fields or tuple(field for field in self.fields if field.kind == "tags")

    @property
    def attribute_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.kind not in ("words", "vectors"))

    @property
    def kept_columns(self) -> list[str]:
        return [field.columns[0] for field in self.fields if field.kind == "kept"]

    @property
    def vector_field(self) -> Field | None:
        return next((field for field in self.fields if field.kind == "vectors"), None)

    @property
    def embeds(self) -> bool:
        """Whether reading text by this schema runs the embedder."""
        return bool(self.embedder and self.vector_field)

    @property
    def language_position(self) -> int | None:
        """That of the language among the fields, if there are vectors, which may span languages."""
        found = (n for n, field in enumerate(self.fields) if field.is_language)
        return next(found, None) if self.vector_field else None

    @property
    def vector_keys(self) -> list[str]:
        """The key of the column that holds the vectors, if one does."""
        return list(map(column_key, self.vector_field.columns)) if self.vector_field else []

    def with_language(self) -> "Schema":
        """With the derived language as its last category, unless a field has that name."""
        if any(column_key(field.name) == LANGUAGE for field in self.fields):
            return self
        at = sum(field.kind in ("words", "category") for field in self.fields)
        fields = (*self.fields[:at], Field(LANGUAGE, "category", ()), *self.fields[at:])
        return dataclasses.replace(self, fields=fields)

    def without_text(self) -> "Schema":
        others = [field for field in self.fields if field.kind != "words"]
        others.sort(key=lambda field: field.kind != "tags")
        return dataclasses.replace(self, fields=tuple(others))

    def to_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps` or for the attributes of a zarr group."""
        fields = [{**vars(field), "columns": list(field.columns)} for field in self.fields]
        plain = {k: v for k, v in vars(self).items() if v is not None or k not in _STORED_IF_SET}
        if self.embedder:
            plain["embedder"] = {**vars(self.embedder), "files": list(self.embedder.files)}
        return {**plain, "fields": fields, "tokeniser": self.tokeniser.to_json()}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> "Schema":
        fields = tuple(Field(f["name"], f["kind"], tuple(f["columns"])) for f in plain["fields"])
        tokeniser = Tokeniser.from_json(plain["tokeniser"])
        if "embedder" in plain:
            plain = {**plain, "embedder": Embedder.from_json(plain["embedder"])}
        return cls(**{**plain, "fields": fields, "tokeniser": tokeniser})
