"""The fixtures for the tests that run real dispatcher processes."""

import pytest

from cronium_lint.base.instants import system_clock


@pytest.fixture
def clock():
    """The real clock. The dispatcher processes run on it, so everything else must too."""
    return system_clock
