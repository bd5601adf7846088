from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.analysis.topics.labels import label_words
from dharm.analysis.topics.tree import MOST_BRANCHES, MOST_LEAVES, joins, outline
from tests import planted
from tests.report import generated


def labels(*lists, fields=("text",)):
    blocks = [SimpleNamespace(name=name) for name in fields]
    layout = SimpleNamespace(blocks=blocks, content=range(len(blocks)))
    return label_words(SimpleNamespace(layout=layout, ids=range(len(lists))), lists)


def test_a_label_has_no_word_twice_in_any_form():
    words = ["cars", "car", "study", "studies", "studied", "card", "used car"]
    assert labels(words) == [["cars", "study", "card"]]
    assert labels(["title:gun", "body:gun", "body:law"], fields=("title", "body")) == [
        ["gun", "law"]
    ]


@given(st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=5), max_size=12))
def test_labels_differ_even_where_the_words_do_not(lists):
    assert len({frozenset(label) for label in labels(*lists)}) == len(lists)


def test_a_label_does_not_depend_on_the_length_of_the_lists(model):
    short, long = ([t["label"] for t in dharm.topics(model, words=n)] for n in (1, 30))
    assert short == long


def test_the_parts_of_a_subject_are_a_group_and_are_less_stable_than_a_whole_one(model, corpus):
    finer = dharm.edit(model, corpus, topics=9)
    groups = [group["members"] for group in dharm.topics(finer, groups=planted.TOPICS)]
    assert [len(planted.recovered(members)) for members in groups] == [1] * planted.TOPICS
    parts = [topic["stability"] for members in groups if members[1:] for topic in members]
    assert max(parts) < min(topic["stability"] for topic in dharm.topics(model))


def test_an_outline_has_every_topic_once():
    def leaves(branch):
        assert branch["branches"] or len(branch["topics"]) <= MOST_LEAVES
        return [k for part in branch["branches"] for k in leaves(part)] or branch["topics"]

    for topics in (1, 2, 7, 200):
        model = generated.model(topics, 2000)
        tree = outline(joins(model), model.shares, [[str(k)] for k in range(topics)])
        assert len(tree) <= MOST_BRANCHES
        assert sorted(k for branch in tree for k in leaves(branch)) == list(range(topics))
