import dataclasses
import itertools
import re
from pathlib import Path

import pyarrow as pa
import pytest

import dharm
from dharm.analysis.topics import attributes, words
from dharm.commands.opening import as_model
from dharm.report.document import page
from tests import multilingual, planted
from tests.report import chromium, generated

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect
pytestmark = pytest.mark.skipif(not chromium.executable(), reason="no Chromium is on PATH")

HOSTILE = (
    """</script><script>alert(1)</script><!--<script><img src=x onerror=alert(2)>"'&amp;%zz+"""
)
LABEL_BOXES = """[...document.querySelectorAll("#map .label")].flatMap((label, k) =>
  [...label.children].map((line) => {
    const { x, y, width, height } = line.getBBox(), size = line.getAttribute("font-size");
    return [k, x, x + width, y + height / 2 - size / 2, y + height / 2 + size / 2];
  }))"""
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a model's page. The test fails if the page logs, throws or requests anything."""
    opened = []

    def open_page(model, fragment="", title=None, viewport=chromium.LAPTOP, **options):
        file = tmp_path / f"{len(opened)}.html"
        file.write_text(page(as_model(model), title), encoding="utf-8")
        tab = browser.new_page(viewport=viewport, **options)
        opened.append((tab, chromium.watch(tab, file.as_uri())))
        tab.goto(file.as_uri() + fragment)
        return tab

    yield open_page
    for tab, troubles in opened:
        tab.close()
        assert not troubles


def sections(tab):
    return [link[1:] for link in tab.eval_on_selector_all("nav a", "all => all.map(a => a.hash)")]


def renamed(model, spell):
    """With `spell(term)` for each word and tag."""
    lexicons = tuple(
        x if x.unit else dataclasses.replace(x, terms=pa.array(map(spell, x.terms.to_pylist())))
        for x in model.features.lexicons
    )
    return dataclasses.replace(
        model, features=dataclasses.replace(model.features, lexicons=lexicons)
    )


def test_exploring_by_mouse(visit, rich_model):
    tab, listed = visit(rich_model), dharm.topics(rich_model, words=12)
    assert sections(tab) == [
        "overview",
        "explore",
        "tree",
        "search",
        "time",
        "attributes",
        "topics",
        "training",
    ]
    for topic in listed[2:4]:
        tab.click(f'#map a[href="#topic-{topic["id"]}"]')
        expect(tab.locator("#words a")).to_have_text(topic["words"])
        expect(tab.locator("#negative a")).to_have_text(topic["negative"][:5])
    word = listed[3]["words"][0]
    label = planted.topic_of(word)
    expect(tab.locator(".examples li").first).to_contain_text("zz")
    expect(tab.locator("#topic-more .card", has_text="by label")).to_contain_text(f"Label {label}")
    tab.locator("#topic-more .plot").hover(position={"x": 1, "y": 30})
    expect(tab.locator("#topic-more output")).to_contain_text("2000: ")

    tab.click("#words a")
    expect(tab.locator("#query")).to_have_value(word)
    expect(tab.locator("#found a").first).to_have_attribute("href", "#topic-3")
    tab.go_back()
    tab.go_back()
    expect(tab.locator("#words a")).to_have_text(listed[2]["words"])

    tab.get_by_label("Filter by authors").fill(f"author {label}")
    rows = tab.locator(".attribute", has_text="by authors").locator("tbody tr")
    expect(rows).to_have_count(3)
    for _ in range(2):  # The second time, the address does not change.
        rows.locator("a").first.click()
        expect(tab.locator("#topic-title")).to_be_in_viewport()
        expect(tab.locator("#words a")).to_have_text(listed[3]["words"])
    tab.get_by_role("button", name="Largest").click()
    expect(tab.locator(".multiples figure")).to_have_count(planted.TOPICS)


def test_the_tree_and_the_links_of_a_model_with_gaps_in_its_ids(visit, rich_model):
    edited = dharm.edit(rich_model, merge=[1, 4], hide=0)
    tab, last = visit(edited, "#topic-5"), dharm.topics(edited, words=12)[-1]
    expect(tab.locator("#words a")).to_have_text(last["words"])
    expect(tab.locator("#topic-title")).to_have_text(last["label"])
    expect(tab.locator("#topic")).to_contain_text("Stability")
    label = f"Label {planted.topic_of(last['words'][0])}"
    expect(
        tab.locator("#topic-more .card", has_text="by label").locator("li").first
    ).to_contain_text(label)
    expect(tab.locator("#previous")).to_have_attribute("href", "#topic-3")
    expect(tab.locator("#next")).to_have_attribute("href", "#topic-1")
    assert sorted(tab.locator("#tree .badge").all_inner_texts()) == ["1", "2", "3", "5"]
    tab.click('#tree a[href="#topic-2"]')
    expect(tab.locator("#topic .eyebrow")).to_contain_text("Topic 2")


