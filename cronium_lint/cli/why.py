import re
from collections.abc import Iterator
from datetime import UTC, datetime

import click

from cronium_lint.base.durations import DAY, SECOND
from cronium_lint.base.errors import Rejected
from cronium_lint.base.instants import Clock, readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import printable, quoted
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.selection import one_job
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.schedule.words import in_words
from cronium_lint.schedule.zones import parse_time, start_of_day
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, Slot
from cronium_lint.server.report.outcomes import label, run_result, what_happened
from cronium_lint.server.report.reading import job_with_history, read_evidence, read_situation
from cronium_lint.server.report.why import (
    Answer,
    answer_json,
    explain,
    last_of_day,
    latest_instant,
    not_registered,
    readings,
    zones_of,
)
from cronium_lint.workflow.paths import WORKFLOWS_FOLDER


@click.command("why")
@click.argument("name", metavar="JOB")
@click.option(
    "--at",
    "typed",
    metavar="TIME",
    help="Such as 02:00, '2027-03-01 02:00', or 2027-03-01 for that day's last slot. Without an offset, "
    "it is in the schedule's zone. Default: the most recent due time.",
)
@format_option
@with_settings("state")
@click.pass_obj
def command(clock: Clock, name: str, typed: str | None, output: str, settings: Settings) -> None:
    """Explain what became of a job at a given time, and what to do next.

    A JOB is written owner/repo/nightly.yml. One that has left the registry still has its history.
    """
    with Ledger(settings.state, clock) as ledger, ledger.read() as tx:
        now = ledger.clock()
        try:
            job = job_with_history(tx, name) or one_job(tx, name)
        except Rejected as error:
            if output == "json":
                at = now if typed is None else parse_time(typed, UTC, now)
                print_json(answer_json(name, at, None, not_registered(error.message)))
            if error.message.startswith("no job matches"):
                error.message += ": only workflows that are annotated and synced are known"
            raise
        at, answer = _ask(tx, job, typed, now)
    if output == "json":
        print_json(answer_json(job.name, at, job, answer))
        return
    state = f"{answer.state} ({answer.reason})" if answer.reason else answer.state
    if answer.state == State.SENT and answer.slots[0].verdict:
        state += f", and judged {answer.slots[0].verdict}"
    click.echo(f"{printable(job.name)}: {click.style(state, bold=True)}\n")
    for heading, text in _lines(job, at, answer):
        click.echo(f"  {click.style(heading.ljust(9), dim=True)}{printable(text)}")


def _ask(tx: Transaction, job: Job, typed: str | None, now: datetime) -> tuple[datetime, Answer]:
    newest = next(iter(tx.slots.of_job(job.key, last=now, limit=1)), None)
    instants = [latest_instant(job, newest, now)] if typed is None else readings(typed, job, newest, now)
    if typed and re.fullmatch(r"\d{4}-\d\d-\d\d", typed.strip()):
        day, of_day = parse_time(typed, UTC, now).date(), []
        for zone in zones_of(job, newest):
            first, last = start_of_day(day, zone), start_of_day(day + DAY, zone) - SECOND
            of_day.append(last_of_day(job, tx.slots.of_job(job.key, first, last), first, last, now))
        instants = [at for at in of_day if at] or instants
    found = [read_evidence(tx, job, at) for at in instants]
    evidence = next((one for one in found if one.slots), found[0])
    return evidence.at, explain(evidence, read_situation(tx, now), typed)


def _lines(job: Job, at: datetime, answer: Answer) -> Iterator[tuple[str, str]]:
    for entry in answer.entries:
        source = f"{WORKFLOWS_FOLDER}/{job.workflow}:{entry.line}"
        yield "Source", f"{source}  {quoted(entry.schedule.text)}  {in_words(entry.schedule)}"
    zone = answer.entries[0].schedule.zone if answer.entries else UTC
    yield "Time", readable(at, zone) + ("" if zone is UTC else f"  ({readable(at)})")
    if not answer.slots:
        yield "Cause", answer.detail
    for slot in answer.slots:
        yield from _slot_lines(slot)
    for note in answer.notes:
        yield "Note", note
    yield "Next", answer.next_step


def _slot_lines(slot: Slot) -> Iterator[tuple[str, str]]:
    heading = "Slot" if slot.kind is Kind.SCHEDULED else slot.kind.capitalize()
    yield heading, ": ".join(filter(None, [label(slot), what_happened(slot)]))
    if inputs := slot.inputs:
        yield "Inputs", "  ".join(f"{name}={value}" for name, value in inputs.items())
    if result := run_result(slot):
        yield "Run", "  ".join(filter(None, [result, slot.ref and f"on {slot.ref}", slot.run_url]))
