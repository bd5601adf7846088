"""The second edition of the word rules, which a new corpus gets."""

import sys
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dharm.text.learning import fitted, needs_sample, new_tokeniser
from dharm.text.settings import WordSettings
from dharm.text.tokeniser import Tokeniser
from dharm.text.vocabulary import Vocabulary
from dharm.text.words import WordRules
from tests.text.test_tokeniser import assert_agrees, compiled, rows

ENGLISH = new_tokeniser(WordSettings(), [], fixed_vocabulary=False)
LETTERS = "a e U s d x gpt cov pre AI dell der und 3 19 4b th com io www https é İ Σ ß 猫 가 ４ ｅ"
MARKS = "- - - . . ' ’ , + ++ # & @ < > : / :// ( ) ? ! ; \" \\ _ \0 \u2011 \u00ad \u0301 ² 's"
PARTS = [*LETTERS.split(), *MARKS.split(), *"      \n"]


def learnt(texts, **options):
    tokeniser = new_tokeniser(WordSettings(**options), [], False, texts)
    return fitted(tokeniser, texts) if needs_sample(tokeniser) else tokeniser


def words(texts, **options):
    tokeniser = learnt(texts, **options)
    assert_agrees(tokeniser, texts)
    return [" ".join(tokeniser.split(text)) for text in texts]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("AI in the EU: 5G, 3D, 3DGS (C++11, C#)", "ai eu 5g 3d 3dgs c++ c#"),
        ("EU AI Act", "eu ai act"),
        ("GPT-4's GPT‑4 GPT-3.5-based BRCA1/p53, CO₂", "gpt-4 gpt-4 gpt-3.5 based brca1 p53 co2"),
        ("SARS-CoV-2, post-COVID-19, F-16, text-to-3D", "sars-cov-2 post covid-19 f-16 text 3d"),
        ("R&D, S&P, e-mail, U.S. and U.S, PM2.5", "r&d s&p e-mail u.s. u.s. pm2.5"),
        ("2024 3.14 1,000 21st 1990s 5pm n-1 x² e.g. et al.", ""),
        ("open-source ended.Next", "open source ended"),
        ("<p class='a'>caf&eacute;<br>don&#39;t&nbsp;miss</p><p>H<sub>2</sub>O", "café miss h2o"),
        ("<style>p {color: red}</style><!-- note --><script>var x</script>seen", "seen"),
        (
            "&lt;b&gt;feed&lt;/b&gt; &amp;quot;twice&amp;quot; [quote=ann]said[/quote]",
            "feed twice said",
        ),
        ("begin otter\nM" + "<AB86+" * 10 + "\nkiln", "begin otter kiln"),
        ("List<String> when x<y holds", "list string holds"),
        ("see https://t.co/xK9?a=b, www.otter.net/kiln (otter.com) bit.ly/abc", ""),
        ('see www._otter.net? "Why C++?" (U.S.!) vb.net: F#;', "c++ u.s. vb net f#"),
        ("RT @river_watch: #Flood mail ann.lee@otter.org", "flood mail"),
        ("[menu](http://otter.example/cod) ASP.NET pass@10", "menu asp net pass"),
        ("看http://otter.example/cod北京", "看 北京"),
        (
            r"rose.\nWages\nfell\tTaxes caf\u00e9 input\output",
            "rose wages fell taxes café input output",
        ),
        (
            r"\emph{sparse} $\nabla\theta \times n\log n$ \cite{lee20} Schr\"odinger",
            "sparse schrödinger",
        ),
        (r"Poincar{\'e} said \"apple\" and don\'t", "poincaré said apple"),
    ],
)
def test_words(text, terms):
    assert ENGLISH.split(text) == terms.split()
    assert_agrees(ENGLISH, [text])


