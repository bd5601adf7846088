"""Random deliveries, corrections, deletions, rollbacks and rounds, against a plain dictionary."""

import tempfile

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import dharm
from tests import planted
from tests.jobs.rounds import Job

IDS = st.sampled_from([f"key-{name}" for name in "abcdef"])
TEXTS = [row["text"] for row in planted.records(12, seed=7)]
# Any id may get any text, or only another title, and come back to what it had.
DRAFTS = st.tuples(st.integers(0, len(TEXTS) - 1), st.sampled_from(["first", "second"]))


class History(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.folder = tempfile.TemporaryDirectory()
        self.job = Job(self.folder.name)
        self.job.configure(train={"topics": 3, "epochs": 1}, export={"codes": "{version}.csv"})
        rows = [row | {"title": row["id"]} for row in planted.records(120)]
        self.job.take("000", rows)
        self.batches = [{row["id"]: row["title"] for row in rows}]
        self.unread, self.accepted, self.deleted = set(), set(), set()
        self.taken_in, self.live_with = {0}, [{0}]  # the batches now, and of each live version

    def teardown(self):
        self.folder.cleanup()

    def expected(self):
        held = {id: title for b in sorted(self.taken_in) for id, title in self.batches[b].items()}
        return {id: title for id, title in held.items() if id not in self.deleted}

    @rule(drafts=st.dictionaries(IDS, DRAFTS, max_size=4), then_run=st.booleans())
    def deliver(self, drafts, then_run):
        number = len(self.batches)
        drafts |= {f"only-in-{number}": (number % len(TEXTS), "own")}
        rows = [
            {"id": id, "title": f"{title} {text}", "text": TEXTS[text]}
            for id, (text, title) in drafts.items()
        ]
        self.job.add(f"{number:03d}", rows)
        self.batches.append({row["id"]: row["title"] for row in rows})
        self.unread.add(number)
        if then_run:
            self.run()

    @rule()
    def run(self):
        result = self.job.run()
        self.taken_in |= self.unread | self.accepted
        self.unread, self.accepted = set(), set()
        if result["outcome"] == "promoted":
            self.live_with.append(set(self.taken_in))
        elif result["outcome"] == "held back":
            self.taken_in = set(self.live_with[-1])
        else:
            assert result["outcome"] == "nothing new"
        if result["outcome"] != "held back":
            assert dharm.load(self.job.home)._model.documents == len(self.expected())

    @rule(data=st.data())
    def delete(self, data):
        id = data.draw(st.sampled_from(list(self.expected())[-5:]))
        assert dharm.delete(self.job.home, id) == 1
        self.deleted.add(id)

    @precondition(lambda self: len(self.live_with) > 1)
    @rule()
    def roll_back(self):
        self.live_with.pop()
        dharm.rollback(self.job.home)
        self.taken_in = set(self.live_with[-1])

    @precondition(lambda self: "aside" in self.job.states)
    @rule(data=st.data())
    def accept(self, data):
        aside = [b for b, state in enumerate(self.job.states) if state == "aside"]
        self.accepted.add(number := data.draw(st.sampled_from(aside)))
        dharm.accept(self.job.home, number)

    @invariant()
    def the_home_holds_what_the_dictionary_does(self):
        assert sorted(self.job.shown) == sorted(self.expected().items())
        examples = dharm.load(self.job.home)._model.examples
        assert not self.deleted & {one["id"] for some in examples for one in some}
        exported = "".join(path.read_text() for path in self.job.folder.glob("*.csv"))
        assert exported
        assert not any(f'"{id}"' in exported for id in self.deleted)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=8, stateful_step_count=14)
