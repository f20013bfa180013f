"""Which jobs are due next. Jobs that share a schedule share one timer."""

from datetime import datetime
from heapq import heappop, heappush
from itertools import count

from cronium_lint.base.instants import NEVER
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.server.model.job import JobKey, Repository


class Timetable:
    def __init__(self) -> None:
        self._jobs: dict[Schedule, set[JobKey]] = {}
        self._timers: list[tuple[datetime, int, Schedule]] = []
        self._tiebreak = count()

    @property
    def next_due(self) -> datetime:
        return self._timers[0][0] if self._timers else NEVER

    def add(self, repository: Repository, after: datetime) -> None:
        for workflow, entries in repository.workflows.items():
            for entry in entries:
                if (jobs := self._jobs.get(entry.schedule)) is None:
                    jobs = self._jobs[entry.schedule] = set()
                    self._set_timer(entry.schedule, after)
                jobs.add(JobKey(repository.key, workflow))

    def remove(self, repository: Repository) -> None:
        for workflow, entries in repository.workflows.items():
            for entry in entries:
                self._jobs[entry.schedule].discard(JobKey(repository.key, workflow))

    def take_due(self, now: datetime) -> set[JobKey]:
        due: set[JobKey] = set()
        while self.next_due <= now:
            schedule = heappop(self._timers)[2]
            if self._jobs[schedule]:
                due |= self._jobs[schedule]
                self._set_timer(schedule, now)
            else:
                del self._jobs[schedule]
        return due

    def _set_timer(self, schedule: Schedule, after: datetime) -> None:
        heappush(self._timers, (schedule.next_after(after), next(self._tiebreak), schedule))
