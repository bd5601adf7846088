from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dharm.text.labels import label_key, tidy_label
from dharm.text.stop_words import english_stop_words
from dharm.text.tokeniser import Tokeniser
from dharm.text.vocabulary import Vocabulary

ENGLISH = Tokeniser(tuple(english_stop_words()), min_length=3)
TRICKY = list("abDE sltn'’´-_.1９\n\t\0é\u0301\u00ad\u200b\u00a0ßİ™ﬁ猫犬がहिन्한ا\ud800")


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
    assert rows(ENGLISH.count([text])) == [Counter(words.split())]


def test_digits_on_request():
    assert rows(Tokeniser(digits=True).count(["COVID19 in ２０"])) == [
        {"covid19": 1, "in": 1, "20": 1}
    ]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text(st.sampled_from(TRICKY), max_size=30)), st.integers(1, 3), st.booleans())
def test_fast_counts_agree_with_the_plain_rules(texts, min_length, digits):
    tokeniser = Tokeniser(("ab", "é"), min_length, digits)
    counts = tokeniser.count(texts)
    assert rows(counts) == [Counter(tokeniser.split(text)) for text in texts]
    assert counts.terms.to_pylist() == sorted({word for row in rows(counts) for word in row})


def test_a_vocabulary_fixes_words_spelling_and_order():
    vocabulary = Vocabulary.of(pa.array(["the", "Paris", "unused", "a", "new york", "b52"]))
    counts = Tokeniser().count(["a walk in PARIS, the a"], vocabulary)
    assert counts.terms.to_pylist() == ["the", "Paris", "a"]
    assert counts.data.tolist() == [1, 1, 2]
    assert vocabulary.unreachable(digits=False) == ["new york", "b52"]


def test_stop_words_are_those_of_scikit_learn_with_few_changes():
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    assert 0 < len(ENGLISH_STOP_WORDS - english_stop_words()) < 10
    assert {"the", "does", "won't"} <= english_stop_words()


def test_labels_merge_by_key_and_keep_their_spelling():
    assert label_key("Sport") == label_key(" sport ") != label_key("sports")
    assert label_key("3") == label_key("3.0") != label_key("30")
    assert label_key("007") != label_key("7")
    assert tidy_label(" Yann  LeCun ") == "Yann LeCun"
