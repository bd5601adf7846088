import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dharm.text.lookup import TermIndex

words = st.lists(st.text("abé語", max_size=3), max_size=60)


@given(words, words, st.integers(0, 3))
def test_terms_are_found_where_a_list_has_them(known, wanted, skipped):
    index = TermIndex(pa.array(known, pa.string())[skipped:])
    known = known[skipped:]
    expected = [known.index(word) if word in known else -1 for word in wanted[skipped:]]
    assert index.find(pa.array(wanted, pa.string())[skipped:]).tolist() == expected
