"""Works out which run belongs to which slot, when GitHub didn't say. A run doesn't show its inputs."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.base.instants import EPOCH
from cronium_lint.model.run import Run
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import DISPATCH_ID, Kind, Slot, dispatch_id

APPEARS_WITHIN = 2 * MINUTE  # GitHub lists a dispatch's run within this

_CLOCK_SKEW = 5 * SECOND  # what may be left after runs' times have been put on our clock
LOOK_BACK = APPEARS_WITHIN + MINUTE + _CLOCK_SKEW  # see `look_back_to`


@dataclass(frozen=True)
class Matches:
    """The result of matching, by slot id. A slot that is in neither field has no run."""

    found: dict[int, Run]
    ambiguous: set[int]


def look_back_to(slot: Slot) -> datetime:
    """Return how far back to list runs when searching for the slot's.

    That is far enough to see the runs of neighbouring slots too, which might else be taken for its own.
    """
    return (_sent_at(slot) or slot.send_at) - LOOK_BACK


def match_runs(
    job: Job, slots: Sequence[Slot], runs: Iterable[Run], actor: str | None, since: datetime
) -> Matches:
    """Pair slots with runs. `runs` are all of the job's since `since`, and `slots` all that may own one."""
    unowned = _unowned_runs(runs, slots)
    searching = [slot for slot in slots if slot.run_id is None and _may_have_run(slot)]
    found = _match_by_dispatch_id(job, searching, unowned)

    # What is left can only be told by its time, ref and actor.
    candidates = _Candidates(job, [run for run in unowned if _is_unlabelled_and_ours(run, actor)])
    searching = [slot for slot in searching if slot.id not in found and _earliest_run(slot) >= since]

    # One that is still `sending` counts as sent, so that its run isn't taken for that of a slot in doubt.
    sent = [slot for slot in searching if slot.state in (State.SENT, State.SENDING)]
    found_for_sent = _match_in_order(sorted(sent, key=_earliest_run), candidates)
    found.update(found_for_sent)

    in_doubt = [slot for slot in searching if slot.state not in (State.SENT, State.SENDING)]
    candidates = candidates.without(found_for_sent.values())
    found.update(_match_in_doubt(in_doubt, candidates))
    ambiguous = {slot.id for slot in in_doubt if slot.id not in found and candidates.conceivable_for(slot)}
    return Matches(found, ambiguous)


class _Candidates:
    """A job's runs that have no owner yet, by the time of their creation."""

    def __init__(self, job: Job, runs: Iterable[Run]) -> None:
        self._job = job
        self._runs = sorted((run for run in runs if run.created_at), key=_created_at)
        self._clock_error = max((run.clock_error for run in self._runs), default=timedelta())

    def without(self, taken: Iterable[Run]) -> "_Candidates":
        taken_ids = {run.id for run in taken}
        return _Candidates(self._job, [run for run in self._runs if run.id not in taken_ids])

    def possible_for(self, slot: Slot) -> list[Run]:
        """Return the runs that could be the slot's own, oldest first."""
        return self._between(slot, _earliest_run(slot), _latest_run(slot))

    def conceivable_for(self, slot: Slot) -> list[Run]:
        """Like `possible_for`, but allow for all that is unknown about GitHub's clock."""
        return self._between(
            slot, _earliest_run(slot) - self._clock_error, _latest_run(slot) + self._clock_error
        )

    def _between(self, slot: Slot, first: datetime, last: datetime) -> list[Run]:
        start = bisect_left(self._runs, first, key=_created_at)
        end = bisect_right(self._runs, last, key=_created_at)
        return [run for run in self._runs[start:end] if _is_on_ref_of(self._job, slot, run)]


def _unowned_runs(runs: Iterable[Run], slots: Iterable[Slot]) -> list[Run]:
    """Return the dispatched runs that no slot is known to own, oldest first."""
    owned = {slot.run_id for slot in slots}
    unowned = [run for run in runs if run.event == "workflow_dispatch" and run.id not in owned]
    return sorted(unowned, key=lambda run: run.id)


