"""The tokeniser's options, from files to stored terms."""

import json
import logging
import sys
from dataclasses import replace

import pytest

import dharm
from dharm.corpus import pieces, sampling
from dharm.corpus.sources import documents_from_texts
from dharm.errors import InputError
from dharm.store.corpus import open_corpus, read_shard
from dharm.store.model import load_model
from dharm.text import libraries, segmenters
from dharm.text.languages import LANGUAGES
from dharm.text.listed import Listed
from dharm.text.recognition import recognise
from dharm.text.schema import Schema
from dharm.text.stemming import stems_of
from dharm.text.stop_words import stop_words_of
from dharm.text.tokeniser import Tokeniser

# A sentence, and the terms that it gives with no option.
SENTENCES = {
    "english": ("The dog and the cat are in the garden with us", "dog cat garden"),
    "german": ("Der Hund und die Katze sind mit uns auf der Straße", "hund katze straße"),
    "french": ("L’école et le chien sont dans la rue avec nous", "école chien rue"),
    "spanish": ("El perro y los niños están en la calle con nosotros", "perro niños calle"),
    "italian": (
        "Il cane e gli amici dell'arte sono nella piazza con noi",
        "cane amici arte piazza",
    ),
    "dutch": ("De hond en het paard zijn met ons op een boot", "hond paard boot"),
    "russian": ("Собака и кошка были с нами, но они уже на улице", "собака кошка улице"),
    "arabic": ("ذهب الولد إلى مَدْرَسَة في الصباح مع هذا الكتاب", "ذهب الولد مَدْرَسَة الصباح الكتاب"),
    "hindi": ("किताब और कुर्सी के लिए यह विद्यालय में है", "किताब कुर्सी विद्यालय"),
    "greek": ("Το σχολείο και η θάλασσα είναι για την πόλη", "σχολείο θάλασσα πόλη"),
    "tamil": ("தமிழ் மொழி பள்ளியில்", "தமிழ் மொழி பள்ளியில்"),
    "chinese": ("我们的大学生在北京研究人工智能和the Python", "大学生 北京 研究 人工智能 python"),
    "japanese": ("東京の学生は新しいｺﾝﾋﾟｭｰﾀｰについて", "東京 学生 新しい コンピューター"),
    "thai": ("นักเรียนและครูที่โรงเรียนทำงาน", "นักเรียน ครู โรงเรียน ท\u0e4d\u0e32งาน"),
}
GERMAN, CHINESE = SENTENCES["german"][0], SENTENCES["chinese"][0]
FILLERS = [f"{a}{b}ing" for a in "bcdfghjklm" for b in ("ar", "ol", "ur", "im")]


@pytest.fixture
def store(tmp_path):
    def run(texts, name="corpus", **options):
        path = tmp_path / "input.jsonl"
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        return dharm.ingest(path, tmp_path / name, **options)

    return run


def terms(corpus, shard=-1):
    return set(read_shard(corpus.location, corpus.shards[shard]).fields["text"].terms.to_pylist())


@pytest.mark.parametrize("language", SENTENCES)
def test_a_language_is_recognised_and_its_words_stay_whole(store, language, caplog):
    caplog.set_level(logging.INFO, "dharm")
    sentence, words = SENTENCES[language]
    corpus = store([sentence])
    assert f"reading the text as {language.title()} " in caplog.text
    assert terms(corpus) == set(words.split())
    assert corpus.schema.tokeniser.split(sentence) == words.split()


@pytest.mark.parametrize(
    ("odd", "clean"),
    [
        ("cafe\u0301 nai\u0308ve A\u030angstro\u0308m", "café naïve Ångström"),
        ("O’Brien’s dog isn’t rock’n’roll", "O'Brien's dog isn't rock'n'roll"),
        ("ＦＵＬＬ　ｗｉｄｔｈ", "full width"),
    ],
)
def test_odd_spellings_give_the_same_shard(store, odd, clean):
    assert store([odd], "odd", snippets=False).shards == store([clean], snippets=False).shards


