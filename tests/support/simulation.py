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
from cronium_lint.server.dispatcher.calls import CallPool, GitHubCalls
from cronium_lint.server.dispatcher.loop import Dispatcher
from cronium_lint.server.ledger.lease import Lease
from cronium_lint.server.model.job import JobKey, record_to_json
from cronium_lint.server.model.pause import Pause, keys_to_pin
from cronium_lint.server.model.update import RegistryUpdate
from tests.support.fake_github import TOKEN, FakeGitHub
from tests.support.repo import workflow

SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago")


class ManualThreads(Executor):
    """Stands in for a thread pool. What is submitted runs only when `run_waiting` is called."""

    def __init__(self):
        self._waiting = []

    def submit(self, function, *arguments):
        future = Future()
        self._waiting.append((future, function, arguments))
        return future

    def run_waiting(self):
        """Returns whether there was anything to run."""
        waiting = self._waiting
        self._waiting = []
        for future, function, arguments in waiting:
            future.set_result(function(*arguments))
        return bool(waiting)


class Rig:
    """A dispatcher with no threads and no sockets, whose clock moves only when told."""

    def __init__(self, ledger, clock, github=None, **settings):
        self.ledger = ledger
        self.clock = clock
        self.github = github or FakeGitHub(clock)
        self.settings = Settings(retention=timedelta(days=3650), **settings)
        self.dispatcher = None  # while it is down

    def start(self, registry):
        """Starts as a new process would. `registry` gives each repository's entries by workflow."""
        self.threads = ManualThreads()
        self._pool = CallPool(self.threads, self.clock, wake=lambda: None)
        self.begin_term()
        self.publish(registry)

    def begin_term(self):
        """Starts as the same process would on getting the lease again, with its calls still in flight."""
        server = Server(self.github.url, self.github.exchange, self.clock)
        calls = GitHubCalls(GitHub(server, Token(server, TOKEN), caller_paces=True))
        self.dispatcher = Dispatcher(Lease(self.ledger), calls, self._pool, self.settings)

    def publish(self, registry):
        records = {}
        for name, files in registry.items():
            workflows = {}
            for file, entries in files.items():
                workflows[file] = [entry_from_json(entry) for entry in entries]
            records[name] = record_to_json(None, workflows)
        self.dispatcher.reconcile(RegistryUpdate(records))

    def run_until(self, end, latency=timedelta()):
        """Runs the loop. Every call to GitHub takes `latency`."""
        while self.dispatcher:
            wake_at = self.dispatcher.step()
            if self.threads.run_waiting():
                self.clock.now += latency
            elif wake_at <= self.clock.now:
                continue
            elif self.clock.now >= end:
                return
            elif self.dispatcher.is_busy:
                self.clock.now = min(wake_at, end)
            else:
                self.clock.now = min(self._next_event(), end)
        self.clock.now = end

    def _next_event(self):
        """Returns when an idle dispatcher next has work, which spares stepping through every second."""
        with self.ledger.read() as tx:
            open_slots = tx.slots.open()
        waits = [max(slot.ready_at, self.clock.now + 10 * SECOND) for slot in open_slots]
        return min([self.dispatcher.next_due, *waits])


@dataclass(frozen=True)
class ModelSchedule:
    """A daily schedule, evaluated without any of cronium's code."""

    minute: int
    hours: tuple
    zone: str

    @property
    def cron(self):
        hours = ",".join(str(hour) for hour in self.hours)
        return f"{self.minute} {hours} * * *"

    def instants(self, after, through):
        """Watches a wall clock, and fires the first time that it reaches or passes a set time."""
        instant = after.replace(second=0, microsecond=0) - 120 * MINUTE
        latest_shown = self._wall_time(instant)
        while instant + MINUTE <= through:
            instant += MINUTE
            shown = self._wall_time(instant)
            fires = False
            while latest_shown < shown:
                latest_shown += MINUTE
                if latest_shown.minute == self.minute and latest_shown.hour in self.hours:
                    fires = True
            if fires and instant > after:
                yield instant

    def _wall_time(self, instant):
        return instant.astimezone(ZoneInfo(self.zone)).replace(tzinfo=None)


@dataclass
class ModelJob:
    """A job, and all that the simulation has done to it."""

    name: str
    idempotent: bool
    schedule: ModelSchedule | None = None  # as its file has it now
    seen: list = field(default_factory=list)  # (when the dispatcher first saw it, the schedule or None)
    pauses: list = field(default_factory=list)  # (start, end)

    def entries(self):
        if self.schedule is None:
            return {}
        options = {
            "timezone": self.schedule.zone,
            "idempotent": self.idempotent,
            "input.due": "${scheduled_time}",
        }
        return {"n.yml": [{"schedule": self.schedule.cron, "options": options}]}

    def due(self, end):
        """Returns every instant that should have a slot."""
        replaced_at = [time for time, _ in self.seen[1:]] + [end]
        instants = []
        for (since, schedule), until in zip(self.seen, replaced_at, strict=True):
            if schedule:
                instants += schedule.instants(since, until)
        return instants