def _match_by_dispatch_id(job: Job, slots: Iterable[Slot], oldest_first: Iterable[Run]) -> dict[int, Run]:
    """Pair slots with the runs that show their ${dispatch_id} in their title."""
    by_dispatch_id: dict[str, Run] = {}
    for run in oldest_first:
        for label in DISPATCH_ID.findall(run.title):
            by_dispatch_id.setdefault(label, run)
    found = {}
    for slot in slots:
        label = slot.dispatch_id or dispatch_id(job, slot)
        if label in by_dispatch_id:
            found[slot.id] = by_dispatch_id[label]
    return found


def _match_in_order(slots: Iterable[Slot], candidates: _Candidates) -> dict[int, Run]:
    """Give each slot in turn the first run that could be its own and is still free."""
    found = {}
    taken = set()
    for slot in slots:
        for run in candidates.possible_for(slot):
            if run.id not in taken:
                found[slot.id] = run
                taken.add(run.id)
                break
    return found


def _match_in_doubt(slots: Sequence[Slot], candidates: _Candidates) -> dict[int, Run]:
    """Pair the slots whose dispatch got no answer, and those that a restored backup has no send of."""
    claimants = defaultdict(list)  # by run id
    for slot in slots:
        for run in candidates.possible_for(slot):
            claimants[run.id].append(slot)

    # An unanswered slot gets a run only if neither could belong with any other that is still to be sent.
    found = {}
    contested = []
    for slot in slots:
        if slot.state is State.UNKNOWN:
            possible = candidates.possible_for(slot)
            contested += possible
            if len(possible) == 1 and _is_only_open_one(slot, claimants[possible[0].id]):
                found[slot.id] = possible[0]

    # Of the others, the latest that could own a run gets it.
    forgotten = [slot for slot in slots if slot.state is not State.UNKNOWN]
    newest_first = sorted(forgotten, key=lambda slot: slot.send_at, reverse=True)
    paired = _match_in_order(newest_first, candidates.without(contested))
    for slot in forgotten:
        if slot.id in paired and not _may_be_mixed_up(slot, paired, claimants):
            found[slot.id] = paired[slot.id]
    return found


def _is_only_open_one(slot: Slot, claimants: Iterable[Slot]) -> bool:
    return all(other is slot or other.is_unverified for other in claimants)


def _may_be_mixed_up(slot: Slot, paired: Mapping[int, Run], claimants: Mapping[int, Sequence[Slot]]) -> bool:
    """Return whether the slot's run could be that of another series, in a way that would matter."""
    run = paired[slot.id]
    for rival in claimants[run.id]:
        if rival.entry.series == slot.entry.series:
            continue
        if rival.id not in paired:
            return True
        rivals_run = paired[rival.id]
        could_be_swapped = any(claimant is slot for claimant in claimants[rivals_run.id])
        if could_be_swapped and not (_is_plainly_ok(slot, run) and _is_plainly_ok(rival, rivals_run)):
            return True
    return False


def _is_plainly_ok(slot: Slot, run: Run) -> bool:
    return run.conclusion == "success" and not slot.entry.options.artifact


def _is_unlabelled_and_ours(run: Run, actor: str | None) -> bool:
    if DISPATCH_ID.search(run.title):
        return False
    return not actor or run.actor in (None, actor)


def _may_have_run(slot: Slot) -> bool:
    if slot.state is State.QUEUED:
        return slot.kind is Kind.SCHEDULED  # the ledger could be a backup from before it was sent
    return slot.is_unverified or slot.state in (State.SENDING, State.SENT, State.UNKNOWN)


def _is_on_ref_of(job: Job, slot: Slot, run: Run) -> bool:
    ref = slot.ref or job.ref_of(slot.entry)
    if not ref or not run.branch:  # a backup may be from before the default branch was known
        return True
    return run.branch == ref.removeprefix("refs/heads/").removeprefix("refs/tags/")


def _created_at(run: Run) -> datetime:
    return run.created_at or EPOCH


def _earliest_run(slot: Slot) -> datetime:
    return (_sent_at(slot) or slot.send_at) - _CLOCK_SKEW


def _latest_run(slot: Slot) -> datetime:
    latest = (_sent_at(slot) or slot.expires_at) + APPEARS_WITHIN
    if slot.is_unverified:  # a later run is that of its schedule's next slot
        return min(latest, slot.superseded_at - _CLOCK_SKEW)
    return latest


def _sent_at(slot: Slot) -> datetime | None:
    if slot.state is State.QUEUED or slot.is_unverified:
        return None
    return slot.attempted_at
