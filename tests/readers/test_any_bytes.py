"""Whatever the bytes, a reader gives sound documents or an InputError that names the file.

DHARM_FUZZ=5000 tries that many new examples of each kind, in place of the same few.
"""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dharm.errors import InputError
from tests.readers.reading import compressed, opened, parquet, workbook

EXAMPLES = int(os.environ.get("DHARM_FUZZ", 0))
fuzz = settings(
    max_examples=EXAMPLES or 25, derandomize=not EXAMPLES, suppress_health_check=list(HealthCheck)
)

FRAME = pd.DataFrame({"id": ["a", "b"], "text": ["apple é", "pear"], "x": ["2017-02-07", None]})
SOUND = {
    "a.csv": FRAME.to_csv(index=False),
    "a.tsv": FRAME.to_csv(index=False, sep="\t"),
    "a.jsonl": FRAME.to_json(orient="records", lines=True),
    **{
        f"{o}.json": FRAME.to_json(orient=o)
        for o in ("records", "columns", "index", "split", "table")
    },
    "a.mtx": "%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 2\n2 3 1.5\n",
    "a.uci": "2\n3\n2\n1 1 2\n2 3 1\n",
    "a.ldac": "2 0:1 2:1\n0\n1 1:3\n",
    "a.svmlight": "+1 qid:1 1:2 3:1 # a\n1,2 2:.5\n",
    "words.svmlight": "x\tapple:2 C#:1\ny\tpear:1\n",
    "a.vw": "a apple:2 |author Ann\nb |@default_class pear\n",
    "labelled.vw": "1 2 'a|t:2 apple | pear:0.5\n-1 |t plum\n",
    "a.mallet": "a\tX\tapple and pear\nb X plum\n",
    "a.low": "2\napple pear\nplum\n",
    "a.parquet": parquet({**FRAME.to_dict("list"), "title": [["a"], []]}, compression="none"),
    "a.xlsx": workbook(Data=[list(FRAME), *FRAME.to_numpy().tolist()]),
    "a.csv.zst": compressed(".zst", FRAME.to_csv().encode()),
}
SCRAPS = [
    *(bytes([sign]) for sign in b" \t\n\r,;:|#'\"{}[]\\@-+.019e\0\x1c\xe9\xff"),
    *(
        word.encode()
        for word in ("text", "id", "nan", "1e99", "null", "||", "²", "٣", "\u2028", "\\ud800")
    ),
    b"9" * 25,
]
EDITS = st.lists(
    st.tuples(st.integers(0, 6000), st.integers(0, 6), st.sampled_from([b"", *SCRAPS])), max_size=4
)


def assert_read_or_refused(path, **options):
    try:
        for piece in opened(path, **options):
            documents, snippets = piece.read(snippets=True)
            assert all(documents.ids.to_pylist())
            assert snippets is None or len(snippets) == len(documents)
            for counts in documents.fields.values():
                assert len(counts.indptr) == len(documents) + 1
                assert np.isfinite(counts.data).all() and (counts.data > 0).all()
    except InputError as error:
        assert str(path) in str(error)


@fuzz
@given(EDITS, st.booleans())
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_file_with_a_few_changes(write, name, edits, has_suffix):
    is_text = isinstance(SOUND[name], str)
    content = bytearray(SOUND[name].encode() if is_text else SOUND[name])
    for place, length, scrap in edits:
        place %= len(content) + 1
        content[place : place + (length if is_text else len(scrap))] = scrap
    options = {"time": "x"} if b"2017" in content else {}
    assert_read_or_refused(write(name if has_suffix else "a", bytes(content)), **options)


def test_any_byte_of_a_parquet_footer(write):
    """Arrow ends the process at some of these, unless it is asked in the right order."""
    content = parquet({"text": ["a"], "title": [["b"]]}, store_schema=False)
    for place in range(len(content) - int.from_bytes(content[-8:-4], "little") - 8, len(content)):
        assert_read_or_refused(write("a.parquet", content[:place] + b"\t" + content[place + 1 :]))


@fuzz
@given(st.lists(st.sampled_from(SCRAPS), max_size=20).map(b"".join) | st.binary(max_size=40))
@pytest.mark.parametrize(
    "suffix",
    ["", ".txt", ".csv", ".jsonl", ".json", ".uci", ".ldac", ".svm", ".vw", ".mallet", ".low"],
)
def test_any_bytes(write, suffix, content):
    assert_read_or_refused(write("a" + suffix, content))
