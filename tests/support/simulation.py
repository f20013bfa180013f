"""Drives the real dispatcher and ledger through simulated time, against an independent model."""

import random
from collections import Counter
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronium_lint.base.settings import Settings
from cronium_lint.github.auth import Token
from cronium_lint.github.client import GitHub
from cronium_lint.github.rest import Server
from cronium_lint.model.entry import entry_from_json
from cronium_lint.server.dispatcher.calls import Calls
from cronium_lint.server.dispatcher.github_calls import GitHubCalls
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.model.job import JobKey, record_to_json
from cronium_lint.server.model.pause import Pause, keys_to_pin
from cronium_lint.server.model.update import RegistryUpdate
from tests.support.fake_github import TOKEN, FakeGitHub
from tests.support.repo import workflow

MINUTE = timedelta(minutes=1)
ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago")


class AtOnce(Executor):
    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class HeldBack(Executor):
    """Runs what was submitted only when told to, like worker threads that are held up."""

    def __init__(self):
        self._waiting = []

    def submit(self, function, *arguments):
        future = Future()
        self._waiting.append((future, function, arguments))
        return future

    def release(self):
        while self._waiting:
            future, function, arguments = self._waiting.pop(0)
            future.set_result(function(*arguments))


class Rig:
    """A dispatcher with no threads and no sockets, whose clock moves only when told."""

    def __init__(self, ledger, clock, github=None, **settings):
        self.ledger, self.clock, self.github = ledger, clock, github or FakeGitHub(clock)
        self.settings = Settings(retention=timedelta(days=3650), **settings)
        self.dispatcher = None

    def start(self, registry, workers=None):
        """Starts a new process. `registry` gives each repository's entries by workflow."""
        self._calls = Calls(workers or AtOnce(), self.clock, lambda: None)
        self.begin_term()
        self.publish(registry)

    def begin_term(self):
        """As when the same process gets the lease again: its calls in flight are still there."""
        server = Server(self.github.url, self.github.exchange, self.clock)
        errands = GitHubCalls(GitHub(server, Token(server, TOKEN), paced=True))
        self.dispatcher = Dispatcher(Lease(self.ledger), errands, self._calls, self.settings)

    def publish(self, registry):
        entries = (
            {file: map(entry_from_json, listed) for file, listed in files.items()}
            for files in registry.values()
        )
        self.dispatcher.reconcile(
            RegistryUpdate(
                {name: record_to_json(None, each) for name, each in zip(registry, entries, strict=True)}
            )
        )

    def run_until(self, end, latency=timedelta()):
        while self.dispatcher:
            wake_at = self.dispatcher.step()
            if self._calls:
                self.clock.now += latency
                continue
            if self.clock.now >= end:
                return
            if not self.dispatcher.is_busy:  # skip the seconds in which nothing can happen
                with self.ledger.read() as tx:
                    waits = [max(slot.ready_at, self.clock.now + MINUTE / 6) for slot in tx.slots.open()]
                wake_at = min([self.dispatcher.next_due, *waits])
            self.clock.now = max(self.clock.now, min(wake_at, end))
        self.clock.now = end


@dataclass(frozen=True)
class Rhythm:
    minute: int
    hours: tuple
    zone: str

    def instants(self, after, through):
        """Watches a wall clock, and fires the first time that it reaches or passes a set time."""
        zone, instant = ZoneInfo(self.zone), after.replace(second=0, microsecond=0) - 120 * MINUTE
        highest = instant.astimezone(zone).replace(tzinfo=None)
        while (instant := instant + MINUTE) <= through:
            shown, fires = instant.astimezone(zone).replace(tzinfo=None), False
            while highest < shown:
                highest += MINUTE
                fires |= highest.minute == self.minute and highest.hour in self.hours
            if fires and instant > after:
                yield instant


@dataclass
class Modelled:
    name: str
    idempotent: bool
    written: Rhythm | None = None
    seen: list = field(default_factory=list)  # (when the dispatcher first saw it, the rhythm or None)
    pauses: list = field(default_factory=list)

    def entries(self):
        if not (rhythm := self.written):
            return {}
        options = {"timezone": rhythm.zone, "idempotent": self.idempotent, "input.due": "${scheduled_time}"}
        return {
            "n.yml": [
                {"schedule": f"{rhythm.minute} {','.join(map(str, rhythm.hours))} * * *", "options": options}
            ]
        }

    def due(self, end):
        untils = [time for time, _ in self.seen[1:]] + [end]
        stretches = zip(self.seen, untils, strict=True)
        return [
            due for (since, rhythm), until in stretches if rhythm for due in rhythm.instants(since, until)
        ]


