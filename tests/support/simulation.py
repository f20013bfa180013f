"""Drives the real dispatcher, watchdog and ledger through seeded mishaps, against an independent model."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

from cronium_lint.server.ledger.copying import copy_ledger
from cronium_lint.server.ledger.lease import LeaseLost
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import JobKey
from cronium_lint.server.model.pause import Pause, keys_to_pin
from tests.support.backups import restore
from tests.support.repo import workflow
from tests.support.rig import Rig
from tests.support.simulation_model import DAY, HOUR, MINUTE, ModelJob, ModelSchedule, ModelSeries

SECOND = timedelta(seconds=1)
ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago")
MINUTES = {"backup": (0, 15, 30, 59), "tidy": (7, 22, 45)}  # of the hour, by task
IF_CHANGED = (False, True, False, False, "2d")
DEADLINES = (5 * MINUTE, 5 * MINUTE, 45 * MINUTE)


class Simulation:
    """A few jobs, and a seeded series of mishaps that befall them, their dispatcher and GitHub."""

    def __init__(self, ledger, clock, seed, jobs=6):
        self.random = random.Random(seed)
        self.clock = clock
        self.rig = Rig(ledger, clock, issues=False)
        self.github = self.rig.github
        self.disturbances = []  # the stretches in which a slot may rightly go unsent
        self.outages = []  # those of them in which only GitHub was at fault
        self.restores = []  # the stretches that a restored backup has forgotten
        self.mishaps = Counter()
        self.alerts = 0
        self._modelled_through = clock()
        self._runs_seen = Counter()  # by repository
        self._runs_hang = False

        self.jobs = [self._new_job(number) for number in range(jobs)]
        self._publish(self.rig.start)

    def run(self, days):
        end = self.clock() + timedelta(days=days)
        mishaps = [
            self.edit,
            self.edit,
            self.pause,
            self.push,
            self.break_or_mend,
            self.downtime,
            self.crash,
            self.restore,
            self.clock_back,
            self.failed_dispatches,
            self.outage,
            self.unauthorized,
            self.blind_spell,
            self.slow_lists,
            self.stuck_runs,
        ]
        upcoming = []
        while self.clock() < end:
            self._run_for(self.random.uniform(1, 400))
            self._settle()
            if not upcoming:  # in rounds, so that even a short simulation meets every one
                upcoming = self.random.sample(mishaps, len(mishaps))
            mishap = upcoming.pop()
            self.mishaps[mishap.__name__] += 1
            mishap()
            self._run_for(20)
            self._settle()

    # What people do.

    def edit(self):
        series = self.random.choice(self.random.choice(self.jobs).series)
        series.schedule = None
        if self.random.random() < 0.9:
            series.schedule = self._random_schedule(series.task)
        self.disturbances.append((self.clock(), self.clock()))
        if self.rig.dispatcher:
            self._publish(self.rig.publish)

    def pause(self):
        job = self.random.choice(self.jobs)
        lead = self.random.choice([0, 300]) * MINUTE
        start = self.clock() + lead
        end = start + self.random.uniform(1, 900) * MINUTE
        with self.rig.ledger.write() as tx:
            matched = tx.repositories.jobs(job.name)
            if matched:
                pinned = keys_to_pin(job.name, matched)
                tx.pauses.save(Pause(job.name, "freeze", "ops", start, end, pinned, is_planned=bool(lead)))
                job.pauses.append((start, end))

    def push(self):
        """Some branches get a commit, and some are forced back to their previous one."""
        for job, repository in zip(self.jobs, self.github.repositories, strict=True):
            repository.pushes += self.random.choice([-1, 0, 0, 1])
            job.heads.append((self.clock(), repository.head))

    def break_or_mend(self):
        for job in self.jobs:
            for series in job.series:
                series.is_broken = self.random.random() < 0.25

    # What befalls the dispatcher's host.

    def downtime(self):
        start = self.clock()
        frozen = self.rig.dispatcher
        self.rig.dispatcher = None
        self._run_for(self.random.choice([1, 4, 30, 600]))
        if self.random.random() < 0.3:
            self.edit()
        self._publish(self.rig.start, down_since=start)
        self.disturbances.append((start, self.clock()))
        if self.rig.ledger.is_postgresql:
            _assert_lease_is_lost(frozen)

    def crash(self):
        """Crashes between a request and the record of its answer, whether or not the request arrived."""
        self._run_until_due()
        self.github.down = self.random.random() < 0.5
        self.rig.dispatcher.step()
        self.rig.threads.run_waiting()
        self.github.down = False
        self.downtime()

    def restore(self):
        """Restores a backup. The host's clock may be off, and `watch` may come before the dispatcher."""
        self.github.clock_skew = self.random.choice([0, -8, 8]) * SECOND
        start = self.clock()
        with (
            TemporaryDirectory() as folder,
            Ledger(str(Path(folder, "b.db")), self.clock, create=True) as backup,
        ):
            copy_ledger(self.rig.ledger, backup)
            self._run_until_due()
            self._run_for(self.random.choice([1, 30, 600]))
            self.rig.dispatcher = None
            restore(backup, self.rig.ledger)
        self._run_for(self.random.choice([0, 1, 20]))
        if self.random.random() < 0.5:
            self._watch()
        self._publish(self.rig.start)
        self.disturbances.append((start, self.clock()))
        self.restores.append((start, self.clock()))
        self._run_for(1)
        self._watch()
        self._note_runs()
        self.github.clock_skew = timedelta()
        self._publish(self.rig.start)

    def clock_back(self):
        self._run_for(90)  # far enough from the last edit for the model to stay simple
        self.clock.now -= self.random.uniform(1, 60) * MINUTE
        self._run_for(90)

    # What befalls GitHub.

    def failed_dispatches(self):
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
        """GitHub fails from before a due instant or from just then: wholly, or only for dispatches."""
        due = self._run_until_due(short_by=self.random.choice([0, 60]) * SECOND)
        kind = self.random.choice(["no connection", "503", "503 for dispatches"])
        if kind == "no connection":
            self.github.down = True
        elif kind == "503":
            self.github.outage = 503
        else:
            self.github.fail("POST", "dispatches", 503, times=inf)
        self._end_outage_after(due, self.random.choice([2, 4, 12, 35]))

    def unauthorized(self):
        due = self._run_until_due()
        self.github.fail("POST", "dispatches", 401, "Bad credentials", times=self.random.choice([1, 3, inf]))
        self._end_outage_after(due, self.random.choice([1, 3, 12]))

    def blind_spell(self):
        """A dispatch gets no answer, and then no run can be seen for a good while."""
        due = self._run_until_due()
        self.github.fail("POST", "dispatches", 502, takes_effect=self.random.random() < 0.5)
        self.github.fail("GET", "/runs", 503, times=inf)
        self._end_outage_after(due, self.random.choice([10, 30, 180]))

    def slow_lists(self):
        self.github.runs_in_time = 10
        self._run_until_due()
        self.github.fail("POST", "dispatches", 502, takes_effect=True)
        self._run_for(60)
        self._settle()
        self.github.faults.clear()
        self.github.runs_in_time = 100

    def stuck_runs(self):
        """The runs of one instant stay queued with no job, for good."""
        self._run_until_due()
        self._runs_hang = True
        self._run_for(1)
        self._runs_hang = False
        for _ in range(5):
            self._run_for(5 * 60)
            self._watch()

    # The checks.

    def check(self):
        """Asserts that the ledger and GitHub agree with the model. Counts the slots' states and reasons."""
        states = Counter()
        with self.rig.ledger.read() as tx:
            keys = {repository.name: repository.key for repository in tx.repositories.all()}
            for job in self.jobs:
                slots = tx.slots.of_job(JobKey(keys[job.name], "n.yml"))
                scheduled = [slot for slot in reversed(slots) if slot.kind == "scheduled"]
                for series in job.series:
                    own = [slot for slot in scheduled if slot.inputs["task"] == series.task]
                    self._check_series(job, series, own)
                states.update(slot.state.value for slot in scheduled)
                states.update(slot.reason.value for slot in scheduled if slot.reason)
        return states

    def _check_series(self, job, series, slots):
        assert [slot.due for slot in slots] == series.due, "each due slot has exactly one record"
        has_runs = {due for due, runs in series.runs.items() if runs}
        assert has_runs <= set(series.due), "no run is retroactive"
        for slot in slots:
            runs = series.runs[slot.due]
            assert all(run.created_at >= slot.due - 8 * SECOND for run in runs), "no run is early"
            self._check_runs(series, slot, runs)
            self._check_punctuality(job, series, slot, runs)

    def _check_runs(self, series, slot, runs):
        if not series.idempotent:
            assert len(runs) <= 1, f"sent twice: {slot}"
            if slot.state != "unknown":
                assert bool(runs) == (slot.state == "sent"), f"the record is untrue: {slot}"
            return
        assert runs or slot.state != "sent", f"the record is untrue: {slot}"
        # This GitHub lists a run at once, so only a repair may repeat one. A restore can forget a repair.
        if not any(start - 24 * HOUR <= slot.due <= end for start, end in self.restores):
            assert len(runs) <= 1 or (len(runs) == 2 and runs[0].conclusion != "success"), (
                f"sent twice: {slot}"
            )

    def _check_punctuality(self, job, series, slot, runs):
        if job.is_paused(slot.due):
            assert (slot.state, runs) == ("skipped", []), f"ran in a pause: {slot}"
            return
        if slot.due in series.on_days_off:
            assert (slot.state, runs) == ("skipped", []), f"ran on a day off: {slot}"
            return
        assert slot.reason != "excepted", f"skipped on a working day: {slot}"
        if slot.reason == "unchanged":
            job.check_unchanged(series, slot.due)
            return
        excuses = self.disturbances + self.outages + job.pauses
        if not any(start - 10 * MINUTE <= slot.due <= end for start, end in excuses):
            assert (slot.state, slot.attempted_at) == ("sent", slot.due), f"not sent on time: {slot}"

        too_late = min(slot.due + series.deadline, slot.superseded_at)
        for start, end in self.outages:
            is_back_in_time = start <= slot.due <= end <= too_late - MINUTE
            if series.idempotent and is_back_in_time:
                assert runs, f"GitHub was back within its deadline: {slot}"
                assert runs[0].created_at <= too_late, f"GitHub was back within its deadline: {slot}"

    # Driving it.

    def _new_job(self, number):
        tasks = ["backup"]
        if number >= 3:
            tasks.append("tidy")
        job = ModelJob(f"acme/r{number}", series=[])
        for position, task in enumerate(tasks):
            idempotent = (number + position) % 2 == 0
            deadline = DEADLINES[number % len(DEADLINES)]
            series = ModelSeries(task, idempotent, deadline, self._random_schedule(task))
            series.if_changed = IF_CHANGED[(number + position) % len(IF_CHANGED)]
            if number % 3 == 1:
                series.days_off = frozenset(self._random_day(0, within) for within in (3, 7, 14, *[365] * 20))
            job.series.append(series)
        repository = self.github.add(job.name)
        repository.write(workflow(inputs="{due: {}, task: {}}"), "n.yml")
        job.heads.append((self.clock(), repository.head))
        return job

    def _random_schedule(self, task):
        hours = self.random.sample([0, 1, 2, 3, 9, 15, 23], self.random.randint(1, 3))
        daily = ModelSchedule(
            self.random.choice(MINUTES[task]), tuple(sorted(hours)), self.random.choice(ZONES)
        )
        start = self._random_day(-5, 2)
        calendar = self.random.choice(["none", "none", "none", "nth", "every", "ends"])
        if calendar == "nth":
            return replace(daily, nth_weekdays=tuple((day, self.random.choice("12345L")) for day in range(7)))
        if calendar == "every":
            return replace(daily, start=start, every=self.random.choice(["2d", "3d", "2w"]))
        if calendar == "ends":
            return replace(daily, start=start, end=start + self.random.randint(0, 10) * DAY)
        return daily

    def _random_day(self, earliest, latest):
        return self.clock().date() + self.random.randint(earliest, latest) * DAY

    def _publish(self, hand_over, down_since=None):
        hand_over({job.name: job.workflows() for job in self.jobs})
        for job in self.jobs:
            for series in job.series:
                if down_since and series.schedule != series.known_schedule:
                    series.edited_away.update(self._no_longer_held(series, down_since))
                if series.schedule is None:
                    series.removed_at = self.clock()
                if series.schedule is None and not job.workflows():
                    series.is_said_unhealthy = False  # an incident leaves with its job
                series.known_schedule = series.schedule

    def _no_longer_held(self, series, since):
        unwanted = set(series.due_after(since))
        if series.schedule:
            unwanted -= set(series.schedule.instants(since, self.clock()))
        return unwanted

    def _run_until(self, end):
        self.rig.run_until(end)
        self._catch_up_model()

    def _run_for(self, minutes):
        self._run_until(self.clock() + minutes * MINUTE)

    def _run_until_due(self, short_by=timedelta()):
        """Runs to the next due instant, and stops just short of the step that would plan it."""
        due = min(self.rig.dispatcher.next_due, self.clock() + 600 * MINUTE)
        self._run_until(max(due - short_by - SECOND, self.clock()))
        self.clock.now = max(due - short_by, self.clock())
        return self.clock()

    def _end_outage_after(self, start, minutes):
        self._run_for(minutes / 2)
        self._watch()
        self._run_for(minutes / 2)
        self.github.down = False
        self.github.outage = None
        self.github.faults.clear()
        self.outages.append((start, self.clock()))

    def _catch_up_model(self):
        self.github.requests.clear()
        self._note_runs()
        now = self.clock()
        if now <= self._modelled_through:
            return
        for job in self.jobs:
            for series in job.series:
                if series.known_schedule:
                    series.note_due(self._modelled_through, now)
        self._modelled_through = now

    def _note_runs(self):
        """Hands the new runs to the model, and ends each as its series is doing."""
        for job, repository in zip(self.jobs, self.github.repositories, strict=True):
            for run in repository.runs[self._runs_seen[job.name] :]:
                (series,) = [series for series in job.series if series.task == run.inputs["task"]]
                series.runs[datetime.fromisoformat(run.inputs["due"]).astimezone(UTC)].append(run)
                if self._runs_hang:
                    run.has_job = False
                elif series.is_broken:
                    run.finish("failure")
                else:
                    run.finish()
            self._runs_seen[job.name] = len(repository.runs)

    def _settle(self):
        """Lets the watchdog and its repairs finish, and checks what people have been told."""
        while self._watch():
            self._run_for(0.1)
        for job in self.jobs:
            job.check_alerts(self.clock())

    def _watch(self):
        """Makes a pass, and delivers its alerts to the model. Returns whether it queued a repair."""
        evaluations = self.rig.watch()
        with self.rig.ledger.write() as tx:
            waiting = tx.outbox.pending()
            tx.outbox.remove(waiting)
            self._note_unchanged(tx)
        for pending in waiting:
            self.alerts += 1
            for title in _titles_in(pending.alert):
                for job in self.jobs:
                    if f"{job.name}/" in title:
                        job.hear(title, self.clock())
        return any(evaluation.repair for evaluation in evaluations)

    def _note_unchanged(self, tx):
        """Takes the ledger's word for the latest skips of if-changed. `check` holds each to the model."""
        since = self.clock() - 3 * DAY
        keys = {repository.name: repository.key for repository in tx.repositories.all()}
        for job in self.jobs:
            for series in job.series:
                if series.if_changed:
                    slots = tx.slots.of_job(JobKey(keys[job.name], "n.yml"), first=since)
                    own = [slot for slot in slots if slot.entry.options.inputs["task"] == series.task]
                    series.unchanged = {due for due in series.unchanged if due < since}
                    series.unchanged |= {slot.due for slot in own if slot.reason == "unchanged"}


def _titles_in(alert):
    """Returns an alert's title, or the titles that a digest lists."""
    listed = [text for label, text in alert.facts if label.isdigit()]
    return listed or [alert.title]


def _assert_lease_is_lost(frozen_dispatcher):
    try:
        frozen_dispatcher.checkpoint()
    except LeaseLost:
        return
    raise AssertionError("a dispatcher wrote after another had taken over")
