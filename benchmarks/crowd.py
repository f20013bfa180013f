"""1,000 schedules due at one instant: as fast as they can go, and within GitHub's secondary limit."""

import logging
import tempfile
from collections.abc import Sequence
from datetime import timedelta

from benchmarks.stage import open_stage, print_table, quiet_moment, registry_of, sleep_until
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.clock import FakeClock, at
from tests.support.repo import workflow
from tests.support.simulation import Rig

CROWD, CONCURRENCY, LATENCY = 1000, 50, 0.1
GITHUB_PER_MINUTE = 180


def for_real(arguments: Sequence[str] | None, per_minute: int | None = None) -> tuple[int, int, float]:
    """Gives how many were accepted and refused, and the seconds until the last answer."""
    due = quiet_moment(lead=6, length=6)
    with open_stage(registry_of(CROWD, [due] * CROWD), per_minute) as stage:
        stage.warm_up()
        with stage.baseline() if arguments is None else stage.cronium(*arguments):
            sleep_until(due, 6)
        posts = [(at, status) for at, url, status in stage.requests() if url.endswith("/dispatches")]
    accepted = sum(status == 200 for _, status in posts)
    return accepted, len(posts) - accepted, max(posts)[0] + LATENCY - due.timestamp()


def simulated() -> tuple[int, int, float]:
    logging.disable()
    clock, due = FakeClock(at("2027-03-01 01:59")), at("2027-03-01 02:00")
    with (
        tempfile.TemporaryDirectory() as folder,
        Ledger(f"{folder}/cronium.db", clock, create=True) as ledger,
    ):
        rig, registry = Rig(ledger, clock), registry_of(CROWD, [due] * CROWD)["repositories"]
        for name, record in registry.items():
            rig.github.add(name, files=dict.fromkeys(record["workflows"], workflow().encode()))
        rig.start({name: record["workflows"] for name, record in registry.items()})
        rig.run_until(due + timedelta(minutes=10), latency=timedelta(seconds=LATENCY))
    accepted = sum(request.response.status == 200 for request in rig.github.dispatches)
    return (
        accepted,
        len(rig.github.dispatches) - accepted,
        (rig.github.dispatches[-1].at - due).total_seconds() + LATENCY,
    )


def main() -> None:
    lifted = ["--dispatches-per-minute", "9999", "--concurrency", str(CONCURRENCY)]
    cases = [
        ("no limit: cronium, 50 at a time", for_real(lifted), CROWD / CONCURRENCY * LATENCY),
        ("no limit: baseline, all at once", for_real(None), None),
        ("GitHub's limit: cronium, simulated clock", simulated(), CROWD // 150 * 60),
        ("GitHub's limit: baseline", for_real(None, GITHUB_PER_MINUTE), None),
    ]
    rows = [
        [
            name,
            CROWD - accepted,
            refused,
            f"{seconds:.2f} s",
            f"{seconds / floor:.2f}× {floor:g} s" if floor else "",
        ]
        for name, (accepted, refused, seconds), floor in cases
    ]
    print_table(["", "Lost", "Rate-limit replies", "Last answer", "Against the floor"], rows)
