"""A benchmark of 1,000 schedules that are due at one instant, with and without GitHub's secondary limit."""

import logging
import math
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta

from benchmarks.stage import (
    LATENCY,
    NO_RATE_LIMIT,
    ROUND_TRIP,
    ReadyProcess,
    Stage,
    open_stage,
    print_table,
    quiet_moment,
    registry_of,
    sleep_until,
)
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.clock import FakeClock, at
from tests.support.repo import workflow
from tests.support.rig import Rig

CROWD = 1000
CONCURRENCY = 50
MEASURED_SECONDS = 25  # the baseline has 1,000 handshakes to make
GITHUB_PER_MINUTE = 180
CRONIUM_PER_MINUTE = 150  # the default of --dispatches-per-minute


@dataclass(frozen=True)
class Result:
    """How GitHub answered the dispatches."""

    accepted: int
    refused: int
    seconds: float  # from the due instant until the last answer


def main() -> None:
    unlimited = measure(start_cronium)
    unlimited_baseline = measure(Stage.baseline)
    limited = simulate()
    limited_baseline = measure(Stage.baseline, per_minute=GITHUB_PER_MINUTE)

    # The floor is the least time that the concurrency, or the pace, allows.
    concurrency_floor = CROWD / CONCURRENCY * (ROUND_TRIP + LATENCY)
    pace_floor = CROWD // CRONIUM_PER_MINUTE * 60
    rows = [
        table_row("no limit: cronium, 50 at a time", unlimited, floor=concurrency_floor),
        table_row("no limit: baseline, all at once", unlimited_baseline),
        table_row("GitHub's limit: cronium, simulated clock", limited, floor=pace_floor),
        table_row("GitHub's limit: baseline", limited_baseline),
    ]
    print_table(["", "Lost", "Rate-limit replies", "Last answer", "Against the floor"], rows)


def start_cronium(stage: Stage) -> AbstractContextManager[ReadyProcess]:
    return stage.cronium(*NO_RATE_LIMIT, "--concurrency", str(CONCURRENCY))


def measure(
    start: Callable[[Stage], AbstractContextManager[ReadyProcess]], per_minute: int | None = None
) -> Result:
    """Measure the process that `start` runs, on the real clock."""
    due = quiet_moment(lead=6, length=MEASURED_SECONDS)
    registry = registry_of(CROWD, due=[due] * CROWD)
    with open_stage(registry, per_minute) as stage:
        stage.warm_up()
        with start(stage):
            sleep_until(due, plus=MEASURED_SECONDS)
        dispatches = stage.dispatches()

    statuses = [request.status for request in dispatches]
    last_arrival = max((request.arrived_at for request in dispatches), default=math.inf)
    return summarize(statuses, seconds_to_last_arrival=last_arrival - due.timestamp())


def simulate() -> Result:
    """Measure cronium at its default pace. That takes minutes, so the clock is simulated."""
    logging.disable()
    clock = FakeClock(at("2027-03-01 01:59"))
    due = at("2027-03-01 02:00")
    registry = registry_of(CROWD, due=[due] * CROWD)
    workflows = {name: record["workflows"] for name, record in registry["repositories"].items()}
    with (
        tempfile.TemporaryDirectory() as folder,
        Ledger(f"{folder}/cronium.db", clock, create=True) as ledger,
    ):
        rig = Rig(ledger, clock)
        for name, file_names in workflows.items():
            rig.github.add(name, files=dict.fromkeys(file_names, workflow().encode()))
        rig.start(workflows)
        rig.run_until(due + timedelta(minutes=10), latency=timedelta(seconds=ROUND_TRIP + LATENCY))

    dispatches = rig.github.dispatches
    statuses = [request.response.status for request in dispatches]
    return summarize(statuses, seconds_to_last_arrival=(dispatches[-1].at - due).total_seconds())


def summarize(statuses: list[int], seconds_to_last_arrival: float) -> Result:
    accepted = statuses.count(200)
    seconds = seconds_to_last_arrival + LATENCY + ROUND_TRIP / 2
    return Result(accepted, refused=len(statuses) - accepted, seconds=seconds)


def table_row(label: str, result: Result, floor: float | None = None) -> list[object]:
    against_floor = ""
    if floor:
        against_floor = f"{result.seconds / floor:.2f}× {floor:g} s"
    lost = CROWD - result.accepted
    return [label, lost, result.refused, f"{result.seconds:.2f} s", against_floor]