def test_links_and_the_keyboard(visit, model):
    tab = visit(model, "#topic-4")
    assert sections(tab) == ["overview", "explore", "tree", "search", "topics", "training"]
    expect(tab.locator("#topic .eyebrow")).to_contain_text("Topic 4 ")
    expect(tab.locator("#topic-title")).to_be_in_viewport()
    for key, topic in [("Tab", 4), ("Enter", 3), ("Enter", 2)]:
        tab.keyboard.press(key)
        expect(tab.locator("#topic .eyebrow")).to_contain_text(f"Topic {topic} ")
    tab.keyboard.press("Shift+Tab")
    reached = set()
    for key in ("ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"):
        tab.keyboard.press(key)
        link = tab.locator("#map a:focus").get_attribute("href")
        expect(tab.locator("#topic .eyebrow")).to_contain_text(f"Topic {link[7:]} ")
        reached.add(link)
    assert len(reached) > 1
    tab.keyboard.press("/")
    tab.keyboard.type("ZZAB")
    expect(tab.locator("#found td").first).to_have_text("zzab")
    for fragment in ("#topic-99", "#topic-length", "#word=%E0%A4%A", "#"):
        tab.evaluate("hash => location.hash = hash", fragment)
        expect(tab.locator("#words a")).to_have_count(12)


def test_search_in_any_script(visit):
    terms = ["世界", "界杯", "שלום", "سلام", "café", "strasse", "comput", "neural_network", "art"]
    spellings = dict(zip(map(generated.spelt, range(9)), terms, strict=True))
    model = renamed(generated.model(2, 9), lambda term: spellings.get(term, term))
    tab = visit(dataclasses.replace(model, names={1: "Sport"}))
    found = {"世界杯": terms[:2], "שלו": ["שלום"], "سلام": ["سلام"], "CAFE": ["café"]}
    found |= {"Straße": ["strasse"], "computing": ["comput"], "neural net": ["neural_network"]}
    for query, expected in (found | {"party": []}).items():
        tab.fill("#query", query)
        assert tab.locator("#found td:first-child").all_inner_texts() == expected
    expect(tab.locator("#found-count")).to_contain_text("No such word")
    tab.fill("#query", "spor")
    expect(tab.locator("#found a")).to_have_attribute("href", "#topic-1")


def test_punctuation_loses_no_match_and_names_are_found(visit):
    terms = ["gpt-4", "fine", "tuning", "c++", "c", "agents", "fine-grained"]
    spellings = dict(zip(map(generated.spelt, range(7)), terms, strict=True))
    names = {"cs.CL": 10, "Seán O’Brien": 20, "Ada Lovelace": 5999}
    spellings |= {f"A. {generated.spelt(k).title()}": name for name, k in names.items()}
    tab = visit(renamed(generated.model(2, 9, 6000), lambda term: spellings.get(term, term)))
    found = {"GPT4": "gpt-4", "gpt 4?": "gpt-4", "“agents”,": "agents", "c++": "c++", "(c)": "c"}
    found |= {"fine-tuning": "tuning", "cs.CL": "cs.CL", "cs cl": "cs.CL"}
    found |= {"sean o'brien": "Seán O’Brien", "Lovelace, Ada": "Ada Lovelace"}
    for query, first in found.items():
        tab.fill("#query", query)
        assert tab.locator("#found td").first.inner_text() == first, query
        assert tab.locator("#found tbody tr").first.locator("a").count() > 0


def test_the_address_keeps_every_choice(visit):
    model = generated.model(4, 40)
    tab = visit(model)
    tab.fill("#query", "a&b=c ba")
    tab.get_by_label("Filter by authors").fill("A. Be")
    tab.get_by_role("button", name="Largest").click()
    tab.click('#topics a[href="#topic-2"]')
    linked = visit(model, "#" + tab.url.partition("#")[2])
    expect(linked.locator("#topic .eyebrow")).to_contain_text("Topic 2 ")
    expect(linked.locator("#topic-title")).to_be_in_viewport()
    tab.click("#words a")
    expect(tab.locator("#query")).not_to_have_value("a&b=c ba")
    tab.go_back()
    for one in (tab, linked):
        expect(one.locator("#query")).to_have_value("a&b=c ba")
        expect(one.get_by_label("Filter by authors")).to_have_value("A. Be")
        expect(one.locator("#attributes td").first).to_contain_text("A. Be")
        expect(one.locator("[aria-pressed=true]")).to_have_text("Largest")
    tab.evaluate("location.hash = 'overview'")
    expect(tab.locator("#query")).to_have_value("")


