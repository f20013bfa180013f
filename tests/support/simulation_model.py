"""The simulation's independent model: what was due, how its runs went, and what people have been told.

It uses none of cronium's code, and knows only GitHub's runs and the titles of alerts.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)

_TITLE = re.compile(r"(?:Escalated: )?(?P<job>acme/r\d+)/n\.yml (?:\(.*task=(?P<task>\w+)\) )?(?P<news>.+)")


@dataclass(frozen=True)
class ModelSchedule:
    """A schedule with its calendar, evaluated without any of cronium's code."""

    minute: int
    hours: tuple
    zone: str
    nth_weekdays: tuple = ()  # such as (2, "2") for TUE#2
    start: date | None = None
    end: date | None = None
    every: str | None = None

    @property
    def cron(self):
        hours = ",".join(str(hour) for hour in self.hours)
        weekdays = ",".join(f"{weekday}#{nth}" for weekday, nth in self.nth_weekdays)
        return f"{self.minute} {hours} * * {weekdays or '*'}"

    @property
    def options(self):
        given = {"timezone": self.zone, "start": self.start, "end": self.end, "every": self.every}
        return {name: str(value) for name, value in given.items() if value}

    def has_day(self, day):
        if (self.start and day < self.start) or (self.end and day > self.end):
            return False
        if self.every:
            unit = {"d": 1, "w": 7}[self.every[-1]]
            if (day - self.start).days // unit % int(self.every[:-1]):
                return False
        if not self.nth_weekdays:
            return True
        weeks = [day + offset * 7 * DAY for offset in range(-4, 5)]
        same_weekdays = [other for other in weeks if other.month == day.month]
        names = {str(same_weekdays.index(day) + 1)}
        if day == same_weekdays[-1]:
            names.add("L")
        return any((day.isoweekday() % 7, name) in self.nth_weekdays for name in names)

    def instants(self, after, through):
        """Watches a wall clock, and fires the first time that it reaches or passes a set time."""
        instant = after.replace(second=0, microsecond=0) - 120 * MINUTE
        latest_shown = _wall_time(instant, self.zone)
        while instant + MINUTE <= through:
            instant += MINUTE
            shown = _wall_time(instant, self.zone)
            fires = False
            while latest_shown < shown:
                latest_shown += MINUTE
                if latest_shown.minute == self.minute and latest_shown.hour in self.hours:
                    fires = fires or self.has_day(latest_shown.date())
            if fires and instant > after:
                yield instant


@lru_cache(maxsize=10_000)
def _wall_time(instant, zone):
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


@dataclass
class ModelSeries:
    """One annotation of a job, and all that has happened to it."""

    task: str  # the input that tells it from the job's other series
    idempotent: bool
    deadline: timedelta
    schedule: ModelSchedule | None = None  # as its file has it now
    days_off: frozenset = frozenset()
    if_changed: bool | str = False
    is_broken: bool = False  # its runs fail

    known_schedule: ModelSchedule | None = None  # as the dispatcher has it
    due: list = field(default_factory=list)  # every instant that should have a slot, so far
    edited_away: set = field(default_factory=set)  # those that an edit during downtime made unwanted
    on_days_off: set = field(default_factory=set)  # those that were due on a day off
    unchanged: set = field(default_factory=set)  # those that cronium says were skipped for if-changed
    runs: dict = field(default_factory=lambda: defaultdict(list))  # by due instant, oldest first

    removed_at: datetime = LONG_AGO  # if it comes back, it starts afresh
    healthy_at: datetime = LONG_AGO  # when it was last seen with nothing to report
    is_said_unhealthy: bool = False  # by the last alert about it
    last_told: dict = field(default_factory=dict)  # when, by whether it was said to be unhealthy

    def entry(self):
        options = {
            **self.schedule.options,
            "except": ",".join(str(day) for day in sorted(self.days_off)) or "none",
            "if-changed": self.if_changed,
            "idempotent": self.idempotent,
            "deadline": f"{self.deadline // MINUTE}m",
            "input.due": "${scheduled_time}",
            "input.task": self.task,
        }
        return {"schedule": self.schedule.cron, "options": options}

    def note_due(self, after, through):
        for due in self.known_schedule.instants(after, through):
            self.due.append(due)
            if _wall_time(due, self.known_schedule.zone).date() in self.days_off:
                self.on_days_off.add(due)

    def needs_no_run(self, due):
        return due in self.on_days_off or due in self.unchanged

    def due_after(self, instant):
        return self.due[bisect_right(self.due, instant) :]

    def has_gone_wrong(self, due, now):
        """Returns whether a slot's run has failed, is past any max-runtime, or didn't come in time."""
        runs = self.runs[due]
        if not runs:
            return not self.needs_no_run(due)
        if runs[0].created_at > due + self.deadline or runs[0].conclusion == "failure":
            return True
        return runs[0].conclusion is None and now - due > 4 * HOUR

    def has_succeeded(self, due):
        runs = self.runs[due]
        return bool(runs) and runs[-1].conclusion == "success"


