"""Join a model's contents, the template, the styles and the scripts into one page.

Users' text reaches the page as JSON, from which the scripts make text nodes, or else through
`html.escape`. Behind that, the page's policy lets only these very scripts and styles run, and
forbids requests and the parsing of strings as markup.
"""

import base64
import hashlib
import html
import json
from importlib import resources
from string import Template
from typing import Any

from dharm.analysis.percent import percent
from dharm.model.trained import TopicModel
from dharm.report.contents import contents
from dharm.text.documents import encodable

STYLES = ("page.css", "figures.css", "explorer.css", "print.css")
# They share one scope, and each uses only those before it.
SCRIPTS = (
    "elements.js",
    "address.js",
    "matching.js",
    "charts.js",
    "trends.js",
    "map.js",
    "topic.js",
    "search.js",
    "overview.js",
    "changes.js",
    "sections.js",
    "main.js",
)


def page(model: TopicModel, title: str | None = None) -> str:
    """The report's HTML. The same model and title give the same page."""
    facts = contents(model)
    style, script = _assets(*STYLES), _assets(*SCRIPTS)
    text = Template(_assets("page.html")).substitute(
        policy=_policy(style, script),
        title=html.escape(title or _title(facts["documents"])),
        noun=facts["noun"],
        plain_topics="\n".join(_plain_row(topic, model.topics) for topic in facts["topics"]),
        style=style,
        contents=_inert_json(facts),
        script=script,
    )
    return encodable(text)


def _assets(*names: str) -> str:
    folder = resources.files(__package__) / "assets"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    return (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _title(documents: int) -> str:
    return f"What {documents:,} documents are about" if documents > 1 else "Topics"


def _plain_row(topic: dict[str, Any], among: int) -> str:
    """For mail programs and previews that run no scripts."""
    words = ", ".join(f"<bdi>{html.escape(word)}</bdi>" for word, _ in topic["words"])
    name = f"<b><bdi>{html.escape(topic['name'])}</bdi></b> " if topic["name"] else ""
    share = percent(topic["share"], among)
    return f"<tr><td>{topic['id']}</td><td>{name}{words}</td><td>{share}</td></tr>"


def _inert_json(facts: dict[str, Any]) -> str:
    """Without a `<`, no text can end the script element or open a comment in it."""
    text = json.dumps(facts, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")
