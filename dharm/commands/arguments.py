"""The types of the arguments that commands share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from dharm.store.corpus import Corpus
from dharm.store.locations import Location


class Shaped(Protocol):
    """An array or a data frame of any library, with a row for each document."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


GensimCorpus: TypeAlias = Iterable[Iterable[tuple[int, float]]]

# Documents: the paths, globs or URLs of raw files or of a corpus, or data in memory.
Inputs: TypeAlias = Location | Iterable[Location] | Corpus | Shaped | GensimCorpus

# The value of an option that the command line lets you repeat.
Strings: TypeAlias = str | Sequence[str]

# A file with one word a line, a list of words, or a mapping between ids and words.
Words: TypeAlias = Location | Iterable[str] | Mapping[int, str] | Mapping[str, int]

# The None that a function returns if it writes to `output`. Other callers need not rule it out.
NoneIfWritten: TypeAlias = Any
