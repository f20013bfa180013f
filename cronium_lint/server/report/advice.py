"""What to do about a slot: in a shell, and for those who have only GitHub."""

import shlex
from collections.abc import Sequence

from cronium_lint.base.instants import iso
from cronium_lint.model.run import STARTUP_FAILURE
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import Advice, Obstacle, Reason, State, meaning_of
from cronium_lint.server.model.repeats import History
from cronium_lint.server.model.series import series_of
from cronium_lint.server.model.slot import Kind, Slot

_RUN_BUTTON = "press Run workflow on the workflow's page, with the ref and inputs that are shown here"


def same_for_all(step: str) -> Advice:
    """Return advice that is the same with and without a shell."""
    return Advice(in_shell=step, on_github=step)


NOTHING = same_for_all("Nothing.")
MEND_THE_ANNOTATION = Advice(
    in_shell="Mend the annotation on the default branch; 'cronium lint' shows all its errors.",
    on_github="Edit the annotation on the default branch. cronium notices within 15 minutes.",
)
START_THE_DISPATCHER = Advice(
    in_shell="Start the dispatcher, or read its log to see what holds it up.",
    on_github="Tell whoever runs cronium that its dispatcher is down or held up.",
)
HAS_LEFT = Advice(
    in_shell="Nothing, if it was meant to leave the registry. Else run 'cronium lint' and 'cronium sync'.",
    on_github="Nothing, if it is meant to have stopped. Else put its annotation back.",
)

_LOOK_AT_RUNS = same_for_all("Look at the workflow's runs on GitHub.")
_DONE_AT_ANOTHER_TIME = Advice(
    in_shell="Nothing: that session was sent at another time of the day. To run it all the same: {trigger}",
    on_github="Nothing: that session was sent at another time of the day. To run it all the same, {run}.",
)
_RETIRED = same_for_all(
    "Its ref or inputs are no longer in the annotations. If that run is still needed, start it on GitHub "
    "with Run workflow."
)
_PAUSED_BY_ANNOTATION = same_for_all(
    "Nothing, if that is meant. To resume, remove 'paused' from the annotation; that replays nothing."
)
_PAUSED_BY_POLICY = same_for_all(
    "Nothing, if that is meant. To resume, change the policy, or add paused=false to the annotation."
)
_DURING_REPAIR = Advice(
    in_shell="Wait: a repair is on its way.",
    # An issue gets no comment if the repair fails, so this has to hold then too.
    on_github="Wait: a repair is on its way. If that fails too, read its log, mend the cause, and press "
    "Re-run jobs on its page.",
)
_FOR_STARTUP_FAILURE = Advice(
    in_shell="The run has no log. Open it on GitHub, and mend the workflow file or the Actions policy that "
    "blocks cronium's user or workflow_dispatch. Then: {trigger}",
    on_github="The run has no log. Open it, and mend the workflow file or the Actions policy that it names. "
    "Then {run}.",
)
_BY_VERDICT = {
    Health.OK: NOTHING,
    Health.FAILED: Advice(
        in_shell="Read the run's log, mend the cause and then: {trigger}",
        on_github="Read the run's log, mend the cause, and press Re-run jobs on the run's page. "
        "A re-run uses the same commit, so if you had to commit a fix, {run}.",
    ),
    Health.STALE: Advice(
        in_shell="Find out why the run left no usable artifact and then: {trigger}",
        on_github="Find out in the run's log why it left no usable artifact, and press Re-run jobs on the "
        "run's page. A re-run uses the same commit, so if you had to commit a fix, {run}.",
    ),
    Health.DEGRADED: same_for_all(
        "Read the run's log. Its artifact is there, so it may not need another run."
    ),
    Health.DID_NOT_RUN: Advice(
        in_shell="Look at the workflow's runs on GitHub. If this one never started: {trigger}",
        on_github="Look at the workflow's runs. If this one never started, {run}.",
    ),
}
_CANCEL_IF_STUCK = same_for_all("Cancel the unfinished run if it is stuck. If it isn't, raise max-runtime.")
_BY_OBSTACLE = {
    Obstacle.UNAUTHORIZED: Advice(
        in_shell="Replace the token or the App's key, restart the dispatcher and then: {trigger}",
        on_github="Tell whoever runs cronium that GitHub refuses its credential. "
        "To make up for the run, {run}.",
    ),
    Obstacle.STUCK_RUN: _CANCEL_IF_STUCK,
    Obstacle.DRY_RUN: same_for_all("Nothing: this is a dry run."),
}


