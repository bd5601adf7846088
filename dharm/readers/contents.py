"""What other tools' lines hold, which no header states: labels, modalities, and words' numbers."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm.errors import InputError
from dharm.options import flag, suggest
from dharm.readers import count_lines
from dharm.readers.count_lines import LABEL, MAIN_MODALITY
from dharm.readers.files import InputFile, log
from dharm.readers.formats import Holds, holds, read
from dharm.readers.matrices import MOST_COLUMNS
from dharm.readers.rows import BadValue, Request
from dharm.readers.settings import IngestSettings
from dharm.text.schema import Schema, column_key
from dharm.text.settings import WordSettings
from dharm.text.vocabulary import numerals

MOST_MODALITIES = 64
_WORD_OPTIONS = ("stop_words", "tokenised")  # those that apply to counts
_WORD_NUMBER = re.compile(r"(?<!\S)([0-9]{1,15}):")


@dataclass
class Contents:
    name: str  # of the first file
    holds: Holds
    modalities: list[str] = field(default_factory=list)  # in the order of their first use
    labels: int = 0  # the most that a document has
    has_fractions: bool = False  # among the labels, which are then the targets of a regression
    lowest: int = MOST_COLUMNS  # of the words' numbers
    highest: int = -1

    def take_line(self, line: str, format: str) -> None:
        if format.startswith("vw"):
            _, label, modalities = count_lines.split_vowpal(line, labelled=format != "vw")
            for key in (key for key, _, words in modalities if words.strip()):
                self.modalities += [key] * (key not in self.modalities)
                if len(self.modalities) > MOST_MODALITIES:
                    limit = f"the limit is {MOST_MODALITIES} modalities"
                    raise BadValue(f"{limit}; a | within a word begins another")
        else:
            label, pairs, _ = count_lines.split_svmlight(line)
            if format != "svmlight words" and (numbers := [*map(int, _WORD_NUMBER.findall(pairs))]):
                self.lowest, self.highest = min(self.lowest, *numbers), max(self.highest, *numbers)
            if self.highest > MOST_COLUMNS:
                raise BadValue(f"word {self.highest:,} is past the limit of {MOST_COLUMNS:,} words")
        labels = count_lines.labels_in(label) if format != "ldac" else []
        self.labels = max(self.labels, len(labels))
        self.has_fractions |= any(float(one) % 1 for one in filter(count_lines.is_number, labels))


def contents_of(files: Sequence[InputFile]) -> Contents | None:
    """One quick pass over the files. None for tables and plain text, which need none."""
    contents = Contents(str(files[0]), holds(files[0]), labels=int(files[0].format == "mallet"))
    if contents.holds == "text" and not all(file.format == "mallet" for file in files):
        return None
    for file in (file for file in files if file.format not in ("mallet", "low")):
        next(read(file, Request(Schema())), None)  # Another format fails here, with its cause.
        for number, line in count_lines.lines_of(file):
            try:
                contents.take_line(line, file.format)
            except BadValue as error:
                raise file.refusal(number, error) from None
    return contents


def with_contents(settings: IngestSettings, contents: Contents) -> IngestSettings:
    """The options for a new corpus: each modality is a field, and so are the labels."""
    options = (*settings.text, *settings.category, *settings.tags, settings.time, settings.id)
    named = [column_key(name) for name in options if name]
    if contents.holds != "text":
        _check_options(settings, named, contents)
        settings = replace(settings, tokenised=contents.holds == "counts of words")
    if contents.modalities and not settings.text:
        left = [key for key in contents.modalities if key not in (*named, "id")]
        left.sort(key=lambda key: key != MAIN_MODALITY)
        settings = replace(settings, text=tuple(left), apart=True)
    if not contents.labels or LABEL in (*named, *contents.modalities):
        return settings
    if contents.has_fractions:
        log.warning(f"{contents.name}: labels with fractions are left out (--category label keeps)")
        return settings
    if contents.labels > 1:
        return replace(settings, tags=(*settings.tags, LABEL))
    return replace(settings, category=(*settings.category, LABEL))


def check_fit(schema: Schema, contents: Contents, announce: bool) -> None:
    """Refuse counts that a corpus or a model has no field for."""
    if contents.holds != "text" and not contents.modalities and not schema.word_fields:
        raise InputError(f"{contents.name} holds counts of words, but tags are needed here")
    if not contents.modalities:
        return
    found, wanted = contents.modalities, schema.content_keys
    if set(found).isdisjoint(wanted):
        raise InputError(
            f"{contents.name} has no modality {wanted[0]!r}; {suggest(wanted[0], found)} "
            "(--text names it)"
        )
    unused = [key for key in found if key not in (*schema.named_keys, "id")]
    if unused and announce:
        log.warning(f"{contents.name}: these modalities are left out: {', '.join(unused)}")


def _check_options(settings: IngestSettings, named: list[str], contents: Contents) -> None:
    known = [*contents.modalities, *[LABEL] * bool(contents.labels)]
    for key in named:
        if key not in (*known, "id", "text"):
            choice = suggest(key, known) if known else "it holds only counts"
            raise InputError(f"{contents.name} has no modality or column {key!r}; {choice}")
    for option in dataclasses.fields(WordSettings):
        if getattr(settings, option.name) != option.default and option.name not in _WORD_OPTIONS:
            raise InputError(
                f"{contents.name} holds words that are counted already, so {flag(option.name)} "
                "does not apply; leave it out"
            )


class Numbering(NamedTuple):
    """Which word a number means, in formats that do not say whether they count from 0 or 1."""

    words: pa.Array
    ids_from: int  # the number of the first word


def numbering_of(
    file: InputFile,
    contents: Contents,
    own: pa.Array | None,
    known: pa.Array | None,
    for_model: bool,
) -> Numbering:
    """Numbers are places in the list `own`, or else in the `known` words of a corpus or a model.

    Without either, a word is called by its number, which means the same in any other file.
    """
    first = file.ids_from
    if own is not None:
        return _by_list(file, contents, own, first, warn=not for_model)
    if known is None:
        first = min(contents.lowest, 1) if first is None else first
        return _by_list(
            file, contents, numerals(first, max(0, contents.highest - first) + 1), first
        )
    if not _are_numerals(known):
        log.info(f"{file} has no vocabulary; its numbers stand for the {len(known):,} known words")
        return _by_list(file, contents, known, first)
    start = int(known[0].as_py())
    is_complete = start < 2 and int(known[-1].as_py()) == start + len(known) - 1
    first = first if first is not None and is_complete else start
    if for_model:  # It passes over the words that it lacks.
        return Numbering(numerals(start - first, max(0, contents.highest) + 1), 0)
    return _by_list(file, contents, known, first)


def _by_list(
    file: InputFile, contents: Contents, words: pa.Array, first: int | None, warn: bool = False
) -> Numbering:
    if first is None and (contents.lowest == 0 or contents.highest >= len(words)):
        first = int(contents.lowest > 0)
    if first is None:
        first = int(file.format != "ldac")
        tell = log.warning if first else log.info
        tell(f"{file}: the first word is taken to have the number {first} (--ids-from overrides)")
    if contents.lowest < first:
        raise InputError(
            f"{contents.name} has a word numbered 0, but the words are numbered from 1; "
            "check --ids-from, or name the list of its words with --vocab"
        )
    sizes = f"{file} has words numbered {first} to {contents.highest:,}, but the vocabulary has"
    if contents.highest - first >= len(words):
        raise InputError(f"{sizes} only {len(words):,}; name the list of its words with --vocab")
    if warn and contents.highest - first + 1 < len(words):
        log.warning(f"{sizes} {len(words):,} words; the last go unused")
    return Numbering(words, first)


def _are_numerals(words: pa.Array) -> bool:
    if not pc.all(pc.match_substring_regex(words, r"^(0|[1-9]\d{0,7})$")).as_py():
        return False
    return bool((np.diff(words.cast(pa.int64()).to_numpy()) > 0).all())
