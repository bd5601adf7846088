"""A model's topics as an HTML table, for a notebook."""

from html import escape

from dharm.analysis.percent import percent
from dharm.analysis.topics.description import Topic, describe_topics
from dharm.model.trained import TopicModel

WORDS = 10
MOST_ROWS = 500  # A notebook keeps its output, and grows slow with megabytes of it.


def topic_table(model: TopicModel) -> str:
    """A row for each topic: its id, any name, its share and its best words."""
    heads = ["Topic", *(["Name"] if model.names else []), "Share", "Words"]
    rows = [_row("td", _cells(topic, model)) for topic in describe_topics(model, WORDS)[:MOST_ROWS]]
    cut = f"; these are the first {len(rows):,} topics" if len(rows) < model.topics else ""
    return (
        # These classes keep MathJax from reading the text between two dollar signs as a formula.
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>Harmonium: {model.topics:,} topics, {len(model.words):,} words{cut}</caption>"
        f"<thead>{_row('th', heads)}</thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _cells(topic: Topic, model: TopicModel) -> list[str]:
    name = [topic.get("name", "")] if model.names else []
    share = percent(topic["share"], model.topics)
    return [str(topic["id"]), *name, share, ", ".join(topic["words"])]


def _row(tag: str, cells: list[str]) -> str:
    inner = "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"
