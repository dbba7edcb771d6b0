"""Plays one story under faults, lets the sweep settle it, and has it checked."""

from collections import Counter
from contextlib import suppress
from random import Random
from types import SimpleNamespace

from moorings.engine.events import read_event
from moorings.engine.intake import admit
from moorings.engine.messages import Sweep
from moorings.journal.sqlite import SqliteStore
from moorings_sandbox.operations import Durations
from tests.campaign.checker import Violation, violations
from tests.campaign.estate import config_of, name_of
from tests.campaign.faults import RandomFaults
from tests.campaign.host import MOST_MESSAGES, Host
from tests.campaign.person import Person
from tests.campaign.scheduler import Killed, Scheduler
from tests.campaign.stories import random_story
from tests.campaign.wire import Wire
from tests.campaign.witness import Witness

MOST_SWEEPS = 8
_BETWEEN_SWEEPS = 700
_PATIENCE = 3 * 3600
# Short operations take fewer polls, and leave the orders in which things can happen as they are.
_QUICK = Durations(
    vm_create=3,
    vm_update=0.8,
    vm_delete=3,
    deallocate=1.8,
    start=1.5,
    extension=8,
    network_write=1,
    endpoint=2,
)


class History:
    def __init__(self, story, faults, seed=0, faults_outlast=900, timer_sweeps=None):
        self.story, self.faults, self.random = story, faults, Random(f"timing {seed}")
        self._faults_outlast = faults_outlast
        self._timer_sweeps = self.random.choice((0, 1, 1, 2)) if timer_sweeps is None else timer_sweeps
        self.config = config_of(story.setup)
        self.clock = Scheduler()
        self.cloud = Witness(self.clock, seed)
        self.cloud.durations = Durations() if story.setup.slow else _QUICK
        self.cloud.supersede_network_writes = story.setup.supersedes
        self.person = Person(self.cloud, story.setup)
        self.wire = Wire(self)
        self._store = SqliteStore()
        self.host = Host(self, self.journal_of_a_process)
        self.injected = Counter()
        self.bugs = []
        self.violations = []
        self.sweeps_to_settle = 0
        self._notes = []
        self._journal_writes = 0
        self._calm = False

    @classmethod
    def of(cls, seed):
        random = Random(seed)
        return cls(random_story(random), RandomFaults(random), seed, random.choice((20, 60, 200, 700)))

    def journal_of_a_process(self):
        return self._store

    # The three phases.

    def play(self):
        self.person.build(self.story)
        for act in self.story.before:
            self.person.perform([act])
            self.cloud.wait()
        self.cloud.take_events()
        self.cloud.on_event = self._raise_event
        self.clock.spawn(None, self._storm)
        try:
            unsettled = self._settle()
        finally:
            self.clock.close()
        self.violations = [
            *(Violation(0, "an exception escaped", bug) for bug in self.bugs),
            *violations(self.cloud, self.story.setup),
            *([Violation(4, unsettled, "")] if unsettled else []),
        ]
        return self

    def _storm(self):
        for _ in range(self._timer_sweeps):
            self.host.put(Sweep(), self.random.choice((0, 0, 10, 100, 300)) * self.random.random())
        self.person.perform(self.story.acts)
        self.clock.sleep(self._faults_outlast)
        self._calm = True
        self.note("faults and events stop")
        if self.random.random() < 0.5:
            self.note("the queue is emptied")
            self.host.lose_messages()

    def _settle(self):
        """Sweeps until one changes nothing, in Azure or in the journal. Returns why that never came."""
        changes = None
        while self.clock.run(_PATIENCE) and self.host.taken < MOST_MESSAGES:
            self.cloud.wait()
            if changes == (changes := (len(self.cloud.writes), self._journal_writes)):
                return ""
            if self.sweeps_to_settle == MOST_SWEEPS:
                return "every sweep writes"
            self.sweeps_to_settle += 1
            # A sweep that comes before `reclaim` is due rightly changes nothing, and would end this.
            soon = self.sweeps_to_settle == 1 and not self.story.setup.reclaims
            self.host.put(Sweep(), 60 if soon else _BETWEEN_SWEEPS)
        return "the queue never empties"

    # Where faults strike.

    def _fault(self, point, label):
        if self._calm and self.faults.ends_with_the_storm:
            return None
        if fault := self.faults.at(point, label):
            self.injected[point, fault] += 1
        return fault

    def _raise_event(self, event):
        if self._calm or not event["eventType"].endswith("Success"):
            return
        messages = []
        admit(read_event(event), self.config, SimpleNamespace(send=messages.append), lambda _: None)
        for message in messages:
            fault = self._fault("event", f"event {name_of(event['subject'])}")
            copies = self.random.choice((2, 2, 2, 3, 8)) if fault == "duplicate" else int(fault != "dropped")
            for _ in range(copies):
                self.host.put(message, self.random.random() * (90 if fault == "delayed" else 0.5))

    def cross(self, point, label, deliver, silence):
        """One request of the current worker: the way there, `deliver(fault)`, and the way back."""
        fault = self._fault(point, label)
        self._travel(point, label, fault, "before")
        if fault == "lost-request":
            self.note(f"{label}: lost on its way")
            raise silence("The connection was reset.")
        result = "conflict"
        try:
            reply = deliver(fault)
            result = getattr(reply, "status", "ok")
            self._journal_writes += point == "journal-write"
        finally:
            if fault or point != "journal-read":
                self.note(f"{label}: {result}" + (f"  [{fault}]" if fault else ""))
        self._travel(point, label, fault, "after")
        if fault == "lost-reply":
            raise silence("The connection was reset.")
        return reply

    def _travel(self, point, label, fault, side):
        worker = self.clock.actor
        if fault == f"crash-{side}" or self.clock.now() >= worker.deadline:
            self.note(f"dies {side} {label}")
            raise Killed
        left = worker.deadline - self.clock.now()
        if fault == f"stall-{side}":
            seconds = min(self.faults.stall_length(self.random), left)
            self.note(f"stalls for {seconds:.0f} s {side} {label}")
            # A frozen host renews no message, so another worker gets it.
            self.host.show(worker.delivery, self.random.uniform(0, 45))
            self.clock.sleep(seconds)
        elif side == "before":
            self.clock.sleep(self.random.random() * (0.2 if point in ("write", "read", "listing") else 0.03))

    # The trace.

    def note(self, text):
        self._notes.append((self.clock.now(), self.clock.actor.name if self.clock.actor else "", text))

    def hear(self, outcome):
        self.note(f"    {outcome.status} {outcome.code or outcome.step}: {outcome.reason}")

    def trace(self):
        edits = [
            (write.time, "person", f"{write.verb} {'/'.join(write.target.split('/')[-2:])} {_gist(write)}")
            for write in self.cloud.writes
            if not write.by_moorings
        ]
        lines = sorted([*edits, *self._notes], key=lambda line: line[0])
        return "\n".join(
            [
                str(self.story.setup),
                *(f"{time - self.clock.began:8.2f}  {who:9} {text}" for time, who, text in lines),
                *map(str, self.violations),
            ]
        )


def _gist(write):
    with suppress(TypeError, KeyError):
        return write.error or write.after["tags"]
    return ""
