"""Counts from other tools: recognised, read with their ids and labels, and read by a model."""

import gzip

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import dharm
from dharm.corpus.sources import open_source
from dharm.errors import InputError
from dharm.store.corpus import read_snippets
from tests.readers.reading import bags, counted, opened, rows, terms

WORDS = "apple\npear\nplum\n"
CLEAN = [{"apple": 2, "plum": 1}, {}, {"pear": 3}]
UCI = "3\n3\n3\n1 1 2\n1 3 1\n3 2 3\n"
LDAC = "2 0:2 2:1\n0\n1 1:3\n"
SVMLIGHT = "# made by hand\n+1 qid:4 1:2 3:1 # first\n-1\n1 2:3 # not an id\n"
VOWPAL = "a apple:2 plum |@author Ann\nb |author Bo\nc |author Ann |@default_class pear pear:2\n"


@pytest.mark.parametrize(
    ("name", "text", "beside"),
    [
        ("docword.x.txt", UCI, "vocab.x.txt"),
        ("docword.x.txt.gz", UCI, "vocab.x.txt"),
        ("x.uci", UCI, "x.uci.vocab"),
        ("x.txt", UCI, "vocab.txt"),
        ("x.ldac", LDAC, "x.tokens"),
        ("x.blei", LDAC, "x.blei.vocab"),
        ("x.dat", LDAC, "vocab.txt"),
        ("x.svmlight", SVMLIGHT, "x.vocab"),
        ("x.train", SVMLIGHT, "vocab.txt"),
        (
            "x.mm",
            "%%MatrixMarket matrix coordinate real general\n" + UCI.replace("\n", " ", 2),
            "x.mm.vocab",
        ),
    ],
)
def test_a_format_and_its_vocabulary_are_found(write, tmp_path, caplog, name, text, beside):
    caplog.set_level("INFO")
    path = write(name, gzip.compress(text.encode()) if name.endswith(".gz") else text)
    write(beside, WORDS)
    assert bags(path) == CLEAN
    assert f"taking the words from {tmp_path / beside}" in caplog.text
    assert bags(path, vocab=write("other/list", "x\ny\nz"))[2] == {"y": 3}


@pytest.mark.parametrize(
    "text",
    [
        "Meet me at 10:30\nor at 11:45 by the kiln\n",
        "1 | apples and pears\n2 | plums\n",
        "text, images and more\nplums\n",
        "[1] A note on apples\n[2] Another\n",
        "2017\n2018\n2019\nwere good years\n",
    ],
)
def test_prose_is_not_taken_for_another_format(write, text):
    assert [run.file.format for run in next(iter(opened(write("a", text)))).runs] == ["lines"]


def test_format_names_what_the_first_lines_do_not_show(write):
    assert bags(write("a.txt", "1 4:2\n"), format="svmlight") == [{"4": 2}]
    assert rows(write("a.txt", "d1 X apple pear\n"), format="mallet") == [("d1", ["apple", "pear"])]
    assert bags(write("a.txt", "d1 Apple:2\n"), format="vw") == [{"Apple": 2}]


def test_svmlight_keeps_labels_and_ids(write):
    path = write("a.svmlight", SVMLIGHT)
    assert rows(path, "label") == [("first", ["1"]), ("1", ["-1"]), ("2", ["1"])]
    several = opened(write("a.svmlight", "1,2 1:1\n 2:1\n"))
    assert several.schema.fields[1].kind == "tags"
    assert [list(tags) for _, tags in counted(several, "label")] == [["1", "2"], []]


def test_the_targets_of_a_regression_are_no_labels(write, caplog):
    path = write("a.svmlight", "0.25 1:1\n0.5 2:1\n")
    assert len(opened(path).schema.fields) == 1 and "labels with fractions" in caplog.text
    assert terms(path, "label", category="label") == [["0.25"], ["0.5"]]


