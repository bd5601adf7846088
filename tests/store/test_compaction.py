"""Compaction changes nothing that a reader sees, whatever happens meanwhile."""

import shutil

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.corpus import compaction, ingest
from dharm.store.corpus import open_corpus, read_shard, read_snippets
from tests import planted
from tests.store.disks import failing_after, files_of, holding, moments, restore
from tests.test_fixtures import EXPECTED, FIXTURES

SECRET = {
    "id": "secret-id",
    "title": "Secret title",
    "text": "zzaa quokka",
    "authors": ["Ann Secret"],
}


def append(place, rows, **options):
    table = pa.Table.from_pylist([{key: row.get(key) for key in (*SECRET, *row)} for row in rows])
    return dharm.ingest(table, place, append=True, **options)


def held(corpus):
    """Each document's id, snippet, and the terms and values of each field."""
    corpus, found = corpus if hasattr(corpus, "shards") else open_corpus(corpus), []
    for shard in corpus.shards:
        documents, snippets = (read(corpus.location, shard) for read in (read_shard, read_snippets))
        for row in range(len(documents)):
            fields = [counts.take(np.array([row])) for counts in documents.fields.values()]
            values = [
                dict(zip(f.terms.take(f.indices).tolist(), f.data, strict=True)) for f in fields
            ]
            found.append((documents.ids[row].as_py(), snippets and snippets[row].as_py(), values))
    return found


def small(place, batches=3):
    for seed in range(batches):
        append(place, [*planted.records(5, seed), *[SECRET] * (seed == 1)])
    dharm.delete(place, SECRET["id"])
    return held(place)


@pytest.fixture(scope="module")
def _two_batches(tmp_path_factory):
    place = tmp_path_factory.mktemp("small") / "corpus"
    return small(place, 2), files_of(place)


@pytest.fixture
def before(_two_batches):
    return list(_two_batches[0])


@pytest.fixture(params=["local", "seaweed"])
def place(request, bucket_on, tmp_path, _two_batches):
    """A small corpus that holds `before`. moto takes too long over so many requests."""
    folder = tmp_path if request.param == "local" else bucket_on(request.param)
    restore(f"{folder}/corpus", _two_batches[1])
    return f"{folder}/corpus"


@pytest.mark.parametrize("kind", ["text", "counts"])
def test_documents_codes_and_hits_are_the_same_afterwards(tmp_path, cli, rich_model, kind):
    place, rng = tmp_path / "corpus", np.random.default_rng(0)
    for seed in range(4):
        if kind == "text":
            rows = [row | {"vector": rng.random(3).tolist()} for row in planted.records(30, seed)]
            append(place, rows, tags="authors", category="label", time="date", vectors="vector")
        else:
            dharm.ingest(planted.counts(30, seed)[0], place, vocab=planted.WORDS[::-1], append=True)
    dharm.delete(place, [id for id, *_ in held(place)[25:65]])

    def seen():
        codes, hits = dharm.transform(rich_model, place), dharm.search(rich_model, place, "zzab")
        facts = {key: dharm.info(place)[key] for key in ("documents", "words", "tokens")}
        return held(place), codes.tolist(), [(h["id"], round(h["score"], 5)) for h in hits], facts

    before = seen()
    assert "4 shards with 120 rows have become 1 with 80" in cli("compact", place).err
    assert seen() == before
    files = files_of(place)
    assert dharm.compact(place) == {"documents": 80, "shards": [1, 1], "rows": [80, 80]}
    assert files_of(place) == files


def test_what_was_deleted_leaves_the_disk_and_stays_out(tmp_path):
    place, traces = tmp_path / "corpus", ("secret-id", "Secret", "quokka")
    before = small(place)
    assert holding(place, *traces)
    dharm.compact(place)
    assert not holding(place, *traces)
    append(place, [SECRET | {"text": "quokka again"}])
    append(place, [SECRET | {"id": None}])
    dharm.compact(place)
    assert (held(place), holding(place, *traces)) == (before, [])


def test_a_corpus_goes_on_when_all_its_documents_have_been_erased(tmp_path):
    dharm.delete(append(tmp_path / "corpus", [SECRET]).location, "secret-id")
    assert dharm.compact(tmp_path / "corpus")["shards"] == [1, 0]
    assert held(append(tmp_path / "corpus", [{"text": "otter"}]))[0][:2] == ("1", "otter")


