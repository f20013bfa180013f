"""How soon requests arrive when 20 of 10,000 schedules are due, alone and with other work going on."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from statistics import median

import urllib3

from benchmarks.stage import Stage, open_stage, print_table, quiet_moment, registry_of, sleep_until
from cronium_lint.base.instants import system_clock
from cronium_lint.server.model.slot import slots_at
from tests.support.peers import free_port

INSTANTS, DUE_AT_ONCE, SECONDS_APART = 5, 20, 3
PORT = free_port()


def reload_everything(stage: Stage, due: datetime) -> None:
    for record in stage.registry["repositories"].values():
        for (entry,) in record["workflows"].values():
            entry["line"] += 1
    sleep_until(due, -0.7)  # it is noticed and read in time for the changes to be applied across the instant
    stage.publish()


def view_pages(stage: Stage, due: datetime) -> None:
    sleep_until(due, -0.5)
    while time.time() < due.timestamp() + 0.5:
        assert urllib3.request("GET", f"http://127.0.0.1:{PORT}/").status == 200


def leave_runs_to_follow(stage: Stage) -> None:
    now = system_clock()
    with stage.ledger() as ledger, ledger.write() as tx:
        jobs = tx.repositories.jobs()[-2500:]
        slots = (slots_at(job, now - timedelta(minutes=9), job.entries)[0] for job in jobs)
        sent = [slot.sent()._replace(attempted_at=slot.due, run_id=1) for slot in slots]
        tx.slots.add(sent, now)


def measure(
    arguments: Sequence[str] | None,
    prepare: Callable[[Stage], None] = lambda stage: None,
    disturb: Callable[[Stage, datetime], None] = lambda stage, due: None,
    busy_with: str = "",
) -> list[str]:
    first = quiet_moment(lead=10, length=INSTANTS * SECONDS_APART)
    instants = [first + timedelta(seconds=SECONDS_APART * number) for number in range(INSTANTS)]
    with open_stage(registry_of(10_000, [due for due in instants for _ in range(DUE_AT_ONCE)])) as stage:
        stage.warm_up()
        prepare(stage)
        with (
            stage.baseline()
            if arguments is None
            else stage.cronium("--dispatches-per-minute", "9999", *arguments)
        ):
            for due in instants:
                disturb(stage, due)
            sleep_until(instants[-1], 2)
        requests = stage.requests()
    ours = tuple(
        f"/repos/acme/r{number}/actions/workflows/w0.yml/dispatches"
        for number in range(INSTANTS * DUE_AT_ONCE)
    )
    arrivals = {ours.index(url): at for at, url, _ in requests if url in ours}
    late = [1000 * (at - instants[number // DUE_AT_ONCE].timestamp()) for number, at in arrivals.items()]
    # The other work counts only at instants with one of its requests just before and just after.
    others = [at for at, url, _ in requests if busy_with and busy_with in url]
    overlapped = sum(
        all(any(0 < side * (at - due.timestamp()) < 1 for at in others) for side in (-1, 1))
        for due in instants
    )
    figures = [f"{figure:.0f} ms" for figure in (min(late), median(late), max(late))]
    return [f"{len(late)} of {len(ours)}", *figures, f"{overlapped} of {INSTANTS}" if busy_with else ""]


def main() -> None:
    rows = [
        ["baseline", *measure(None)],
        ["cronium", *measure([])],
        ["cronium, reloading every entry", *measure([], disturb=reload_everything)],
        ["cronium, scanning", *measure(["--scan"], busy_with="/graphql")],
        ["cronium, watching", *measure([], prepare=leave_runs_to_follow, busy_with="/actions/runs")],
        ["cronium, serving pages", *measure(["--listen", str(PORT)], disturb=view_pages)],
    ]
    print_table(["", "Arrived", "First", "Median", "Last", "Instants overlapped"], rows)