def test_svmlight_with_words_takes_them_as_they_are(write):
    path = write("a.txt", "physics\tThe:2 C#:1 #tag:1 a:b:3 # id7\nstats\tthe:1\n")
    assert bags(path) == [{"The": 2, "C#": 1, "#tag": 1, "a:b": 3}, {"the": 1}]
    assert rows(path, "label") == [("id7", ["physics"]), ("1", ["stats"])]
    assert bags(path, stop_words="english")[1] == {}
    assert bags(path, vocab=write("words", "the\nC#\n")) == [{"C#": 1}, {"the": 1}]


@pytest.mark.parametrize("name", ["a.tsv", "a.txt", "a.mallet"])
def test_mallet_lines(write, name):
    path = write(name, "d1\tsport\tThe apple fell down\nd2\tarts, crafts\tpear\nd3\tsport\t\n")
    assert rows(path) == [("d1", ["apple", "fell"]), ("d2", ["pear"]), ("d3", [])]
    assert terms(path, "label") == [["sport"], ["arts, crafts"], ["sport"]]


def test_modalities_are_fields(write):
    path = write("a.txt", VOWPAL)
    assert [(f.name, f.kind) for f in opened(path).schema.fields] == [
        ("text", "words"),
        ("author", "words"),
    ]
    assert counted(opened(path)) == list(zip("abc", CLEAN, strict=True))
    assert bags(path, "author") == [{"Ann": 1}, {"Bo": 1}, {"Ann": 1}]
    assert opened(path, category="author").schema.fields[1].kind == "category"
    assert terms(path, "author", tags="author") == [["Ann"], ["Bo"], ["Ann"]]
    assert bags(path, text="author")[1] == {"Bo": 1}


def test_vowpal_wabbits_own_lines_have_labels_and_tags(write):
    path = write("a.vw", "1 0.5 'x|title:2 apple | pear:0.5 http://a\n-1 y|title plum\n| fig\n")
    assert rows(path, "label") == [("x", ["1"]), ("y", ["-1"]), ("2", [])]
    assert bags(path, "title") == [{"apple": 2}, {"plum": 1}, {}]
    assert bags(path)[0] == {"http://a": 1, "pear": 0.5}
    assert rows(write("b.vw", "1 |w a\n2 |w b\n1 |w c\n1 |w d\n"), "label")[1] == ("1", ["2"])
    assert rows(write("c.vw", "808 |w a\n124 |w b\n"), "w") == [("808", ["a"]), ("124", ["b"])]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.ldac", "1 0:1\n2 0:1 1:", {}, "line 2: '1:' is not a word's number and its count"),
        ("a.ldac", "apple pear\n", {}, "line 1: a line of LDA-C begins with"),
        ("a.ldac", LDAC, {"category": "x"}, "no modality or column 'x'; it holds only counts"),
        ("a.ldac", LDAC, {"ids_from": 1}, "has a word numbered 0"),
        ("a.ldac", "1 99999999999:1\n", {}, "line 1: word 99,999,999,999 is past the limit"),
        ("a.svm", "1 1:1 2:1\n1 x:1\n", {}, "line 2: 'x:1' is not"),
        ("a.svm", "a b:1 c:1\na b\n", {}, "line 2: 'b' is not a word and its count"),
        ("a.uci", "3\n3\n", {}, "line 3: expected the number of entries"),
        ("a.uci", "1\n2\n1\n1 3 1\n", {}, "line 4: .*columns 1 to 2"),
        ("a.vw", VOWPAL, {"text": "autor"}, "did you mean 'author'"),
        ("a.vw", VOWPAL, {"stem": True}, "counted already, so --stem does not apply"),
        ("a.vw", "d " + " ".join(f"|m{n} a" for n in range(99)), {}, "limit is 64 modalities"),
        ("a.txt", "d a ||trans |user b ||\n", {}, "line 1: .*BigARTM's transaction files"),
        ("a.mallet", b"\xac\xed\x00\x05sr", {}, "MALLET's binary form"),
    ],
)
def test_refusals(write, name, text, options, message):
    with pytest.raises(InputError, match=message):
        rows(write(name, text), **options)


