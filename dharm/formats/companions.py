"""The lists of words and of ids that lie beside a file of counts."""

from collections.abc import Iterable
from pathlib import PurePath

from dharm.formats.access import exists
from dharm.formats.compression import without_compression
from dharm.formats.files import InputFile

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