def test_thin_periods_stand_apart_and_gaps_stay_gaps(visit):
    model = generated.model(3, 40, days=10)
    days = model.occurrence.data[-30:].reshape(10, 3)
    days[4], days[9] = 0, days[9] / 10_000
    tab = visit(model, "#topic-0")
    chart = tab.locator("#topic-more .chart")
    drawn = [chart.locator(f".{kind}").count() for kind in ("band", "hollow", "column", "thin")]
    assert drawn == [2, 1, 9, 1]
    first, second = (band.bounding_box() for band in chart.locator(".band").all())
    assert second["x"] - first["x"] - first["width"] == pytest.approx(first["width"] * 2 / 3, abs=2)
    chart.focus()
    tab.keyboard.press("ArrowRight")
    said = r"10 Jan 2020: .+% \(.+% to .+%\)\s10 documents \(partial or thin\)"
    expect(chart.locator("output")).to_have_text(re.compile(said))


def test_each_verdict_is_shown_and_none_that_a_model_cannot_check(visit, rich_model):
    tab, trend = visit(rich_model, "#topic-0"), dharm.trends(rich_model)[0]
    before, after = (f"{trend['observed'][key]:.0%}" for key in ("before", "after"))
    shown = tab.locator("#topic-more .verdict")
    expect(shown).to_have_attribute("data-verdict", "mix")
    assert max(before, after, key=lambda share: int(share[:-1])) in shown.inner_text()
    tab = visit(dataclasses.replace(as_model(rich_model), share_sums=None))
    assert tab.locator(".verdict").count() == 0
    assert "dharm trends MODEL CORPUS" in tab.text_content("#time")


def test_right_to_left_words_are_listed_from_the_right(visit):
    tab = visit(renamed(generated.model(2, 20), lambda term: "של" + term))
    lefts = [word.bounding_box()["x"] for word in tab.locator("#topic-title bdi bdi").all()[:2]]
    assert lefts[0] > lefts[1]


def test_hostile_text_stays_text(visit):
    model = renamed(generated.model(3, 40), lambda term: HOSTILE + term)
    text, authors, date = model.layout.blocks
    blocks = (text, dataclasses.replace(authors, name=HOSTILE), date)
    model = dataclasses.replace(
        model,
        layout=dataclasses.replace(model.layout, blocks=blocks),
        names={1: HOSTILE},
        examples=[[{"id": HOSTILE, "snippet": HOSTILE, "score": 1}]] * 3,
        record=model.record | {"changes": generated.changes([HOSTILE])},
    )
    tab = visit(model, "#topic-1", HOSTILE, chromium.PHONE)
    assert tab.title() == HOSTILE
    tab.click("#words a")
    expect(tab.locator("#query")).to_have_value(tab.text_content("#words a"))
    places = ["h1", "#topic-title", "#words", ".examples p[dir]", ".examples .small", "#changes"]
    for place in [*places, "#found td", "#attributes h2", "#attributes td", "#topics"]:
        assert HOSTILE in tab.text_content(place), place
    assert (tab.locator("script").count(), tab.locator("img").count()) == (2, 0)
    assert tab.evaluate(OVERFLOW) == 0

    plain = visit(model, title=HOSTILE, java_script_enabled=False)
    expect(plain.locator("noscript tbody tr")).to_have_count(3)
    assert HOSTILE in plain.text_content("noscript b")
    assert plain.locator("img").count() == 0


def test_changes_since_the_last_version(visit, model):
    trained = as_model(model)
    record = trained.record | {"changes": generated.changes()}
    tab = visit(dataclasses.replace(trained, version=8, record=record, names={1: "Rockets"}))
    text = tab.text_content("#changes")
    said = ["since version 7", "adds 1,200 documents and removes 30", "Rockets2.0% → 25%"]
    said += ["30% → 0%", "In place of orbit", "999orbit", "45% kept", "140 new words"]
    assert [phrase for phrase in said if phrase not in text] == []
    assert tab.locator('a[href="#topic-999"]').count() == 0
    tab.click("#changes a")
    expect(tab.locator("#topic-title")).to_have_text("Rockets")

    calm = {
        key: [] if isinstance(value, list) else value for key, value in record["changes"].items()
    }
    calm["new_words"] = calm["retired_words"] = {"count": 0, "words": []}
    tab = visit(dataclasses.replace(trained, record=record | {"changes": calm}))
    assert "much as they were" in tab.text_content("#changes")