def test_kinds_and_vocabularies_are_not_mixed(write):
    with pytest.raises(InputError, match="give one kind"):
        rows([write("a.ldac", LDAC), write("a.vw", VOWPAL)])
    write("a.vocab", WORDS), write("b.vocab", "x\ny\nz\n")
    with pytest.raises(InputError, match="different lists of words"):
        rows([write("a.ldac", LDAC), write("b.ldac", LDAC)])


@pytest.mark.parametrize("zero_based", [True, False])
def test_a_later_file_without_the_first_word_is_not_shifted(tmp_path, zero_based):
    for name, counts in (("train", np.eye(3)), ("test", np.array([[0, 5, 0, 0, 7]]))):
        dump_svmlight_file(counts, [0] * len(counts), str(tmp_path / name), zero_based=zero_based)
    first = opened(tmp_path / "train")
    later = open_source(tmp_path / "test", first.schema, words=first.vocabulary)
    assert counted(later)[0][1][first.vocabulary[1].as_py()] == 5


def test_an_append_uses_the_corpuss_words(write, tmp_path):
    dharm.ingest(write("a.ldac", LDAC), tmp_path / "c", vocab=write("words", WORDS))
    corpus = dharm.ingest(write("b.ldac", "1 1:4\n"), tmp_path / "c", append=True)
    assert counted(open_source(corpus, corpus.schema))[3] == ("3", {"pear": 4})
    assert read_snippets(corpus.location, corpus.shards[0]).to_pylist() == [
        "apple plum",
        "",
        "pear",
    ]
    with pytest.raises(InputError, match="the vocabulary has only 3"):
        dharm.ingest(write("b.ldac", "1 7:4\n"), tmp_path / "c", append=True)


def _pairs(row, prefix="", first=0):
    return " ".join(f"{prefix}{word + first}:{row[word]}" for word in np.flatnonzero(row))


LINES = {
    "a.ldac": lambda n, row: f"{np.count_nonzero(row)} {_pairs(row)}",
    "a.svmlight": lambda n, row: f"{n % 2} {_pairs(row, first=1)}",
    "words.svmlight": lambda n, row: f"same {_pairs(row, 'W')}",
    "a.vw": lambda n, row: f"d{n} |author a{n % 2} |words {_pairs(row, 'W')}",
}


@pytest.mark.parametrize("name", LINES)
def test_a_model_codes_such_a_file_as_it_codes_the_corpus(write, tmp_path, name):
    rates = np.tile([[2.0] * 6 + [0.1] * 6, [0.1] * 6 + [2.0] * 6], (20, 1))
    lines = [LINES[name](*pair) for pair in enumerate(np.random.default_rng(0).poisson(rates))]
    corpus = dharm.ingest(write(name, "\n".join(lines)), tmp_path / "corpus")
    model = dharm.train(corpus, topics=2, epochs=2)
    codes = dharm.transform(model, write("new/" + name, "\n".join(lines[1::2])))
    assert np.abs(codes).sum(axis=1).all()
    np.testing.assert_allclose(codes, dharm.transform(model, corpus)[1::2], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "Apple shares rise |Reuters\nPear harvest fails at 10:30 |Reuters\n",
        "BBC News |World cup starts today\nCNN |Storm hits coast\n",
        "John 3:16\nGenesis 1:1\n",
        '["Hello", he said]\nand left\n',
    ],
)
def test_a_text_file_needs_more_evidence_to_be_anything_else(write, text):
    assert next(iter(opened(write("a.txt", text)))).runs[0].file.format == "lines"


def test_a_guess_at_counts_is_a_warning(write, caplog):
    assert terms(write("a.txt", "d1 |words Apple\nd2 |words pear\n"), "words")[0] == ["Apple"]
    assert "as Vowpal Wabbit (--format lines" in caplog.text
