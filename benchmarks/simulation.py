"""The tests' simulation, run for a whole year. It fails if the dispatcher and the model disagree."""

import logging
import tempfile

from benchmarks.stage import print_table
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.clock import FakeClock, at
from tests.support.simulation import Simulation

SEEDS = (1, 2)
DAYS = 365
STATES = ("sent", "skipped", "missed", "unknown")


def main() -> None:
    logging.disable()
    rows = [simulate(seed) for seed in SEEDS]
    print_table(["Seed", "Mishaps", "Slots", *STATES], rows)


def simulate(seed: int) -> list[str]:
    """Run and check one simulation, and return its row of the table."""
    clock = FakeClock(at("2027-01-01"))
    with (
        tempfile.TemporaryDirectory() as folder,
        Ledger(f"{folder}/cronium.db", clock, create=True) as ledger,
    ):
        simulation = Simulation(ledger, clock, seed)
        simulation.run(days=DAYS)
        slots_by_state = simulation.check()

    row = [str(seed), f"{simulation.mishaps.total():,}", f"{slots_by_state.total():,}"]
    for state in STATES:
        row.append(f"{slots_by_state[state]:,}")
    return row