def test_the_options_for_length_and_numbers():
    text = "R and AI on 5G in 2024, GPT-4"
    assert words([text], min_length=1) == ["r ai 5g gpt-4"]
    assert words([text], min_length=3) == ["gpt-4"]
    assert words([text], digits=True) == ["ai 5g 2024 gpt-4"]


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(PARTS), max_size=14).map("".join), max_size=8),
    st.integers(1, 3),
    st.booleans(),
    st.sampled_from([(), ((("gpt", "cov"), ("ai", "gpt"), ("a", "e")),)]),
    st.sampled_from([("italian",), ("turkish",)]),
)
def test_fast_counts_agree_with_the_plain_rules(texts, min_length, digits, phrases, languages):
    options = {"digits": digits, "phrases": phrases, "languages": languages}
    foreign = (("german", "der und"),)
    assert_agrees(
        Tokeniser(("s",), min_length, rules=2, foreign_stop_words=foreign, **options), texts
    )


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PARTS), max_size=30).map("".join), st.sampled_from([1, 2]))
def test_the_rules_never_look_across_a_space(text, edition):
    """A piece of ASCII is matched by another library than a text with any other character."""
    split = WordRules(edition).split
    assert split(f"{text} é") == [word for piece in f"{text} é".split(" ") for word in split(piece)]


PAGES = {
    "<!DOCTYPE html><title>Otter</title><p title='a>b' id=\"c>d\">caf&eacute;&nbsp kiln</P>": (
        "otter café kiln"
    ),
    "<style>p {color: red}</style>fig<!-- <p>note</p> -->plum<SCRIPT>if (a<b) run</script >": (
        "fig plum"
    ),
    "<p>H<sub>2</sub>O<br/>wa<B class=x>ter</B> fig < plum <3 <<b>div>kiln</b></p>": (
        "h2o water fig plum div kiln"
    ),
    "<p>kiln</p><script>never closed": "kiln",
    "<p>kiln</p><!-- never closed": "kiln",
    '<p>kiln</p><a href="never closed': "kiln",
    "ot<wbr>ter": "otter",
    "<p>ot<wbr/>ter ki<b></b>ln</p>": "otter kiln",
    "<td>otter</td><td>kiln</td>fig</div>plum": "otter kiln fig plum",
}


@pytest.mark.parametrize("padding", ["", "<br>" * 1000, " " * 30_000], ids=["", "tags", "length"])
@pytest.mark.parametrize("page", PAGES)
def test_a_page_has_the_same_words_at_any_size(page, padding):
    assert ENGLISH.split(padding + page) == PAGES[page].split()


@pytest.mark.parametrize("escape", ["\x1b", r"\033", r"\x1b", r"\u001b", "^[", "#033", "␛"])
def test_a_terminals_codes_are_no_words(escape):
    text = "E[32mthe E[1;38;5;208motE[mE[Kter E(BE[0mkilnE[2;1HfigE[?25l E]0;title\aplum"
    assert ENGLISH.split(text.replace("E", escape)) == ["otter", "kiln", "fig", "plum"]


@pytest.mark.parametrize(
    "page",
    [
        "<div>" * 20_000 + "otter" + "</div>" * 20_000,
        "<b>" * 2000 + "otter</b>",
        "<p " + "".join(f"a{number}='1' " for number in range(20_000)) + ">otter",
    ],
    ids=["blocks", "bold", "attributes"],
)
def test_deep_nesting_and_many_attributes(page):
    assert ENGLISH.split(page) == ["otter"]


def test_turkish_has_two_letters_i_and_suffixes_after_an_apostrophe():
    texts = ["IŞIK İLAÇ IRMAK", "Işık ilaç ırmak", "İzmir'de İZMİR'İN AI COVID-19"]
    assert words(texts) == ["ışık ilaç ırmak", "ışık ilaç ırmak", "izmir izmir ai covid-19"]
    assert words(["ILIK IŞIK İÇİN", "India isn't"], language="en,tr") == ["ılık ışık", "india"]


