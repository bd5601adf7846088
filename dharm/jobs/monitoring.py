"""What an operator watches: a line of JSON for each round, and the same for Prometheus."""

import datetime as dt
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

from dharm.errors import DharmError
from dharm.facts import Facts
from dharm.store import locations
from dharm.store.corpus import open_corpus
from dharm.store.home import Home
from dharm.store.staging import kind_of

OUTCOMES = ("promoted", "held back", "set aside", "nothing new", "failed")

# For each figure of a `RoundLine`, its metric's name after "dharm_", and its help.
_METRICS = {
    "seconds": ("round_duration_seconds", "How long the last round took."),
    "live": ("live_version", "The number of the live version."),
    "documents": ("documents", "The documents in the corpus."),
    "added": ("round_added_documents", "The documents that the last round's version gained."),
    "removed": ("round_removed_documents", "The documents that it lost."),
    "aside": ("batches_aside", "The batches that wait for their owner."),
    "unreadable": ("unreadable_files", "The input files that the last round could not read."),
    "corpus_bytes": ("corpus_bytes", "The size of the corpus's shards and its record of repeats."),
    "model_bytes": ("model_bytes", "The size of the live version."),
    "drift": ("round_drift_ratio", "The share of the topics' best words that is new."),
}


@dataclass(frozen=True)
class RoundLine:
    """A figure is None if the round lacks it, or if the home could not be read."""

    time: str  # when it ended, in UTC
    outcome: str
    seconds: float
    version: int | None  # the one that it made
    added: int
    removed: int
    unreadable: int
    drift: float | None
    live: int | None = None
    documents: int | None = None
    aside: int | None = None
    corpus_bytes: int | None = None
    model_bytes: int | None = None

    @classmethod
    def of(cls, home: Home, result: Facts, seconds: float) -> "RoundLine":
        """`result` is what `run` returns. For a round that failed, it has only the outcome."""
        entry = result.get("version") or {}
        line = cls(
            time=dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            outcome=result["outcome"],
            seconds=round(seconds, 3),
            version=entry.get("version"),
            added=entry["data"]["added"] if entry else 0,
            removed=entry["data"]["removed"] if entry else 0,
            unreadable=len(result.get("unreadable", ())),
            drift=(result.get("changes") or {}).get("drift"),
        )
        try:
            return line._with_state_of(home)
        except DharmError:
            return line

    def _with_state_of(self, home: Home) -> "RoundLine":
        corpus = open_corpus(home.corpus) if kind_of(home.corpus) else None
        sizes = (
            [s.bytes for s in corpus.stored] + [p.bytes for p in corpus.record] if corpus else []
        )
        live = home.ledger().live
        return replace(
            self,
            live=live,
            documents=corpus.documents if corpus else 0,
            aside=sum(batch.state == "aside" for batch in corpus.batches.out) if corpus else 0,
            corpus_bytes=sum(sizes),
            model_bytes=locations.size(home.place("versions", live)) if live else 0,
        )

    def append_to(self, home: Home) -> None:
        """An object cannot grow, so each day has a file of its own, which is written whole."""
        path = locations.join(home.location, "rounds", f"{self.time[:10]}.jsonl")
        line = f"{json.dumps(asdict(self))}\n".encode()
        locations.replace_file(path, (locations.read_file(path) or b"") + line)

    def write_metrics(self, home: Home, path: str) -> None:
        """For node_exporter's textfile collector, which needs the file to appear whole."""
        locations.replace_file(path, "".join(self._metrics(home)).encode())

    def _metrics(self, home: Home) -> Iterator[str]:
        name = home.location.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")

        def gauge(metric: str, meaning: str, values: dict[str, float]) -> Iterator[str]:
            yield f"# HELP dharm_{metric} {meaning}\n# TYPE dharm_{metric} gauge\n"
            for labels, value in values.items():
                yield f'dharm_{metric}{{home="{name}"{labels}}} {value}\n'

        ended = dt.datetime.fromisoformat(self.time).timestamp()
        yield from gauge("round_timestamp_seconds", "When the last round ended.", {"": ended})
        outcomes = {f',outcome="{one}"': float(one == self.outcome) for one in OUTCOMES}
        yield from gauge("round_outcome", "1 for the outcome of the last round.", outcomes)
        for figure, (metric, meaning) in _METRICS.items():
            if (value := getattr(self, figure)) is not None:
                yield from gauge(metric, meaning, {"": value})
