"""What can become of a slot: its states, and the reasons why it may not be sent."""

import logging
from dataclasses import dataclass
from enum import StrEnum
from typing import assert_never


class State(StrEnum):
    """How far a slot has got. The values are stored in the ledger, and shown in JSON and metrics."""

    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    SKIPPED = "skipped"  # left out on purpose
    MISSED = "missed"  # it should have been sent, and wasn't
    REFUSED = "refused"  # GitHub said no
    UNKNOWN = "unknown"  # GitHub may or may not have started a run


class Reason(StrEnum):
    """Why a slot was not sent, or may not have been. `meaning_of` says what follows from each."""

    PAUSED = "paused"
    EXCEPTED = "excepted"
    UNCHANGED = "unchanged"
    POLICY = "policy"
    OVERTIME = "overtime"
    ONCE_PER = "once-per"
    SUPERSEDED = "superseded"
    REMOVED = "removed"
    DEADLINE = "deadline"
    DISABLED = "disabled"
    NOT_FOUND = "not-found"
    FORBIDDEN = "forbidden"
    BAD_REQUEST = "bad-request"
    NO_ANSWER = "no-answer"


class Obstacle(StrEnum):
    """What last stood in a slot's way, where that matters beyond its reason. The values are stored."""

    UNAUTHORIZED = "unauthorized"  # GitHub answered 401
    UNREACHABLE = "unreachable"  # GitHub gave no answer, or its runs couldn't be listed
    STUCK_RUN = "stuck-run"  # unfinished runs have blocked its series for longer than max-runtime
    DRY_RUN = "dry-run"  # it counts as sent, in a dry run's copy of the ledger


class NewerReason(str):
    """A reason that a newer release wrote into the ledger. It is shown as it was written."""


@dataclass(frozen=True, kw_only=True)
class Advice:
    """A next step, for each of the two kinds of people who can take one. It holds no text of a user's."""

    in_shell: str  # for whoever runs the dispatcher; {trigger} stands for the command that runs the slot
    on_github: str  # for a job's owners, who have only a browser; {run} stands for how they run the slot


@dataclass(frozen=True, kw_only=True)
class Meaning:
    """What follows from a reason."""

    state: State
    log_level: int
    earns_ping: bool  # whether a check-in service is told that the slot was dealt with
    advice: Advice


