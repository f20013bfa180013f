"""The input of every rule: a workflow, and how its schedules differ from the base's."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from cronium_lint.model.entry import Entry
from cronium_lint.schedule.hazards import Hazard, find_hazards
from cronium_lint.schedule.schedule import Schedule
from cronium_lint.workflow.read import Workflow
from cronium_lint.workflow.repository import Repository
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import native_schedules, schedule_key


class Version(NamedTuple):
    """The schedules of one version of a workflow, from its annotations and from `on.schedule`."""

    entries: Sequence[Entry]
    native: Sequence[Schedule]

    @classmethod
    def of(cls, workflow: Workflow) -> "Version":
        if workflow.root is None:
            return cls(workflow.entries, native=[])
        return cls(workflow.entries, native_schedules(workflow.root))

    @property
    def schedules(self) -> list[Schedule]:
        """The schedules that start runs, which a paused one doesn't."""
        annotated = [entry.schedule for entry in self.entries if not entry.options.paused]
        return [*annotated, *self.native]

    @property
    def working_schedules(self) -> list[Schedule]:
        """The schedules that start runs, without the runs on their days off."""
        annotated = [entry.working_schedule for entry in self.entries if not entry.options.paused]
        return [*annotated, *self.native]

    @property
    def written_schedules(self) -> list[Schedule]:
        """All its schedules, also the paused ones."""
        annotated = [entry.schedule for entry in self.entries]
        return [*annotated, *self.native]

    def is_off_at(self, due: datetime) -> bool:
        """Tell whether one of its due times is skipped as a day off."""
        if not any(entry.options.days_off for entry in self.entries):
            return False
        return not any(schedule.holds(due) for schedule in self.working_schedules)

    def does_same_as(self, other: "Version") -> bool:
        """Tell whether two versions have the same schedules and options, on whichever lines."""
        own_entries = [(entry.schedule, entry.options) for entry in self.entries]
        other_entries = [(entry.schedule, entry.options) for entry in other.entries]
        return own_entries == other_entries and list(self.native) == list(other.native)


@dataclass(frozen=True, eq=False)
class RuleContext:
    """One workflow to check, with its version at the base if that differs."""

    workflow: Workflow
    path: str  # from the repository's root
    repository: Repository
    now: datetime
    before: Version | None = None  # None if the file is the same at the base, or there is no base
    renamed: bool = False

    @cached_property
    def after(self) -> Version:
        return Version.of(self.workflow)

    @cached_property
    def hazards(self) -> list[Hazard]:
        """The coming runs that the change moves, and so could double or drop."""
        if self.before is None or self.workflow.errors:
            return []
        # Days off are left out only afterwards, since an edit of them moves no run.
        hazards = find_hazards(self.before.schedules, self.after.schedules, self.now)
        before = self.before
        return [
            each for each in hazards if not before.is_off_at(each.old) and not self.after.is_off_at(each.new)
        ]

    @property
    def native_schedule_key(self) -> Node | None:
        """The key `schedule` under `on`, if the workflow has one."""
        if self.workflow.root is None:
            return None
        return schedule_key(self.workflow.root)
