"""The tests' simulation, run for a whole year. It fails if cronium and the model disagree."""

import logging
import tempfile

from benchmarks.stage import print_table
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.clock import FakeClock, at
from tests.support.postgres import running_postgres
from tests.support.simulation import Simulation

DAYS = 365
STATES = ("sent", "skipped", "missed", "unknown")


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        rows = [
            ["SQLite", *simulate(f"{folder}/cronium.db", seed=1)],
            ["PostgreSQL", *simulate(postgres.new_database(), seed=2)],
        ]
    print_table(["Ledger", "Mishaps", "Alerts", "Slots", *STATES], rows)


def simulate(state: str, seed: int) -> list[str]:
    """Run and check one simulation, and return its figures."""
    clock = FakeClock(at("2027-01-01"))
    with Ledger(state, clock, create=True) as ledger:
        simulation = Simulation(ledger, clock, seed)
        simulation.run(days=DAYS)
        slots_by_state = simulation.check()

    figures = [simulation.mishaps.total(), simulation.alerts, slots_by_state.total()]
    for slot_state in STATES:
        figures.append(slots_by_state[slot_state])
    return [f"{figure:,}" for figure in figures]
