"""The dispatcher in simulated time. The benchmarks run the same for a year."""

import os
from datetime import timedelta

import pytest

from cronium_lint.base.durations import SECOND
from cronium_lint.server.ledger.ledger import Ledger
from tests.support.repo import workflow
from tests.support.rig import Rig
from tests.support.simulation import Simulation


@pytest.fixture
def ledger(clock, either_database):
    with Ledger(os.environ.get("CRONIUM_STATE", "cronium.db"), clock, create=True) as opened:
        yield opened


@pytest.mark.parametrize(("seed", "start"), [(3, "2027-03-08 00:00"), (2, "2027-10-28 00:00")])
def test_two_weeks_of_mishaps_across_clock_changes(ledger, clock, seed, start):
    clock.set(start)
    simulation = Simulation(ledger, clock, seed)
    simulation.run(days=14)
    assert simulation.check().keys() >= {"sent", "missed", "skipped", "unknown", "excepted", "unchanged"}


def crowd(ledger, clock, sizes, schedule="0 2 * * *", **settings):
    rig = Rig(ledger, clock, **settings)
    for name, size in sizes.items():
        rig.github.add(name, files={f"w{number}.yml": workflow().encode() for number in range(size)})
    rig.registry = {
        one.name: {file: [{"schedule": schedule}] for file in one.files} for one in rig.github.repositories
    }
    rig.start(rig.registry)
    return rig


def minutes_sent(rig, pattern=""):
    return [request.at.minute for request in rig.github.calls("POST", pattern)]


def test_what_fits_goes_out_together_and_pacing_costs_no_deadline(ledger, clock):
    rig = crowd(ledger, clock, {"acme/big": 38, "acme/small": 2}, dispatches_per_minute=5)
    rig.run_until(clock() + 7800 * SECOND)
    assert minutes_sent(rig) == [minute for minute in range(8) for _ in range(5)]
    assert minutes_sent(rig, "small") == [0, 0]  # repositories take turns


def test_the_pace_outlasts_a_restart_and_downtime_does_cost_the_deadline(ledger, clock):
    rig = crowd(ledger, clock, {"acme/app": 12}, dispatches_per_minute=4)
    rig.run_until(clock() + 7210 * SECOND)
    rig.start(rig.registry)
    rig.run_until(clock() + 60 * SECOND)
    clock.advance(hours=1)  # the host was suspended
    rig.run_until(clock() + 60 * SECOND)
    assert minutes_sent(rig) == [0] * 4 + [1] * 4
    rig.watch()  # a slot from before a restart counts once it is known to have no run
    with ledger.read() as tx:
        assert tx.counters.all()["slots/missed/deadline"] == 4


def test_an_outage_is_not_pacing(ledger, clock):
    rig = crowd(ledger, clock, {"acme/app": 1}, "0 1,2 * * *", dispatches_per_minute=2)
    rig.run_until(clock() + 3700 * SECOND)
    rig.registry["acme/app"] |= {f"x{number}.yml": [{"schedule": "0 2 * * *"}] for number in range(5)}
    rig.publish(rig.registry)
    rig.github.down = True
    rig.run_until(clock() + 3900 * SECOND)
    rig.github.down = False
    rig.watch()
    with ledger.read() as tx:
        assert tx.counters.all()["slots/missed/deadline"] == 6


def test_pacing_costs_nothing_even_of_the_shortest_deadline(ledger, clock):
    rig = crowd(ledger, clock, {"acme/app": 3}, dispatches_per_minute=1)
    for (entry,) in rig.registry["acme/app"].values():
        entry["options"] = {"deadline": "1s"}
    rig.publish(rig.registry)
    rig.run_until(clock() + 7400 * SECOND, latency=SECOND * 0.7)
    assert minutes_sent(rig) == [0, 1, 2]


def test_a_rate_limit_that_has_arrived_is_heeded_before_the_next_instant_is_sent(ledger, clock):
    rig = crowd(ledger, clock, {"acme/app": 4}, "0 1 * * *")
    rig.registry["acme/app"]["w0.yml"] = [{"schedule": "59 0 * * *"}]
    rig.publish(rig.registry)
    rig.run_until(clock() + timedelta(days=1))  # by then the repository's id is known
    rig.github.requests.clear()
    rig.github.fail("POST", "dispatches", 429, headers={"retry-after": "200"})
    for time in ("00:58:58", "00:59", "01:00"):  # the first is for the probe
        clock.set(time)
        rig.dispatcher.step()
        rig.threads.run_waiting()
    rig.dispatcher.step()
    rig.threads.run_waiting()
    assert minutes_sent(rig) == [59]
