"""What other tools' files hold: labels, modalities and numbered words, which no header states."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dharm.errors import InputError
from dharm.options import flag, name_key, suggest
from dharm.readers import vowpal
from dharm.readers.bags import is_number
from dharm.readers.files import InputFile, log
from dharm.readers.matrices import MOST_COLUMNS
from dharm.readers.records import LABEL, BadValue, named_columns, text_columns
from dharm.readers.registry import holds
from dharm.readers.runs import parsed, records_of, refusal
from dharm.readers.settings import IngestSettings
from dharm.readers.tool_lines import labels_in, split_svmlight
from dharm.text.schema import Schema
from dharm.text.settings import WordSettings

MOST_MODALITIES = 64
_WORD_OPTIONS = ("stop_words", "tokenised")  # those that apply to counts
_WORD_NUMBER = re.compile(r"(?<!\S)([0-9]{1,15}):")


@dataclass
class Contents:
    name: str  # of the first file
    holds: str
    modalities: dict[str, None] | None = None  # in the order of their first use
    labels: int = 0  # the most that a document has
    has_fractions: bool = False  # among the labels, which are then the targets of a regression
    lowest: int = MOST_COLUMNS  # of the words' numbers
    highest: int = -1

    @property
    def is_counted(self) -> bool:
        return self.holds != "text"

    @property
    def is_numbered(self) -> bool:
        return self.holds == "counts of numbered words"

    def take_line(self, line: str, format: str) -> None:
        if format.startswith("vw"):
            return self._take_vowpal(line, labelled=format != "vw")
        label, pairs, _ = split_svmlight(line)
        if format != "ldac":
            self._take_label(label)
        if format != "svmlight words" and (numbers := [*map(int, _WORD_NUMBER.findall(pairs))]):
            self.lowest, self.highest = min(self.lowest, *numbers), max(self.highest, *numbers)
            if self.highest > MOST_COLUMNS:
                raise BadValue(f"word {self.highest:,} is past the limit of {MOST_COLUMNS:,} words")

    def _take_vowpal(self, line: str, labelled: bool) -> None:
        self.modalities = (self.modalities or {}) | dict.fromkeys(vowpal.modalities(line, labelled))
        if len(self.modalities) > MOST_MODALITIES:
            raise BadValue(
                f"the limit is {MOST_MODALITIES} modalities; a | within a word begins another"
            )
        if labelled and (numbers := vowpal.split_head(line.partition("|")[0])[0]):
            self._take_label(numbers[0])

    def _take_label(self, label: str) -> None:
        labels = labels_in(label)
        self.labels = max(self.labels, len(labels))
        self.has_fractions |= any(is_number(one) and float(one) % 1 != 0 for one in labels)


def contents_of(files: Sequence[InputFile], schema: Schema) -> Contents | None:
    """One quick pass over the files. None for tables and plain text, which need none."""
    contents = Contents(str(files[0]), holds(files[0]), labels=int(files[0].format == "mallet"))
    if not (contents.is_counted or all(file.format == "mallet" for file in files)):
        return None
    for file in files:
        for record in () if file.format in ("mallet", "low") else records_of(file, schema):
            try:
                if record.line == 1:
                    parsed(file, record)  # A file of another format fails here, with its cause.
                contents.take_line(record.payload, file.format)
            except BadValue as error:
                raise refusal(file, record.line, error) from None
    return contents


def with_contents(settings: IngestSettings, contents: Contents) -> IngestSettings:
    """The options for a new corpus: each modality is a field, and so are the labels."""
    options = (*settings.text, *settings.category, *settings.tags, settings.time, settings.id)
    named = [name_key(name) for name in options if name]
    if contents.is_counted:
        _check_options(settings, named, contents)
        settings = replace(settings, tokenised=not contents.is_numbered)
    if contents.modalities and not settings.text:
        left = [key for key in contents.modalities if key not in (*named, "id")]
        left.sort(key=lambda key: key != vowpal.MAIN)
        settings = replace(settings, text=tuple(left), apart=True)
    if not contents.labels or LABEL in (*named, *(contents.modalities or ())):
        return settings
    if contents.has_fractions:
        log.warning(f"{contents.name}: labels with fractions are left out (--category label keeps)")
        return settings
    if contents.labels > 1:
        return replace(settings, tags=(*settings.tags, LABEL))
    return replace(settings, category=(*settings.category, LABEL))


def check_fit(schema: Schema, contents: Contents, announce: bool) -> None:
    """Refuse counts that a corpus or a model has no field for."""
    if contents.is_counted and contents.modalities is None and not schema.word_fields:
        raise InputError(f"{contents.name} holds counts of words, but tags are needed here")
    if not contents.modalities:
        return
    found, wanted = list(contents.modalities), text_columns(schema)
    if set(found).isdisjoint(wanted):
        raise InputError(
            f"{contents.name} has no modality {wanted[0]!r}; {suggest(wanted[0], found)} "
            "(--text names it)"
        )
    unused = [key for key in found if key not in (*named_columns(schema), "id")]
    if unused and announce:
        log.warning(f"{contents.name}: these modalities are left out: {', '.join(unused)}")


def _check_options(settings: IngestSettings, named: list[str], contents: Contents) -> None:
    known = [*(contents.modalities or ()), *[LABEL] * bool(contents.labels)]
    for key in named:
        if key not in (*known, "id", "text"):
            choice = suggest(key, known) if known else "it holds only counts"
            raise InputError(f"{contents.name} has no modality or column {key!r}; {choice}")
    for field in dataclasses.fields(WordSettings):
        if getattr(settings, field.name) != field.default and field.name not in _WORD_OPTIONS:
            raise InputError(
                f"{contents.name} holds words that are counted already, so {flag(field.name)} "
                "does not apply; leave it out"
            )