@dataclass
class ModelJob:
    """A repository with one workflow."""

    name: str
    series: list
    heads: list = field(default_factory=list)  # (since, commit)
    pauses: list = field(default_factory=list)  # (start, end)
    doubted_at: list = field(default_factory=list)  # when a run was said to be in doubt

    def workflows(self):
        entries = [series.entry() for series in self.series if series.schedule]
        if not entries:
            return {}
        return {"n.yml": entries}

    def is_paused(self, instant):
        return any(start <= instant < end for start, end in self.pauses)

    def check_unchanged(self, series, due):
        """Asserts that a slot was rightly skipped: the last one that was wanted succeeded on its commit."""
        assert series.if_changed, f"skipped without if-changed: {due}"
        earlier = [other for other in series.due if other < due and self._is_wanted(series, other)]
        baseline = earlier[-1]
        run = series.runs[baseline][0]
        head = [commit for since, commit in self.heads if since <= due][-1]
        assert (run.conclusion, run.commit) == ("success", head), f"wrongly skipped: {self.name} {due}"
        if series.if_changed is not True:
            quiet_period = int(series.if_changed.removesuffix("d")) * DAY
            assert due - baseline <= quiet_period + HOUR, f"quiet for too long: {self.name} {due}"

    def hear(self, title, now):
        """Takes in an alert's title, and asserts that it is no false alarm."""
        parts = _TITLE.fullmatch(title)
        if parts["news"] == "may not have started":
            self._hear_doubt(title, now)
            return
        scheduled = [series for series in self.series if series.schedule]
        named = [series for series in self.series if series.task == parts["task"]]
        (series,) = named or scheduled

        is_problem = parts["news"] not in ("has recovered", "is no longer scheduled")
        if is_problem:
            recent = [due for due in series.due_after(series.healthy_at) if not self.is_paused(due)]
            assert any(series.has_gone_wrong(due, now) for due in recent), f"a false alarm at {now}: {title}"
        series.is_said_unhealthy = is_problem
        series.last_told[is_problem] = now

    def _hear_doubt(self, title, now):
        self.doubted_at.append(now)
        if len(self.series) > 1:
            return  # runs don't show their inputs, so those of two series can't always be told apart
        (series,) = self.series
        recent = series.due_after(series.healthy_at)
        assert any(series.has_gone_wrong(due, now) for due in recent), f"a false doubt at {now}: {title}"

    def check_alerts(self, now):
        """Asserts that the last word on each series is true. Nothing may be under way."""
        if self.is_paused(now):
            return
        for series in self.series:
            due = self._last_wanted(series)
            if series.schedule is None or due is None:
                continue
            if any(due <= doubted_at for doubted_at in self.doubted_at[-1:]):
                continue  # people have been asked to look
            is_unhealthy = not series.has_succeeded(due)
            if is_unhealthy != series.is_said_unhealthy:
                # A series that flaps gets only one alert and one recovery an hour.
                last_told = series.last_told.get(is_unhealthy)
                assert last_told, f"nobody was told about {self.name} {series.task} of {due}, at {now}"
                assert now - last_told < HOUR, (
                    f"the last word on {self.name} {series.task} is untrue at {now}"
                )
            elif not is_unhealthy:
                series.healthy_at = now

    def _last_wanted(self, series):
        for due in reversed(series.due):
            if due > series.removed_at and self._is_wanted(series, due):
                return due
        return None

    def _is_wanted(self, series, due):
        return not (self.is_paused(due) or due in series.edited_away or series.needs_no_run(due))
