"""`cronium dispatch --check` and `--once`, which end by themselves and print a result."""

from collections.abc import Sequence
from datetime import datetime

import click

from cronium_lint.base.instants import Clock, iso, readable
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count, printable
from cronium_lint.cli.common import print_json
from cronium_lint.server.alerts.ledger_alarm import LedgerAlarm
from cronium_lint.server.ledger.lease import Lease, LeaseLost
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.slot import Slot, slots_at
from cronium_lint.server.model.upcoming import as_it_will_be_planned, next_sends
from cronium_lint.server.report.slots import label, slot_json
from cronium_lint.server.service.checks import Check
from cronium_lint.server.service.once import OnceResult, dispatch_once
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.preflight import run_checks
from cronium_lint.server.service.runtime import open_runtime

_MOST_SLOTS_SHOWN = 200
_MOST_COMING_SHOWN = 20
_EXIT_STATUS = {"ok": 0, "note": 0, "problem": 1, "fatal": 2}


def run_check(options: DispatchOptions, clock: Clock, output: str) -> int:
    """Run --check, and return its exit status."""
    checks = run_checks(options, clock)
    if output == "json":
        print_json({"checks": [_check_json(check) for check in checks]})
    width = max(len(check.subject) for check in checks) + 1
    for check in checks:
        if check.result == "fatal":
            click.echo(printable(redact(f"error: {check.subject}: {check.detail}")), err=True)
        elif output == "text":
            subject = f"{check.subject}:".ljust(width)
            click.echo(printable(redact(f"{check.result:<9}{subject} {check.detail}")))
    return max(_EXIT_STATUS[check.result] for check in checks)


def _check_json(check: Check) -> dict[str, object]:
    return {"subject": check.subject, "result": check.result, "detail": redact(check.detail)}


def run_once(options: DispatchOptions, clock: Clock, output: str) -> int:
    """Run --once, and return its exit status."""
    alarm = LedgerAlarm(options.settings, dry_run=options.dry_run)
    with alarm.raised_on_failure(), open_runtime(options, clock) as runtime:
        result = dispatch_once(runtime)
        now = runtime.ledger.clock()
        if alarm.is_raised and _is_held(runtime.lease):  # only the leader has written
            alarm.resolve()
    if output == "json":
        print_json(_once_json(result, now, dry_run=options.dry_run))
    else:
        _print_slots(result.slots)
        if options.dry_run:
            _print_coming(_coming_slots(result.jobs, now))
    if result.has_problems:
        return 1
    return 0


def _is_held(lease: Lease) -> bool:
    try:
        with lease.write():
            return True
    except LeaseLost:
        return False


def _once_json(result: OnceResult, now: datetime, *, dry_run: bool) -> dict[str, object]:
    document: dict[str, object] = {
        "dry_run": dry_run,
        "at": iso(now),
        "slots": [slot_json(job, slot) for job, slot in result.slots],
    }
    if dry_run:
        document["next"] = [slot_json(job, slot) for job, slot in _coming_slots(result.jobs, now)]
    return document


def _coming_slots(jobs: Sequence[Job], now: datetime) -> list[tuple[Job, Slot]]:
    """Return the next slot of each schedule, soonest first."""
    coming = []
    for job in jobs:
        instants = {send.due for send in next_sends(job, (), now)}
        for due in instants:
            for slot in slots_at(job, due, job.entries_due_at(due)):
                if as_it_will_be_planned(job, slot, ()).is_open:
                    coming.append((job, slot))
    return sorted(coming, key=lambda job_and_slot: job_and_slot[1].send_at)


def _print_slots(slots: Sequence[tuple[Job, Slot]]) -> None:
    if not slots:
        click.echo("Nothing is due now.")
    for job, slot in slots[-_MOST_SLOTS_SHOWN:]:
        click.echo(_slot_line(job, slot, label(slot)))


def _print_coming(coming: Sequence[tuple[Job, Slot]]) -> None:
    if coming:
        click.echo("The dispatcher will send next:")
    for job, slot in coming[:_MOST_COMING_SHOWN]:
        ref = job.ref_of(slot.entry) or "the default branch"
        click.echo("  " + _slot_line(job, slot, f"on {ref}"))
        for name, value in slot.inputs.items():
            click.echo(printable(f"      {name}={value}"))
    if len(coming) > _MOST_COMING_SHOWN:
        more = count(len(coming) - _MOST_COMING_SHOWN, "more slot")
        click.echo(f"  and {more}; 'cronium forecast' charts them all")


def _slot_line(job: Job, slot: Slot, outcome: str) -> str:
    return printable(f"{readable(slot.send_at, slot.entry.schedule.zone)}  {job.name}  {outcome}")
