"""A benchmark of what must grow no faster than the job: downtime, long histories and long queues.

CPU and memory come from /proc, and add up both of cronium's processes.
"""

import logging
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import median
from subprocess import DEVNULL
from typing import Any

from benchmarks.stage import CRONIUM, NO_RATE_LIMIT, Stage, open_stage, print_table, registry_of, sleep_until
from benchmarks.startup import cpu_seconds, peak_megabytes
from cronium_lint.base.durations import DAY, MINUTE
from cronium_lint.base.instants import system_clock
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.slot import slots_at
from tests.support.postgres import running_postgres

TURNS = 5


def main() -> None:
    logging.disable()
    for measure in (after_refusals, catch_up, long_downtime, waiting_for_pace, unhealthy_pass):
        measure()
        print()


def after_refusals() -> None:
    """Compare a start after 90 days of refused slots with one on an empty ledger."""
    sizes = (0, 1, 10)
    turns = defaultdict(list)
    with ExitStack() as stack:
        stages = {size: stack.enter_context(_stage_with_refusals(size)) for size in sizes}
        for _ in range(TURNS):
            for size, stage in stages.items():
                with stage.cronium() as process:
                    turns[size].append(cpu_seconds(process.pid))
    empty = median(turns[0])
    rows = []
    for size in sizes[1:]:
        seconds = median(turns[size])
        rows.append([size, f"{seconds:.2f} s", f"{seconds / empty:.2f}× {empty:.2f} s"])
    print_table(["`*/5` jobs disabled for 90 days", "CPU until ready", "Against an empty ledger"], rows)


def catch_up() -> None:
    """Measure the dispatcher's CPU from its start until each hourly job's newest slot is sent."""
    rows = []
    for jobs in (500, 2000, 5000):
        with open_stage(_registry_with(jobs, "0 * * * *", deadline="1h")) as stage:
            _set_back(stage, DAY)
            with stage.cronium(*NO_RATE_LIMIT, "--no-watch", "--concurrency", "50") as process:
                at_ready = cpu_seconds(process.pid)
                _wait_until(stage, lambda tx: _is_caught_up(tx) and not tx.slots.open())
                seconds = cpu_seconds(process.pid) - at_ready
        rows.append([f"{jobs:,}", f"{seconds:.1f} s", f"{seconds / jobs * 1000:.1f} ms"])
    print_table(["Hourly jobs, after a day down", "CPU", "For each job"], rows)


def long_downtime() -> None:
    rows = [_after_downtime(25_000, 4 * DAY), _after_downtime(1500, 365 * DAY)]
    header = ["Down", "First dispatch", "Without downtime, ready", "History written", "Slots", "Peak memory"]
    print_table(header, rows)


def waiting_for_pace() -> None:
    """Compare a dispatcher whose slots wait with one that has the same jobs, and none due."""
    rows = []
    for slots in (2000, 20_000):
        due = system_clock().replace(microsecond=0) + timedelta(seconds=12)
        waiting = _share_of_core(registry_of(slots, due=[due] * slots), after=due)
        idle = _share_of_core(registry_of(slots, quiet_for=5 * MINUTE), after=system_clock())
        rows.append([f"{slots:,}", f"{waiting:.1%}", f"{idle:.1%}"])
    print_table(["Slots waiting for the pace", "Of a core, with the minute's 150 dispatches", "Idle"], rows)


def unhealthy_pass() -> None:
    """Time `watch` on PostgreSQL when every job has missed its slot, and when none has."""
    rows = []
    with running_postgres() as postgres:
        for jobs in (2500, 25_000):
            seconds, status, titles = _watch(postgres.new_database(), jobs, are_unhealthy=True)
            floor, _, _ = _watch(postgres.new_database(), jobs, are_unhealthy=False)
            rows.append([f"{jobs:,}", f"{seconds:.0f} s", f"{floor:.0f} s", status, ", ".join(titles)])
    print_table(
        ["Unhealthy jobs", "A pass on half a core", "With none unhealthy", "Exit status", "Alerts"], rows
    )


def _share_of_core(registry: dict[str, Any], after: datetime) -> float:
    """Return the dispatcher's CPU use over a minute that starts 10 seconds after an instant."""
    with open_stage(registry) as stage:
        stage.warm_up()
        with stage.cronium("--no-watch") as process:
            sleep_until(after, plus=10)
            before = cpu_seconds(process.pid)
            time.sleep(60)
            return (cpu_seconds(process.pid) - before) / 60


