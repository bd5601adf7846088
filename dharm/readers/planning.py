"""From options to a schema: for a new corpus, an append, or a model's input."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dharm.errors import InputError
from dharm.options import flag, suggest
from dharm.readers.files import InputFile
from dharm.readers.settings import IngestSettings
from dharm.text.embedder_files import same_embedder
from dharm.text.languages import LANGUAGES, languages_in
from dharm.text.learning import chosen_stop_words, new_tokeniser
from dharm.text.schema import VECTORS, Field, Schema, column_key
from dharm.text.tokeniser import Tokeniser

_PLAIN_WORD_OPTIONS = ("stop_words", "min_length", "digits", "stem", "tokenised", "segmenter")


def new_schema(settings: IngestSettings, fixed_vocabulary: bool) -> Schema:
    return Schema(
        fields=_fields(settings),
        tokeniser=tokeniser_for(settings, fixed_vocabulary),
        id=settings.id and settings.id.strip(),
        fixed_vocabulary=fixed_vocabulary,
        format=settings.format,
        sheet=settings.sheet,
    )


def check_same_schema(stored: Schema, settings: IngestSettings, location: str) -> None:
    """Refuse options that disagree with a corpus. Those left out agree."""
    stored.tokeniser.check_libraries()
    same_embedder(stored.embedder, settings.embed, location)
    asked = new_schema(settings, stored.fixed_vocabulary)
    new, old = _by_option(asked), _by_option(stored)
    own = _own_stop_words(settings.stop_words)
    new["stop_words"] = chosen_stop_words(settings, own, stored.tokeniser)
    for name, value in new.items():
        if getattr(settings, name) and value != old[name]:
            had = "another list" if name == "stop_words" else repr(old[name] or None)
            raise InputError(
                f"{flag(name)} differs from what {location} was made with ({had}); "
                "leave it out to append in the same way, or ingest into a new corpus"
            )


def _by_option(schema: Schema) -> dict[str, object]:
    def columns(kind: str) -> list[str]:
        return [
            column_key(c) for field in schema.fields if field.kind == kind for c in field.columns
        ]

    return {
        "text": columns("words"),
        **{kind: columns(kind) for kind in ("category", "tags", "time", "vectors")},
        "id": schema.id_key,
        "apart": all(len(field.columns) == 1 for field in schema.word_fields),
        **{name: getattr(schema.tokeniser, name) for name in _PLAIN_WORD_OPTIONS},
        "language": ",".join(schema.tokeniser.languages or ["english"]),
        "phrases": bool(schema.tokeniser.phrases),
    }


def word_differences(corpus: Schema, model: Schema) -> list[str]:
    """Why the same text has other terms in the corpus than for the model."""
    if not (corpus.word_fields and model.word_fields):
        return []
    one, other = corpus.tokeniser, model.tokeniser
    is_fixed = corpus.fixed_vocabulary or model.fixed_vocabulary
    found = []
    if one.rules != other.rules and not (is_fixed or one.tokenised or other.tokenised):
        found.append(f"the {'corpus' if one.rules < other.rules else 'model'} has older word rules")
    for name in ("stem", "phrases", *(() if is_fixed else ("digits", "tokenised"))):
        in_corpus, in_model = bool(getattr(one, name)), bool(getattr(other, name))
        learnt = "forms" if name == "stem" else name
        if in_corpus != in_model:
            found.append(f"only the {'corpus' if in_corpus else 'model'} has {flag(name)}")
        elif getattr(one, learnt) != getattr(other, learnt):
            found.append(f"{flag(name)} has learnt from other text")
    return found


def with_columns(schema: Schema, settings: IngestSettings) -> Schema:
    """A model's schema, for input whose text or ids stand in other columns."""
    schema.tokeniser.check_libraries()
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
    if settings.vectors is not None or settings.embed is not None:
        columns = () if settings.vectors is None else (settings.vectors.strip(),)
        fields.append(Field(VECTORS, "vectors", columns))
    for names in (texts, [field.name for field in fields]):
        keys = [column_key(name) for name in names]
        if repeated := [key for key in keys if keys.count(key) > 1 or not key]:
            raise InputError(f"the field name {repeated[0]!r} is empty or used twice; mend it")
    return tuple(fields)


def tokeniser_for(
    settings: IngestSettings, fixed_vocabulary: bool, sample: Sequence[str] = ()
) -> Tokeniser:
    """For a new corpus, whose language the texts of `sample` may show."""
    if fixed_vocabulary:
        _refuse_changes_of_words(settings)
    return new_tokeniser(settings, _own_stop_words(settings.stop_words), fixed_vocabulary, sample)


def _refuse_changes_of_words(settings: IngestSettings) -> None:
    for name in ("stop_words", "min_length", "stem", "phrases"):
        value = getattr(settings, name)
        if value and (name, value) not in (("stop_words", "none"), ("min_length", 1)):
            raise InputError(
                f"{flag(name)} does not apply where --vocab or a count matrix fixes the words; "
                "leave it out"
            )


def _own_stop_words(choice: str | None) -> list[str]:
    """The lines of the file that --stop-words names, if it names one."""
    if choice is None or choice.lower() == "none" or languages_in(choice):
        return []
    path = Path(choice).expanduser()
    if not path.is_file():
        raise InputError(
            f"--stop-words must be a language such as english, none or a file; there is no file "
            f"{choice}. As for languages, {suggest(choice.lower(), LANGUAGES)}"
        )
    return [line.partition("#")[0] for line in InputFile(str(path)).lines()]
