"""Entries, which are what an annotation says and what the registry holds."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from cronium_lint.base.durations import DAY
from cronium_lint.base.errors import InvalidValue
from cronium_lint.model.options import Options, OptionValue, options_from_json
from cronium_lint.schedule.calendar import calendar_of
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.schedule import Schedule

MOST_ANNOTATIONS = 100

_MOST_CACHED = 20_000
_cache: dict[str, "Entry"] = {}


@dataclass(frozen=True)
class Entry:
    """One schedule of a workflow, with its options and the line of its annotation."""

    schedule: Schedule  # when it is due, which includes its days off
    options: Options
    line: int

    @cached_property
    def working_schedule(self) -> Schedule:
        """The schedule without the runs on its days off."""
        if self.options.days_off is None:
            return self.schedule
        return replace(self.schedule, days_off=self.options.days_off)

    def why_day_off(self, due: datetime) -> str | None:
        """Return why one of its due times is on a day off, in words, or None if it isn't."""
        days_off = self.options.days_off
        if days_off is None or self.working_schedule.holds(due):
            return None
        day = due.astimezone(self.schedule.zone).date()
        # A clock change can push a run past midnight.
        return days_off.reason_for(day) or days_off.reason_for(day - DAY)

    def with_options(self, changed: Mapping[str, OptionValue]) -> "Entry":
        """Return the entry with some options set, which are given as the registry holds them."""
        return entry_from_json({**self.to_json(), "options": {**self.options.written, **changed}})

    @cached_property
    def series(self) -> str:
        """A key for the ref and the inputs as written. Entries with the same key start the same run.

        It is stored, so it must never change.
        """
        if not self.options.ref and not self.options.inputs:
            return ""
        work = json.dumps([self.options.ref, self.options.inputs], sort_keys=True)
        return sha256(work.encode()).hexdigest()[:16]

    @property
    def uses_last_executed(self) -> bool:
        """Whether it has the placeholder ${last_executed_session_time}."""
        return "${last_executed" in self.text

    @property
    def depends_on_history(self) -> bool:
        """Whether sending one of its slots takes knowing which earlier ones have run."""
        return self.options.once_per is not None or self.uses_last_executed

    def to_json(self) -> dict[str, Any]:
        return {"schedule": self.schedule.text, "line": self.line, "options": dict(self.options.written)}

    @cached_property
    def text(self) -> str:
        """The entry as compact JSON, which `entry_from_text` reads."""
        return json.dumps(self.to_json(), separators=(",", ":"))


class Firing(NamedTuple):
    """An instant at which an entry is due."""

    due: datetime
    entry: Entry


def schedule_with(options: Options, text: str) -> Schedule:
    """Parse a schedule in the zone and calendar of its options. Raises InvalidSchedule or InvalidCalendar."""
    schedule = parse_schedule(text, options.timezone)
    if not (options.start or options.end or options.every):
        return schedule
    return schedule.within(calendar_of(options.start, options.end, options.every))


def distinct_inputs(entries: Iterable[Entry]) -> list[Mapping[str, str]]:
    """Return each set of inputs that the entries send, once."""
    by_items = {tuple(entry.options.inputs.items()): entry.options.inputs for entry in entries}
    return list(by_items.values())


def entry_from_json(given: object) -> Entry:
    """Return the entry that the registry's JSON describes, or raise InvalidValue.

    Equal entries share one object, which keeps 100,000 of them cheap.
    """
    key = repr(given)  # a dict can't be a key, which also rules out lru_cache
    entry = _cache.get(key)
    if entry is None:
        if len(_cache) >= _MOST_CACHED:
            _cache.clear()
        entry = _parse_entry(given)
        _cache[key] = entry
    return entry


@lru_cache(maxsize=4096)
def entry_from_text(text: str) -> Entry:
    return entry_from_json(json.loads(text))


def _parse_entry(given: object) -> Entry:
    wrong_shape = "an entry needs 'schedule' as text, 'line' as a number and 'options' as an object"
    if not isinstance(given, dict):
        raise InvalidValue(wrong_shape)
    schedule_text = given.get("schedule")
    line = given.get("line", 1)
    written_options = given.get("options", {})
    # isinstance would take a boolean for a line number.
    if not isinstance(schedule_text, str) or type(line) is not int or not isinstance(written_options, dict):
        raise InvalidValue(wrong_shape)

    options = options_from_json(written_options)
    return Entry(schedule_with(options, schedule_text), options, line)
