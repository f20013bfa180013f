"""A dispatcher that was held up must not repeat what its successor has done meanwhile."""

import pytest

from cronium_lint.server.ledger.ledger import Ledger
from tests.support.repo import workflow
from tests.support.rig import Rig


def registry(**options):
    return {"acme/app": {"nightly.yml": [{"schedule": "0 1,2 * * *", "options": options}]}}


@pytest.fixture
def rig(clock):
    with Ledger("cronium.db", clock, create=True) as ledger:
        rig = Rig(ledger, clock)
        rig.github.add("acme/app").write(workflow())
        yield rig


def run_successor(rig, jobs, until):
    successor = Rig(rig.ledger, rig.clock, rig.github)
    successor.start(jobs)
    successor.run_until(rig.clock().replace(minute=until))


def start_held_up_call(rig, jobs):
    """Plans the 02:00 slot and starts its first call, whose thread then doesn't run."""
    rig.start(jobs)
    rig.run_until(rig.clock().replace(hour=1, minute=59))  # it learns the repository's id at 01:00
    rig.github.repositories[0].runs.clear()
    rig.clock.set("02:00")
    rig.dispatcher.step()


def test_a_dispatch_that_was_held_up_after_its_claim_never_leaves(rig):
    jobs = registry(idempotent=True)
    start_held_up_call(rig, jobs)
    run_successor(rig, jobs, until=3)  # it finds no run, and sends the slot again
    rig.threads.run_waiting()
    assert len(rig.github.repositories[0].runs) == 1


def test_the_answer_to_a_precheck_of_an_earlier_term_sends_nothing(rig):
    jobs = registry(**{"skip-on-overtime": True})
    start_held_up_call(rig, jobs)
    run_successor(rig, jobs, until=1)
    rig.begin_term()
    for _ in range(3):
        rig.dispatcher.step()
        rig.threads.run_waiting()
    assert len(rig.github.repositories[0].runs) == 1
