"""A benchmark of `status` and `why` on a ledger of 1,000,000 slots, against one with no slots."""

import time
from datetime import timedelta
from statistics import median

from benchmarks.stage import Stage, open_stage, print_table, registry_of
from cronium_lint.base.instants import system_clock
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.slot import slots_at

JOBS = 2500
SLOTS_EACH = 400
TURNS = 9
COMMANDS = (("status", "acme/r7"), ("why", "acme/r7/w0.yml"))


def main() -> None:
    with open_stage(registry_of(JOBS)) as empty, open_stage(registry_of(JOBS)) as full:
        empty.warm_up()
        full.warm_up()
        fill(full)
        rows = [compare(command, empty, full) for command in COMMANDS]
    print_table(["", "Empty", "1,000,000 slots", "Ratio"], rows)


def fill(stage: Stage) -> None:
    """Give each job a history of one successful run a day."""
    now = system_clock()
    with stage.ledger() as ledger, ledger.write() as tx:
        for job in tx.repositories.jobs():
            newest = slots_at(job, job.last_due(now).due, job.entries)[0].sent()
            history = []
            for days in range(SLOTS_EACH):
                due = newest.due - timedelta(days=days)
                history.append(newest._replace(due=due, send_at=due, attempted_at=due, verdict=Health.OK))
            tx.slots.add(history, now)


def compare(command: tuple[str, ...], empty: Stage, full: Stage) -> list[str]:
    """Time a command on the two ledgers in turns, and return its row of the table."""
    empty_times = []
    full_times = []
    for _ in range(TURNS):
        empty_times.append(time_command(empty, command))
        full_times.append(time_command(full, command))
    empty_seconds = median(empty_times)
    full_seconds = median(full_times)
    ratio = full_seconds / empty_seconds
    return [f"`{command[0]}`", f"{empty_seconds:.2f} s", f"{full_seconds:.2f} s", f"{ratio:.2f}×"]


def time_command(stage: Stage, command: tuple[str, ...]) -> float:
    started = time.monotonic()
    stage.run_command(*command)
    return time.monotonic() - started