def _watch(url: str, jobs: int, *, are_unhealthy: bool) -> tuple[float, int, list[str]]:
    """Return the seconds that a pass takes on half a core, its exit status and its alerts' titles."""
    with open_stage(_registry_with(jobs, "0 0 1 1 *")) as stage:
        stage.warm_up()
        if are_unhealthy:
            _miss_every_job(stage)
        stage.run_command("copy-ledger", "--to", url)
        seconds, status = _run_at_half_speed(stage, "watch", "--state", url, "--api-url", stage.api_url)
    with Ledger(url, system_clock) as ledger, ledger.read() as tx:
        return seconds, status, [pending.alert.title for pending in tx.outbox.pending()]


@contextmanager
def _stage_with_refusals(disabled_jobs: int) -> Iterator[Stage]:
    now = system_clock()
    with open_stage(_registry_with(10, "*/5 * * * *")) as stage:
        stage.warm_up()
        with stage.ledger() as ledger, ledger.write() as tx:
            for job in tx.repositories.jobs()[:disabled_jobs]:
                refused = []
                for due in job.entries[0].schedule.between(now - 90 * DAY, now):
                    slot = slots_at(job, due, job.entries)[0].closed(Reason.DISABLED, "it is disabled")
                    refused.append(slot._replace(verdict=Health.DISABLED))
                tx.slots.add(refused, now)
        yield stage


def _after_downtime(jobs: int, downtime: timedelta) -> list[str]:
    """Start on real schedules, and run on until the watchdog has verified the history."""
    registry = registry_of(jobs)
    with open_stage(registry) as stage:
        stage.warm_up()
        with stage.cronium() as process:
            usual_start = process.seconds_to_ready
    with open_stage(registry) as stage:
        _set_back(stage, downtime)
        started = time.time()
        with stage.cronium() as process:
            _wait_until(stage, _is_caught_up)
            written = time.time() - started
            time.sleep(60)  # in which the watchdog takes up what was missed
            megabytes = peak_megabytes(process.pid)
        first = min(request.arrived_at for request in stage.dispatches())
        with stage.ledger() as ledger, ledger.read() as tx:
            slots = tx.connection.exec_driver_sql("SELECT count(*) FROM cronium_slots").scalar()
    return [
        f"{jobs:,} jobs, {downtime.days} days",
        f"{first - started:.1f} s",
        f"{usual_start:.1f} s",
        f"{written:.0f} s",
        f"{slots:,}",
        f"{megabytes:.0f} MB",
    ]


def _registry_with(jobs: int, schedule: str, **options: str) -> dict[str, Any]:
    registry = registry_of(jobs)
    for record in registry["repositories"].values():
        for (entry,) in record["workflows"].values():
            entry.update(schedule=schedule, options=options)
    return registry


def _set_back(stage: Stage, downtime: timedelta) -> None:
    """Write the ledger of a dispatcher that stopped so long ago."""
    stage.warm_up()
    stopped_at = system_clock() - downtime
    with stage.ledger() as ledger, ledger.write() as tx:
        tx.timestamps.set({timestamps.STARTED: stopped_at, timestamps.PLANNED: stopped_at})
        tx.repositories.save(replace(each, registered_at=stopped_at) for each in tx.repositories.all())


def _miss_every_job(stage: Stage) -> None:
    now = system_clock()
    with stage.ledger() as ledger, ledger.write() as tx:
        missed = []
        for job in tx.repositories.jobs():
            slot = slots_at(job, job.last_due(now).due, job.entries)[0]
            missed.append(slot.closed(Reason.DEADLINE, "GitHub was down"))
        tx.slots.add(missed, now)


def _is_caught_up(tx: Transaction) -> bool:
    planned_through: datetime = tx.timestamps.get(timestamps.PLANNED)
    return system_clock() - planned_through < 5 * MINUTE and tx.timestamps.unwritten_history() is None


def _wait_until(stage: Stage, condition: Callable[[Transaction], bool]) -> None:
    with stage.ledger() as ledger:
        while True:
            with ledger.read() as tx:
                if condition(tx):
                    return
            time.sleep(0.5)


def _run_at_half_speed(stage: Stage, *arguments: str) -> tuple[float, int]:
    """Run a command as a limit of half a core would, in turns of 50 ms. Return its time and status."""
    started = time.monotonic()
    command = [*CRONIUM, *arguments]
    with subprocess.Popen(
        command, cwd=stage.folder, env=stage.env, stdout=DEVNULL, stderr=DEVNULL
    ) as process:
        while process.poll() is None:
            for number in (signal.SIGSTOP, signal.SIGCONT):
                process.send_signal(number)
                time.sleep(0.05)
    return time.monotonic() - started, process.returncode
