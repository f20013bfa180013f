"""A benchmark of how soon requests arrive when 20 of 10,000 schedules are due, also under other work.

In the first two rows, each instant follows a minute with no dispatch, so no connection is left from the last.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

import urllib3

from benchmarks.stage import (
    NO_RATE_LIMIT,
    LoggedRequest,
    Stage,
    open_stage,
    print_table,
    quiet_moment,
    registry_of,
    sleep_until,
)
from cronium_lint.base.instants import system_clock
from cronium_lint.server.model.slot import slots_at
from tests.support.peers import free_port

SCHEDULES = 10_000
INSTANTS = 5
DUE_AT_ONCE = 20
SECONDS_APART = 3
QUIET_INSTANTS = 3
QUIET_SECONDS = 61
SECONDS_TO_START = 25  # for both schedulers
RUNS_TO_FOLLOW = 2500
PORT = free_port()


@dataclass(frozen=True)
class Case:
    """A row of the table: cronium, with other work to do."""

    label: str
    arguments: Sequence[str] = ()  # for `cronium dispatch`
    prepare: Callable[[Stage], None] | None = None  # called before the scheduler starts
    disturb: Callable[[Stage, datetime], None] | None = None  # called ahead of each due instant
    busy_with: str = ""  # part of the URL of the other work's requests, if it makes any
    head_start: int = 10  # seconds from its start until the first instant


def main() -> None:
    cases = [
        Case("cronium, reloading every entry", disturb=reload_everything),
        Case("cronium, scanning", arguments=["--scan"], busy_with="/graphql", head_start=4),
        Case("cronium, watching", prepare=leave_runs_to_follow, busy_with="/actions/runs"),
        Case("cronium, serving pages", arguments=["--listen", str(PORT)], disturb=view_pages),
    ]
    rows = measure_after_quiet_minutes()
    for case in cases:
        rows.append(measure(case))
    header = ["", "Arrived", "First", "Median", "Last", "Last at each instant", "Instants overlapped"]
    print_table(header, rows)


def measure_after_quiet_minutes() -> list[list[str]]:
    """Return the rows of the baseline and of cronium, which wait side by side but are due at other times."""
    quiet_from = system_clock().replace(microsecond=0) + timedelta(seconds=SECONDS_TO_START)
    first = quiet_from + timedelta(seconds=QUIET_SECONDS)
    our_instants = instants_from(first, QUIET_INSTANTS, QUIET_SECONDS)
    their_instants = [instant + timedelta(seconds=SECONDS_APART) for instant in our_instants]
    quiet_for = their_instants[-1] - system_clock() + timedelta(seconds=SECONDS_APART)

    with (
        open_stage(registry_of(SCHEDULES, due_times_at(their_instants), quiet_for)) as theirs,
        open_stage(registry_of(SCHEDULES, due_times_at(our_instants), quiet_for)) as ours,
    ):
        ours.warm_up()
        with theirs.baseline(), ours.cronium(*NO_RATE_LIMIT):
            if system_clock() > quiet_from:
                raise RuntimeError("starting took so long that no quiet minute is left")
            sleep_until(their_instants[-1], plus=2)
        return [
            table_row("baseline, after a quiet minute", theirs.requests(), their_instants),
            table_row("cronium, after a quiet minute", ours.requests(), our_instants),
        ]


def measure(case: Case) -> list[str]:
    """Run a case, and return its row of the table."""
    first = quiet_moment(lead=10, length=INSTANTS * SECONDS_APART)
    instants = instants_from(first, INSTANTS, SECONDS_APART)
    with open_stage(registry_of(SCHEDULES, due_times_at(instants))) as stage:
        stage.warm_up()
        if case.prepare:
            case.prepare(stage)
        sleep_until(first, plus=-case.head_start)
        with stage.cronium(*NO_RATE_LIMIT, *case.arguments):
            if case.disturb:
                for instant in instants:
                    case.disturb(stage, instant)
            sleep_until(instants[-1], plus=2)
        return table_row(case.label, stage.requests(), instants, case.busy_with)


def instants_from(first: datetime, count: int, seconds_apart: int) -> list[datetime]:
    return [first + timedelta(seconds=seconds_apart * number) for number in range(count)]


def due_times_at(instants: Sequence[datetime]) -> list[datetime]:
    """Return a time for each job that is due."""
    due_times = []
    for instant in instants:
        due_times.extend([instant] * DUE_AT_ONCE)
    return due_times


def table_row(
    label: str, requests: Sequence[LoggedRequest], instants: Sequence[datetime], busy_with: str = ""
) -> list[str]:
    delays = []
    lasts = []
    for delays_at_instant in delays_in_milliseconds(requests, instants).values():
        delays.extend(delays_at_instant)
        lasts.append(f"{max(delays_at_instant):.0f}")
    overlapped = ""
    if busy_with:
        overlapped = f"{count_overlapped(requests, instants, busy_with)} of {len(instants)}"
    return [
        label,
        f"{len(delays)} of {len(instants) * DUE_AT_ONCE}",
        f"{min(delays):.0f} ms",
        f"{median(delays):.0f} ms",
        f"{max(delays):.0f} ms",
        ", ".join(lasts),
        overlapped,
    ]


def delays_in_milliseconds(
    requests: Sequence[LoggedRequest], instants: Sequence[datetime]
) -> dict[datetime, list[float]]:
    """Return how late each instant's dispatches arrived. One that never did is left out."""
    arrivals = {request.url: request.arrived_at for request in requests}
    delays = defaultdict(list)
    for number, due in enumerate(due_times_at(instants)):
        url = f"/repos/acme/r{number}/actions/workflows/w0.yml/dispatches"
        if url in arrivals:
            delays[due].append(1000 * (arrivals[url] - due.timestamp()))
    return delays


def count_overlapped(requests: Sequence[LoggedRequest], instants: Sequence[datetime], busy_with: str) -> int:
    """Return at how many instants the other work made a request both in the second before and in the next."""
    arrivals = [request.arrived_at for request in requests if busy_with in request.url]
    overlapped = 0
    for instant in instants:
        due = instant.timestamp()
        busy_before = any(due - 1 < arrival < due for arrival in arrivals)
        busy_after = any(due < arrival < due + 1 for arrival in arrivals)
        if busy_before and busy_after:
            overlapped += 1
    return overlapped


def reload_everything(stage: Stage, due: datetime) -> None:
    """Change every entry in the registry, just before `due`."""
    for record in stage.registry["repositories"].values():
        for entries in record["workflows"].values():
            entries[0]["line"] += 1
    # This leaves time to notice and read the file, so that the changes are being applied at the instant.
    sleep_until(due, plus=-0.7)
    stage.publish()


def view_pages(stage: Stage, due: datetime) -> None:
    """Load the status page over and over, from half a second before `due` until half a second after."""
    sleep_until(due, plus=-0.5)
    while time.time() < due.timestamp() + 0.5:
        response = urllib3.request("GET", f"http://127.0.0.1:{PORT}/")
        assert response.status == 200


def leave_runs_to_follow(stage: Stage) -> None:
    """Record slots as recently sent, so that the watchdog has their runs to look up."""
    now = system_clock()
    due = now - timedelta(minutes=9)
    with stage.ledger() as ledger, ledger.write() as tx:
        sent = []
        for job in tx.repositories.jobs()[-RUNS_TO_FOLLOW:]:
            slot = slots_at(job, due, job.entries)[0]
            sent.append(slot.sent(run_id=1)._replace(attempted_at=due))
        tx.slots.add(sent, now)
