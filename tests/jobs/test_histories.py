"""Random histories of a home, with compactions, expiry and kills, against a plain dictionary."""

import tempfile
import time

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import dharm
from tests import planted
from tests.jobs.rounds import Job
from tests.store.disks import failing_after, holding

IDS = st.sampled_from([f"key-{name}" for name in "abcdef"])
TEXTS = [row["text"] for row in planted.records(12, seed=7)]
# Any id may get any text, or only another title, and come back to what it had.
DRAFTS = st.tuples(st.integers(0, len(TEXTS) - 1), st.sampled_from(["first", "second"]))
DAY, EXPIRY, KEPT = 86_400, 30, 3
SMALL = {"store.archive.LISTED": 1, "store.home.HISTORY_PAGE": 2, "corpus.compaction.FAN_IN": 2}


class History(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.folder = tempfile.TemporaryDirectory()
        self.job = Job(self.folder.name)
        self.job.configure(
            train={"topics": 3, "epochs": 1, "units": 6},
            retrain={"expire": f"{EXPIRY}d", "keep": KEPT},
            export={"codes": "{version}.csv", "index": True},
        )
        self.patch, self.day, now = pytest.MonkeyPatch(), 0, time.time
        self.patch.setattr(time, "time", lambda: now() + self.day * DAY)
        for name, value in SMALL.items():
            self.patch.setattr(f"dharm.{name}", value)
        self.batches, self.days = [], {}  # each batch's titles by id, and the day that it was read
        self.unread, self.accepted, self.deleted, self.expired = set(), set(), set(), set()
        self.taken_in, self.live_with = set(), {}  # the batches now, and of each live version
        self.deliver_many()

    def teardown(self):
        self.patch.undo()
        self.folder.cleanup()

    def expected(self):
        counting = sorted(self.taken_in - self.expired)
        held = {id: title for b in counting for id, title in self.batches[b].items()}
        return {id: title for id, title in held.items() if id not in self.deleted}

    def add(self, rows):
        self.unread.add(number := len(self.batches))
        self.job.add(f"{number:03d}", rows)
        self.batches.append({row["id"]: row["title"] for row in rows})

    def deliver_many(self):
        rows = planted.records(120, seed=100 + len(self.batches))
        self.add([row | {"id": f"{row['id']}.", "title": row["id"]} for row in rows])
        self.run()

    @rule()
    def wait(self):
        """Batches expire at the second wait after they were read."""
        self.day += 0.6 * EXPIRY
        self.deliver_many()

    @rule(drafts=st.dictionaries(IDS, DRAFTS, max_size=4), then_run=st.booleans())
    def deliver(self, drafts, then_run):
        number = len(self.batches)
        drafts |= {f"only-in-{number}.": (number % len(TEXTS), "own")}
        rows = [
            {"id": id, "title": f"{title} {text}", "text": TEXTS[text]}
            for id, (text, title) in drafts.items()
        ]
        self.add(rows)
        if then_run:
            self.run()

    @rule(killed_after=st.none() | st.integers(0, 250))
    def run(self, killed_after=None):
        known = len(dharm.versions(self.job.home)) if self.live_with else 0
        if killed_after is not None:
            with failing_after(killed_after, self.job.home):
                self.job.run()
        self.job.run()
        self.days |= dict.fromkeys(self.unread, self.day)
        self.expired = {b for b, day in self.days.items() if self.day - day > EXPIRY}
        self.taken_in |= self.unread | self.accepted
        self.unread, self.accepted = set(), set()
        made = dharm.versions(self.job.home)[known:]
        if made and made[-1]["status"] == "promoted":
            self.live_with[made[-1]["version"]] = set(self.taken_in)
            assert dharm.load(self.job.home)._model.documents == len(self.expected())
        elif made:
            self.taken_in = set(self.live_with[self.job.live])
        assert not holding(self.job.home, *self.deleted)

    @rule(killed_after=st.none() | st.integers(0, 120))
    def compact(self, killed_after):
        with failing_after(10_000 if killed_after is None else killed_after, self.job.home):
            dharm.compact(self.job.home)
        assert killed_after is not None or not holding(self.job.home, *self.deleted)

    @precondition(lambda self: self.expected())
    @rule(data=st.data())
    def delete(self, data):
        id = data.draw(st.sampled_from(list(self.expected())[-5:]))
        assert dharm.delete(self.job.home, id) == 1
        self.deleted.add(id)

    def earlier(self):
        kept = {one["version"] for one in dharm.versions(self.job.home) if one["path"]}
        return [version for version in self.live_with if version in kept][:-1]

    @precondition(lambda self: self.earlier())
    @rule()
    def roll_back(self):
        wanted = self.earlier()[-1]
        assert dharm.rollback(self.job.home) == wanted
        self.live_with.popitem()
        self.taken_in = set(self.live_with[wanted])

    @precondition(lambda self: "aside" in self.job.states)
    @rule(data=st.data())
    def accept(self, data):
        aside = [b for b, state in enumerate(self.job.states) if state == "aside"]
        if (number := data.draw(st.sampled_from(aside))) not in self.expired:
            dharm.accept(self.job.home, number)
            self.accepted.add(number)

    @invariant()
    def the_home_holds_what_the_dictionary_does(self):
        assert sorted(self.job.shown) == sorted(self.expected().items())
        examples = dharm.load(self.job.home)._model.examples
        assert not self.deleted & {one["id"] for some in examples for one in some}
        exported = "".join(path.read_text() for path in self.job.folder.glob("*.csv"))
        assert exported
        assert not any(f'"{id}"' in exported for id in self.deleted)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=4, stateful_step_count=14, phases=[Phase.generate])
