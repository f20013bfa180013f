"""A benchmark of how soon requests arrive when 20 of 10,000 schedules are due, also under other work."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

import urllib3

from benchmarks.stage import (
    NO_RATE_LIMIT,
    LoggedRequest,
    ReadyProcess,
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
RUNS_TO_FOLLOW = 2500
PORT = free_port()


@dataclass(frozen=True)
class Case:
    """A row of the table: a scheduler, and the other work that it has to do."""

    label: str
    is_baseline: bool = False
    arguments: Sequence[str] = ()  # for `cronium dispatch`
    prepare: Callable[[Stage], None] | None = None  # called before the scheduler starts
    disturb: Callable[[Stage, datetime], None] | None = None  # called ahead of each due instant
    busy_with: str = ""  # part of the URL of the other work's requests, if it makes any

    def start(self, stage: Stage) -> AbstractContextManager[ReadyProcess]:
        if self.is_baseline:
            return stage.baseline()
        return stage.cronium(*NO_RATE_LIMIT, *self.arguments)


def main() -> None:
    cases = [
        Case("baseline", is_baseline=True),
        Case("cronium"),
        Case("cronium, reloading every entry", disturb=reload_everything),
        Case("cronium, scanning", arguments=["--scan"], busy_with="/graphql"),
        Case("cronium, watching", prepare=leave_runs_to_follow, busy_with="/actions/runs"),
        Case("cronium, serving pages", arguments=["--listen", str(PORT)], disturb=view_pages),
    ]
    rows = [measure(case) for case in cases]
    print_table(["", "Arrived", "First", "Median", "Last", "Instants overlapped"], rows)


def measure(case: Case) -> list[str]:
    """Run a case, and return its row of the table."""
    first = quiet_moment(lead=10, length=INSTANTS * SECONDS_APART)
    instants = [first + timedelta(seconds=SECONDS_APART * number) for number in range(INSTANTS)]
    due_times = []  # one for each job that is due
    for instant in instants:
        due_times.extend([instant] * DUE_AT_ONCE)

    with open_stage(registry_of(SCHEDULES, due_times)) as stage:
        stage.warm_up()
        if case.prepare:
            case.prepare(stage)
        with case.start(stage):
            if case.disturb:
                for instant in instants:
                    case.disturb(stage, instant)
            sleep_until(instants[-1], plus=2)
        requests = stage.requests()

    delays = delays_in_milliseconds(requests, due_times)
    overlapped = ""
    if case.busy_with:
        overlapped = f"{count_overlapped(requests, instants, case.busy_with)} of {INSTANTS}"
    return [
        case.label,
        f"{len(delays)} of {len(due_times)}",
        f"{min(delays):.0f} ms",
        f"{median(delays):.0f} ms",
        f"{max(delays):.0f} ms",
        overlapped,
    ]


def delays_in_milliseconds(requests: Sequence[LoggedRequest], due_times: Sequence[datetime]) -> list[float]:
    """Return how late each due job's dispatch arrived. A job whose dispatch never did is left out."""
    arrivals = {request.url: request.arrived_at for request in requests}
    delays = []
    for number, due in enumerate(due_times):
        url = f"/repos/acme/r{number}/actions/workflows/w0.yml/dispatches"
        if url in arrivals:
            delays.append(1000 * (arrivals[url] - due.timestamp()))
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
