"""What has changed from one version of a job's model to another."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm import tuning
from dharm.analysis.trends.contrast import Comparison
from dharm.facts import Facts
from dharm.model.share_sums import Cells, ShareSums
from dharm.model.trained import TopicModel
from dharm.training.warm.lineage import best_words, kept_share

SHOWN_WORDS = 8
LISTED_WORDS = 30
_MOVES = {"rising": "rose", "falling": "fell"}


def changes(old: TopicModel, new: TopicModel, added: ShareSums | None = None) -> Facts:
    """`added` are the sums of the added documents under `new`.

    A topic rose or fell if they differ from the earlier ones by the test of `dharm trends`.
    Without them, the two versions' shares of all their documents are compared.
    """
    before, now = best_words(old), best_words(new)
    found: Facts = {key: [] for key in ("rose", "fell", "appeared", "drifted")}
    meant = old.record.get("meanings") or before
    earlier, old_born, new_born = set(old.ids), old.born, new.born
    same = [k for k in new.ids if k in earlier and old_born[k] == new_born[k]]
    kept = {k: kept_share(before[k], now[k]) for k in same}
    first, second = _totals(old), added.totals if added else _totals(new)
    second = second if len(second.documents) else _totals(new)
    shares = second.sums.sum(axis=0) / second.documents.sum()
    for k, share in zip(new.ids, shares.tolist(), strict=True):
        topic = _topic(new, k, now[k])
        if k not in same:
            replaces = meant[k][:SHOWN_WORDS] if k in earlier else None
            found["appeared"].append({**topic, "now": share, "replaces": replaces})
        elif kept[k] < tuning.lineage.drifted:
            gained, lost = _only_in(now[k], before[k]), _only_in(before[k], now[k])
            found["drifted"].append({**topic, "kept": kept[k], "gained": gained, "lost": lost})

    if not (old.share_sums and new.share_sums):  # Only then is the mix known on both sides.
        first, second = first.as_one_stratum(), second.as_one_stratum()
    comparison = Comparison.of(_columns(first, old, same), _columns(second, new, same))
    for column, verdict in enumerate(comparison.verdicts(tuning.lineage.moved) if same else ()):
        k, shown = same[column], comparison.fixed
        if verdict in _MOVES:
            moved = {"before": float(shown.before[column]), "now": float(shown.after[column])}
            found[_MOVES[verdict]].append(_topic(new, k, now[k]) | moved)
    for key in _MOVES.values():
        found[key].sort(key=lambda topic: -abs(topic["now"] - topic["before"]))
    return {
        "version": new.version,
        "previous": old.version,
        "drift": round(1 - sum(kept.values()) / new.topics, 4),  # the share of new best words
        **found,
        "vanished": [_topic(old, k, before[k]) for k in sorted(earlier - set(new.ids))],
        "new_words": _words_only_in(new, old),
        "retired_words": _words_only_in(old, new),
    }


def _totals(model: TopicModel) -> Cells:
    """Without kept sums, the sizes stand in for the squares too, which they exceed."""
    if model.share_sums:
        return model.share_sums.totals
    sizes = model.sizes[None].astype(np.float64)
    return Cells(np.zeros(1, np.int64), np.zeros(1, np.uint64), sizes.sum(axis=1), sizes, sizes)


def _columns(cells: Cells, model: TopicModel, ids: list[int]) -> Cells:
    columns = np.searchsorted(model.ids, ids)
    return cells._replace(sums=cells.sums[:, columns], squares=cells.squares[:, columns])


def _topic(model: TopicModel, k: int, words: list[str]) -> Facts:
    name = {"name": model.names[k]} if k in model.names else {}
    return {"id": k, **name, "words": words[:SHOWN_WORDS]}


def _only_in(words: list[str], others: list[str]) -> list[str]:
    return [word for word in words if word not in others]


def _words_only_in(model: TopicModel, other: TopicModel) -> Facts:
    terms: pa.Array = model.content_terms()
    own = np.flatnonzero(~pc.is_in(terms, other.content_terms()).to_numpy(zero_copy_only=False))
    frequency = np.concatenate([model.layout.blocks[b].frequency for b in model.layout.content])
    commonest = own[np.argsort(-frequency[own], kind="stable")[:LISTED_WORDS]]
    return {"count": len(own), "words": terms.take(commonest).to_pylist()}
