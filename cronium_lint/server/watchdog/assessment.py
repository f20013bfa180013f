"""The health of a series, from what a pass has just seen and what the ledger holds. This is pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from cronium_lint.server.model.health import Health, JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import (
    Circumstances,
    Verdict,
    assess_series,
    from_ledger,
    slot_to_judge,
)


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What the ledger and GitHub say about one job."""

    job: Job
    state: JobState  # as the last pass left it
    latest: Mapping[str, Slot]  # the slot that each series is judged by
    same_instants: Sequence[Slot]  # every slot of their instants, where a repair is in question
    fresh: Sequence[Verdict]  # this pass's verdicts on its slots, oldest first
    disabled: bool | None  # None if GitHub wasn't asked, or couldn't be
    actions_disabled_at: datetime | None  # when it was last refused because Actions was switched off
    # The slots that no dispatcher has dealt with, but whose runs are on GitHub, as after a restore.
    ran_unrecorded: Collection[Slot] = ()


def assess_afresh(series: Series, facts: Facts, circumstances: Circumstances, *, disabled: bool) -> Verdict:
    on_slots = _verdict_on_slots(series, facts, circumstances)
    verdict = assess_series(series, on_slots, circumstances, disabled=disabled)
    if verdict.health is Health.DID_NOT_RUN and verdict.slot in facts.ran_unrecorded:
        return Verdict(Health.UNKNOWN, "it has a run, which no dispatcher has recorded yet", verdict.slot)
    return verdict


def _verdict_on_slots(series: Series, facts: Facts, circumstances: Circumstances) -> Verdict | None:
    """Return the verdict on the series' latest slot, unless an earlier run that is overdue is worse."""
    latest = slot_to_judge(series, facts.latest, facts.state)
    if latest is None:
        return None
    if _is_enabled_again(latest, facts):
        return Verdict(Health.WAITING, "the workflow has been enabled again", latest)

    on_latest = from_ledger(latest, facts.state.of(series.key), circumstances)
    overdue = []
    for verdict in fresh_verdicts(series.key, facts):
        if verdict.slot_id == latest.id:
            on_latest = verdict
        elif is_overdue_run(verdict):
            overdue.append(verdict)
    return min([*overdue, on_latest], key=lambda verdict: verdict.health.rank)


def fresh_verdicts(series_key: str, facts: Facts) -> list[Verdict]:
    """Return this pass's verdicts on a series. A run that was overdue stays so while it can't be seen."""
    state = facts.state.of(series_key)
    verdicts = []
    for verdict in facts.fresh:
        slot = verdict.slot
        if slot is None or slot.entry.series != series_key:
            continue
        is_unseen = verdict.health is Health.UNKNOWN and slot.verdict is None
        if is_unseen and state.health is Health.OVERDUE and state.slot_id == slot.id:
            verdict = Verdict(Health.OVERDUE, state.detail, slot)
        verdicts.append(verdict)
    return verdicts


def is_overdue_run(verdict: Verdict) -> bool:
    """Return whether the verdict is about an overdue run that is still going, not an overtime skip."""
    return verdict.health is Health.OVERDUE and verdict.slot is not None and verdict.slot.verdict is None


def _is_enabled_again(slot: Slot, facts: Facts) -> bool:
    """Return whether the slot was refused because its workflow was disabled, and that is over."""
    reads_as_enabled = facts.disabled is False
    if slot.reason is not Reason.DISABLED or not reads_as_enabled:
        return False
    # With Actions switched off for a whole repository, its workflows still read as enabled.
    return facts.actions_disabled_at is None or facts.actions_disabled_at < slot.send_at
