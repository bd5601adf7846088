"""Merging, splitting and hiding topics, and all that reads an edited model."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.corpus.views import is_held_out
from dharm.model.grouping import HIDDEN, Grouping
from dharm.report.contents import contents
from dharm.store.corpus import open_corpus, read_shard
from dharm.store.model import load_model
from tests import planted

FIXTURES = Path(__file__).parents[1] / "fixtures"


def by_id(model):
    return {topic["id"]: topic for topic in dharm.topics(model)}


def shares(model, corpus):
    return dharm.transform(model, corpus, kind="shares")


def assert_sizes_agree(model, corpus):
    stored, holdout = open_corpus(corpus), dharm.info(model)["settings"]["holdout"]
    held = [is_held_out(read_shard(stored.location, one), holdout) for one in stored.shards]
    found = shares(model, corpus)[~np.concatenate(held)]
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert found.mean(axis=0) == pytest.approx([t["share"] for t in dharm.topics(model)], abs=1e-4)


@pytest.fixture(scope="module")
def edited(rich_model, tmp_path_factory):
    """With the ids 1, 2, 3 and 5, of which 5 has a name."""
    location = tmp_path_factory.mktemp("edited") / "model"
    dharm.edit(rich_model, output=location, merge=[1, 4], hide=0)
    dharm.name(location, 5, "Last, not least")
    return location


@pytest.fixture(scope="module")
def coarse(corpus):
    return dharm.train(corpus, topics=3)


def test_a_merged_topic_has_the_sum_of_the_shares_and_the_others_keep_theirs(model, corpus):
    merged, before = dharm.edit(model, merge="4,1"), shares(model, corpus)
    assert list(by_id(merged)) == [0, 2, 3, 4, 5]
    assert all(by_id(merged)[k]["words"] == by_id(model)[k]["words"] for k in (0, 2, 3, 5))
    before[:, 4] += before[:, 1]
    assert shares(merged, corpus) == pytest.approx(np.delete(before, 1, axis=1), abs=1e-6)
    origins = [{planted.topic_of(word) for word in by_id(model)[k]["words"]} for k in (1, 4)]
    assert {planted.topic_of(word) for word in by_id(merged)[4]["words"]} == set.union(*origins)
    assert_sizes_agree(merged, corpus)


def test_hiding_a_topic_changes_no_words_of_the_others(model, corpus):
    hidden, before = dharm.edit(model, hide=[2]), by_id(model)
    assert {k: t["words"] for k, t in by_id(hidden).items()} == {
        k: t["words"] for k, t in before.items() if k != 2
    }
    assert_sizes_agree(hidden, corpus)
    assert hidden.set_params(kind="shares").transform_texts([""]) == pytest.approx(1 / 5)


def test_more_topics_part_the_subjects_without_training(coarse, corpus):
    finer = dharm.edit(coarse, corpus, topics=planted.TOPICS)
    assert len(planted.recovered(finer.topics())) == planted.TOPICS
    assert np.array_equal(finer.weights_, coarse.weights_)
    assert np.array_equal(finer._fitted().encoder, coarse._fitted().encoder)
    assert all(finer._fitted().examples)
    assert_sizes_agree(finer, corpus)


def test_the_number_of_topics_can_be_left_to_the_data(cli, coarse, corpus, tmp_path):
    coarse.save(tmp_path / "coarse")
    err = cli("edit", tmp_path / "coarse", corpus, "-o", tmp_path / "auto", "--topics", "auto").err
    assert f"chose {len(by_id(tmp_path / 'auto'))} topics" in err
    assert len(planted.recovered(dharm.topics(tmp_path / "auto"))) == planted.TOPICS


def test_a_split_reads_raw_files_and_leaves_the_other_topics(cli, model, texts, corpus, tmp_path):
    assert cli("edit", model, texts, "-o", tmp_path / "two", "--split", 2).status == 0
    before, after = by_id(model), by_id(tmp_path / "two")
    assert list(after) == list(range(7))
    assert all(set(after[k]["words"][:3]) <= set(before[k]["words"]) for k in (0, 1, 3, 4, 5))
    assert after[2]["share"] + after[6]["share"] == pytest.approx(before[2]["share"], abs=0.03)
    assert [path.name for path in tmp_path.iterdir()] == ["two"]
    assert_sizes_agree(tmp_path / "two", corpus)


def test_a_split_undoes_a_merge(model, corpus):
    assert by_id(dharm.edit(dharm.edit(model, merge=[3, 1]), corpus, split=3)) == by_id(model)


@pytest.mark.parametrize("has_corpus", [False, True])
def test_fewer_topics_join_the_halves_of_a_subject(model, corpus, has_corpus):
    finer = dharm.edit(model, corpus, split=[0, 3])
    again = dharm.edit(finer, corpus if has_corpus else None, topics=planted.TOPICS)
    assert_sizes_agree(again, corpus)
    assert list(by_id(again)) == list(range(planted.TOPICS))
    assert len(planted.recovered(again.topics())) == planted.TOPICS


def test_a_number_of_topics_is_reached_after_the_named_edits(model, corpus):
    result = dharm.edit(model, corpus, merge=[0, 1], hide=5, split=2, topics=4)
    assert result._fitted().grouping.owners.tolist() == [0, 0, 2, 3, 3, HIDDEN, 6]
    assert_sizes_agree(result, corpus)


def test_topics_go_by_their_names_and_keep_them(edited):
    merged = by_id(dharm.edit(edited, merge="2,last, not least"))
    assert {k: t.get("name") for k, t in merged.items()} == {1: None, 2: "Last, not least", 3: None}
    assert by_id(dharm.edit(edited, hide=2))[5]["name"] == "Last, not least"


def names(model):
    return {k: topic["name"] for k, topic in by_id(model).items() if "name" in topic}


def test_names_go_back_to_their_own_parts_when_a_merge_comes_apart(model, corpus, tmp_path):
    dharm.load(model).save(named := tmp_path / "named")
    for k, name in {3: "Three", 5: "Five"}.items():
        dharm.name(named, k, name)
    merged = dharm.edit(dharm.edit(named, merge=[1, 3]), merge=[1, 5])
    assert names(merged) == {1: "Three"}
    assert names(dharm.edit(merged, corpus, topics=planted.TOPICS)) == names(named)
    merged.save(renamed := tmp_path / "renamed")
    dharm.name(renamed, 1, "All")
    assert names(dharm.edit(renamed, corpus, topics=planted.TOPICS)) == names(named) | {1: "All"}


def test_a_named_topic_keeps_its_id_when_it_is_merged_to_reach_a_number(edited):
    assert names(dharm.edit(edited, topics=1)) == {5: "Last, not least"}


def test_outputs_and_searches_go_by_id(cli, edited, rich_model, rich_corpus, tmp_path):
    for kind in ("code", "shares"):
        dharm.transform(edited, rich_corpus, tmp_path / f"{kind}.csv", kind=kind)
        header = next(csv.reader((tmp_path / f"{kind}.csv").read_text("utf-8-sig").splitlines()))
        assert header == ["id", "topic_1", "topic_2", "topic_3", "topic_5"]
    assert list(dharm.load(edited).get_feature_names_out())[-1] == "harmonium5"
    labels = {row["id"]: row["label"] for row in planted.records(1500)}
    index = tmp_path / "index"
    found = [dharm.search(m, rich_corpus, topic=5, index=index) for m in (rich_model, edited)]
    assert len({labels[hit["id"]] for hits in found for hit in hits}) == 1
    label = labels[found[0][0]["id"]]
    assert "topic 5 (Last, not least)" in cli("profile", edited, "label", label).out.splitlines()[3]
    assert dharm.evaluate(edited, rich_corpus)["retrieval"]["label"]["map"] > 0.6
    assert_sizes_agree(edited, rich_corpus)


def test_the_report_has_the_ids_labels_and_stabilities_of_the_list(edited):
    page = contents(load_model(edited))
    shown = [(t["id"], ", ".join(t["label"]), t["stability"]) for t in page["topics"]]
    assert shown == [(t["id"], t["label"], t["stability"]) for t in dharm.topics(edited)]
    assert sorted(k for branch in page["tree"] for k in branch["topics"]) == [0, 1, 2, 3]
    assert all(topic["examples"] for topic in page["topics"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say what to change"),
        (["--merge", "1"], "two topics or more"),
        (["--merge", "2,2"], "two topics or more"),
        (["--merge", "2,4"], "it is part of topic 1"),
        (["--hide", "0"], "it is hidden"),
        (["--hide", "9"], "no topic '9'"),
        (["--hide", "Last, not lest"], "did you mean 'Last, not least'"),
        (["--merge", "2,3", "--hide", "3"], "two kinds of edit"),
        ([f"--hide={k}" for k in (1, 2, 3, 5)], "at least one topic"),
        (["--split", "2"], "needs the model's documents"),
        (["--topics", "9"], "needs the model's documents"),
        (["--topics", "auto"], "needs the model's documents"),
        (["--topics", "0"], "at least 1"),
    ],
)
def test_a_wrong_edit_is_refused_with_its_cause(cli, edited, tmp_path, arguments, message):
    status, _, err = cli("edit", edited, "-o", tmp_path / "out", *arguments)
    assert (status, message in err) == (2, True), err
    assert not list(tmp_path.iterdir())


def test_a_model_needs_an_output_and_a_split_the_right_documents(cli, edited, corpus, model):
    assert "with -o" in cli("edit", edited, "--hide", 2).err
    with pytest.raises(dharm.InputError, match="lack the model's field 'label'"):
        dharm.edit(edited, corpus, split=2)
    with pytest.raises(dharm.InputError, match="can bear no more than"):
        dharm.edit(model, corpus, topics=1000)


def test_topics_that_are_hidden_units_can_be_merged_but_not_split(corpus):
    units = dharm.train(corpus, topics=4, readout="weights", epochs=1)
    merged = dharm.edit(units, merge=[0, 2], hide=1)
    assert [(t["id"], t["stability"]) for t in merged.topics()] == [(0, None), (3, None)]
    assert len(contents(merged._fitted())["topics"]) == merged.transform(corpus).shape[1] == 2
    assert_sizes_agree(merged, corpus)
    with pytest.raises(dharm.InputError, match="not split"):
        dharm.edit(units, corpus, split=0)


def test_a_released_model_and_a_released_home_can_be_edited(tmp_path):
    old = FIXTURES / "model-v1"
    dharm.edit(old, output=tmp_path / "model", merge=[0, 1])
    before, after = by_id(old), by_id(tmp_path / "model")
    assert before[0]["stability"] is None
    assert list(after) == [k for k in before if k != 1]
    assert after[0]["share"] == pytest.approx(before[0]["share"] + before[1]["share"])
    split = dharm.edit(FIXTURES / "home-v1", output=tmp_path / "split", split=0)
    assert len(split.topics()) == len(dharm.topics(FIXTURES / "home-v1")) + 1


def test_groups_part_the_topics(cli, edited):
    for count in (1, 2, 4):
        groups = json.loads(cli("topics", edited, "--groups", count, "--json").out)
        assert len(groups) == count
        assert sorted(k for group in groups for k in group["topics"]) == [1, 2, 3, 5]
        assert sum(group["share"] for group in groups) == pytest.approx(1)
    assert "Last, not least (zz" in cli("topics", edited, "--groups", 2).out
    assert "at most the model's 4 topics" in cli("topics", edited, "--groups", 5).err


@given(st.lists(st.integers(HIDDEN, 5), min_size=1, max_size=8), st.integers(0, 9))
def test_grouped_shares_sum_to_one_and_their_means_are_the_sizes(owners, seed):
    owners = np.array([0, *owners])
    parts = np.random.default_rng(seed).dirichlet(np.ones(len(owners)), 7)
    grouping = Grouping(owners, owners >= 0, parts.sum(axis=0))
    sums = np.stack([parts[:, owners == k].sum(axis=1) for k in grouping.ids], axis=1)
    assert grouping.summed(parts) == pytest.approx(sums)
    assert grouping.shares(parts).sum(axis=1) == pytest.approx(1)
    assert grouping.shares(parts).mean(axis=0) == pytest.approx(sums.sum(axis=0) / sums.sum())
