"""Which run belongs to which slot, when GitHub didn't say. A run doesn't show its inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from cronium_lint.base.durations import MINUTE, SECOND
from cronium_lint.model.run import Run
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.slot import DISPATCH_ID, Kind, Slot, State, dispatch_id

APPEARS_WITHIN = 2 * MINUTE

_CLOCK_SKEW = 5 * SECOND


@dataclass(frozen=True)
class Matches:
    """By slot id. A slot in neither has no run."""

    found: dict[int, Run] = field(default_factory=dict)
    ambiguous: set[int] = field(default_factory=set)


def look_back_to(slot: Slot) -> datetime:
    """Far enough to see the runs of the neighbouring slots too, which might else be taken for its own."""
    return _earliest(slot) - APPEARS_WITHIN - MINUTE


def match_runs(
    job: Job, slots: Sequence[Slot], runs: Iterable[Run], actor: str | None, since: datetime
) -> Matches:
    """`runs` are all of the job's since then, and `slots` all that may own one of them."""
    matches, owned = Matches(), {slot.run_id for slot in slots}
    free = [run for run in runs if run.event == "workflow_dispatch" and run.id not in owned]
    free.sort(key=lambda run: run.id)
    seeking = [slot for slot in slots if slot.run_id is None and _may_have_run(slot)]

    labelled = {label: run for run in reversed(free) for label in DISPATCH_ID.findall(run.title)}
    for slot in seeking:
        if named := labelled.get(slot.dispatch_id or dispatch_id(job, slot)):
            matches.found[slot.id] = named
    free = [
        run for run in free if not DISPATCH_ID.search(run.title) and (not actor or run.actor in (None, actor))
    ]
    seeking = [one for one in seeking if one.id not in matches.found and _earliest(one) >= since]

    # Slots that certainly have a run choose first, in the order in which they were sent.
    for slot in sorted((one for one in seeking if one.state in (State.SENT, State.SENDING)), key=_earliest):
        if first := next((run for run in free if _could_be(job, slot, run)), None):
            matches.found[slot.id] = first
            free.remove(first)
    doubtful = [slot for slot in seeking if slot.state not in (State.SENT, State.SENDING)]
    for slot in doubtful:
        candidates = [run for run in free if _could_be(job, slot, run)]
        if len(candidates) == 1 and sum(_could_be(job, other, candidates[0]) for other in doubtful) == 1:
            matches.found[slot.id] = candidates[0]
        elif candidates:
            matches.ambiguous.add(slot.id)
    return matches


def _may_have_run(slot: Slot) -> bool:
    """A queued slot may: the ledger could be a backup from before it was sent."""
    if slot.state is State.QUEUED:
        return slot.kind is Kind.SCHEDULED
    return slot.state in (State.SENDING, State.SENT, State.UNKNOWN)


def _sent_at(slot: Slot) -> datetime | None:
    return None if slot.state is State.QUEUED else slot.attempted_at


def _earliest(slot: Slot) -> datetime:
    return (_sent_at(slot) or slot.send_at) - _CLOCK_SKEW


def _could_be(job: Job, slot: Slot, run: Run) -> bool:
    ref = slot.ref or slot.entry.options.ref or job.repository.default_branch or ""
    if run.branch not in (None, "", ref.removeprefix("refs/heads/").removeprefix("refs/tags/")):
        return False
    sent_at = _sent_at(slot)
    latest = sent_at + APPEARS_WITHIN if sent_at else slot.expires_at + APPEARS_WITHIN
    return run.created_at is not None and _earliest(slot) <= run.created_at <= latest
