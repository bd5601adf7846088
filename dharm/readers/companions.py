"""Lists of words and of ids: finding those beside a file of counts, and reading a vocabulary."""

from collections.abc import Iterable
from pathlib import Path, PurePath

import pyarrow as pa

from dharm.errors import InputError
from dharm.readers.access import exists, is_url
from dharm.readers.compression import without_compression
from dharm.readers.copies import copy_of, needs_copy
from dharm.readers.files import InputFile

# What an export adds to the matrix's name.
WORDS_SUFFIX, IDS_SUFFIX = ".vocab.txt", ".ids.txt"


def vocabulary_beside(file: InputFile) -> str | None:
    """By the customs of dharm, gensim, the lda package, UCI and LDA-C, in that order."""
    name = PurePath(file.path).name
    bare = without_compression(name)
    stem = PurePath(bare).stem
    names = [name + WORDS_SUFFIX, bare + WORDS_SUFFIX, f"{name}.vocab", f"{bare}.vocab"]
    names += [f"{stem}.vocab", f"{stem}.tokens"]
    if bare.startswith("docword."):
        names += [one.replace("docword", "vocab", 1) for one in (bare, name)]
    if file.format not in ("mtx", "npz"):
        names.append("vocab.txt")
    return _first_beside(file, names)


def ids_beside(file: InputFile) -> InputFile | None:
    name = PurePath(file.path).name
    path = _first_beside(file, [name + IDS_SUFFIX, without_compression(name) + IDS_SUFFIX])
    return None if path is None else InputFile(path, folder=file.folder)


def _first_beside(file: InputFile, names: Iterable[str]) -> str | None:
    if file.copy:
        return None
    folder = file.path.removesuffix(PurePath(file.path).name)
    return next(filter(exists, (folder + name for name in dict.fromkeys(names))), None)


def read_vocabulary(path: str) -> pa.Array:
    """One word a line. A line's number gives its column, so none may be blank or repeated."""
    if needs_copy(path):
        copy = copy_of(path)
        file = InputFile(copy.name, copy=copy)
    else:
        file = InputFile(path if is_url(path) else str(Path(path).expanduser()))
    if file.is_binary():
        raise InputError(f"--vocab {file} is a binary file; write it as text, one word a line")
    words = [line.strip() for line in file.lines()]
    while words and not words[-1]:
        words.pop()
    return checked_words(words, f"--vocab {file}", "line", 1)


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