class Simulation:
    """A few jobs, and a seeded series of mishaps that befall them and their dispatcher."""

    def __init__(self, ledger, clock, seed, jobs=6):
        self.random = random.Random(seed)
        self.clock = clock
        self.rig = Rig(ledger, clock)
        self.github = self.rig.github
        self.disturbances = []  # the stretches in which a slot may rightly go unsent
        self.mishaps = Counter()
        self.jobs = []
        for number in range(jobs):
            job = ModelJob(f"acme/r{number}", idempotent=number % 2 == 0, schedule=self._random_schedule())
            self.jobs.append(job)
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
            mishap = self.random.choice(mishaps)
            self.mishaps[mishap.__name__] += 1
            mishap()
        self._run_for(30)

    def edit(self):
        schedule = None
        if self.random.random() < 0.9:
            schedule = self._random_schedule()
        self.random.choice(self.jobs).schedule = schedule
        self.disturbances.append((self.clock(), self.clock()))
        if self.rig.dispatcher:
            self._publish(self.rig.publish)

    def pause(self):
        job = self.random.choice(self.jobs)
        start = self.clock()
        end = start + self.random.uniform(1, 900) * MINUTE
        with self.rig.ledger.write() as tx:
            matched = tx.repositories.jobs(job.name)
            if matched:
                tx.pauses.save(Pause(job.name, "freeze", "ops", start, end, keys_to_pin(job.name, matched)))
                job.pauses.append((start, end))

    def downtime(self):
        start = self.clock()
        self.rig.dispatcher = None
        self._run_for(self.random.choice([1, 4, 30, 600]))
        if self.random.random() < 0.3:
            self.edit()
        self._publish(self.rig.start)
        self.disturbances.append((start, self.clock()))

    def crash(self):
        """Crashes between a request and the record of its answer, whether or not the request arrived."""
        self._run_until_due()
        self.github.down = self.random.random() < 0.5
        self.rig.dispatcher.step()
        self.rig.threads.run_waiting()
        self.github.down = False
        self.downtime()

    def faults(self):
        start = self._run_until_due()
        for _ in range(self.random.randint(1, 3)):
            status = self.random.choice([500, 502, None, 429])
            if status == 429:
                headers = {"retry-after": str(self.random.choice([5, 100, 500]))}
                self.github.fail("POST", "dispatches", status, headers=headers)
            else:
                self.github.fail("POST", "dispatches", status, takes_effect=self.random.random() < 0.5)
        self.github.fail("GET", "/runs", 500, times=self.random.choice([0, 0, 3, 50]))
        self._run_for(15)
        self.github.faults.clear()
        self.disturbances.append((start, self.clock() + 10 * MINUTE))

    def outage(self):
        start = self._run_until_due()
        self.github.down = True
        self._run_for(self.random.choice([1, 4, 12]))
        self.github.down = False
        self.disturbances.append((start, self.clock()))

    def clock_back(self):
        self._run_for(90)  # far enough from the last edit for the model to stay simple
        self.clock.now -= self.random.uniform(1, 60) * MINUTE
        self._run_for(90)

    def check(self):
        """Asserts that the ledger and GitHub agree with the model. Returns how many slots have each state."""
        states = Counter()
        with self.rig.ledger.read() as tx:
            keys = {repository.name: repository.key for repository in tx.repositories.all()}
            for job, repository in zip(self.jobs, self.github.repositories, strict=True):
                slots = tx.slots.of_job(JobKey(keys[job.name], "n.yml"))
                slots.reverse()
                self._check_job(job, slots, repository.runs)
                states.update(slot.state.value for slot in slots)
        return states

    def _check_job(self, job, slots, runs):
        recorded = [slot.due for slot in slots]
        assert recorded == job.due(self.clock()), "each due slot has exactly one record"
        runs_by_due = Counter()
        for run in runs:
            due = datetime.fromisoformat(run.inputs["due"]).astimezone(UTC)
            assert run.created_at >= due, "no run is early"
            runs_by_due[due] += 1
        assert runs_by_due.keys() <= set(recorded), "no run is retroactive"
        for slot in slots:
            self._check_slot(job, slot, runs_by_due[slot.due])

    def _check_slot(self, job, slot, runs):
        # This GitHub lists a run at once, so not even an idempotent job may run twice.
        assert runs <= 1, f"sent twice: {slot}"
        if slot.state != "unknown":
            assert (runs == 1) == (slot.state == "sent"), f"the record is untrue: {slot}"
        if any(start <= slot.due < end for start, end in job.pauses):
            assert slot.state == "skipped", f"ran in a pause: {slot}"
            return
        excuses = self.disturbances + job.pauses
        if not any(start - 10 * MINUTE <= slot.due <= end for start, end in excuses):
            assert (slot.state, slot.attempted_at) == ("sent", slot.due), f"not sent on time: {slot}"

    def _random_schedule(self):
        hours = self.random.sample([0, 1, 2, 3, 9, 15, 23], self.random.randint(1, 3))
        minute = self.random.choice([0, 15, 30, 59])
        return ModelSchedule(minute, tuple(sorted(hours)), self.random.choice(ZONES))

    def _publish(self, hand_over):
        hand_over({job.name: job.entries() for job in self.jobs})
        for job in self.jobs:
            if not job.seen or job.seen[-1][1] != job.schedule:
                job.seen.append((self.clock(), job.schedule))

    def _run_for(self, minutes):
        self.rig.run_until(self.clock() + minutes * MINUTE)
        self.github.requests.clear()

    def _run_until_due(self):
        """Runs to the next due instant, and stops just short of the step that would plan it."""
        due = min(self.rig.dispatcher.next_due, self.clock() + 600 * MINUTE)
        self.rig.run_until(due - SECOND)
        self.clock.now = due
        return due