@pytest.mark.parametrize("viewport", [chromium.LAPTOP, chromium.PHONE], ids=["laptop", "phone"])
def test_many_topics(visit, viewport, monkeypatch):
    monkeypatch.setattr(words, "SEARCHED_WORDS", 100)
    monkeypatch.setattr(attributes, "LISTED_VALUES", 20)
    tab = visit(renamed(generated.model(120, 3000), lambda term: 2 * term), viewport=viewport)
    assert tab.evaluate(OVERFLOW) == 0
    assert "of the model’s 3,000 words" in tab.text_content("#search")
    assert "commonest 20 of 50" in tab.text_content("#attributes")
    boxes = tab.evaluate(LABEL_BOXES)
    for a, b in itertools.combinations(boxes, 2):
        assert a[0] == b[0] or a[2] <= b[1] or b[2] <= a[1] or a[4] <= b[3] or b[4] <= a[3]
    assert len(boxes) > 10
    tab.click("#zoom-in")
    assert len(tab.evaluate(LABEL_BOXES)) > len(boxes)
    tab.click('#map a[href="#topic-77"]')
    expect(tab.locator("#topic .eyebrow")).to_contain_text("Topic 77 ")
    expect(tab.locator("#words")).to_be_in_viewport()

    rows = tab.locator("#topics tbody tr:visible")
    assert rows.count() == 15
    tab.emulate_media(media="print")
    assert rows.count() == 120
    tab.emulate_media(media="screen")
    tab.get_by_role("button", name="Show all 120").click()
    assert rows.count() == 120


@pytest.mark.parametrize(
    "options",
    [
        {"topics": 1, "time": "date", "category": "label"},
        {"topics": 2, "epochs": 0, "holdout": 0},
        {"topics": 3, "readout": "weights", "category": "label"},
        {"topics": 3, "text": ["text", "title"], "apart": True},
        {"topics": 3, "tags": "authors"},
    ],
    ids=["one topic", "untrained", "raw weights", "apart", "tags only"],
)
def test_unusual_models(visit, options, tmp_path):
    rows = [row | {"title": row["text"][:30]} for row in planted.records(200)]
    if "tags" in options:
        rows = [{"authors": row["authors"]} for row in rows]
    model = dharm.train(planted.write(tmp_path / "in.jsonl", rows), **options)
    tab, (topic, *_) = visit(model, "#topic-0"), dharm.topics(model, words=1000, weights=True)
    shown = tab.locator("#words a").all_inner_texts()
    assert shown == topic["words"][:12]
    assert tab.locator("#map circle").count() == options["topics"]
    assert ("training" in sections(tab)) == ("epochs" not in options)
    assert tab.text_content("#search h2").split()[2] == ("tag" if "tags" in options else "word")
    tab.click("#words a")
    expect(tab.locator("#found td").first).to_contain_text(shown[0].split(":")[-1])
    assert not {"NaN", "undefined", "null", "false"} & set(tab.inner_text("main").split())


def test_a_topic_is_shown_in_each_language(visit):
    frame = multilingual.sentences(german=120, english=80, russian=60)
    model = dharm.train(frame, vectors="emb", topics=2)
    tab, topic = visit(model, "#topic-1", viewport=chromium.PHONE), dharm.topics(model, words=8)[1]
    expect(tab.locator("#topic-title")).to_have_text(topic["label"])
    expect(tab.locator("#languages .clip")).to_have_text(["german", "english", "russian"])
    lists = [", ".join(words) for words in topic["languages"].values()]
    expect(tab.locator("#languages li > :last-child")).to_have_text(lists)
    assert tab.evaluate(OVERFLOW) <= 0


def test_a_model_stored_by_an_earlier_release(visit):
    tab = visit(Path(__file__).parents[1] / "fixtures/model-v1")
    assert tab.locator("#words a").count() > 0
    assert tab.locator(".examples").count() == 0


def test_a_crowded_page_builds_its_long_lists_on_demand(visit):
    tab = visit(generated.model(520, 1000))
    assert tab.locator("#map .label").count() > 30
    rows, more = tab.locator("#topics tbody tr:visible"), tab.locator("#topics .more")
    for shown in (15, 500):
        expect(rows).to_have_count(shown)
        more.click()
    expect(rows).to_have_count(520)
    expect(more).to_have_count(0)
    branch = tab.locator("#tree details details").first
    assert not branch.locator("li").count()
    branch.locator("summary").click()
    expect(branch.locator("li").first).to_be_visible()


def test_small_shares_have_more_digits_where_topics_are_thousands(visit):
    model = generated.model(2000, 1000)
    tab = visit(model, f"#topic-{model.shares.argmin()}")
    expect(tab.locator("#topic .eyebrow")).to_contain_text(f" {model.shares.min():.3%} ")
