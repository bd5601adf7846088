"""A model's topics as an HTML table, for a notebook."""

from html import escape

from dharm.analysis.topics.description import Topic, describe_topics
from dharm.model.trained import TopicModel

WORDS = 10


def topic_table(model: TopicModel) -> str:
    """A row for each topic: its id, any name, its share and its best words."""
    heads = ["Topic", *(["Name"] if model.names else []), "Share", "Words"]
    rows = [_row("td", _cells(topic, bool(model.names))) for topic in describe_topics(model, WORDS)]
    return (
        # These classes keep MathJax from reading the text between two dollar signs as a formula.
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>Harmonium: {len(rows):,} topics, {len(model.words):,} words</caption>"
        f"<thead>{_row('th', heads)}</thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _cells(topic: Topic, named: bool) -> list[str]:
    name = [topic.get("name", "")] if named else []
    return [str(topic["id"]), *name, f"{topic['share']:.1%}", ", ".join(topic["words"])]


def _row(tag: str, cells: list[str]) -> str:
    inner = "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"