def test_a_training_run_that_began_before_gives_the_same_bits(tmp_path):
    for seed in range(3):
        append(tmp_path / "corpus", planted.records(60, seed))
    dharm.delete(tmp_path / "corpus", "d1-7")
    opened = open_corpus(tmp_path / "corpus")
    before = dharm.train(opened, topics=3, epochs=1).weights_
    dharm.compact(tmp_path / "corpus")
    np.testing.assert_array_equal(dharm.train(opened, topics=3, epochs=1).weights_, before)


def test_a_reader_follows_its_rows_or_is_told_that_they_were_erased(place, before):
    opened = open_corpus(place)
    dharm.compact(place)
    assert held(opened) == before
    dharm.delete(place, "d0-1")
    dharm.compact(place)
    with pytest.raises(dharm.DharmError, match="have been erased"):
        held(opened)


@pytest.mark.parametrize("how", ["killed", "full"])
def test_a_failure_at_any_moment_loses_nothing(place, before, how):
    files = files_of(place)
    with failing_after(10_000, place) as tried:
        dharm.compact(place)
    finished = len(files_of(place))
    for changes in moments(tried, 8 if "://" not in place else 1):
        restore(place, files)
        with failing_after(changes, place, how):
            dharm.compact(place)
        assert held(place) == before
        dharm.compact(place)
        assert (held(place), holding(place, "Secret", "quokka")) == (before, [])
        assert len([name for name in files_of(place) if "manifests/" not in name]) <= finished


@pytest.mark.parametrize("rival", ["append", "delete", "compact"])
def test_what_another_run_does_during_a_compaction_stands(place, before, monkeypatch, rival):
    expected, real = before, compaction.change_corpus

    def after_the_rival(*arguments):
        monkeypatch.setattr(compaction, "change_corpus", real)
        if rival == "append":
            expected[:] = held(append(place, planted.records(2, seed=9)))
        elif rival == "delete":
            dharm.delete(place, expected.pop(3)[0])
        else:
            dharm.compact(place)
        return real(*arguments)

    monkeypatch.setattr(compaction, "change_corpus", after_the_rival)
    dharm.compact(place)
    assert (held(place), holding(place, "quokka")) == (expected, [])
    assert open_corpus(place).entries == sum(len(values[0]) for *_, values in expected)


def test_an_append_outlives_a_compaction(place, before, monkeypatch):
    real = ingest.BatchWriter.commit
    monkeypatch.setattr(ingest.BatchWriter, "commit", lambda *a: (dharm.compact(place), real(*a)))
    after = held(append(place, [SECRET, {"id": "late", "text": "otter"}]))
    assert (after[:-1], after[-1][0]) == (before, "late")


def test_a_killed_append_keeps_no_copy_of_what_is_erased(tmp_path):
    small(place := tmp_path / "corpus")
    with failing_after(20, place):
        append(place, [SECRET])
    assert any("shards/3-" in name for name in holding(place, "Secret"))
    dharm.compact(place)
    assert not holding(place, "Secret")


def test_workers_write_the_same_shards(tmp_path):
    for name, workers in (("here", None), ("there", 2)):
        small(tmp_path / name, 2)
        dharm.compact(tmp_path / name, workers=workers)
    assert open_corpus(tmp_path / "here").identity == open_corpus(tmp_path / "there").identity


def test_a_checkpoint_from_before_resumes_in_its_own_shards(tmp_path):
    place = shutil.copytree(FIXTURES / "corpus-v1", tmp_path / "corpus")
    shutil.copytree(FIXTURES / "checkpoint-v1", tmp_path / "model.checkpoint")
    assert dharm.compact(place)["shards"] == [2, 1]
    for _ in range(2):  # The second finds it finished.
        dharm.train(place, tmp_path / "model", resume=True, **EXPECTED["options"])
    assert (
        dharm.info(tmp_path / "model")["training"]["asked"]["data"] != open_corpus(place).identity
    )


@given(st.lists(st.floats(0.001, 0.3), min_size=1, max_size=6))
def test_shards_stay_few_and_a_row_is_seldom_rewritten(arrivals):
    sizes, written = [], 0
    for size in arrivals * 100:
        sizes.append(size)
        for group in reversed(list(compaction.merges(sizes, thorough=False))):
            sizes[group.start : group.stop] = [sum(sizes[group.start : group.stop])]
            written += sizes[group.start]
    assert max(sizes) <= 1
    assert len(sizes) <= 2 * sum(sizes) + 2 * compaction.FAN_IN
    assert written <= 8 * sum(sizes)
