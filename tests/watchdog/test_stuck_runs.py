"""Runs that don't end, and the slots that wait behind them."""

from datetime import timedelta

import pytest

from tests.support.clock import at
from tests.support.world import JOB


def add_old_run(world, days, **options):
    created_at = world.clock() - timedelta(days=days)
    return world.github.add_run(world.repository(), created_at=created_at, event="push", **options)


@pytest.mark.parametrize("newer_runs", [0, 40])
@pytest.mark.parametrize(
    ("days", "options", "state"),
    [
        (21, {"has_job": False}, "sent"),
        (2, {}, "sent"),  # its job is queued too
        (36, {"status": "in_progress"}, "sent"),
        (0.5, {"has_job": False}, "skipped"),
        (21, {"status": "in_progress"}, "skipped"),
        (21, {"status": "waiting", "has_job": False}, "skipped"),  # for an approval
        (2, {"job_status": "completed"}, "skipped"),  # between two jobs
        (40, {"status": "in_progress", "attempt": 2, "rerun_at": at("2027-02-28")}, "skipped"),
    ],
)
def test_only_a_run_within_githubs_limits_blocks(world, github, days, options, state, newer_runs):
    world.start("'0 2 * * *' skip-on-overtime")
    add_old_run(world, days, **options)
    for _ in range(newer_runs):
        github.add_run(world.repository(), event="push").finish()
    assert world.dispatch("02:00")[0][1] == state


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_stale_list_of_unfinished_runs_blocks_nothing(world, github, is_deleted):
    github.fail("GET", r"/runs/\d", 404, "Not Found", times=is_deleted)
    world.start("'0 2 * * *' skip-on-overtime")
    add_old_run(world, 1, indexed_status="in_progress").finish()
    for _ in range(120):
        github.add_run(world.repository(), event="push").finish()
    assert world.dispatch("02:00") == [("02:00", "sent", None)]


def test_an_abandoned_run_blocks_neither_a_repair_nor_a_backfill(world, cronium, ran):
    ran("idempotent").finish("failure")
    add_old_run(world, 21, has_job=False)
    world.watch("02:10")
    assert world.dispatch() == [("02:00", "sent", None)]
    world.runs[-1].finish()
    cronium("trigger", JOB, "--at", "2027-02-20 02:00", "--yes", status=0)
    assert world.dispatch("03:00") == [("02:00", "sent", None)]


def test_our_own_abandoned_run_does_not_keep_the_job_from_recovering(world, ran, inbox):
    ran().has_job = False
    assert world.watch("07:00")["health"] == "overdue"
    world.dispatch("2027-03-02 02:00")
    world.runs[1].finish()
    assert world.watch("02:10")["health"] == "ok"
    assert inbox.titles == [f"{JOB} is overdue", f"{JOB} has recovered"]


def test_days_of_skips_behind_a_stuck_run_are_overdue(world, cronium, inbox, either_database):
    world.schedule("'*/5 * * * *' skip-on-overtime max-runtime=2d")
    stuck = add_old_run(world, 1.9, status="in_progress")
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 02:00"))
        assert world.watch()["health"] == "waiting"
        rig.run_until(at("2027-03-01 03:00"))
    assert cronium.json("status")["jobs"][0]["health"] == "overdue"
    assert world.watch()["health"] == "overdue"
    assert "Cancel the unfinished run" in cronium.json("why", JOB)["next_step"]

    stuck.finish("cancelled")
    world.dispatch("03:05")
    world.runs[-1].finish()
    assert world.watch()["health"] == "ok"
    assert inbox.titles == [f"{JOB} is overdue", f"{JOB} has recovered"]
    assert [issue["state"] for issue in world.repository().issues] == ["closed"]


def test_so_are_skips_behind_one_run_after_another(world, github):
    world.start("'0 * * * *' skip-on-overtime max-runtime=2h")
    healths = []
    for hour in range(1, 5):
        world.clock.set(f"0{hour}:00")
        run = github.add_run(world.repository(), event="push")
        world.dispatch()
        run.finish()
        healths.append(world.watch()["health"])
    assert healths == ["waiting", "waiting", "waiting", "overdue"]


def test_another_series_long_run_is_no_alarm(world):
    backup = "'0 1 * * *' max-runtime=10h input.task=backup"
    world.start(backup, "'0 7 * * *' skip-on-overtime input.task=tidy", inputs="{task: {}}")
    world.dispatch("01:00")
    assert world.dispatch("07:00") == [("07:00", "skipped", "overtime")]
    assert world.watch(status=0)["health"] == "running"


def test_a_job_stays_overdue_while_its_next_run_is_pending(world, github, cronium):
    world.start("'0 * * * *' max-runtime=30m")
    world.dispatch("01:00")
    world.runs[0].status = "in_progress"
    assert world.watch("01:40")["health"] == "overdue"
    world.dispatch("02:00")
    world.runs[1].status = "pending"
    assert cronium.json("status")["jobs"][0]["health"] == "overdue"
    assert world.watch("02:10", status=1)["health"] == "overdue"
    github.fail("GET", "/runs", 403, "Resource not accessible by integration")
    assert world.watch("02:11")["health"] == "overdue"
    world.runs[0].finish()
    assert world.watch("02:15", status=0)["health"] == "running"
