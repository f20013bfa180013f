from sqlalchemy import Engine, event

from cronium_lint.base.durations import MINUTE
from cronium_lint.model.entry import entry_from_json
from cronium_lint.server.model.job import JobKey, Repository, record_to_json
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Kind, requested
from tests.support.world import JOB


def test_the_latest_slots_of_many_jobs_at_once(either_database, world):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    [sent], now = world.slots(), world.clock()
    other_series = entry_from_json({"schedule": "0 2 * * *", "options": {"ref": "dev"}})
    workflows = {f"w{number}.yml": [sent.entry, other_series] for number in range(450)}
    jobs = Repository(7, "acme/big", now, records={"acme/big": record_to_json(None, workflows)}).jobs
    with world.ledger() as ledger, ledger.write() as tx:
        for number, job in enumerate(jobs[1:]):
            slot = sent._replace(job=job.key, due=now - (number + 2) * MINUTE)
            older_series = slot._replace(due=slot.due - number % 2 * MINUTE, entry=other_series, variant=1)
            others = [
                slot._replace(due=slot.due - 2 * MINUTE),
                slot._replace(due=now - MINUTE, state=State.SKIPPED),
                slot._replace(due=now + MINUTE),
                requested(slot, Kind.REPAIR, now),
            ]
            tx.slots.add([slot, older_series, *others[: number % 5]], now)

        latest = tx.slots.latest(jobs, now)

    assert latest[jobs[0].key] == {}
    for number, job in enumerate(jobs[1:]):
        kind = Kind.REPAIR if number % 5 == 4 else Kind.SCHEDULED
        due = now - (number + 2) * MINUTE
        assert {series: (slot.due, slot.kind) for series, slot in latest[job.key].items()} == {
            sent.entry.series: (due, kind),
            other_series.series: (due - number % 2 * MINUTE, Kind.SCHEDULED),
        }


def test_status_and_why_do_no_more_work_in_a_long_ledger(world, cronium):
    """Counts SQLite's instructions, which unlike time are the same on every run."""
    world.start("'0 2 * * *'")
    world.dispatch("02:00")

    def work():
        steps = []

        def count(connection, _):
            connection.set_progress_handler(lambda: steps.append(1), 10)

        event.listen(Engine, "connect", count)
        try:
            cronium("status", "acme/app", status=0)
            cronium("why", JOB, status=0)
            cronium("why", JOB, "--at", "01:59:30", status=0)
        finally:
            event.remove(Engine, "connect", count)
        return len(steps)

    short = work()
    [sent] = world.slots()
    with world.ledger() as ledger, ledger.write() as tx:
        for job in (sent.job, JobKey(99, "other.yml")):
            older = [sent._replace(job=job, due=sent.due - number * MINUTE) for number in range(1, 2000)]
            tx.slots.add(older, world.clock())

    assert 0 < work() <= short * 1.5
