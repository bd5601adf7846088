import dataclasses
import json
import xml.etree.ElementTree as ET
from collections import Counter

import numpy as np
import pytest

import dharm
from dharm.commands.opening import as_model
from dharm.report.contents import contents
from dharm.training import share_sums
from tests import planted
from tests.analysis import simulated

ROWS = simulated.history()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return planted.write(tmp_path_factory.mktemp("history") / "history.jsonl", ROWS)


@pytest.fixture(scope="module")
def stored(file):
    fields = {"category": "source", "tags": "authors", "time": "date"}
    return dharm.ingest(file, file.parent / "corpus", **fields).location


@pytest.fixture(scope="module")
def dated(stored, file):
    dharm.train(stored, file.parent / "model", topics=planted.TOPICS)
    return as_model(file.parent / "model")


def of_planted(model, *inputs, **options):
    return simulated.by_planted_topic(dharm.topics(model), dharm.trends(model, *inputs, **options))


def test_a_rise_is_rising_and_a_source_that_joins_is_mix(cli, dated, stored, file):
    status, out, err = cli("trends", file.parent / "model", stored, "--json")
    found = simulated.by_planted_topic(dharm.topics(dated), json.loads(out))
    assert (status, found[0]["verdict"], found[5]["verdict"]) == (0, "rising", "mix")
    assert "with the mix of source held fixed" in err
    assert 0 < found[0]["low"] < found[0]["change"] < found[0]["high"]
    months = Counter(row["date"][:7] for row in ROWS)
    assert {point["value"]: point["documents"] for point in found[0]["points"]} == months
    assert of_planted(dated, stored, adjust="none")[5]["verdict"] == "rising"
    lines = cli("trends", file.parent / "model").out.splitlines()
    assert lines[1].split()[:2] == [str(found[0]["id"]), "rising"]


def test_the_report_and_the_model_alone_give_the_answers_of_the_corpus(dated, stored):
    found, line = dharm.trends(dated, stored), contents(dated)["timeline"]
    assert dharm.trends(dated) == found
    for k, trend in enumerate(found):
        verdicts = [verdict for verdict in ("rising", "falling", "mix") if k in line[verdict]]
        assert (verdicts or ["flat"]) == [trend["verdict"]]
        figures = [trend[key] for key in ("before", "after", "low", "high")]
        assert line["changes"][k][:4] == pytest.approx(figures, abs=1e-6)
        for key, curves in line["curves"].items():
            assert curves[k] == pytest.approx([1e5 * p[key] for p in trend["points"]], abs=0.51)


def test_a_model_without_sums_has_its_shares_but_no_verdict_that_it_cannot_check(dated):
    earlier = dataclasses.replace(dated, share_sums=None)
    line, exact = contents(earlier)["timeline"], contents(dated)["timeline"]
    assert (line["lacking"], line["rising"], line["mix"]) == (["source"], [], [])
    np.testing.assert_allclose(line["curves"]["share"], exact["curves"]["observed"], atol=3000)
    with pytest.raises(dharm.InputError, match="give the documents"):
        dharm.trends(earlier)


def test_where_selects_documents_and_period_bins_them(dated, stored):
    where = ["source!=wire", "date>=2024-04"]
    shares = dharm.transform(dated, stored, kind="shares")[:, 0]
    last = [row["source"] != "wire" and row["date"] >= "2024-10" for row in ROWS]
    points = dharm.trends(dated, stored, where=where, period="quarter")[0]["points"]
    assert [point["value"] for point in points] == ["2024-Q2", "2024-Q3", "2024-Q4"]
    assert points[-1]["documents"] == sum(last)
    assert points[-1]["observed"] == pytest.approx(shares[last].mean())


def test_by_a_field_without_order_a_value_is_set_against_all_other_documents(dated, stored):
    found = of_planted(dated, stored, by="source", adjust="date")
    assert (found[5]["verdict"], found[5]["peak"]) == ("rising", "wire")
    trend = of_planted(dated, stored, by="authors", adjust="none")[2]
    shares = dharm.transform(dated, stored, kind="shares")[:, trend["id"]]
    has = np.array([trend["peak"] in row["authors"] for row in ROWS])
    assert trend["peak"].startswith("Author 2")
    assert [trend["before"], trend["after"]] == pytest.approx(
        [shares[~has].mean(), shares[has].mean()]
    )


