"""`cronium watch`."""

import sys
from collections import Counter

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, listed, printable
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.shared_settings import GITHUB, with_settings
from cronium_lint.server.alerts.ledger_alarm import LedgerAlarm
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.causes import UNKNOWN_CAUSE
from cronium_lint.server.report.slots import slot_json
from cronium_lint.server.service.watching import WatchResult, watch_once
from cronium_lint.server.watchdog.evaluation import Evaluation


@click.command("watch")
@click.option("--dry-run", is_flag=True, help="Judge the workflows, but store, repair and send nothing.")
@format_option
@with_settings(*GITHUB, "state", "channels", "issues", "public-url")
@click.pass_obj
def command(clock: Clock, dry_run: bool, output: str, settings: Settings) -> None:
    """Check once that each workflow's latest run went well, repeat what is safe to repeat, and alert.

    Run it from a timer, to hear of a dispatcher that has died. It exits 1 while a workflow is unhealthy or
    the dispatcher is silent.
    """
    alarm = LedgerAlarm(settings, dry_run=dry_run)
    with alarm.raised_on_failure(), Ledger(settings.state, clock) as ledger:
        result = watch_once(settings, ledger, dry_run=dry_run)
    if not result.silence:  # a nearly full disk may take our writes, and still refuse the dispatcher's
        alarm.resolve()
    if output == "json":
        print_json(_result_json(result, dry_run=dry_run))
    else:
        _print_result(result, dry_run=dry_run)
    if result.refusal:
        raise result.refusal
    if result.has_problems:
        sys.exit(1)


def _result_json(result: WatchResult, *, dry_run: bool) -> dict[str, object]:
    dispatcher = {"silent": False, "detail": ""}
    if result.silence:
        dispatcher = {"silent": True, "detail": result.silence.detail}
    jobs = [_job_json(evaluation, dry_run=dry_run) for evaluation in result.evaluations]
    return {"dry_run": dry_run, "dispatcher": dispatcher, "jobs": jobs}


def _job_json(evaluation: Evaluation, *, dry_run: bool) -> dict[str, object]:
    verdict = evaluation.verdict
    recorded_slot = None
    if verdict.slot and verdict.slot.id:
        recorded_slot = slot_json(evaluation.job, verdict.slot)
    is_repairable = evaluation.repair is not None
    return {
        "job": evaluation.job.name,
        "health": verdict.health,
        "detail": verdict.detail,
        "cause": verdict.cause,
        "bad_days": evaluation.worst_state.bad_days,
        "escalated": evaluation.worst_state.escalated,
        "repairable": is_repairable,
        "repair_queued": is_repairable and not dry_run,
        "slot": recorded_slot,
    }


def _print_result(result: WatchResult, *, dry_run: bool) -> None:
    if result.silence:
        click.echo(f"{result.silence.title}: {result.silence.detail}")
    for evaluation in result.evaluations:
        health = evaluation.verdict.health
        if health.needs_attention:
            notes = "; ".join(_notes_on(evaluation, dry_run=dry_run))
            click.echo(printable(f"{health:<12}{evaluation.job.name}: {notes}"))

    summary = count(len(result.evaluations), "job")
    totals = Counter(evaluation.verdict.health for evaluation in result.evaluations)
    if totals:
        summary += ": " + listed(f"{total:,} {health}" for health, total in totals.items())
    click.echo(summary)


def _notes_on(evaluation: Evaluation, *, dry_run: bool) -> list[str]:
    verdict = evaluation.verdict
    notes = []
    if verdict.detail:
        notes.append(verdict.detail)
    if verdict.cause not in (None, UNKNOWN_CAUSE):
        notes.append(f"likely cause: {verdict.cause}")
    if evaluation.worst_state.escalated:
        notes.append("escalated")
    if evaluation.repair and dry_run:
        notes.append("a real pass would queue a repair")
    elif evaluation.repair:
        notes.append("a repair is queued")
    if verdict.slot and verdict.slot.run_url:
        notes.append(verdict.slot.run_url)
    return notes
