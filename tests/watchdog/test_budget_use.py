"""What an organization's work costs from the hourly API budget, in simulated time."""

from collections import Counter
from datetime import timedelta

import pytest

from tests.support.organization import MIDNIGHT, MINUTE, organization, usual_schedules
from tests.support.world import JOB

HOUR = timedelta(hours=1)


@pytest.mark.parametrize("run_seconds", [(90, 210), (900, 1500)])
def test_sending_and_following_a_run_takes_three_calls(tmp_path, run_seconds):
    with organization(tmp_path, ["'0 0 * * *'"], 1, start=MIDNIGHT - MINUTE, run_seconds=run_seconds) as acme:
        acme.run_until(MIDNIGHT + 32 * MINUTE)
        assert [slot.verdict for slot in acme.slots()] == ["ok"]
    paths = [request.path for request in acme.github.counted]
    assert len([path for path in paths if "/runs" in path or "/dispatches" in path]) == 3
    (life,) = acme.lives.values()
    assert life.seen_at - life.ends_at <= (life.ends_at - MIDNIGHT) / 3 + MINUTE / 2


def test_an_overtime_check_takes_one_call(tmp_path):
    annotations = ["'*/15 * * * *' skip-on-overtime"]
    with organization(tmp_path, annotations, 1, start=MIDNIGHT - MINUTE, run_seconds=(60, 120)) as acme:
        acme.run_until(MIDNIGHT + 61 * MINUTE)
    later = acme.counted_between(MIDNIGHT + 20 * MINUTE, acme.clock())  # the first two learn what is there
    endings = Counter(request.path.rpartition("/")[2] for request in later)
    assert (endings["dispatches"], endings["runs"]) == (3, 3)


def test_an_old_run_that_is_re_run_still_blocks(world, github):
    world.start("'0 * * * *' skip-on-overtime")
    old = github.add_run(world.repository(), event="push").finish()
    for _ in range(60):
        github.add_run(world.repository(), event="push").finish()
    world.dispatch("01:00")
    world.runs[-1].finish()
    old.rerun(world.clock())
    assert world.dispatch("02:00") == [("02:00", "skipped", "overtime")]


def test_a_small_midnight_hour_costs_what_forecast_says(tmp_path, cronium):
    with organization(tmp_path, usual_schedules(60), 60, start=MIDNIGHT - 20 * MINUTE) as acme:
        acme.run_until(MIDNIGHT + HOUR, scans=True)
        assert "missed" not in {slot.state for slot in acme.slots()}
    calls = len(acme.counted_between(MIDNIGHT, MIDNIGHT + HOUR))
    cronium.clock.now = MIDNIGHT - MINUTE
    (usage,) = cronium.json("forecast", "--registry", acme.registry)["credentials"]
    assert calls == pytest.approx(usage["busiest_hour"]["all_calls"], rel=0.2)
    assert calls <= 330  # of which 80 don't grow with the organization


def test_on_a_tight_budget_the_watchdog_gives_way_says_so_and_catches_up(tmp_path):
    annotations = ["'0 0 * * *'"] * 40 + ["'50 0 * * *' skip-on-overtime"] * 20
    with organization(tmp_path, annotations, 60, start=MIDNIGHT - MINUTE, hourly_limit=250) as acme:
        acme.run_until(MIDNIGHT + 55 * MINUTE)
        assert [slot.state for slot in acme.slots()] == ["sent"] * 60
        with acme.ledger.read() as tx:
            (trouble,) = tx.troubles.all()
        assert "kept for dispatches" in trouble.detail

        acme.run_until(MIDNIGHT + 80 * MINUTE)
        assert all(slot.verdict for slot in acme.slots())
    assert 403 not in {request.response.status for request in acme.github.requests}


def schedule_many(world, count, annotation, prefix):
    for number in range(count):
        world.schedule(annotation, job=f"acme/{prefix}{number}/nightly.yml")


def test_watch_leaves_the_calls_of_slots_that_no_dispatcher_has_taken_up_yet(world, github, cronium):
    schedule_many(world, 50, "'0 2 * * *'", "first")
    schedule_many(world, 40, "'10 2 * * *'", "second")
    world.dispatch()
    world.dispatch("02:00")
    spent = [request for request in github.counted if request.at >= world.clock()]
    github.hourly_limit = len(spent) + 205
    world.clock.set("02:10:20")
    cronium("watch")
    assert world.dispatch("02:11") == [("02:10", "sent", None)] * 40


def test_the_reserve_allows_for_a_dispatcher_that_starts_every_minute(world, github, cronium):
    schedule_many(world, 90, "'50 2 * * *'", "r")
    world.dispatch()
    github.hourly_limit = 90 * 3 + 70
    world.clock.set("02:00")
    cronium("watch")
    for minute in range(50):
        world.dispatch(f"02:{minute:02}")
    assert world.dispatch("02:50") == [("02:50", "sent", None)] * 90


def test_a_long_backfill_does_not_blind_the_watchdog(world, github, cronium):
    github.hourly_limit = 1000
    world.start("'0 * * * *'")
    cronium("trigger", JOB, "--from", "2027-02-01", "--to", "2027-02-28", "--yes", status=0)
    schedule_many(world, 10, "'5 0 * * *'", "other")
    world.dispatch()
    world.dispatch("00:05")
    assert {job["health"] for job in cronium.json("watch")["jobs"]} == {"running", "waiting"}


def test_a_backfill_waits_for_a_run_at_no_cost(world, github, cronium):
    world.start("'0 2 * * *'")
    blocker = github.add_run(world.repository(), event="push")
    blocker.status = "in_progress"
    cronium("trigger", JOB, "--at", "2027-02-20 02:00", "--yes", status=0)
    with world.rig() as rig:
        github.requests.clear()
        rig.run_until(world.clock() + 30 * MINUTE)
        assert (len(github.counted), len(world.runs)) == (3, 1)  # the repository's id, its runs, and that run
        blocker.finish()
        rig.run_until(world.clock() + MINUTE)
    assert len(world.runs) == 2


@pytest.mark.parametrize("command", [["watch"], ["audit", "acme/r0"], ["sync", "--org", "acme"]])
def test_a_command_takes_nothing_from_the_reserve_however_often_it_runs(world, github, cronium, command):
    schedule_many(world, 60, "'0 2 * * *'", "r")
    world.dispatch("01:30")
    github.hourly_limit = 200  # less than they will need under --once, with the margin
    github.requests.clear()
    for _ in range(3):
        cronium(*command)
    assert {request.path for request in github.counted} <= {"/user"}  # which tries the token


def test_a_watch_beside_the_daemon_leaves_it_to_ask_which_workflows_are_disabled(world, github):
    schedule_many(world, 20, "'0 2 * * *'", "r")
    with world.rig() as rig:
        rig.run_until(world.clock() + MINUTE)
        rig.follow()
        github.requests.clear()
        rig.watch()
    assert len(github.calls("GET", "/actions/workflows$")) == 5
