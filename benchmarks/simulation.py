"""The tests' simulation, for a whole year. It fails if the dispatcher and the model disagree."""

import logging
import tempfile

from benchmarks.stage import print_table
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.clock import FakeClock, at
from tests.support.simulation import Simulation

STATES = ("sent", "skipped", "missed", "unknown")


def main() -> None:
    logging.disable()
    rows = []
    for seed in (1, 2):
        clock = FakeClock(at("2027-01-01"))
        with (
            tempfile.TemporaryDirectory() as folder,
            Ledger(f"{folder}/cronium.db", clock, create=True) as ledger,
        ):
            simulation = Simulation(ledger, clock, seed)
            simulation.run(days=365)
            states = simulation.check()
        rows.append(
            [
                seed,
                *(
                    f"{number:,}"
                    for number in (simulation.mishaps.total(), states.total(), *map(states.get, STATES))
                ),
            ]
        )
    print_table(["Seed", "Mishaps", "Slots", *STATES], rows)
