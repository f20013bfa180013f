"""What a run says about its slot: did it start, how did it end, is its artifact there."""

from collections.abc import Sequence
from datetime import datetime

from cronium_lint.base.durations import format_duration
from cronium_lint.model.run import Artifact, Run
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.matching import APPEARS_WITHIN
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Verdict, final_verdict


def judge(slot: Slot, run: Run | None, artifacts: Sequence[Artifact], now: datetime) -> Verdict:
    """The verdict carries the slot as it should be saved."""
    options, sent_at = slot.entry.options, slot.attempted_at or slot.send_at
    if run is None:
        if now - sent_at <= max(APPEARS_WITHIN, options.deadline):
            return Verdict(Health.RUNNING, "it was sent, and its run isn't listed yet", slot)
        # A run that we have seen before was deleted, which says nothing about how it went.
        return final_verdict(slot._replace(verdict=Health.UNKNOWN if slot.run_status else Health.DID_NOT_RUN))
    # GitHub dates a run's start when it is queued, so the last time we saw it waiting is the better bound.
    waiting = run.status != "in_progress" and not run.finished
    started_at = now if waiting else max(filter(None, (slot.started_at, run.started_at)), default=None)
    slot = slot._replace(
        run_id=run.id,
        run_url=run.url,
        run_status=run.status,
        conclusion=run.conclusion,
        started_at=started_at,
    )
    if run.finished:
        return final_verdict(slot._replace(verdict=_ending(slot, artifacts)))
    if now - sent_at > options.max_runtime:
        return Verdict(
            Health.OVERDUE, f"the run is still {run.status} after {format_duration(now - sent_at)}", slot
        )
    return Verdict(Health.RUNNING, f"the run is {run.status}", slot)


def _ending(slot: Slot, artifacts: Sequence[Artifact]) -> Health:
    options = slot.entry.options
    wanted = options.artifact and slot.fill(options.artifact)
    delivered = any(one.name == wanted and one.size >= options.artifact_min_bytes for one in artifacts)
    if slot.conclusion == "success":
        return Health.OK if delivered or not wanted else Health.STALE
    if slot.conclusion == "skipped":
        return Health.STALE
    return Health.DEGRADED if delivered else Health.FAILED
