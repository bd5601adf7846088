"""From options to a schema and word lists: for a new corpus, an append, or a model's input."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from dharm.errors import InputError
from dharm.formats.access import is_url
from dharm.formats.files import InputFile
from dharm.formats.schema import Field, Schema, name_key
from dharm.formats.settings import IngestSettings
from dharm.text.settings import DEFAULT_MIN_LENGTH
from dharm.text.stop_words import english_stop_words
from dharm.text.tokeniser import Tokeniser
from dharm.text.words import split_words


def new_schema(settings: IngestSettings, fixed_vocabulary: bool) -> Schema:
    return Schema(
        fields=_fields(settings),
        tokeniser=_tokeniser(settings, fixed_vocabulary),
        id=settings.id and settings.id.strip(),
        fixed_vocabulary=fixed_vocabulary,
    )


def check_same_schema(stored: Schema, settings: IngestSettings, location: str) -> None:
    """Refuse options that disagree with a corpus. Those left out agree."""
    asked = new_schema(settings, stored.fixed_vocabulary)
    new, old = _by_option(asked), _by_option(stored)
    for name, value in new.items():
        if getattr(settings, name) and value != old[name]:
            had = "another list" if name == "stop_words" else repr(old[name] or None)
            raise InputError(
                f"--{name.replace('_', '-')} differs from what {location} was made with ({had}); "
                "leave it out to append in the same way, or ingest into a new corpus"
            )


def _by_option(schema: Schema) -> dict[str, object]:
    def columns(kind: str) -> list[str]:
        return [name_key(c) for field in schema.fields if field.kind == kind for c in field.columns]

    return {
        "text": columns("words"),
        **{kind: columns(kind) for kind in ("category", "tags", "time")},
        "id": name_key(schema.id or "id"),
        "apart": all(len(field.columns) == 1 for field in schema.word_fields),
        **vars(schema.tokeniser),
    }


def with_columns(schema: Schema, settings: IngestSettings) -> Schema:
    """A model's schema, for input whose text or ids stand in other columns."""
    words = schema.word_fields
    if settings.text and not words:
        raise InputError("the model was trained on tags alone, so --text does not apply")
    if settings.text and len(words) not in (1, len(settings.text)):
        raise InputError(
            f"the model keeps {len(words)} text fields apart "
            f"({', '.join(field.name for field in words)}); give --text once for each"
        )
    if settings.text:
        groups = [settings.text] if len(words) == 1 else [(column,) for column in settings.text]
        words = tuple(replace(f, columns=group) for f, group in zip(words, groups, strict=True))
    return replace(schema, fields=words + schema.fields[len(words) :], id=settings.id or schema.id)


def _fields(settings: IngestSettings) -> tuple[Field, ...]:
    texts = tuple(column.strip() for column in settings.text) or ("text",)
    fields = [Field(c, "words", (c,)) for c in texts] if settings.apart else []
    fields = fields or [Field("text", "words", texts)]
    fields += [Field(c.strip(), "category", (c.strip(),)) for c in settings.category]
    fields += [Field(c.strip(), "tags", (c.strip(),)) for c in settings.tags]
    if settings.time is not None:
        fields.append(Field(settings.time.strip(), "time", (settings.time.strip(),)))
    for names in (texts, [field.name for field in fields]):
        keys = [name_key(name) for name in names]
        if repeated := [key for key in keys if keys.count(key) > 1 or not key]:
            raise InputError(f"the field name {repeated[0]!r} is empty or used twice; mend it")
    return tuple(fields)


def _tokeniser(settings: IngestSettings, fixed_vocabulary: bool) -> Tokeniser:
    if not fixed_vocabulary:
        stop_words = tuple(sorted(_stop_words(settings.stop_words or "english", settings.digits)))
        return Tokeniser(stop_words, settings.min_length or DEFAULT_MIN_LENGTH, settings.digits)
    if settings.stop_words not in (None, "none") or settings.min_length not in (None, 1):
        raise InputError(
            "--stop-words and --min-length do not apply where --vocab or a count matrix fixes "
            "the words; leave them out"
        )
    return Tokeniser(digits=settings.digits)


def _stop_words(choice: str, digits: bool) -> Iterable[str]:
    if choice.lower() in ("english", "none"):
        return english_stop_words() if choice.lower() == "english" else ()
    if not Path(choice).expanduser().is_file():
        raise InputError(f"--stop-words must be english, none or a file; there is no file {choice}")
    lines = (line.partition("#")[0] for line in InputFile(str(Path(choice).expanduser())).lines())
    return {word for line in lines for word in split_words(line, digits=digits)}


def read_vocabulary(path: str) -> pa.Array:
    """One word a line. A line's number gives its column, so none may be blank or repeated."""
    file = InputFile(path if is_url(path) else str(Path(path).expanduser()))
    if file.is_binary():
        raise InputError(f"--vocab {path} is a binary file; write it as text, one word a line")
    words = [line.strip() for line in file.lines()]
    while words and not words[-1]:
        words.pop()
    return checked_words(words, f"--vocab {path}", "line", 1)


def checked_words(words: Iterable[str], name: str, unit: str, first: int) -> pa.Array:
    places: dict[str, int] = {}
    for place, word in enumerate(map(str, words), first):
        if not word:
            raise InputError(f"{name}, {unit} {place}: it is blank; each column needs a word")
        if places.setdefault(word, place) != place:
            raise InputError(
                f"{name}, {unit} {place}: {word!r} is at {unit} {places[word]} already; "
                "each word may come once"
            )
    if not places:
        raise InputError(f"{name} holds no words; it needs one for each column")
    return pa.array(list(places), pa.string())
