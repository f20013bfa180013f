"""A series: the slots of one job that have the same ref and inputs. Health is kept for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.instants import NEVER
from cronium_lint.base.text import printable, shorten
from cronium_lint.model.entry import Entry
from cronium_lint.server.model.job import Job

_LONGEST_LABEL = 100


@dataclass(frozen=True, slots=True)
class Series:
    """One of a job's series. It has no entries once it has been edited away."""

    job: Job
    key: str  # as in Entry.series

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in self.job.entries if entry.series == self.key]

    @property
    def has_siblings(self) -> bool:
        """Whether the job has any other series, so that messages must say which one they mean."""
        return any(entry.series != self.key for entry in self.job.entries)

    @property
    def is_paused(self) -> bool:
        """Whether all its annotations say `paused`."""
        return all(entry.options.paused for entry in self.entries)

    @property
    def alert_after(self) -> int:
        """How many unhealthy runs in a row open an incident. Of several schedules, the strictest counts."""
        return min(entry.options.alert_after for entry in self.entries)

    def is_due_at(self, instant: datetime) -> bool:
        return any(entry.schedule.holds(instant) for entry in self.entries)

    def is_paused_at(self, instant: datetime) -> bool:
        """Return whether it is due at the instant, but only by annotations that say `paused`."""
        due_then = [entry for entry in self.entries if entry.schedule.holds(instant)]
        return bool(due_then) and all(entry.options.paused for entry in due_then)

    def next_run(self, after: datetime) -> datetime:
        """Return when it next runs by a schedule that isn't paused, or NEVER."""
        running = [entry for entry in self.entries if not entry.options.paused]
        return min((self.job.next_run_of(entry, after) for entry in running), default=NEVER)


def series_of(job: Job) -> list[Series]:
    """Return the job's current series, in the order of its annotations."""
    keys = dict.fromkeys(entry.series for entry in job.entries)
    return [Series(job, key) for key in keys]


def label_of(entry: Entry, among: Iterable[Entry] = ()) -> str:
    """Return the words by which people can tell the entry's series from those of other entries."""
    words = _ref_and_inputs(entry)
    others = [_ref_and_inputs(other) for other in among if other.series != entry.series]
    telling = [word for word in words if any(word not in other for other in others)]
    label = " ".join(telling or words) or "no ref or inputs"
    return printable(shorten(label, _LONGEST_LABEL))


def _ref_and_inputs(entry: Entry) -> list[str]:
    words = []
    if entry.options.ref:
        words.append(f"ref={entry.options.ref}")
    for name, template in entry.options.inputs.items():
        words.append(f"input.{name}={template}")
    return words