@pytest.mark.parametrize(
    ("text", "options", "setting"),
    [
        ("the of and", {}, "--stop-words"),
        ("der die und mit", {}, "--stop-words"),
        ("otter", {"min_length": 9}, r"--min-length \(now 9\)"),
        ("2024 17", {}, "--digits"),
        ("otter", {"vocab": ["kiln"]}, "--vocab"),
        ("ox", {"tokenised": True, "min_length": 3}, "--min-length"),
        ("the", {"stem": True, "phrases": True}, "--stop-words"),
    ],
)
def test_when_nothing_is_left_the_setting_is_named(store, text, options, setting):
    with pytest.raises(InputError, match=f"has a word.*{setting}"):
        store([text], **options)


def test_a_mixed_corpus_gets_the_stop_words_of_its_common_languages():
    english, french, russian = (SENTENCES[name][0] for name in ("english", "french", "russian"))
    sample = [english] * 60 + [GERMAN] * 20 + [russian] * 10 + [french, CHINESE, "", "42"]
    assert recognise(sample) == ("english", "german", "russian")
    assert recognise(["Los Angeles", "die casting", "van der Waals forces"] * 9) == ()


def test_named_languages_and_lists(store, tmp_path):
    assert terms(store(["der Hund"], "a", stop_words="German")) == {"hund"}
    assert terms(store(["der Hund the"], "b", language="de,en")) == {"hund"}
    assert "der" in terms(store([GERMAN], "c", stop_words="none"))
    (tmp_path / "list").write_text("人工智能\n", encoding="utf-8")
    assert {"我们", "人工智能"} & terms(store([CHINESE], stop_words=tmp_path / "list")) == {"我们"}


def test_every_language_has_what_its_entry_says():
    unlisted = {name for name in LANGUAGES if not stop_words_of([name])}
    assert unlisted == {"tamil", "lao", "khmer", "burmese"}
    assert stems_of(["running", "кошками", "猫"], tuple(LANGUAGES)) == ["run", "кошк", "猫"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "germn"}, "did you mean 'german'"),
        ({"stop_words": "germn"}, "did you mean 'german'"),
        ({"stem": True}, "no stemmer for chinese"),
        ({"stem": True, "tokenised": True}, "--stem does not apply"),
        ({"phrases": True, "vocab": ["北京"]}, "--phrases does not apply"),
    ],
)
def test_options_that_cannot_work(store, options, message):
    with pytest.raises(InputError, match=message):
        store([CHINESE], **options)


def test_the_segmenter_suits_the_script_and_a_vocabulary(store, caplog):
    assert "總統" in terms(store(["臺灣總統選舉結果"], "traditional"))
    assert "京研" in terms(store([CHINESE], "pairs", segmenter="pairs"))
    assert terms(store([CHINESE], vocab=["人工智能", "猫"])) == {"人工智能"}
    assert "never be counted" not in caplog.text


def test_a_missing_segmenter_is_refused_and_another_version_announced(store, monkeypatch, caplog):
    corpus = store([CHINESE])
    replace(corpus.schema.tokeniser, versions=(("rjieba", "0.0.1"),)).split(CHINESE)
    assert "pip install rjieba==0.0.1" in caplog.text
    monkeypatch.setitem(sys.modules, "rjieba", None)
    for cache in (libraries.check_version, libraries.installed_version, segmenters.segmenter_named):
        cache.cache_clear()
    with pytest.raises(InputError, match="pip install rjieba"):
        store(["plain words"], append=True)
    with pytest.raises(InputError, match="pip install rjieba"):
        documents_from_texts([CHINESE], open_corpus(corpus.location).schema)


