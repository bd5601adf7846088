"""What changed, and how a candidate was judged, as lines for people."""

from collections.abc import Iterator

from dharm.facts import Facts

MOST_TOPICS = 10  # In each list.


def version_lines(entry: Facts, changes: Facts | None) -> Iterator[str]:
    data = entry["data"]
    yield (
        f"version {entry['version']}: {entry['status']}, with {data['documents']:,} documents "
        f"({data['added']:,} added, {data['removed']:,} removed)"
    )
    yield from (f"  because {reason}" for reason in entry["reasons"])
    if entry["scores"]:
        yield ""
        yield f"{'held-out documents':<24}{'measure':<12}{'live':>8}{'candidate':>11}"
    for score in entry["scores"]:
        live, candidate = (_number(score[key]) for key in ("live", "candidate"))
        which = f"{score['documents']} ({score['count']:,})"
        verdict = "" if score["passed"] else "  fails"
        yield f"{which:<24}{score['measure']:<12}{live:>8}{candidate:>11}{verdict}"
    if changes:
        yield from change_lines(changes)


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"


def change_lines(changes: Facts) -> Iterator[str]:
    for key in ("appeared", "vanished", "rose", "fell", "drifted"):
        topics = changes[key]
        shown = topics if key in ("appeared", "vanished") else topics[:MOST_TOPICS]
        yield from ("", f"Topics that {key}") if topics else ()
        for topic in shown:
            name = f"{topic['name']}: " if "name" in topic else ""
            yield f"{topic['id']:>5}  {_amount(topic):<15} {name}{' '.join(topic['words'])}"
            yield from (f"{'':<23}{line}" for line in _details(topic))
        if len(shown) < len(topics):
            yield f"{'':>7}and {len(topics) - len(shown)} more"
    for key in ("new", "retired"):
        if count := changes[f"{key}_words"]["count"]:
            words = changes[f"{key}_words"]["words"]
            more = " …" if count > len(words) else ""
            yield ""
            yield f"{key.capitalize()} words ({count:,}): {' '.join(words)}{more}"


def _amount(topic: Facts) -> str:
    if "kept" in topic:
        return f"{topic['kept']:.0%} kept"
    shares = [topic[key] for key in ("before", "now") if key in topic]
    decimals = 3 if 0 < max(shares, default=0) < 0.005 else 1
    return " to ".join(f"{share:.{decimals}%}" for share in shares)


def _details(topic: Facts) -> Iterator[str]:
    if topic.get("replaces"):
        yield f"this id used to mean: {' '.join(topic['replaces'])}"
    for key in ("gained", "lost"):
        if topic.get(key):
            yield f"{key}: {' '.join(topic[key])}"