def advise(job: Job, slot: Slot, nearby: Sequence[Slot], *, is_overdue: bool, is_frozen: bool) -> Advice:
    """Return what to do about a recorded slot.

    `nearby` are all the slots of its day. `is_frozen` says whether `cronium pause` holds its job now.
    """
    if not job.entries:
        return HAS_LEFT
    if slot.is_open:
        return _while_open(slot)
    if slot.reason is Reason.PAUSED and job.has_paused(slot.entry):
        if job.is_paused_by_policy:
            return _PAUSED_BY_POLICY
        return _PAUSED_BY_ANNOTATION
    if is_overdue:
        return _CANCEL_IF_STUCK
    return filled_in(_once_closed(slot), job, slot, nearby, is_frozen=is_frozen)


def filled_in(advice: Advice, job: Job, slot: Slot, nearby: Sequence[Slot], *, is_frozen: bool) -> Advice:
    """Return the advice with the two ways of running the slot's work put in."""
    if "{trigger}" not in advice.in_shell:
        return advice
    history = History(job, nearby)
    repeat = history.slot_to_repeat(slot)
    if repeat is None:
        return _RETIRED

    # These are the runs for which `trigger` would leave the slot out.
    runs = [other for other in history.slots_doing(repeat) if other.may_have_run]
    if runs and all(run.due != slot.due for run in runs):
        advice = _DONE_AT_ANOTHER_TIME
    command = _trigger_command(job, repeat, again=bool(runs))
    in_shell = advice.in_shell.format(trigger=command)
    if job.has_paused(repeat.entry):
        in_shell = f"First remove 'paused' from its annotation. {in_shell}"
    elif is_frozen:
        in_shell = f"First end its pause with 'cronium resume'. {in_shell}"
    return Advice(in_shell=in_shell, on_github=advice.on_github.format(run=_RUN_BUTTON))


def _while_open(slot: Slot) -> Advice:
    if slot.obstacle is Obstacle.UNAUTHORIZED:
        return Advice(
            in_shell="It is retried until its deadline. "
            "If the 401 lasts, replace the token or the App's key.",
            on_github="Wait: it is retried until its deadline.",
        )
    if slot.state is State.UNKNOWN:
        return same_for_all(
            "Wait, and don't trigger it: its run may have started, and the dispatcher is looking for it."
        )
    if slot.kind is Kind.REPAIR:
        return _DURING_REPAIR
    return same_for_all("Wait: the dispatcher is still working on it.")


def _once_closed(slot: Slot) -> Advice:
    if slot.obstacle in _BY_OBSTACLE:
        return _BY_OBSTACLE[slot.obstacle]
    if slot.conclusion == STARTUP_FAILURE:
        return _FOR_STARTUP_FAILURE
    if slot.reason:
        return meaning_of(slot.reason).advice
    if slot.verdict:
        return _BY_VERDICT.get(slot.verdict, _LOOK_AT_RUNS)
    if slot.kind is Kind.REPAIR:
        return _DURING_REPAIR
    if slot.run_status:
        return same_for_all("Wait for the run to end.")
    return Advice(
        in_shell="Wait for the run to end. If no watchdog is running, 'cronium watch' records how it went.",
        on_github="Wait for the run to end.",
    )


def _trigger_command(job: Job, repeat: Slot, *, again: bool) -> str:
    """Return the shell command that runs this slot's work, and no other."""
    command = f"cronium trigger {shlex.quote(job.name)} --at {iso(repeat.due)}"
    if len(series_of(job)) > 1 or len(job.entries_due_at(repeat.due)) > 1:
        command += f" --line {repeat.entry.line}"
    if again:
        command += " --again"
    return command
