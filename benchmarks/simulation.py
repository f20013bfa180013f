"""The tests' simulation, run for a whole year. It fails if cronium and the model disagree."""

import logging
import tempfile

from benchmarks.stage import print_table
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.outcome import State
from tests.support.clock import FakeClock, at
from tests.support.postgres import running_postgres
from tests.support.simulation import Simulation

DAYS = 365
STATES = ("sent", "skipped", "missed", "unknown")
REASONS = ("excepted", "unchanged")  # among the skipped


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        rows = [
            ["SQLite", *simulate(f"{folder}/cronium.db", seed=1)],
            ["PostgreSQL", *simulate(postgres.new_database(), seed=2)],
        ]
    print_table(["Ledger", "Mishaps", "Alerts", "Slots", *STATES, *REASONS], rows)


def simulate(state: str, seed: int) -> list[str]:
    """Run and check one simulation, and return its figures."""
    clock = FakeClock(at("2027-01-01"))
    with Ledger(state, clock, create=True) as ledger:
        simulation = Simulation(ledger, clock, seed)
        simulation.run(days=DAYS)
        slots = simulation.check()

    figures = [simulation.mishaps.total(), simulation.alerts, sum(slots[name] for name in State)]
    for name in (*STATES, *REASONS):
        figures.append(slots[name])
    return [f"{figure:,}" for figure in figures]
