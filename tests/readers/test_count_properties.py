"""Counts that are written in any format read back, and a damaged line is refused by its number."""

import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dharm.errors import InputError
from tests.readers.reading import bags

WORDS = ["apple", "C#", "a:b", "Été", "猫", "7"]
COUNTS = arrays(
    np.float64,
    array_shapes(min_dims=2, max_dims=2, max_side=len(WORDS)),
    elements=st.sampled_from([0, 0, 1, 2, 0.5, 70_000]),
).filter(np.any)
quickly = settings(max_examples=20, suppress_health_check=list(HealthCheck))


def pairs(row, names):
    return " ".join(f"{names[column]}:{row[column]:g}" for column in np.flatnonzero(row)[::-1])


def uci(counts):
    entries = [f"{r + 1} {c + 1} {counts[r, c]:g}" for r, c in np.argwhere(counts)[::-1]]
    return [*map(str, (*counts.shape, len(entries))), *entries]


def mtx(counts):
    scipy.io.mmwrite(file := io.BytesIO(), sp.coo_array(counts), symmetry="general")
    return file.getvalue().decode().splitlines()


WRITERS = {
    "ldac": lambda counts: [f"{np.count_nonzero(row)} {pairs(row, range(9))}" for row in counts],
    "svmlight": lambda counts: [f"1 {pairs(row, range(1, 9))} # d" for row in counts],
    "vw": lambda counts: [f"d{n} |text {pairs(row, WORDS)}" for n, row in enumerate(counts)],
    "uci": uci,
    "mtx": mtx,
}


def read(write, format, content, columns):
    vocab = write("words", "\n".join(WORDS[:columns]))
    return bags(write(f"a.{format}", content), vocab=vocab, ids_from=int(format != "ldac"))


def expected(counts):
    return [{WORDS[column]: row[column] for column in np.flatnonzero(row)} for row in counts]


@quickly
@given(COUNTS, st.sampled_from(["\n", "\r\n"]))
@pytest.mark.parametrize("format", WRITERS)
def test_what_is_written_reads_back(write, format, counts, end):
    assert read(write, format, end.join(WRITERS[format](counts)), counts.shape[1]) == expected(
        counts
    )


@quickly
@given(COUNTS, st.sampled_from(["csr", "csc", "coo"]), st.booleans())
def test_npz_reads_back(write, counts, layout, compressed):
    sp.save_npz(file := io.BytesIO(), sp.coo_array(counts).asformat(layout), compressed)
    assert read(write, "npz", file.getvalue(), counts.shape[1]) == expected(counts)


@quickly
@given(COUNTS.map(lambda counts: np.ceil(counts).clip(0, 3).astype(int)))
def test_lists_of_words_read_back(write, counts):
    lines = [" ".join(np.repeat(WORDS[: len(row)], row)) for row in counts]
    content = "\n".join([str(len(lines)), *lines, ""])
    assert read(write, "low", content, counts.shape[1]) == expected(counts)


@quickly
@given(COUNTS, st.sampled_from(["-1", "nan", "inf", "1e31"]))
@pytest.mark.parametrize("format", WRITERS)
def test_a_wrong_count_is_refused_by_its_line(write, format, counts, wrong):
    counts.flat[np.flatnonzero(counts)[-1]] = 77
    lines = WRITERS[format](counts)
    line = next(n for n, text in enumerate(lines, 1) if "77" in text or "7.7E1" in text)
    content = "\n".join(lines).replace("7.7E1", "77").replace("77", wrong)
    with pytest.raises(InputError, match=rf"a\.{format}, line {line}\b"):
        read(write, format, content, counts.shape[1])


@quickly
@given(COUNTS, st.data())
@pytest.mark.parametrize("format", ["uci", "mtx"])
def test_lost_lines_are_noticed_where_a_header_counts_them(write, format, counts, data):
    lines = WRITERS[format](counts)
    kept = lines[: data.draw(st.integers(1, len(lines) - 1))]
    with pytest.raises(InputError, match=rf"a\.{format}.*cut off"):
        read(write, format, "\n".join(kept), counts.shape[1])
