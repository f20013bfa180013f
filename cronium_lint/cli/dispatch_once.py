"""The two ways of running `dispatch` that end by themselves. Each gives its exit status."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

import click

from cronium_lint.base.instants import Clock, iso, readable
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count, printable
from cronium_lint.cli.common import print_json
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Slot, slots_at
from cronium_lint.server.report.slots import slot_json
from cronium_lint.server.service.once import Outcome, dispatch_once
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.preflight import run_checks
from cronium_lint.server.service.runtime import open_runtime

_MOST_LINES = 20
_EXIT_STATUS = {"ok": 0, "note": 0, "problem": 1, "fatal": 2}


def check_settings(orders: DispatchOptions, clock: Clock, output: str) -> int:
    checks = run_checks(orders, clock)
    if output == "json":
        print_json({"checks": [asdict(check) | {"detail": redact(check.detail)} for check in checks]})
    width = max(len(check.subject) for check in checks) + 1
    for check in checks:
        if check.result == "fatal":
            click.echo(printable(redact(f"error: {check.subject}: {check.detail}")), err=True)
        elif output == "text":
            click.echo(printable(redact(f"{check.result:<9}{check.subject + ':':<{width}} {check.detail}")))
    return max(_EXIT_STATUS[check.result] for check in checks)


def run_once(orders: DispatchOptions, clock: Clock, output: str) -> int:
    with open_runtime(orders, clock) as station:
        outcome = dispatch_once(station)
        _show(outcome, station.ledger.clock(), orders.dry_run, output)
    return int(outcome.has_problems)


def _show(outcome: Outcome, now: datetime, dry_run: bool, output: str) -> None:
    coming = sorted(_coming(outcome.jobs, now), key=lambda pair: pair[1].send_at) if dry_run else []
    if output == "json":
        slots, following = (
            [slot_json(job, slot) for job, slot in pairs] for pairs in (outcome.slots, coming)
        )
        print_json(
            {"dry_run": dry_run, "at": iso(now), "slots": slots, **({"next": following} if dry_run else {})}
        )
        return
    if not outcome.slots:
        click.echo("Nothing is due now.")
    for job, slot in outcome.slots[-_MOST_LINES * 10 :]:
        state = "would be sent" if dry_run and slot.state is State.SENT else slot.state
        click.echo(_line(job, slot, f"{state} ({slot.reason})" if slot.reason else state))
    if coming:
        click.echo("The dispatcher will send next:")
    for job, slot in coming[:_MOST_LINES]:
        click.echo(
            "  "
            + _line(
                job,
                slot,
                f"on {slot.entry.options.ref or job.repository.default_branch or 'the default branch'}",
            )
        )
        for name, value in slot.inputs.items():
            click.echo(printable(f"      {name}={value}"))
    if len(coming) > _MOST_LINES:
        click.echo(
            f"  and {count(len(coming) - _MOST_LINES, 'more slot')}; 'cronium forecast' charts them all"
        )


def _coming(jobs: Sequence[Job], now: datetime) -> list[tuple[Job, Slot]]:
    """The next slot of each schedule."""
    return [
        (job, slot)
        for job in jobs
        for due in {entry.schedule.next_after(now) for entry in job.entries}
        for slot in slots_at(job, due, (entry for entry in job.entries if entry.schedule.holds(due)))
    ]


def _line(job: Job, slot: Slot, outcome: str) -> str:
    return printable(f"{readable(slot.send_at, slot.entry.schedule.zone)}  {job.name}  {outcome}")
