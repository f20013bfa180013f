"""What a run says about its slot: whether it started, how it ended, and why it probably failed.

These functions are pure. Each verdict carries the slot as it should be saved.
"""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from cronium_lint.base.durations import format_duration
from cronium_lint.model.run import STARTUP_FAILURE, Artifact, Run, in_plain_words
from cronium_lint.server.model.causes import UNKNOWN_CAUSE
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.matching import APPEARS_WITHIN
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Verdict, final_verdict

# What must come before a number for it to count as an HTTP status. A bare number proves nothing.
_STATUS = r"\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|error|returned)\W{0,3}"

# The signs of each cause in a log. If a line shows several causes, the first of them counts.
_SIGNS = {
    "runner": (
        r"lost communication with the server",
        r"received a shutdown signal",
        r"not acquired by runner",
        r"awaiting a runner",
        r"no space left on device",
    ),
    "timeout": (
        r"exceeded the maximum execution time",
        r"timed out",
        r"deadline exceeded",
        r"timeout ?error",
        r"etimedout",
    ),
    "rate-limit": (
        r"rate.?limit(?:ed| exceeded| reached|error)",
        r"secondary rate limit",
        r"too many requests",
        r"quota exceeded",
        rf"{_STATUS}429\b",
    ),
    "auth": (
        r"bad credentials",
        r"authentication failed",
        r"\bunauthorized\b",
        r"403\W+(?:client error\W+)?forbidden",
        r"not accessible by",
        r"permission denied \(publickey",
        r"access ?denied",
        r"(?:invalid|expired) (?:api.?key|token)",
        r"token (?:has )?expired",
        rf"{_STATUS}40[13]\b",
    ),
    "no-runtime": (
        r"command not found",
        r": not found$",
        r"is not recognized as",
        r"executable file not found",
        r"unable to locate executable",
        r"env: .+: no such file",
        r"exit code 127",
    ),
    "missing-file": (
        r"no such file or directory",
        r"filenotfounderror",
        r"\benoent\b",
        r"cannot find the (?:file|path)",
    ),
}
_PATTERNS = {cause: re.compile("|".join(signs), re.IGNORECASE) for cause, signs in _SIGNS.items()}
_MOST_LINES = 40
_LONGEST_LINE = 1000


def judge(slot: Slot, run: Run | None, artifacts: Sequence[Artifact], now: datetime) -> Verdict:
    """Return the verdict on a sent slot. `run` is None if GitHub has none for it."""
    age = now - slot.last_tried_at
    if run is None:
        return _judge_missing_run(slot, age)

    slot = slot._replace(
        run_id=run.id,
        run_url=run.url,
        run_status=run.status,
        run_attempt=run.attempt,
        commit=run.commit,
        conclusion=run.conclusion,
        started_at=_start_time(slot, run, now),
        verdict=None,  # it has these two if this is a re-run
        cause=None,
    )
    if run.finished:
        return _settle(slot, _health_of_finished_run(slot, artifacts))
    if run.is_abandoned and run.status == "queued":
        return _settle(slot._replace(started_at=None), Health.DID_NOT_RUN)
    if run.is_abandoned:
        return _settle(slot, Health.FAILED)

    if run.attempt > 1 and run.started_at:
        age = now - run.started_at
    status = in_plain_words(run.status)
    if age > slot.entry.options.max_runtime:
        return Verdict(Health.OVERDUE, f"the run is still {status} after {format_duration(age)}", slot)
    return Verdict(Health.RUNNING, f"the run is {status}", slot)


def was_rerun(slot: Slot, run: Run) -> bool:
    """Return whether a judged slot's run has been started again. Not every server counts attempts."""
    return run.attempt != slot.run_attempt or run.conclusion != slot.conclusion


def judge_by_ledger(slot: Slot) -> Verdict:
    """Return the final verdict on a slot that GitHub isn't asked about, such as one that was never sent."""
    return _settle(slot, final_verdict(slot).health)


def likely_cause(log_tail: str, conclusion: str | None) -> str:
    """Return the cause that the last telling line of a failed job's log points to.

    It only words an alert: nothing is decided by it.
    """
    if conclusion == STARTUP_FAILURE:
        return "startup"
    if conclusion == "timed_out":
        return "timeout"
    for line in reversed(_relevant_lines(log_tail)):
        for cause, pattern in _PATTERNS.items():
            if pattern.search(line):
                return cause
    return UNKNOWN_CAUSE


def _judge_missing_run(slot: Slot, age: timedelta) -> Verdict:
    if age <= max(APPEARS_WITHIN, slot.entry.options.deadline):
        return Verdict(Health.RUNNING, "it was sent, and its run isn't listed yet", slot)
    if slot.run_status:
        # We have seen the run before, so it was deleted. That says nothing about how it went.
        return _settle(slot, Health.UNKNOWN)
    return _settle(slot, Health.DID_NOT_RUN)


def _start_time(slot: Slot, run: Run, now: datetime) -> datetime | None:
    """Return the earliest time at which the run can have started.

    GitHub dates a run's start when it is queued, so the last time that we saw it waiting is a better bound.
    """
    is_waiting = run.status != "in_progress" and not run.finished
    if is_waiting:
        return now
    if slot.started_at and run.started_at:
        return max(slot.started_at, run.started_at)
    return slot.started_at or run.started_at


def _health_of_finished_run(slot: Slot, artifacts: Sequence[Artifact]) -> Health:
    options = slot.entry.options
    wanted = None
    if options.artifact:
        wanted = slot.fill(options.artifact)
    has_artifact = any(
        artifact.name == wanted and artifact.size >= options.artifact_min_bytes for artifact in artifacts
    )

    if slot.conclusion == "success":
        if wanted and not has_artifact:
            return Health.STALE
        return Health.OK
    if slot.conclusion == "skipped":
        return Health.STALE
    if has_artifact:
        return Health.DEGRADED
    return Health.FAILED


def _settle(slot: Slot, health: Health) -> Verdict:
    """Return a final verdict. Once its slot is saved, the watchdog stops following it."""
    return final_verdict(slot._replace(verdict=health))


def _relevant_lines(log_tail: str) -> list[str]:
    """Return the last lines of a log, without the clean-up that follows the failure."""
    lines = [line[:_LONGEST_LINE] for line in log_tail.splitlines()]
    for number, line in enumerate(lines):
        if "Post job cleanup." in line:
            before_cleanup = lines[:number]
            # The very last line is kept, because that is where GitHub's own note on the job comes.
            return [*before_cleanup[-_MOST_LINES:], lines[-1]]
    return lines[-_MOST_LINES:]
