"""Several dispatchers on one PostgreSQL."""

import signal
from collections import Counter
from datetime import timedelta

import pytest

from cronium_lint.server.ledger.lease import LEASE_SECONDS
from tests.support.clock import eventually
from tests.support.daemon import daily_at, in_seconds
from tests.support.postgres import running_postgres


@pytest.fixture
def database(monkeypatch):
    """A server of its own, since it gets restarted."""
    with running_postgres() as server:
        monkeypatch.setenv("CRONIUM_STATE", server.new_database())
        yield server


def leader_of(replicas):
    def leader():
        working = (one for one in replicas if one.process.poll() is None and "ready" in one.log)
        return next((one for one in working if one.log.rfind("ready") > one.log.rfind("standing by")), None)

    return eventually(leader, seconds=60)


def test_three_replicas_through_kills_and_a_database_restart(world, github, daemons, database):
    pace, jobs = 24, [f"acme/r{number}/n.yml" for number in range(30)]
    for job in jobs:
        world.schedule(daily_at(in_seconds(-3600)), job=job)
    arguments = "--no-watch", "--dispatches-per-minute", str(pace)
    replicas = [daemons(*arguments) for _ in range(3)]
    leader_of(replicas)
    start = in_seconds(8)
    for number, job in enumerate(jobs):
        world.schedule(daily_at(start + timedelta(seconds=number)), job=job, inputs="{}")
    for round_number in range(3):
        sent = len(github.dispatches)
        eventually(lambda sent=sent: len(github.dispatches) > sent, seconds=60)
        leader_of(replicas).kill()
        replicas.append(daemons(*arguments))
        if round_number == 1:
            database.crash()
            database.start()
    eventually(lambda: all(world.slots(job) for job in jobs[-1:]), seconds=60)
    # Attempts, not requests: a kill can come between the record and the request, which leaves `unknown`.
    eventually(lambda: sum(slot.attempts for job in jobs for slot in world.slots(job)) >= pace)

    slots = {job: world.slots(job) for job in jobs}
    assert all(len(recorded) == 1 for recorded in slots.values())
    assert {slot.state for (slot,) in slots.values()} <= {"sent", "sending", "unknown", "queued"}
    assert max(Counter(request.path for request in github.dispatches).values()) == 1
    times = [request.at for request in github.dispatches]
    assert all(
        later - earlier >= timedelta(minutes=1) for earlier, later in zip(times, times[pace:], strict=False)
    )
    sent = [job for job, (slot,) in slots.items() if slot.state == "sent"]
    assert sent
    assert all(len(world.repository(job.rpartition("/")[0]).runs) == 1 for job in sent)


def test_a_replica_that_wakes_after_a_takeover_doubles_nothing(world, github, daemons, database):
    assert LEASE_SECONDS <= 5  # which leaves a standby five of its ten seconds
    world.schedule(daily_at(in_seconds(-3600)))
    frozen = daemons("--no-watch").wait_for("ready")
    standby = daemons("--no-watch").wait_for("standing by")
    world.schedule(daily_at(in_seconds(4)))
    eventually(lambda: world.slots() or _knows_the_edit(world))
    frozen.process.send_signal(signal.SIGSTOP)
    standby.wait_for("ready")
    eventually(lambda: world.runs)
    frozen.process.send_signal(signal.SIGCONT)
    frozen.wait_for("standing by")
    assert len(github.dispatches) == len(world.slots()) == 1


def _knows_the_edit(world):
    with world.ledger() as ledger, ledger.read() as tx:
        return tx.repositories.all()[0].added_at
