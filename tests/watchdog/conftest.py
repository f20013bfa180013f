"""The fixtures of the watchdog's tests."""

import pytest


@pytest.fixture
def ran(world):
    """Schedules the job at 02:00, sends it, and gives its run."""

    def run(options="", **more):
        world.start(f"'0 2 * * *' {options}", **more)
        world.dispatch("02:00")
        return world.runs[0]

    return run
