import dataclasses
import json
import math
from html.parser import HTMLParser

import fsspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dharm
from dharm.commands.report import report
from dharm.errors import InputError
from dharm.report.document import page
from tests import planted
from tests.report import generated

PIECES = ["<script>", "</script>", "</title>", "</noscript>", "<!--", "-->", "$script", *"\"'&\\a"]


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, data):
        if self.tags:
            tag, attributes = self.tags[-1]
            self.texts.setdefault(dict(attributes).get("id", tag), data)


def test_the_command_writes_one_file_and_replaces_it_only_when_asked(cli, model, tmp_path):
    output = tmp_path / "new" / "report.html"
    assert cli("report", model, "-o", output, "--title", "First")[:2] == (0, "")
    refused = cli("report", model, "-o", output)
    assert refused.status == 2 and "--overwrite" in refused.err
    assert "<title>First</title>" in output.read_text(encoding="utf-8")
    assert cli("report", model, "-o", output, "--overwrite").status == 0
    assert "<title>What 1,500 documents are about</title>" in output.read_text(encoding="utf-8")
    assert list(output.parent.iterdir()) == [output]


def test_a_wrong_output_or_model_writes_nothing(model, tmp_path):
    with pytest.raises(InputError, match=r"must end in one of \.html"):
        report(model, tmp_path / "report.pdf")
    with pytest.raises(InputError, match="missing"):
        report(tmp_path / "missing", tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_a_fitted_estimator_is_reported_to_a_url(tmp_path):
    fitted = dharm.Harmonium(n_components=3).fit(planted.counts(200)[0])
    url = f"memory://{tmp_path.name}/report.html"
    report(fitted, url)
    facts = json.loads(Parsed(fsspec.filesystem("memory").cat(url).decode()).texts["contents"])
    assert (facts["documents"], len(facts["topics"])) == (200, 3)


def test_the_same_model_gives_the_same_page():
    assert page(generated.model(14, 300)) == page(generated.model(14, 300))


@settings(max_examples=15)
@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_no_title_or_name_changes_the_markup(text):
    model = generated.model(1, 20)
    plain = Parsed(page(dataclasses.replace(model, names={0: "name"})))
    parsed = Parsed(page(dataclasses.replace(model, names={0: text}), text))
    assert parsed.tags == plain.tags
    assert (
        parsed.texts["title"] == json.loads(parsed.texts["contents"])["topics"][0]["name"] == text
    )


def test_values_that_utf8_or_json_cannot_hold_do_not_break_the_page():
    model = generated.model(1, 20)
    model.record["gain"] = math.nan
    parsed = Parsed(page(model, "caf\udce9").encode().decode())
    assert parsed.texts["title"] == "caf?"
    assert json.loads(parsed.texts["contents"])["training"]["gain"] is None
