import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dharm.text.lookup import TermIndex
from dharm.text.vocabulary import numerals

endings = st.text("ab\0é語", max_size=3)
word = st.builds(str.__add__, st.sampled_from(["", "a" * 7, "a" * 15]), endings)
words = st.lists(word, max_size=60)


@given(words, words, st.integers(0, 3))
def test_terms_are_found_where_a_list_has_them(known, wanted, skipped):
    index = TermIndex(pa.array(known, pa.string())[skipped:])
    known = known[skipped:]
    expected = [known.index(word) if word in known else -1 for word in wanted[skipped:]]
    assert index.find(pa.array(wanted, pa.string())[skipped:]).tolist() == expected


@given(st.lists(words, max_size=5))
def test_added_terms_are_numbered_in_the_order_of_their_first_coming(parts):
    index, numbers = TermIndex(pa.array([], pa.string())), {}
    for part in parts:
        expected = [numbers.setdefault(word, len(numbers)) for word in part]
        assert index.add(pa.array(part, pa.string())).tolist() == expected
    assert index.terms.to_pylist() == list(numbers)


def test_terms_with_one_hash_stay_apart():
    """Among so many, dozens of pairs share their 31 bits."""
    terms, index = numerals(0, 500_000), TermIndex(numerals(0, 10))
    np.testing.assert_array_equal(index.add(terms), np.arange(len(terms)))
    assert (index.find(numerals(len(terms), len(terms))) == -1).all()
