"""The options that say how raw files are read."""

import codecs
from dataclasses import dataclass

from dharm.errors import InputError
from dharm.options import option
from dharm.text.settings import WordSettings

_TABLE_FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "arrow", "xlsx", "references")
_TEXT_FORMATS = ("lines", "files", "mallet")
_COUNT_FORMATS = ("npz", "mtx", "uci", "ldac", "svmlight", "vw", "low")


@dataclass(frozen=True)
class IngestSettings(WordSettings):
    """An option left out means its default for a new corpus, and the stored value otherwise."""

    text: tuple[str, ...] = option(
        (), "a column of text, by name or by number from 1 (default: text)", metavar="F"
    )
    id: str | None = option(
        None, "the column of ids (default: id if there is one, else the row number)", metavar="F"
    )
    category: tuple[str, ...] = option((), "a column with one label a document", metavar="F")
    tags: tuple[str, ...] = option((), "a column with several labels a document", metavar="F")
    time: str | None = option(None, "a column of dates", metavar="F")
    vectors: str | None = option(
        None, "a column of embeddings, each a list of numbers", metavar="COLUMN"
    )
    embed: str | None = option(
        None,
        "compute embeddings with this model: a name on Hugging Face, such as "
        "Xenova/all-MiniLM-L6-v2, or a folder",
        metavar="MODEL",
    )
    apart: bool = option(False, "keep each --text column as a field of its own")
    vocab: str | None = option(
        None, "fix the vocabulary and its order: one word a line", metavar="FILE"
    )
    snippets: bool = option(True, "store each document's title or first words, for search results")
    format: str | None = option(
        None,
        "read the input as this, whatever its name; lines and files are plain text with one "
        "document a line or a file",
        choices=(*_TABLE_FORMATS, *_TEXT_FORMATS, *_COUNT_FORMATS),
    )
    sheet: str | None = option(
        None, "the sheet of a workbook (default: the first with the text)", metavar="NAME"
    )
    ids_from: int | None = option(
        None,
        "the number of the first word in LDA-C, SVMlight or UCI (default: as the file shows)",
        metavar="0|1",
        least=0,
        most=1,
    )
    encoding: str | None = option(
        None, "the encoding of the input (default: UTF-8, or else a guess)", metavar="NAME"
    )
    date_order: str | None = option(
        None,
        "whether 1/2/2017 has the day or the month first, 2024031409 is an hour or Unix time, "
        "or Mar-24 is a month and a year",
        choices=("dmy", "mdy", "ymd", "unix", "my"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoding is not None and not _is_text_encoding(self.encoding):
            raise InputError(
                f"--encoding {self.encoding!r} is not a known encoding; "
                "try utf-8, utf-16, cp1252 or gb18030"
            )


def _is_text_encoding(name: str) -> bool:
    try:
        codecs.getincrementaldecoder(name)
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return True