def meaning_of(reason: Reason | NewerReason) -> Meaning:  # noqa: C901
    """Return what follows from a reason. It is a `match`, so that mypy reports one that has no case."""
    match reason:
        case Reason.PAUSED:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.INFO,
                earns_ping=True,  # for a check that the pause didn't reach in time
                advice=Advice(
                    in_shell="A resume replays nothing. Make up for it with: {trigger}",
                    on_github="Nothing, if the pause is meant. If this run is needed all the same, {run}.",
                ),
            )
        case Reason.EXCEPTED:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.INFO,
                earns_ping=True,
                advice=Advice(
                    in_shell="Nothing: it is a day off. To run it all the same: {trigger}",
                    on_github="Nothing: it is a day off. If this run is needed all the same, {run}.",
                ),
            )
        case Reason.UNCHANGED:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.INFO,
                earns_ping=True,
                advice=Advice(
                    in_shell="Nothing: there was no new commit. To run it all the same: {trigger}",
                    on_github="Nothing: there was no new commit. If this run is needed all the same, {run}.",
                ),
            )
        case Reason.POLICY:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.INFO,  # its owners are told once
                earns_ping=True,
                advice=Advice(
                    in_shell="Make the workflow run less often, or raise max-runs-per-hour in the policy. "
                    "To run this slot all the same: {trigger}",
                    on_github="Make the workflow run less often, or ask whoever runs cronium for a higher "
                    "limit. If this run is needed all the same, {run}.",
                ),
            )
        case Reason.OVERTIME:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.INFO,
                earns_ping=True,
                advice=Advice(
                    in_shell="Nothing, if the next run covers the gap. Otherwise: {trigger}",
                    on_github="Nothing, if the next run covers the gap. Otherwise wait for the earlier run "
                    "to end, and {run}.",
                ),
            )
        case Reason.ONCE_PER:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.INFO,
                earns_ping=True,
                advice=Advice(
                    in_shell="Nothing: it had run in that period. To run it all the same: {trigger}",
                    on_github="Nothing: it had run in that period. If it is needed all the same, {run}.",
                ),
            )
        case Reason.SUPERSEDED:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.WARNING,
                earns_ping=False,
                advice=Advice(
                    in_shell="See 'cronium forecast'; add spread=, or raise dispatches-per-minute.",
                    on_github="Add spread= to the annotation, or make it run less often.",
                ),
            )
        case Reason.REMOVED:
            return Meaning(
                state=State.SKIPPED,
                log_level=logging.INFO,
                earns_ping=False,
                advice=Advice(
                    in_shell="Nothing, if the edit was meant.",
                    on_github="Nothing, if the edit was meant.",
                ),
            )
        case Reason.DEADLINE:
            return Meaning(
                state=State.MISSED,
                log_level=logging.WARNING,
                earns_ping=False,
                advice=Advice(
                    in_shell="Make up for it with: {trigger}",
                    on_github="To make up for it, {run}.",
                ),
            )
        case Reason.DISABLED:
            return Meaning(
                state=State.REFUSED,
                log_level=logging.WARNING,  # not an error: people disable workflows on purpose
                earns_ping=False,
                advice=Advice(
                    in_shell="Enable the workflow on GitHub and then: {trigger}",
                    on_github="Enable the workflow in the Actions tab, and {run}. To stop it on purpose, "
                    "add 'paused' to its annotation.",
                ),
            )
        case Reason.NOT_FOUND:
            return Meaning(
                state=State.REFUSED,
                log_level=logging.WARNING,  # not an error: a deleted workflow stays registered until its sync
                earns_ping=False,
                advice=Advice(
                    in_shell="Check that the workflow is on the default branch and that the credential can "
                    "see the repository. If it was deleted, run 'cronium sync'.",
                    on_github="Check that the workflow is on the default branch, and that cronium has "
                    "access to the repository.",
                ),
            )
        case Reason.FORBIDDEN:
            return Meaning(
                state=State.REFUSED,
                log_level=logging.ERROR,
                earns_ping=False,
                advice=Advice(
                    in_shell="If the repository is archived, unarchive it. If not, give the credential "
                    "write access to its Actions. Then: {trigger}",
                    on_github="If the repository is archived, unarchive it. If not, ask whoever runs "
                    "cronium to get write access to its Actions. Then {run}.",
                ),
            )
        case Reason.BAD_REQUEST:
            return Meaning(
                state=State.REFUSED,
                log_level=logging.ERROR,
                earns_ping=False,
                advice=Advice(
                    in_shell="Check the ref, and run 'cronium lint' on the workflow as that ref has it. "
                    "Then: {trigger}",
                    on_github="Check that the annotation's ref exists, and that the workflow there declares "
                    "the annotation's inputs. Then {run}.",
                ),
            )
        case Reason.NO_ANSWER:
            return Meaning(
                state=State.UNKNOWN,
                log_level=logging.ERROR,
                earns_ping=False,
                advice=Advice(
                    in_shell="Look at the workflow's runs on GitHub. If this one isn't there: {trigger}",
                    on_github="Look at the workflow's runs. If this one isn't there, {run}.",
                ),
            )
        case NewerReason():
            return Meaning(
                state=State.UNKNOWN,
                log_level=logging.WARNING,
                earns_ping=False,
                advice=Advice(
                    in_shell="A newer cronium recorded this reason. Upgrade this one to see what to do "
                    "about it.",
                    on_github="Ask whoever runs cronium to upgrade it.",
                ),
            )
    assert_never(reason)


def parse_reason(text: str) -> Reason | NewerReason:
    try:
        return Reason(text)
    except ValueError:
        return NewerReason(text)