class Simulation:
    def __init__(self, ledger, clock, seed, jobs=6):
        self.random, self.clock, self.rig = random.Random(seed), clock, Rig(ledger, clock)
        self.github = self.rig.github
        self.jobs = [Modelled(f"acme/r{number}", number % 2 == 0, self._rhythm()) for number in range(jobs)]
        self.rough = []  # the stretches in which a slot may rightly go unsent
        self.mishaps = Counter()
        for job in self.jobs:
            self.github.add(job.name).write(workflow(inputs="{due: {}}"), "n.yml")
        self._publish(self.rig.start)

    def run(self, days):
        end = self.clock() + timedelta(days=days)
        mishaps = [
            self.edit,
            self.edit,
            self.pause,
            self.downtime,
            self.crash,
            self.faults,
            self.outage,
            self.clock_back,
        ]
        while self.clock() < end:
            self._run_for(self.random.uniform(1, 400))
            self.mishaps[(mishap := self.random.choice(mishaps)).__name__] += 1
            mishap()
        self._run_for(30)

    def edit(self):
        self.random.choice(self.jobs).written = self._rhythm() if self.random.random() < 0.9 else None
        self.rough.append((self.clock(), self.clock()))
        if self.rig.dispatcher:
            self._publish(self.rig.publish)

    def pause(self):
        job, now = self.random.choice(self.jobs), self.clock()
        job.pauses.append((now, now + self.random.uniform(1, 900) * MINUTE))
        with self.rig.ledger.write() as tx:
            if matched := tx.repositories.jobs(job.name):
                tx.pauses.save(
                    Pause(job.name, "freeze", "ops", *job.pauses[-1], keys_to_pin(job.name, matched))
                )
            else:
                job.pauses.pop()

    def downtime(self):
        start, self.rig.dispatcher = self.clock(), None
        self._run_for(self.random.choice([1, 4, 30, 600]))
        if self.random.random() < 0.3:
            self.edit()
        self._publish(self.rig.start)
        self.rough.append((start, self.clock()))

    def crash(self):
        """Between a request and the record of its answer, whether or not the request arrived."""
        self._run_until_due()
        self.github.down = self.random.random() < 0.5
        self.rig.dispatcher.step()
        self.github.down = False
        self.downtime()

    def faults(self):
        start = self._run_until_due()
        for _ in range(self.random.randint(1, 3)):
            status = self.random.choice([500, 502, None, 429])
            headers = {"retry-after": str(self.random.choice([5, 100, 500]))} if status == 429 else None
            effect = status != 429 and self.random.random() < 0.5
            self.github.fail("POST", "dispatches", status, takes_effect=effect, headers=headers)
        self.github.fail("GET", "/runs", 500, times=self.random.choice([0, 0, 3, 50]))
        self._run_for(15)
        self.github.faults.clear()
        self.rough.append((start, self.clock() + 10 * MINUTE))

    def outage(self):
        start, self.github.down = self._run_until_due(), True
        self._run_for(self.random.choice([1, 4, 12]))
        self.github.down = False
        self.rough.append((start, self.clock()))

    def clock_back(self):
        self._run_for(90)  # far enough from the last edit for the model to stay simple
        self.clock.now -= self.random.uniform(1, 60) * MINUTE
        self._run_for(90)

    def check(self):
        """Raises AssertionError. Gives how many slots ended in each state."""
        states = Counter()
        with self.rig.ledger.read() as tx:
            keys = {repository.name: repository.key for repository in tx.repositories.all()}
            for job, repository in zip(self.jobs, self.github.repositories, strict=True):
                slots = tx.slots.of_job(JobKey(keys[job.name], "n.yml"))[::-1]
                assert [slot.due for slot in slots] == job.due(self.clock()), (
                    "each due slot has exactly one record"
                )
                runs = Counter(
                    datetime.fromisoformat(run.inputs["due"]).astimezone(UTC) for run in repository.runs
                )
                assert runs.keys() <= {slot.due for slot in slots}, "no run is retroactive"
                assert all(
                    run.created_at >= datetime.fromisoformat(run.inputs["due"]) for run in repository.runs
                )
                for slot in slots:
                    self._check_slot(job, slot, runs[slot.due])
                    states[slot.state.value] += 1
        return states

    def _check_slot(self, job, slot, runs):
        assert runs <= 1, (
            f"sent twice: {slot}"
        )  # this GitHub lists a run at once, so not even when idempotent
        assert runs == (slot.state == "sent") or slot.state == "unknown", f"the record is untrue: {slot}"
        if any(start <= slot.due < end for start, end in job.pauses):
            assert slot.state == "skipped", f"ran in a pause: {slot}"
        elif not any(start - 10 * MINUTE <= slot.due <= end for start, end in self.rough + job.pauses):
            assert (slot.state, slot.attempted_at) == ("sent", slot.due), f"not sent on time: {slot}"

    def _rhythm(self):
        hours = sorted(self.random.sample([0, 1, 2, 3, 9, 15, 23], self.random.randint(1, 3)))
        return Rhythm(self.random.choice([0, 15, 30, 59]), tuple(hours), self.random.choice(ZONES))

    def _publish(self, how):
        how({job.name: job.entries() for job in self.jobs})
        for job in self.jobs:
            if not job.seen or job.seen[-1][1] != job.written:
                job.seen.append((self.clock(), job.written))

    def _run_for(self, minutes):
        self.rig.run_until(self.clock() + minutes * MINUTE)
        self.github.requests.clear()

    def _run_until_due(self):
        """Stops just short of the step that would take it up."""
        due = min(self.rig.dispatcher.next_due, self.clock() + 600 * MINUTE)
        self.rig.run_until(due - MINUTE / 60)
        self.clock.now = due
        return due
