"""A benchmark of the time to start, the memory and the idle CPU.

The figures come from /proc. cronium's add up both of its processes.
"""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from statistics import median

from benchmarks.stage import open_stage, print_table, registry_of

SMALL = 10_000
LARGE = 100_000
TURNS = 3
IDLE_SECONDS = 60


class Kind(StrEnum):
    """What is started."""

    BASELINE = "baseline"
    NEW_LEDGER = "new ledger"  # cronium, for the first time
    RESTART = "restart"  # cronium, with a ledger that knows the registry


@dataclass(frozen=True)
class Case:
    """A row of the table."""

    schedules: int
    kind: Kind


@dataclass(frozen=True)
class Cost:
    """The time until a scheduler is ready, and its peak memory."""

    seconds: float
    megabytes: float


def main() -> None:
    cases = [
        Case(SMALL, Kind.BASELINE),
        Case(SMALL, Kind.NEW_LEDGER),
        Case(SMALL, Kind.RESTART),
        Case(LARGE, Kind.NEW_LEDGER),
        Case(LARGE, Kind.RESTART),
    ]
    starts: dict[Case, list[Cost]] = {case: [] for case in cases}
    for _ in range(TURNS):
        for case in cases:
            starts[case].append(measure_start(case))
    costs = {case: median_cost(starts[case]) for case in cases}

    rows = [table_row(case, costs) for case in cases]
    print_table(["Schedules", "Ready", "Peak memory", "Ratios"], rows)
    share = measure_idle_cpu(LARGE)
    print(f"\nIdle with {LARGE:,} schedules: {share:.2%} of a core")


def measure_start(case: Case) -> Cost:
    with open_stage(registry_of(case.schedules)) as stage:
        if case.kind is Kind.RESTART:
            stage.warm_up()
        if case.kind is Kind.BASELINE:
            scheduler = stage.baseline()
        else:
            scheduler = stage.cronium()
        with scheduler as process:
            time.sleep(4)  # for the watchdog and the rest to start too
            return Cost(process.seconds_to_ready, peak_megabytes(process.pid))


def measure_idle_cpu(schedules: int) -> float:
    """Return the share of a core that cronium uses while nothing is due."""
    registry = registry_of(schedules, quiet_for=timedelta(minutes=3))
    with open_stage(registry) as stage:
        stage.warm_up()
        with stage.cronium() as process:
            time.sleep(10)  # for the work of starting to end
            before = cpu_seconds(process.pid)
            time.sleep(IDLE_SECONDS)
            after = cpu_seconds(process.pid)
    return (after - before) / IDLE_SECONDS


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(
        seconds=median(cost.seconds for cost in costs),
        megabytes=median(cost.megabytes for cost in costs),
    )


def table_row(case: Case, costs: Mapping[Case, Cost]) -> list[str]:
    cost = costs[case]
    ratios = ""
    if case.kind is not Kind.BASELINE:
        reference = reference_for(case)
        time_ratio = cost.seconds / costs[reference].seconds
        memory_ratio = cost.megabytes / costs[reference].megabytes
        ratios = f"{time_ratio:.2f}× and {memory_ratio:.2f}× {reference.kind} at {reference.schedules:,}"
    return [f"{case.schedules:,}, {case.kind}", f"{cost.seconds:.2f} s", f"{cost.megabytes:.0f} MB", ratios]


def reference_for(case: Case) -> Case:
    """Return what a case is compared with: the baseline if it is small, and otherwise its own small size."""
    if case.schedules == SMALL:
        return Case(SMALL, Kind.BASELINE)
    return Case(SMALL, case.kind)


def peak_megabytes(pid: int) -> float:
    """Return the sum of the peak resident memory of a process and its children."""
    kilobytes = 0
    for folder in proc_folders(pid):
        status = (folder / "status").read_text()
        kilobytes += int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return kilobytes * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    """Return the CPU time that a process and its children have used."""
    ticks = 0
    for folder in proc_folders(pid):
        fields = (folder / "stat").read_text().split()
        user_ticks, system_ticks = fields[13:15]
        ticks += int(user_ticks) + int(system_ticks)
    return ticks / os.sysconf("SC_CLK_TCK")


def proc_folders(pid: int) -> list[Path]:
    """Return the folders in /proc of a process and its children."""
    parent = Path(f"/proc/{pid}")
    folders = [parent]
    for thread in (parent / "task").iterdir():
        for child in (thread / "children").read_text().split():
            folders.append(Path(f"/proc/{child}"))
    return folders
