"""After downtime, what can still run comes first, and the work grows no faster than the job."""

import time
from contextlib import contextmanager
from datetime import timedelta
from math import inf

import pytest
from sqlalchemy import Engine, event

from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.matching import match_runs
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.slot import slots_at
from tests.support.clock import at
from tests.support.repo import workflow
from tests.support.rig import Rig
from tests.support.world import JOB


@contextmanager
def counting_instructions():
    """Yields a list that grows with SQLite's work, which unlike time is the same on every run."""
    steps = []

    def count(connection, _):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    event.listen(Engine, "connect", count)
    try:
        yield steps
    finally:
        event.remove(Engine, "connect", count)


@pytest.fixture
def back_after_a_week(world):
    """A dispatcher that has just sent the hourly job's newest slot, after a week down."""
    world.start("'0 * * * *'")
    world.clock.set("2027-03-08 00:01")
    with world.rig() as rig:
        while not world.runs:
            rig.dispatcher.plan()
            rig.dispatcher.record()
            rig.dispatcher.send()
            rig.threads.run_waiting()
        yield rig


def test_the_slot_that_can_run_is_sent_before_the_history_is_written(world, cronium, back_after_a_week):
    assert len(world.slots()) == 1
    assert cronium.json("why", JOB, "--at", "2027-03-04 05:00")["reason"] == "not-yet-recorded"
    back_after_a_week.run_until(world.clock())
    assert [slot.state for slot in world.slots()] == ["missed"] * 167 + ["sent"]


def test_history_that_a_crash_left_unwritten_is_written_later(world, either_database, back_after_a_week):
    world.dispatch("00:10")
    assert [slot.state for slot in world.slots()] == ["missed"] * 167 + ["sent"]


def test_history_is_by_the_schedule_of_its_time(world, back_after_a_week):
    back_after_a_week.publish({"acme/app": {"nightly.yml": [{"schedule": "30 2 * * *"}]}})
    world.schedule("'30 2 * * *'")
    world.dispatch("00:10")
    assert len(world.slots()) == 168


def test_history_ends_where_a_clock_that_was_ahead_is_corrected_to(world, back_after_a_week):
    world.clock.set("2027-03-01 02:30")
    back_after_a_week.run_until(at("2027-03-01 03:01"))
    past = [slot.state for slot in world.slots() if slot.due < at("2027-03-08")]
    assert past == ["missed", "missed", "sent"]


def test_the_watchdog_follows_only_the_last_of_many_missed_slots(world, inbox):
    world.start("'0 * * * *'")
    world.dispatch("2027-03-08 00:30")
    with world.ledger() as ledger, ledger.read() as tx:
        assert len(tx.slots.followed()) == 1
    world.watch()
    assert inbox.titles == [f"{JOB} did not run"]


def test_a_start_takes_time_in_proportion_to_the_refused_slots(world):
    world.start("'*/5 * * * *'")
    work = []
    for days in (2, 20):
        with world.ledger() as ledger, ledger.write() as tx:
            (job,) = tx.repositories.jobs()
            for due in job.entries[0].schedule.between(world.clock() - timedelta(days=days), world.clock()):
                tx.slots.add([slots_at(job, due, job.entries)[0].closed(Reason.DISABLED, "")], due)
        with counting_instructions() as steps, world.rig():
            work.append(len(steps))
    assert work[1] < 15 * work[0]


def catch_up_work(clock, jobs):
    clock.set("2027-03-01 00:30")
    entries = [{"schedule": "0 * * * *", "options": {"deadline": "1h"}}]
    registry = {f"acme/r{number}": {"n.yml": entries} for number in range(jobs)}
    with counting_instructions() as steps, Ledger(f"{jobs}.db", clock, create=True) as ledger:
        rig = Rig(ledger, clock, dispatches_per_minute=9999)
        for name in registry:
            rig.github.add(name).write(workflow(), "n.yml")
        rig.start(registry)
        clock.advance(days=1)
        rig.start(registry)
        rig.run_until(clock() + timedelta(seconds=5))
    assert len(rig.github.dispatches) == jobs
    return len(steps)


def test_the_catch_up_is_linear(clock):
    assert catch_up_work(clock, 160) < 5 * catch_up_work(clock, 40)


def test_a_long_queue_is_not_read_every_second(clock):
    clock.set("01:59")
    registry = {"acme/app": {f"w{number}.yml": [{"schedule": "0 2 * * *"}] for number in range(1000)}}
    with counting_instructions() as steps, Ledger("cronium.db", clock, create=True) as ledger:
        rig = Rig(ledger, clock, dispatches_per_minute=1)
        rig.github.add("acme/app", files=dict.fromkeys(registry["acme/app"], workflow().encode()))
        rig.start(registry)
        rig.run_until(at("2027-03-01 02:00:05"))
        steps.clear()
        with ledger.read() as tx:
            tx.slots.open()
        one_reading = len(steps)
        rig.run_until(at("2027-03-01 02:00:55"))
    assert len(steps) < 40 * one_reading


def test_a_rate_limit_stops_a_long_queue_at_once(clock):
    clock.set("01:59")
    registry = {"acme/app": {f"w{number}.yml": [{"schedule": "0 2 * * *"}] for number in range(400)}}
    with Ledger("cronium.db", clock, create=True) as ledger:
        rig = Rig(ledger, clock, concurrency=20)
        rig.github.add("acme/app", files=dict.fromkeys(registry["acme/app"], workflow().encode()))
        rig.start(registry)
        message = "You have exceeded a secondary rate limit."
        rig.github.fail("POST", "/dispatches", 403, message, times=inf, headers={"retry-after": "60"})
        rig.run_until(at("2027-03-01 02:00:20"), latency=timedelta(seconds=0.05))
    assert len(rig.github.dispatches) == 20


def test_one_jobs_long_history_is_written_in_parts(world):
    world.start("'*/5 * * * *'")
    world.clock.set("2027-03-31 00:01")
    with world.rig() as rig:
        rig.dispatcher.plan()
        rig.dispatcher.write_history()
        assert len(world.slots()) < 3000
        while rig.dispatcher.has_unwritten_history:
            rig.dispatcher.write_history()
    assert len(world.slots()) == 30 * 24 * 12


@pytest.mark.parametrize("is_for_backfill", [False, True])
def test_verifying_a_history_may_outlast_the_idle_timeout(
    world, cronium, either_database, monkeypatch, is_for_backfill
):
    world.start("'0 2 * * *'")
    world.clock.set("05:00")
    if is_for_backfill:
        cronium("trigger", JOB, "--at", "02:00", "--yes", status=0)

    def match_slowly(*arguments):
        time.sleep(1.5)
        return match_runs(*arguments)

    monkeypatch.setattr("cronium_lint.server.ledger.engines._IDLE_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr("cronium_lint.server.restores.match_runs", match_slowly)
    world.dispatch()
    assert not world.slots()[0].is_unverified