def test_capitals_take_the_spelling_of_the_small_letters():
    german = ["Die Straße ist in Maßen groß", "Die Massen sind auf der STRASSE", "GROẞ DASS"]
    assert words(german) == ["straße maßen groß", "massen straße", "groß"]
    greek = ["Ο πρόεδρος της βουλής είναι", "Ο ΠΡΟΕΔΡΟΣ ΤΗΣ ΒΟΥΛΗΣ ΕΙΝΑΙ"]
    assert words(greek) == ["πρόεδρος βουλής"] * 2
    assert words(greek, stem=True) == ["πρόεδρος βουλής"] * 2


def test_korean_words_lose_their_particles():
    pytest.importorskip("kiwipiepy")
    texts = ["정부는 정부가 정부의 정부를 AI를 믿는다"]
    assert words(texts) == ["정부 정부 정부 정부 ai 믿다"]
    assert dict(learnt(texts).versions).keys() == {"kiwipiepy"}


def test_without_the_extra_for_korean_there_is_a_hint(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "kiwipiepy", None)
    assert words(["정부는 정부가"]) == ["정부는 정부가"]
    assert "dharm[korean]" in caplog.text


def test_a_text_in_another_language_loses_its_stop_words_and_the_rest_keep_them():
    texts = [
        "Der Mann war mit dem Hund auf der Brücke",
        "Le chien est dans la rue avec nous",
        "Собака была с нами, но она уже на улице",
        "The man with the hat will die in the war",
    ]
    assert_agrees(ENGLISH, texts)
    found = [" ".join(ENGLISH.split(text)) for text in texts]
    assert found == ["mann hund brücke", "chien rue", "собака улице", "man hat die war"]
    assert "der" in learnt(texts[3:], stop_words="english").split(texts[0])


def test_stop_words_shared_with_the_corpus_do_not_hide_a_language():
    text = "Le port de la ville est en ruine, que le vent de la mer frappe sur un quai"
    assert words([text], language="en,es") == ["port ville ruine vent mer frappe quai"]


def test_a_few_texts_in_another_script_get_their_segmenter():
    texts = ["The dog and the cat are in the garden"] * 98 + ["東京の学生はしています"] * 2
    assert words(texts)[-1] == "東京 学生"


@pytest.mark.parametrize(
    ("listed", "text", "counts"),
    [
        (["GPT-4", "gpt", "mail"], "GPT-4, GPT-2 gpt3 e-mail", {"GPT-4": 1, "gpt": 2, "mail": 1}),
        (["Maßen", "Massen"], "maßen massen MASSEN", {"Maßen": 1, "Massen": 2}),
        (["Massen", "Maßen"], "maßen massen MASSEN", {"Maßen": 1, "Massen": 2}),
        (["strasse", "Πρόεδρος"], "Straße ΠΡΟΕΔΡΟΣ πρόεδρος", {"strasse": 1, "Πρόεδρος": 2}),
        (["Işık", "İlaç"], "ışık IŞIK İLAÇ", {"Işık": 2, "İlaç": 1}),
    ],
)
def test_a_vocabulary_is_met_in_any_spelling(listed, text, counts):
    tokeniser = Tokeniser(rules=2, languages=("english", "turkish"))
    vocabulary = Vocabulary.of(pa.array(listed))
    assert tokeniser.unreachable(vocabulary) == []
    for count in (Tokeniser.count, compiled):
        assert rows(count(tokeniser, [text], vocabulary)) == [counts]


def test_a_vocabulary_overrules_the_spellings_that_were_learnt():
    tokeniser = Tokeniser(rules=2, spellings=("πρόεδρος",))
    counts = tokeniser.count(["ΠΡΟΕΔΡΟΣ"], Vocabulary.of(pa.array(["προεδρος"])))
    assert rows(counts) == [{"προεδρος": 1}]


def test_all_that_was_learnt_is_stored():
    tokeniser = replace(learnt(["Die Straße ist mit dem Hund"]), korean=True)
    assert tokeniser.spellings == ("straße",)
    assert Tokeniser.from_json(tokeniser.to_json()) == tokeniser
