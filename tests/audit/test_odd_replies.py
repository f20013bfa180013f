"""The calls that only `audit` makes, under the mutated replies that the other calls are tried with."""

from datetime import datetime

import pytest

from cronium_lint.base.durations import DAY
from cronium_lint.github.files import DefaultBranchFiles
from cronium_lint.github.history import run_history
from tests.github import test_mutated_replies as mutation
from tests.github.test_mutated_replies import FILE, IDENTITY, NAME, NOW

CALLS = {
    "run_history": (list[datetime], lambda g: run_history(g, NAME, FILE, NOW - DAY, NOW).runs),
    "read": (bytes | None, lambda g: DefaultBranchFiles(g, IDENTITY).read(f".github/workflows/{FILE}")),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_returns_well_typed_values_or_raises_a_github_error(name, monkeypatch):
    monkeypatch.setattr(mutation, "CALLS", CALLS)
    mutation.test_a_call_returns_well_typed_values_or_raises_a_github_error(name, monkeypatch)