def test_an_append_is_read_like_the_corpus(store):
    store([GERMAN])
    added = store(["the Katze und der Hund"], append=True, stop_words="german", language="de")
    assert terms(added) == {"the", "katze", "hund"}
    for option, value in {"language": "en", "stem": True, "phrases": True}.items():
        with pytest.raises(InputError, match=f"--{option} differs"):
            store([GERMAN], append=True, **{option: value})


def test_stems_are_spelt_as_their_commonest_word(store):
    corpus = store(["studies of studies", "a study, studied", "running runs running"], stem=True)
    assert terms(corpus) == {"studies", "running"}
    added = store(["study study study run ponies"], append=True)
    assert terms(added) == {"studies", "running", "poni"}


def phrase_texts():
    return [f"{word}; Large language models, {word}. New York; otter, kiln" for word in FILLERS]


def test_phrases_become_terms_of_the_corpus_and_its_model(store, tmp_path):
    corpus = store(phrase_texts(), phrases=True, stem=True)
    assert terms(corpus) - set(FILLERS) == {"large_language_models", "new_york", "otter", "kiln"}
    dharm.train(corpus, tmp_path / "model", topics=2, epochs=0)
    stored = load_model(tmp_path / "model").schema.tokeniser
    assert stored == corpus.schema.tokeniser
    text = "a large-language model in New York. New, York"
    assert stored.split(text) == ["large_language_models", "new_york", "new", "york"]


def test_a_phrase_of_stems_keeps_its_commonest_wording(store):
    texts = [f"{word}, computer vision, {word}, {word}, {word}" for word in FILLERS]
    corpus = store([*texts, "computing visions", "computing, " * 50], phrases=True, stem=True)
    assert terms(corpus) - set(FILLERS) == {"computer_vision", "computing"}
    assert corpus.schema.tokeniser.split("computed visions") == ["computer_vision"]


def test_workers_read_with_what_the_sample_taught(store, monkeypatch):
    monkeypatch.setattr(pieces, "MOST_DOCUMENTS", 16)
    monkeypatch.setattr(sampling, "SAMPLE_TEXTS", 20)
    options = {"phrases": True, "stem": True}
    here, there = store(phrase_texts(), **options), store(phrase_texts(), "w", workers=2, **options)
    assert (here.schema, here.shards) == (there.schema, there.shards)
    assert "new_york" in terms(there)
    assert ["baring" in terms(there, 0), "maring" in terms(there)] == [True, False]


def test_tokenised_text_is_untouched(store):
    texts = ["The  C++\tb52 a", ["Ｘ", "it's", "San José"], '["New York", 7]', "[not json]"]
    expected = {
        "The",
        "C++",
        "b52",
        "a",
        "Ｘ",
        "it's",
        "San José",
        "New York",
        "7",
        "[not",
        "json]",
    }
    assert terms(store(texts, tokenised=True)) == expected
    assert terms(store(["a A b52"], "v", tokenised=True, vocab=["A", "b52"])) == {"A", "b52"}
    assert Tokeniser(tokenised=True).split(Listed(["New York", "", "x"])) == ["New York", "x"]


def test_a_schema_from_before_the_options_reads_as_it_did():
    stored = Schema().to_json()
    assert stored["tokeniser"] == {"stop_words": [], "min_length": 1, "digits": False}
    split = Schema.from_json(stored).tokeniser.split
    assert split("北京大学 dell'arte Studies") == ["北京", "京大", "大学", "dell'arte", "studies"]


@pytest.mark.parametrize(
    ("name", "languages"),
    [
        ("formats/mallet/web/de", ("german",)),
        ("formats/mallet/web", ("english", "german")),
        ("formats/newsarticles_csv", ("english",)),
        ("thucnews_zh/test.jsonl", ("chinese",)),
    ],
)
def test_the_languages_of_real_corpora(data, tmp_path, name, languages):
    dharm.ingest(data / name, output=tmp_path / "corpus")
    assert sorted(open_corpus(str(tmp_path / "corpus")).schema.tokeniser.languages) == list(
        languages
    )
