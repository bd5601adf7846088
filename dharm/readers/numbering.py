"""Which word a number means, in formats that do not say whether they count from 0 or from 1."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm.errors import InputError
from dharm.readers.contents import Contents
from dharm.readers.files import InputFile, log
from dharm.text.vocabulary import numerals


class Numbering(NamedTuple):
    words: pa.Array
    ids_from: int  # the number of the first word


def by_list(file: InputFile, contents: Contents, words: pa.Array, warn: bool) -> Numbering:
    """The numbers are places in a list. With `warn`, one that seems too long is reported."""
    first = file.ids_from
    if first is None:
        first = _evident_start(contents, len(words))
    if first is None:
        first = int(file.format != "ldac")
        tell = log.warning if first else log.info
        tell(f"{file}: the first word is taken to have the number {first} (--ids-from overrides)")
    _check_start(contents, first)
    sizes = f"{file} has words numbered {first} to {contents.highest:,}, but the vocabulary has"
    if contents.highest - first >= len(words):
        raise InputError(f"{sizes} only {len(words):,}; name the list of its words with --vocab")
    if warn and contents.highest - first + 1 < len(words):
        log.warning(f"{sizes} {len(words):,} words; the last go unused")
    return Numbering(words, first)


def as_written(file: InputFile, contents: Contents) -> Numbering:
    """Without a list, a word is called by its number, which means the same in any other file."""
    first = min(contents.lowest, 1) if file.ids_from is None else file.ids_from
    _check_start(contents, first)
    return Numbering(numerals(first, max(0, contents.highest - first) + 1), first)


def like(file: InputFile, contents: Contents, known: pa.Array, is_closed: bool) -> Numbering:
    """For a model or a corpus with these words. Only a model passes over words that it lacks."""
    if not _are_numerals(known):
        log.info(
            f"{file} has no vocabulary, so its numbers stand for the {len(known):,} known words"
        )
        return by_list(file, contents, known, warn=False)
    start, first = int(known[0].as_py()), file.ids_from
    is_complete = start < 2 and int(known[-1].as_py()) == start + len(known) - 1
    if first is None or not is_complete:
        first = start
    if is_closed:
        return by_list(file.counting_from(first), contents, known, warn=False)
    return Numbering(numerals(start - first, max(0, contents.highest) + 1), 0)


def _evident_start(contents: Contents, words: int) -> int | None:
    return 0 if contents.lowest == 0 else 1 if contents.highest >= words else None


def _check_start(contents: Contents, first: int) -> None:
    if contents.lowest < first:
        raise InputError(
            f"{contents.name} has a word numbered 0, but the words are numbered from 1; "
            "check --ids-from, or name the list of its words with --vocab"
        )


def _are_numerals(words: pa.Array) -> bool:
    if not pc.all(pc.match_substring_regex(words, r"^(0|[1-9]\d{0,7})$")).as_py():
        return False
    return bool((np.diff(words.cast(pa.int64()).to_numpy()) > 0).all())
