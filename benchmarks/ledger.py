"""`status` and `why` on a ledger of 1,000,000 slots, against an empty one with the same jobs."""

import subprocess
import sys
import time
from datetime import timedelta
from statistics import median

from benchmarks.stage import Stage, open_stage, print_table, registry_of
from cronium_lint.base.instants import system_clock
from cronium_lint.server.model.slot import slots_at

JOBS, SLOTS_EACH, TURNS = 2500, 400, 9
COMMANDS = (("status", "acme/r7"), ("why", "acme/r7/w0.yml"))


def fill(stage: Stage) -> None:
    now = system_clock()
    with stage.ledger() as ledger, ledger.write() as tx:
        for job in tx.repositories.jobs():
            last = slots_at(job, job.last_due(now)[0], job.entries)[0].sent()
            times = (last.due - timedelta(days=days) for days in range(SLOTS_EACH))
            tx.slots.add(
                [last._replace(due=due, send_at=due, attempted_at=due, verdict="ok") for due in times], now
            )


def seconds(stage: Stage, command: tuple[str, ...]) -> float:
    started = time.monotonic()
    subprocess.run(
        [sys.executable, "-m", "cronium_lint", *command],
        cwd=stage.folder,
        env=stage.env,
        capture_output=True,
        check=True,
    )
    return time.monotonic() - started


def main() -> None:
    rows = []
    with open_stage(registry_of(JOBS)) as empty, open_stage(registry_of(JOBS)) as full:
        empty.warm_up()
        full.warm_up()
        fill(full)
        for command in COMMANDS:
            turns = [(seconds(empty, command), seconds(full, command)) for _ in range(TURNS)]
            without, with_slots = map(median, zip(*turns, strict=True))
            rows.append(
                [f"`{command[0]}`", f"{without:.2f} s", f"{with_slots:.2f} s", f"{with_slots / without:.2f}×"]
            )
    print_table(["", "Empty", "1,000,000 slots", "Ratio"], rows)
