from collections import Counter
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dharm.text import scanning, tokeniser
from dharm.text.labels import label_key, tidy_label
from dharm.text.stop_words import english_stop_words
from dharm.text.tokeniser import Tokeniser
from dharm.text.vocabulary import Vocabulary

ENGLISH = Tokeniser(tuple(english_stop_words()), min_length=3)
TRICKY = list("abDE sltn'’´-_.1９\n\t\0é\u0301\u00ad\u200b\u00a0ßİ™ﬁ猫犬がहिन्한ا\ud800")
PARTS = [
    *["ox ", "cat ", "Cats-", "ox\n"] * 3,
    "café\u00a0",
    "the ",
    "a ",
    ". ",
    "7",
    "’",
    "—",
    "ox",
]


def rows(counts):
    terms = counts.terms.take(counts.indices).to_pylist()
    spans = zip(counts.indptr, counts.indptr[1:], strict=False)
    return [dict(zip(terms[a:b], counts.data[a:b], strict=True)) for a, b in spans]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The Cat's hat, and THE dog!", "cat hat dog"),
        ("We don’t know; they'll see, I've gone, isn't", "know gone"),
        ("café cafe\u0301 ＣＡＦÉ", "café café café"),
        ("O’Brien l'homme 'quoted'", "o'brien homme quoted"),
        ("Straße İstanbul ﬁnal hy\u00adphen Java™", "strasse istanbul final hyphen java"),
        ("हिन्दी घर தமிழ் مَدْرَسَة Москва 학교", "हिन्दी घर தமிழ் مَدْرَسَة москва 학교"),
        ("北京大学，猫 and Python3", "北京 京大 大学 猫 python"),
        ("กินข้าว", "กิน นข้ ข้า าว"),
        ("null nan 2024 ab " + "x" * 65, "null nan"),
    ],
)
def test_words(text, words):
    assert ENGLISH.split(text) == words.split()
    assert_agrees(ENGLISH, [text])


def test_digits_on_request():
    assert rows(Tokeniser(digits=True).count(["COVID19 in ２０"])) == [
        {"covid19": 1, "in": 1, "20": 1}
    ]


def compiled(rules, texts, vocabulary=None):
    with mock.patch.object(tokeniser, "COMPILED_FROM", 0):
        return rules.count(texts, vocabulary)


def assert_agrees(rules, texts):
    for counts in (compiled(rules, texts), rules.count(texts)):
        assert rows(counts) == [Counter(rules.split(text)) for text in texts]
        assert counts.terms.to_pylist() == sorted({word for row in rows(counts) for word in row})
        assert all(list(row) == sorted(row) for row in rows(counts))


@settings(max_examples=150)
@given(
    st.lists(st.text(st.sampled_from(TRICKY), max_size=30)),
    st.integers(1, 3),
    st.booleans(),
    st.sampled_from(["pairs", "jieba", "icu"]),
)
def test_fast_counts_agree_with_the_plain_rules(texts, min_length, digits, segmenter):
    assert_agrees(Tokeniser(("ab", "é"), min_length, digits, segmenter=segmenter), texts)


@settings(max_examples=100)
@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=25).map("".join)), st.booleans())
def test_fast_stems_and_phrases_agree_with_the_plain_rules(texts, stem):
    first = (("ox", "cat"), ("cat", "ox"), ("cat", "café"), ("cats", "ox"), ("ox", "ox"))
    second = (("ox_cat", "ox"), ("cat", "ox_cat"), ("ox_cat", "ox_cat"))
    rules = Tokeniser(("the",), 2, languages=("english",), stem=stem, phrases=(first, second))
    assert_agrees(rules, texts)


def test_tokens_that_differ_only_at_their_ends_and_outgrow_the_table(monkeypatch):
    monkeypatch.setattr(scanning, "FIRST_SLOTS", 4)
    words = ["x" * size + end for size in range(70) for end in ("", "a", "b", "é")]
    assert_agrees(Tokeniser(), [" ".join(words), "", ",".join(reversed(words)), "a b c"])


def test_a_vocabulary_fixes_words_spelling_and_order():
    vocabulary = Vocabulary.of(
        pa.array(["the", "Paris", "unused", "a", "new york", "b52", "大学生"])
    )
    for count in (Tokeniser.count, compiled):
        counts = count(Tokeniser(), ["a walk in PARIS, the a"], vocabulary)
        assert counts.terms.to_pylist() == ["the", "Paris", "a"]
        assert counts.data.tolist() == [1, 1, 2]
    assert Tokeniser().unreachable(vocabulary) == ["new york", "b52"]


def test_stop_words_are_those_of_scikit_learn_with_few_changes():
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    assert 0 < len(ENGLISH_STOP_WORDS - english_stop_words()) < 10
    assert {"the", "does", "won't"} <= english_stop_words()


def test_labels_merge_by_key_and_keep_their_spelling():
    assert label_key("Sport") == label_key(" sport ") != label_key("sports")
    assert label_key("3") == label_key("3.0") != label_key("30")
    assert label_key("007") != label_key("7")
    assert tidy_label(" Yann  LeCun ") == "Yann LeCun"
