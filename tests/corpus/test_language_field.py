"""The language of each document, which a corpus with vectors and several languages derives."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.corpus import pieces
from dharm.corpus.sources import open_source
from dharm.text.identification import language_of
from dharm.text.languages import LANGUAGES
from dharm.text.recognition import recognise
from dharm.text.schema import LANGUAGE
from tests.multilingual import sentences

MIXED = sentences(english=30, german=30, russian=30)


def languages(inputs, schema):
    loaded = (piece.load() for piece in open_source(inputs, schema))
    return [name for some in loaded for name in some.fields[LANGUAGE].texts().to_pylist()]


def names(corpus):
    return [field.name for field in corpus.schema.fields]


@pytest.mark.parametrize(
    ("text", "expected", "language"),
    [
        ("The war was not over", "english german", "english"),
        ("Die Katze war nicht da", "english german", "german"),
        ("<div class='the of and'>Die Katze</div>", "english german", "german"),
        ("Katze Hund", "english german", None),
        ("Hotel in Berlin", "english german", None),
        ("Quarterly results", "english chinese", "english"),
        ("Rio de Janeiro", "english chinese", "english"),
        ("Nous sommes dans une maison avec eux", "english german", "french"),
        ("Yağmur yağıyor", "english german", "turkish"),
        ("東京で会いましょう", "chinese english", "japanese"),
        ("iPhone 在北京发布了", "chinese english", "chinese"),
        ("2024!", "chinese english", None),
    ],
)
def test_script_and_stop_words_show_the_language(text, expected, language):
    assert language_of([text], expected.split()) == language


@given(st.lists(st.text(), max_size=3), st.permutations(["english", "german", "russian"]))
def test_the_order_of_the_expected_languages_plays_no_part(texts, expected):
    texts = [*texts, "und nicht der"]
    assert language_of(texts, expected) == language_of(texts, sorted(expected))
    assert language_of(texts, expected) in (*LANGUAGES, None)


def test_ingest_appends_and_a_models_input_derive_it(tmp_path):
    more = sentences(1, russian=2, german=1)
    corpus = dharm.ingest(
        MIXED, tmp_path / "c", vectors="emb", category="subject", tags="written_in"
    )
    assert names(corpus) == ["text", "subject", LANGUAGE, "written_in", "vectors"]
    corpus = dharm.ingest(more.assign(language="ignored"), tmp_path / "c", append=True)
    assert languages(corpus, corpus.schema) == [*MIXED.written_in, *more.written_in]
    more.to_csv(tmp_path / "more.csv")
    assert languages(tmp_path / "more.csv", corpus.schema) == list(more.written_in)


def test_vectors_do_not_hide_later_languages(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_CHARACTERS", 2000)
    corpus = dharm.ingest(MIXED, tmp_path / "c", vectors="emb")
    assert corpus.shards[0].documents < 30
    assert set(corpus.schema.tokeniser.languages) == {"english", "german", "russian"}


def test_it_needs_vectors_and_languages_that_show(tmp_path):
    assert names(dharm.ingest(MIXED, tmp_path / "a")) == ["text"]
    assert LANGUAGE not in names(dharm.ingest(MIXED[:30], tmp_path / "b", vectors="emb"))
    named = {"vectors": "emb", "language": "de,en"}
    assert LANGUAGE in names(dharm.ingest(MIXED[:30], tmp_path / "c", **named))
    assert LANGUAGE not in names(dharm.ingest(MIXED.assign(text="Katze"), tmp_path / "d", **named))


def test_a_category_of_that_name_is_used_as_it_is(tmp_path):
    own = MIXED.assign(Language=MIXED.written_in.str[:2])
    corpus = dharm.ingest(own, tmp_path / "c", vectors="emb", category="Language")
    assert names(corpus) == ["text", "Language", "vectors"]
    [piece] = open_source(corpus, corpus.schema)
    assert piece.load().fields["Language"].texts().to_pylist() == list(own.Language)


def test_sentences_in_sixteen_languages(data):
    with gzip.open(data / "sib200" / "test.jsonl.gz") as lines:
        rows = list(map(json.loads, lines))
    expected = recognise([row["text"] for row in rows[::11]])
    found = [language_of([row["text"]], expected) for row in rows]
    starts = {"deu": "ger", "fra": "fre", "nld": "dut", "zho": "chi", "jpn": "jap", "arb": "ara"}
    true = [starts.get(row["lang"][:3], row["lang"][:3]) for row in rows]
    assert sum((name or "")[:3] == own for name, own in zip(found, true, strict=True)) > 0.98 * len(
        rows
    )
