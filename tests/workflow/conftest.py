"""The fixtures for the tests of reading workflows, which go through the linter."""

import pytest

from tests.support.linting import Linter


@pytest.fixture
def lint(cronium, repo):
    return Linter(cronium, repo)
