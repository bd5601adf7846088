"""Hide the documents of a job's corpus that no delivery has brought for a long time."""

from dharm.corpus.counting import recounted
from dharm.corpus.visibility import Visibility
from dharm.parallel.cluster import Cluster
from dharm.store import runs
from dharm.store.batches import Batch
from dharm.store.corpus import Corpus


def expiring(corpus: Corpus, time: float) -> list[Batch]:
    """The batches that were stored before this time, and have not expired yet."""
    first = corpus.batches.first_since(time)
    stop = min(first.first if first else corpus.rows, corpus.history.matched)
    return corpus.batches.holding(runs.span(corpus.history.expired, stop))


def expired(corpus: Corpus, time: float, cluster: Cluster) -> Corpus:
    """The corpus in which deliveries before this time no longer count. It is not stored yet."""
    if not (batches := expiring(corpus, time)):
        return corpus
    corpus = corpus.with_history(expired=batches[-1].serials[-1])
    for batch in batches:
        corpus = corpus if batch.state == "in" else corpus.with_state(batch.number, "dropped")
    visibility = Visibility(corpus, [batch.number for batch in batches])
    corpus = visibility.with_unwanted_marked(corpus)
    return recounted(corpus, visibility.changed_shards(corpus), cluster)
