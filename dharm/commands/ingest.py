"""Store raw files or a count matrix as a corpus."""

from typing import Any

from dharm.corpus.adapting import adapted
from dharm.corpus.ingest import prepare_ingest
from dharm.corpus.sources import Inputs, listed_words
from dharm.options import build
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings
from dharm.store.corpus import Corpus
from dharm.store.locations import Location


def ingest(
    inputs: Inputs,
    output: Location,
    *,
    append: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Corpus:
    """Store files, a count matrix or a gensim corpus as a corpus at a path or URL.

    The options are those of `dharm ingest`. `vocab` may be a list of words, or a mapping between
    ids and words, as well as a file.
    """
    inputs, options = adapted(inputs, options)
    vocab = listed_words(options)
    settings, placement = build(options, IngestSettings, Placement)
    job = prepare_ingest(inputs, output, settings, append, overwrite, vocab)
    return job.run(connect(placement, seconds=job.source.seconds))
