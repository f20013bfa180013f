"""Keeps a restored ledger from raising false alarms before its dispatcher has caught up.

Slots that are past their deadline with no record look as if no dispatcher had been running. So before one is
reported, GitHub is asked whether it has a run.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError
from cronium_lint.github.runs import newest_runs
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.matching import look_back_to, match_runs
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.verdict import Circumstances
from cronium_lint.server.watchdog.assessment import Facts
from cronium_lint.server.watchdog.evaluation import Evaluation, evaluate

_MOST_MISSES_IN_A_ROW = 10


def evaluate_all(
    github: GitHub, all_facts: Sequence[Facts], circumstances: Circumstances
) -> list[Evaluation]:
    """Evaluate each job, and again if a slot that seemed lost turns out to have a run."""
    evaluations = [evaluate(facts, circumstances) for facts in all_facts]
    unrecorded = []
    for facts, evaluation in zip(all_facts, evaluations, strict=True):
        unrecorded += [(facts.job, slot) for slot in _newly_unrecorded(facts, evaluation)]

    ran = defaultdict(list)
    for slot in _with_runs(github, unrecorded):
        ran[slot.job].append(slot)
    for index, facts in enumerate(all_facts):
        if facts.job.key in ran:
            evaluations[index] = evaluate(replace(facts, ran_unrecorded=ran[facts.job.key]), circumstances)
    return evaluations


def _newly_unrecorded(facts: Facts, evaluation: Evaluation) -> list[Slot]:
    """Return the slots that the evaluation is the first to call lost for want of a dispatcher."""
    slots = []
    for series in evaluation.series:
        slot = series.verdict.slot
        if slot is None or not slot.is_open or series.verdict.health is not Health.DID_NOT_RUN:
            continue
        if facts.state.of(series.key).problem_due != slot.due:
            slots.append(slot)
    return slots


def _with_runs(github: GitHub, unrecorded: Iterable[tuple[Job, Slot]]) -> list[Slot]:
    """Return the slots that have a run. Those are the oldest, so this ends when it stops finding any."""
    found = []
    misses_in_a_row = 0
    for job, slot in sorted(unrecorded, key=lambda job_and_slot: job_and_slot[1].send_at):
        if misses_in_a_row == _MOST_MISSES_IN_A_ROW:
            break
        if _has_run(github, job, slot):
            found.append(slot)
            misses_in_a_row = 0
        else:
            misses_in_a_row += 1
    return found


def _has_run(github: GitHub, job: Job, slot: Slot) -> bool:
    try:
        listed = newest_runs(github, job.repository.name, job.workflow, look_back_to(slot), most_pages=1)
        actor = github.credentials.actor()
    except GitHubError:
        return False  # a dispatcher that is down is far likelier than a restore, and must be reported
    return bool(match_runs(job, [slot], listed.runs, actor, listed.since).found)
