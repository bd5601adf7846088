from hypothesis import given
from hypothesis import strategies as st

from dharm.store import runs
from dharm.store.shards import ShardInfo

SETS = st.sets(st.integers(0, 20))


@given(SETS, SETS)
def test_runs_are_sets(first, second):
    a, b = runs.of(list(first)), runs.of(list(second))
    assert (runs.members(a).tolist(), runs.size(a)) == (sorted(first), len(first))
    assert runs.union(a, b) == runs.joined([a, runs.without(b, a)]) == runs.of([*first, *second])
    assert runs.common(a, b) == runs.of(list(first & second))
    assert runs.without(a, b) == runs.of(list(first - second))


@given(SETS.filter(len), SETS)
def test_a_shard_shows_the_serials_that_it_is_asked_for(stored, wanted):
    shard = ShardInfo("", len(stored), 0, 0, "", (), False, runs.of(list(stored)), 0)
    assert shard.showing(runs.of(list(wanted))).shown_serials == runs.of(list(stored & wanted))