def test_raw_files_may_have_fields_that_the_model_lacks(model, file, tmp_path):
    blank = planted.write(tmp_path / "blank.jsonl", [ROWS[0] | {"id": "x", "text": "unheard"}])
    found = of_planted(model, [file, blank], time="date", category="source")
    assert (found[0]["verdict"], found[5]["verdict"]) == ("rising", "mix")
    assert sum(point["documents"] for point in found[0]["points"]) == len(ROWS)


def test_a_time_that_is_named_takes_the_place_of_the_models(dated, tmp_path):
    rows = [row | {"Closed on": f"{2030 + k % 2}-06-01"} for k, row in enumerate(ROWS[:60])]
    found = dharm.trends(dated, planted.write(tmp_path / "closed.jsonl", rows), time="Closed on")
    assert [point["value"][:4] for point in found[0]["points"]] == ["2030", "2031"]
    with pytest.raises(dharm.InputError, match="give the documents"):
        dharm.trends(dated, time="Closed on")


def test_many_small_groups_are_all_listed_and_none_stands_out(cli, model, tmp_path):
    rows = [row | {"team": f"Team {k % 150}"} for k, row in enumerate(ROWS[:300])]
    given = "trends", model, planted.write(tmp_path / "teams.jsonl", rows)
    given += "--category", "team", "--by", "team"
    assert len(json.loads(cli(*given, "--json").out)[0]["points"]) == 150
    lines = cli(*given).out.splitlines()[1:]
    assert {line.split()[1] for line in lines} == {"unclear"} and "(n=2): " in lines[0]


def test_the_rarest_strata_are_pooled_where_there_are_too_many(dated, stored, monkeypatch):
    full = of_planted(dated, stored, adjust="authors")  # A topic's authors are its own.
    monkeypatch.setattr(share_sums, "MOST_ENTRIES", 0)
    monkeypatch.setattr(share_sums, "LEAST_STRATA", 1)
    pooled = of_planted(dated, stored, adjust="authors", period="month")
    assert full[0]["verdict"] == "mix"
    assert abs(full[0]["change"]) < pooled[0]["change"] / 5


def test_an_edit_keeps_the_sums_true(dated, stored):
    merged = dharm.edit(dated, merge=[1, 4], hide=2)
    for kept, exact in zip(dharm.trends(merged), dharm.trends(merged, stored), strict=True):
        assert (kept["id"], kept["change"]) == (
            exact["id"],
            pytest.approx(exact["change"], abs=1e-6),
        )
        assert kept["low"] <= exact["low"] + 1e-6
    split = dharm.edit(merged, stored, split=0)
    assert dharm.trends(split) == dharm.trends(split, stored)


@pytest.mark.parametrize("by", ["date", "source"])
def test_the_plot_has_each_topic_and_its_verdict(dated, stored, tmp_path, by):
    import matplotlib

    named, plot = dataclasses.replace(dated, names={0: r"$\bad{ <b>$"}), tmp_path / "trends.svg"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        found = dharm.trends(named, stored, by=by, plot=plot)
    text = "".join(ET.parse(plot).getroot().itertext())
    assert named.names[0] in text and all(trend["label"] in text for trend in found[1:])
    assert ("mix: " if by == "date" else "higher in wire: ") in text
    with pytest.raises(dharm.InputError, match="--overwrite"):
        dharm.trends(named, plot=plot)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "sorce"], "did you mean 'source'"),
        (["--adjust", "date"], "cannot be held fixed"),
        (["--where", "source=wirre"], "did you mean 'wire'"),
        (["--where", "date>=2030"], "no documents that meet --where"),
        (["--period", "year"], "try a shorter --period"),
        (["--period", "often"], "--period must be"),
        (["--category", "label"], "is a corpus"),
        (["--plot", "trends.gif"], "must end in"),
    ],
)
def test_a_wrong_option_is_refused(cli, dated, stored, file, options, message):
    status, out, err = cli("trends", file.parent / "model", stored, *options)
    assert (status, out) == (2, "")
    assert message in err


def test_documents_without_a_time_are_refused(model, corpus):
    with pytest.raises(dharm.InputError, match="have no time; name its column with --time"):
        dharm.trends(model, corpus)


def test_a_category_that_changes_with_the_time_is_warned_of(cli, rich_model, rich_corpus):
    status, out, err = cli("trends", rich_model, rich_corpus, "--json")
    assert (status, {trend["verdict"] for trend in json.loads(out)}) == (0, {"mix"})
    assert "--adjust none" in err
