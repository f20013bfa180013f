"""Works out which run belongs to which slot, when GitHub didn't say. A run doesn't show its inputs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.base.durations import MINUTE, SECOND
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
    candidates = [run for run in unowned if _is_unlabelled_and_ours(run, actor)]
    sent = []
    unanswered = []
    unrecorded = []  # these have a run only if the ledger is a restored backup
    for slot in searching:
        if slot.id in found or _earliest_run(slot) < since:
            continue
        # One that is still `sending` counts as sent, so that its run isn't taken for that of a slot in doubt.
        if slot.state in (State.SENT, State.SENDING):
            sent.append(slot)
        elif slot.state is State.UNKNOWN:
            unanswered.append(slot)
        else:
            unrecorded.append(slot)

    found_for_sent, remaining = _match_in_order(job, sent, candidates)
    found.update(found_for_sent)

    queued = [slot for slot in unrecorded if slot.state is State.QUEUED]
    found.update(_match_if_unique(job, unanswered, remaining, rivals=unanswered + queued))

    uncontested = [run for run in remaining if not _could_be_any_of(job, unanswered, run)]
    found.update(_match_newest_first(job, unrecorded, uncontested))

    ambiguous = set()
    for slot in unanswered + unrecorded:
        if slot.id not in found and any(_could_own(job, slot, run) for run in remaining):
            ambiguous.add(slot.id)
    return Matches(found, ambiguous)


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


def _match_in_order(job: Job, sent: Iterable[Slot], runs: Iterable[Run]) -> tuple[dict[int, Run], list[Run]]:
    """Give each sent slot, oldest first, the first run that could be its own. Also return the runs left."""
    found = {}
    remaining = list(runs)
    for slot in sorted(sent, key=_earliest_run):
        for run in remaining:
            if _could_own(job, slot, run):
                found[slot.id] = run
                remaining.remove(run)
                break
    return found, remaining


def _match_if_unique(
    job: Job, slots: Iterable[Slot], runs: Sequence[Run], rivals: Sequence[Slot]
) -> dict[int, Run]:
    """Give a slot a run only if neither could belong with any other. `rivals` include the slots."""
    found = {}
    for slot in slots:
        possible = [run for run in runs if _could_own(job, slot, run)]
        if len(possible) != 1:
            continue
        claimants = [rival for rival in rivals if _could_own(job, rival, possible[0])]
        if len(claimants) == 1:
            found[slot.id] = possible[0]
    return found


def _match_newest_first(job: Job, slots: Iterable[Slot], runs: Sequence[Run]) -> dict[int, Run]:
    """Give each run to the latest slot that could own it.

    Slots that were to be sent together are paired in order. If there are too few runs, none gets one.
    """
    together = defaultdict(list)
    for slot in slots:
        together[slot.send_at].append(slot)

    found = {}
    remaining = list(runs)
    for send_at in sorted(together, reverse=True):
        siblings = sorted(together[send_at], key=lambda slot: slot.id)
        paired, remaining = _match_in_order(job, siblings, remaining)
        left_out = [slot for slot in siblings if slot.id not in paired]
        for slot_id, run in paired.items():
            if not _could_be_any_of(job, left_out, run):
                found[slot_id] = run
    return found


def _could_be_any_of(job: Job, slots: Iterable[Slot], run: Run) -> bool:
    return any(_could_own(job, slot, run) for slot in slots)


def _is_unlabelled_and_ours(run: Run, actor: str | None) -> bool:
    if DISPATCH_ID.search(run.title):
        return False
    return not actor or run.actor in (None, actor)


def can_be_recognized(slot: Slot) -> bool:
    """Return whether the slot's run could be told by its time, if a restored backup didn't know of it.

    A backfill or a repair has no deadline, so any later run could be its own.
    """
    return slot.kind in (Kind.SCHEDULED, Kind.MANUAL)


def _may_have_run(slot: Slot) -> bool:
    if slot.state is State.QUEUED:
        return can_be_recognized(slot)  # the ledger could be a backup from before it was sent
    return slot.is_unverified or slot.state in (State.SENDING, State.SENT, State.UNKNOWN)


def _could_own(job: Job, slot: Slot, run: Run) -> bool:
    ref = slot.ref or slot.entry.options.ref or job.repository.default_branch or ""
    branch = ref.removeprefix("refs/heads/").removeprefix("refs/tags/")
    if branch and run.branch and run.branch != branch:  # a backup may predate knowing the default branch
        return False
    if run.created_at is None:
        return False
    return _earliest_run(slot) <= run.created_at <= _latest_run(slot)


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
