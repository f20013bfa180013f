"""The simulation's independent model: what was due, how its runs went, and what people have been told.

It uses none of cronium's code, and knows only GitHub's runs and the titles of alerts.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)

_TITLE = re.compile(r"(?:Escalated: )?(?P<job>acme/r\d+)/n\.yml (?:\(.*task=(?P<task>\w+)\) )?(?P<news>.+)")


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
        latest_shown = _wall_time(instant, self.zone)
        while instant + MINUTE <= through:
            instant += MINUTE
            shown = _wall_time(instant, self.zone)
            fires = False
            while latest_shown < shown:
                latest_shown += MINUTE
                if latest_shown.minute == self.minute and latest_shown.hour in self.hours:
                    fires = True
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
    is_broken: bool = False  # its runs fail

    known_schedule: ModelSchedule | None = None  # as the dispatcher has it
    due: list = field(default_factory=list)  # every instant that should have a slot, so far
    edited_away: set = field(default_factory=set)  # those that an edit during downtime made unwanted
    runs: dict = field(default_factory=lambda: defaultdict(list))  # by due instant, oldest first

    healthy_at: datetime = LONG_AGO  # when it was last seen with nothing to report
    is_said_unhealthy: bool = False  # by the last alert about it
    last_told: dict = field(default_factory=dict)  # when, by whether it was said to be unhealthy

    def entry(self):
        options = {
            "timezone": self.schedule.zone,
            "idempotent": self.idempotent,
            "deadline": f"{self.deadline // MINUTE}m",
            "input.due": "${scheduled_time}",
            "input.task": self.task,
        }
        return {"schedule": self.schedule.cron, "options": options}

    def due_after(self, instant):
        return self.due[bisect_right(self.due, instant) :]

    def has_gone_wrong(self, due, now):
        """Returns whether a slot's run has failed, is past any max-runtime, or didn't come in time."""
        runs = self.runs[due]
        if not runs:
            return True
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
    pauses: list = field(default_factory=list)  # (start, end)
    doubted_at: list = field(default_factory=list)  # when a run was said to be in doubt

    def workflows(self):
        entries = [series.entry() for series in self.series if series.schedule]
        if not entries:
            return {}
        return {"n.yml": entries}

    def is_paused(self, instant):
        return any(start <= instant < end for start, end in self.pauses)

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
            if not self.is_paused(due) and due not in series.edited_away:
                return due
        return None
