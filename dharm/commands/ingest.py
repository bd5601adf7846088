"""Store raw files or a count matrix as a corpus."""

from __future__ import annotations

from dharm.commands.arguments import Inputs, Strings, Words
from dharm.commands.settings import AppendSettings, OutputSettings
from dharm.corpus.adapting import adapted
from dharm.corpus.ingest import prepare_ingest
from dharm.corpus.sources import listed_words
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings
from dharm.store.corpus import Corpus
from dharm.store.locations import Location


@public(AppendSettings, OutputSettings, IngestSettings, Placement)
def ingest(
    inputs: Inputs,
    output: Location,
    *,
    append: bool = False,
    overwrite: bool = False,
    language: str | None = None,
    stop_words: Location | None = None,
    min_length: int | None = None,
    digits: bool = False,
    stem: bool = False,
    phrases: bool = False,
    tokenised: bool = False,
    segmenter: str | None = None,
    text: Strings = (),
    id: str | None = None,
    category: Strings = (),
    tags: Strings = (),
    time: str | None = None,
    vectors: str | None = None,
    embed: Location | None = None,
    apart: bool = False,
    vocab: Words | None = None,
    snippets: bool = IngestSettings.snippets,
    format: str | None = None,
    sheet: str | None = None,
    ids_from: int | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
) -> Corpus:
    """Store `inputs`, raw files or data in memory, as a corpus at `output`, a path or URL.

    `vocab` may be a list of words, or a mapping between ids and words, as well as a file. The
    corpus that is returned has `location`, `documents`, `words` and `tokens`.
    """
    inputs, keywords = adapted(inputs, dict(locals()))
    listed = listed_words(keywords)
    settings, placement = IngestSettings.among(keywords), Placement.among(keywords)
    job = prepare_ingest(inputs, output, settings, append, overwrite, listed)
    return job.run(connect(placement, seconds=job.source.seconds))
