"""Write a corpus's counts as a matrix for other tools, with its words and ids beside it."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from dharm.commands.settings import MatrixSettings, OutputSettings
from dharm.corpus.export import write_counts
from dharm.errors import InputError
from dharm.options import name_key, public, suggest
from dharm.readers.companions import IDS_SUFFIX, WORDS_SUFFIX
from dharm.readers.compression import COMPRESSORS
from dharm.store.corpus import Corpus, open_corpus
from dharm.store.locations import Location
from dharm.store.outputs import check_free, whole_files
from dharm.text.schema import Field

log = logging.getLogger("dharm")

SUFFIXES = (".npz", ".mtx", *(".mtx" + suffix for suffix in COMPRESSORS))


@public(OutputSettings, MatrixSettings)
def export(
    corpus: Corpus | Location,
    output: Location,
    *,
    overwrite: bool = False,
    field: str | None = None,
) -> None:
    """Write a row for each document of `corpus` to `output`: .mtx (or compressed), or .npz.

    The columns are the corpus's words, or the values of `field`. They are listed in
    OUTPUT.vocab.txt and the ids in OUTPUT.ids.txt, where `ingest` finds them again.
    """
    output = os.fspath(output)
    if not output.lower().endswith(SUFFIXES):
        raise InputError(f"{output}: the output's name must end in one of {', '.join(SUFFIXES)}")
    outputs = [output + WORDS_SUFFIX, output + IDS_SUFFIX, output]
    for path in reversed(outputs):
        check_free(path, overwrite)
    corpus = corpus if isinstance(corpus, Corpus) else open_corpus(corpus)
    fields = _fields_named(corpus, field)
    with whole_files(outputs) as (words, ids, matrix):
        size = write_counts(corpus, fields, Path(output).suffix.lower(), matrix, words, ids)
    log.info(
        f"wrote {size.rows:,} rows and {size.columns:,} columns to {output}; "
        f"{outputs[0]} names the columns and {outputs[1]} the rows"
    )


def _fields_named(corpus: Corpus, name: str | None) -> tuple[Field, ...]:
    if name is None:
        return corpus.schema.content_fields
    counted = corpus.schema.word_fields + corpus.schema.attribute_fields
    for field in counted:
        if name_key(field.name) == name_key(name):
            return (field,)
    names = [field.name for field in counted]
    raise InputError(f"--field: the corpus has no field {name!r}; {suggest(name, names)}")
