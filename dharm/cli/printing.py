"""Results as text for a terminal, or as JSON."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dharm.analysis.percent import decimals, percent

Result = Mapping[str, Any]  # One record of what a public function returns.

PROFILE_TOPICS = 3
ID_WIDTH = 40  # A longer id pushes its own line out, and no other.
SHORTEST_CUT = 24
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def as_json(result: Any) -> None:
    print(json.dumps(result, indent=2))


def lines(texts: Iterable[str]) -> None:
    for text in texts:
        _line(text)


def topics(described: Sequence[Result]) -> None:
    _line("topic  share stability  label, words (+) and the words that it shuns (-)")
    for topic in described:
        mark = "  (trivial)" if topic.get("trivial") else ""
        _line(_heading(topic, len(described)) + mark)
        _line(f"{'':>22}  + {_words(topic, 'words')}")
        _line(f"{'':>22}  - {_words(topic, 'negative')}")
        for language, words in topic.get("languages", {}).items():
            _line(f"{language:>22}    {' '.join(words)}")


def groups(described: Sequence[Result]) -> None:
    _line("topic  share stability  label")
    count = sum(len(group["members"]) for group in described)
    for group in described:
        share = percent(group["share"], len(described))
        _line("")
        _line(f"{'':>5} {share:>6} {'':>9}  Group {group['id']}: {group['label']}")
        lines(_heading(topic, count) for topic in group["members"])


def _heading(topic: Result, among: int) -> str:
    stability = "" if topic["stability"] is None else f"{topic['stability']:.2f}"
    return f"{topic['id']:>5} {percent(topic['share'], among):>6} {stability:>9}  {_title(topic)}"


def _title(topic: Result) -> str:
    return f"{topic['name']} ({topic['label']})" if "name" in topic else str(topic["label"])


def profiles(described: Sequence[Result], known: Sequence[Result]) -> None:
    for profile in described:
        _line(f"{profile['value']} ({profile['documents']:,} documents)")
        _line(f"  + {_words(profile, 'words')}")
        _line(f"  - {_words(profile, 'negative')}")
        shares = profile["topics"]
        for k in sorted(range(len(shares)), key=lambda k: -shares[k])[:PROFILE_TOPICS]:
            topic, share = known[k], percent(shares[k], len(shares))
            name = f" ({topic['name']})" if "name" in topic else ""
            _line(f"  {share:>6} topic {topic['id']}{name}: {' '.join(topic['words'])}")


def hits(found: Sequence[Result]) -> None:
    """A line for each word, or each document and why it matched. A terminal cuts long ones."""
    names = [hit["id" if "id" in hit else "word"] for hit in found]
    width = min(max(map(len, names), default=0), ID_WIDTH)
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for name, hit in zip(names, found, strict=True):
        start = f"{hit['score']:6.3f}  {name:<{width}}  "
        why = _cut(_reasons(hit), room // 3)
        snippet = _cut(hit.get("snippet", ""), room - len(start) - len(why) - 4)
        _line(f"{start}{snippet}  [{why}]" if why else (start + snippet).rstrip())


def _reasons(hit: Result) -> str:
    topic = f"topic {hit['topic']}: {hit['label']}" if hit.get("label") else ""
    return "; ".join(filter(None, [" ".join(hit.get("words", ())), topic]))


def _cut(text: str, room: int) -> str:
    room = max(room, SHORTEST_CUT)
    return text if len(text) <= room else text[: room - 1] + "…"


def trends(found: Sequence[Result]) -> None:
    """A line for each topic, by verdict and then by the size of its change."""
    from dharm.analysis.trends.listing import verdict_in_words

    def rank(trend: Result) -> tuple[int, float]:
        change = (trend["observed"] if trend["verdict"] == "mix" else trend)["change"]
        return ("rising", "falling", "mix", "flat").index(trend["verdict"]), -abs(change)

    places = decimals(len(found)) + 1
    width = max(2 * places + 10, 16)  # of an interval
    _line(f"topic  verdict  before   after  change  {'95% interval':>{width}}  observed  label")
    for trend in sorted(found, key=rank):
        changes = (trend["change"], trend["low"], trend["high"], trend["observed"]["change"])
        change, low, high, observed = (f"{100 * one:+.{places}f}" for one in changes)
        before, after = (f"{trend[key]:.{places}%}" for key in ("before", "after"))
        verdict, title = verdict_in_words(trend["verdict"], "peak" in trend), _title(trend)
        if "peak" in trend:
            peak = next(point for point in trend["points"] if point["value"] == trend["peak"])
            title = f"in {peak['value']} (n={peak['documents']:,}): {title}"
        _line(
            f"{trend['id']:>5}  {verdict:<7} {before:>7} {after:>7} "
            f"{change:>7}  {f'{low} to {high}':>{width}}  {observed:>8}  {title}"
        )


def facts(result: Result, indent: str = "") -> None:
    """Nested facts as an outline. Curves and checksums are left to the JSON."""
    shown = {
        name: value
        for name, value in result.items()
        if value not in (None, [], (), {}) and name not in ("curve", "asked")
    }
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        if isinstance(value, dict):
            _line(f"{indent}{name}")
            facts(value, indent + "  ")
        else:
            _line(f"{indent}{name:<{width}}  {_value(value)}")


def _value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def _words(described: Result, key: str) -> str:
    weights = described.get("weights" if key == "words" else "negative_weights")
    if weights is None:
        return " ".join(described[key])
    return "  ".join(f"{w} {x:.3g}" for w, x in zip(described[key], weights, strict=True))


def _line(text: str) -> None:
    """Users' words stay text: no control character reaches the terminal."""
    encoding = sys.stdout.encoding or "utf-8"
    print(_CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding))
