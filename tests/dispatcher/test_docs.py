import re

from cronium_lint.server.model.outcome import Reason, meaning_of
from tests.support.peers import PROJECT


def test_the_manual_lists_every_reason_under_its_state():
    page = (PROJECT / "docs/dispatcher.md").read_text(encoding="utf-8")
    section = page.partition("## What becomes of a slot")[2].partition("\n## ")[0]
    documented = {}
    state = None
    for state_cell, reason_cell in re.findall(r"(?m)^\|([^|]*)\|([^|]*)\|", section):
        state = state_cell.strip(" `") or state  # an empty cell continues the state above it
        for reason in re.findall("`([^`]+)`", reason_cell):
            documented[reason] = state
    assert documented == {reason: meaning_of(reason).state for reason in Reason}
