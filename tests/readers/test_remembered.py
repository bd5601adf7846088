"""Later input is read as the first was."""

import json
from dataclasses import replace

import pytest

import dharm
from dharm.corpus.sources import open_source
from dharm.errors import InputError
from dharm.readers.settings import IngestSettings
from dharm.text.schema import Schema
from tests.readers.reading import counted, opened, workbook


def later(first, path, **options):
    schema = Schema.from_json(json.loads(json.dumps(first.schema.to_json())))
    source = open_source(path, schema, IngestSettings(**options), words=first.vocabulary)
    return [bag for _, bag in counted(source)]


def test_the_number_of_the_first_word(write, tmp_path):
    words = write("words", "apple\npear\nplum\n")
    train, new = write("a.svm", "1 0:1 2:1\n"), write("b.svm", "1 1:4\n")
    first = opened(train, vocab=words)
    assert later(first, new) == later(first, new, vocab=words) == [{"pear": 4}]
    assert later(first, new, ids_from=1) == [{"apple": 4}]
    dharm.ingest(train, tmp_path / "c", vocab=words)
    corpus = dharm.ingest(new, tmp_path / "c", append=True)
    assert counted(open_source(corpus, corpus.schema))[1][1] == {"pear": 4}

    first = opened(write("c.svm", "1 1:1 3:1\n"), vocab=words)
    assert later(first, write("d.ldac", "1 1:4\n")) == [{"pear": 4}]
    with pytest.raises(InputError, match="check --ids-from"):
        later(first, train)


def test_the_format_where_a_file_shows_none(write):
    first = opened(path := write("a.txt", "d1 sport apple pear\n"), format="mallet")
    assert later(first, path) == [{"apple": 1, "pear": 1}]
    assert later(first, path, format="lines") == [{"d1": 1, "sport": 1, "apple": 1, "pear": 1}]
    assert later(first, write("b.csv", "text\nplum\n")) == [{"plum": 1}]


def test_the_sheet_where_a_workbook_has_it(write):
    path = write("a.xlsx", workbook(Some=[["text"], ["apple"]], All=[["text"], ["pear"]]))
    first = opened(path, sheet="all")
    assert later(first, path) == [{"pear": 1}]
    assert later(first, write("b.xlsx", workbook(May=[["text"], ["plum"]]))) == [{"plum": 1}]


def test_a_corpus_with_other_terms_than_the_models_is_warned_of(write, tmp_path, caplog):
    corpus = dharm.ingest(write("a.txt", "apples and pears\n"), tmp_path / "c")
    open_source(corpus, corpus.schema)
    assert "will not match" not in caplog.text
    stemming = replace(corpus.schema.tokeniser, stem=True)
    open_source(corpus, replace(corpus.schema, tokeniser=stemming))
    assert "only the model has --stem" in caplog.text
