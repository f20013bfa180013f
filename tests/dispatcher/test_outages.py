"""GitHub is down, slow, or answers 401 to a good credential."""

from collections import Counter
from datetime import timedelta
from math import inf

import pytest

from cronium_lint.github.rest import Server
from tests.support.clock import at
from tests.support.repo import workflow
from tests.support.world import JOB

SENT = [("02:00", "sent", None)]
QUEUED = [("02:00", "queued", None)]
OUTAGE = "Calls to GitHub are failing, so runs are held up"


def schedule_crowd(world, size, options=""):
    """Schedules jobs for 02:00, in ten repositories. {idempotent} is true for every other one."""
    for number in range(size):
        annotation = "'0 2 * * *' " + options.format(idempotent=number % 2 == 0)
        world.repository(f"acme/r{number % 10}").write(workflow(annotation), f"w{number}.yml")
    for repository in world.github.repositories:
        world.sync(repository.name)


def runs_of_each_job(github):
    return Counter((each.name, run.workflow) for each in github.repositories for run in each.runs)


@pytest.mark.parametrize("refused", ["dispatches", "access_tokens", "/app/installations"])
def test_a_stray_401_costs_no_run_and_alerts_nobody(world, github, monkeypatch, refused):
    if refused != "dispatches":
        world.use_app(monkeypatch)
    world.start("'0 2 * * *'")
    for method in ("GET", "POST"):
        github.fail(method, refused, 401, "Bad credentials", times=inf)
    assert world.dispatch("02:00", status=1) == QUEUED
    github.faults.clear()
    assert world.dispatch("02:00:05", status=0) == SENT
    assert (len(world.runs), world.alerts()) == (1, [])


def test_a_401_while_an_app_mints_does_not_make_it_look_uninstalled(world, github, monkeypatch):
    world.use_app(monkeypatch)
    world.start("'0 2 * * *'")
    github.fail("POST", "access_tokens", 401, "Bad credentials")
    assert world.dispatch("02:00") == SENT


def test_a_stray_401_does_not_keep_the_dispatcher_from_starting(world, github):
    world.start("'0 2 * * *'")
    github.fail("GET", "/user", 401, "Bad credentials")
    assert world.dispatch("02:00") == SENT


def test_a_lasting_401_misses_the_slot_which_is_then_repaired(world, github, cronium):
    world.schedule("'0 2 * * *' idempotent")
    github.fail("POST", "dispatches", 401, "Bad credentials", times=inf)
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 02:06"))
    assert 8 <= len(github.dispatches) <= 16  # it backs off
    assert world.alerts() == ["GitHub refuses cronium's credential"]
    why = cronium.json("why", JOB)
    assert (why["state"], why["reason"]) == ("missed", "deadline")
    assert why["next_step"].startswith("Replace the token")

    github.faults.clear()
    assert world.watch()["repair_queued"]
    assert world.dispatch("02:07") == SENT


@pytest.mark.parametrize("failing", ["everything", "dispatches"])
def test_an_idempotent_slot_runs_once_github_is_back(world, github, failing):
    world.start("'0 2 * * *' idempotent deadline=6h")
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 01:59:59"))
        github.fail("POST", "dispatches", 503, times=inf)
        if failing == "everything":
            github.fail("GET", "", 503, times=inf)
        rig.run_until(at("2027-03-01 02:03"))
        github.faults.clear()
        rig.run_until(at("2027-03-01 02:08"))
    assert (len(world.runs), world.slots()[0].state, world.alerts()) == (1, "sent", [])


def lose_answer_and_sight(world, rig, *, has_run=False):
    """Runs past 02:00. The dispatch is answered 503, and so is every search for its run from then on."""
    rig.run_until(at("2027-03-01 01:59:59"))
    world.github.fail("POST", "dispatches", 503, takes_effect=has_run)
    world.github.fail("GET", "/runs", 503, times=inf)
    rig.run_until(at("2027-03-01 02:03"))


def test_a_run_that_is_found_late_is_followed_and_judged(world, github, inbox):
    world.schedule("'0 2 * * *'")
    with world.rig() as rig:
        lose_answer_and_sight(world, rig, has_run=True)
    world.runs[0].finish("failure")
    github.faults.clear()
    assert world.dispatch("02:05") == SENT
    assert world.watch()["health"] == "failed"
    assert inbox.titles == [f"{JOB} failed"]


def test_a_slot_that_proves_to_have_no_run_after_its_deadline_is_repaired(world, github):
    world.schedule("'0 2 * * *' idempotent")
    with world.rig() as rig:
        lose_answer_and_sight(world, rig)
    github.faults.clear()
    assert world.dispatch("05:00") == [("02:00", "missed", "deadline")]
    assert world.watch()["repair_queued"]


@pytest.mark.parametrize(("option", "is_repaired"), [("", False), ("idempotent", True)])
def test_the_search_backs_off_and_ends_after_a_day(world, github, option, is_repaired):
    world.schedule(f"'0 2 * * MON' {option}")
    with world.rig() as rig:
        lose_answer_and_sight(world, rig)
        rig.run_until(at("2027-03-02 01:59"))
        assert (world.slots()[0].is_open, world.alerts()) == (True, [OUTAGE])
        rig.run_until(at("2027-03-02 02:20"))
    assert len(github.calls("GET", "/runs")) < 300
    assert world.alerts() == [OUTAGE, f"{JOB} may not have started", f"Resolved: {OUTAGE}"]
    assert world.watch()["repair_queued"] == is_repaired


def test_a_burst_waits_out_an_outage_and_every_job_runs_once(world, github, either_database):
    schedule_crowd(world, 100, "idempotent={idempotent}")
    world.dispatch()  # which learns the ids: asking for them at 02:00 would stand in for the probe
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 01:59"))
        github.outage = 503
        rig.run_until(at("2027-03-01 02:03"))
        assert github.dispatches == []
        github.outage = None
        rig.run_until(at("2027-03-01 02:03:10"))
    assert list(runs_of_each_job(github).values()) == [1] * 100
    assert world.alerts() == []


def test_the_same_burst_with_once(world, github):
    schedule_crowd(world, 100, "idempotent={idempotent}")
    world.dispatch()
    github.outage = 503
    for time in ("01:59", "02:00", "02:01", "02:02"):
        world.dispatch(time)
    github.outage = None
    assert world.dispatch("02:03", status=0) == SENT * 100
    assert list(runs_of_each_job(github).values()) == [1] * 100


def test_an_outage_that_begins_within_a_burst_stops_the_rest_of_it(world, github):
    schedule_crowd(world, 30)
    with world.rig(concurrency=4) as rig:
        rig.run_until(at("2027-03-02 01:59:59"))
        github.outage = 503
        rig.run_until(at("2027-03-02 02:01"))
    assert len(github.dispatches) == 30 + 4


def test_why_says_that_a_slot_waits_for_github(world, github, cronium):
    world.schedule("'0 2 * * *'")
    with world.rig() as rig:
        github.outage = 503
        rig.run_until(at("2027-03-01 02:01"))
    assert "waiting for GitHub: GitHub answered 503" in cronium.json("why", JOB)["detail"]


@pytest.mark.parametrize(("schedule", "sent_at"), [("0 2 * * *", "02:04:30"), ("0,1 2 * * *", "02:00:45")])
def test_a_probe_that_is_wrong_delays_a_slot_but_does_not_lose_it(world, github, schedule, sent_at):
    world.schedule(f"'{schedule}'")
    github.fail("GET", "/rate_limit", 502, times=inf)
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 02:10"))
    assert 0 <= (world.runs[0].created_at - at(f"2027-03-01 {sent_at}")).total_seconds() <= 5


def test_the_probe_comes_ahead_of_the_slot_and_only_then(world, github):
    world.schedule("'0 2 * * *'")
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 12:00"))
    assert [request.at for request in github.calls("GET", "/rate_limit")] == [at("2027-03-01 01:59:58")]


def test_slots_in_doubt_make_one_alert(world, github, inbox):
    schedule_crowd(world, 3)
    world.dispatch()
    github.fail("POST", "dispatches", 503, times=inf)
    world.dispatch("02:00")
    world.dispatch("02:03")
    assert inbox.titles == ["3 runs may not have started"]


def test_a_wrong_probe_holds_up_neither_once_nor_a_backfill(world, github, cronium):
    world.start("'0 2 * * *'")
    github.fail("GET", "/rate_limit", 502, times=inf)
    assert world.dispatch("02:00") == SENT
    world.runs[0].finish()
    with world.rig() as rig:
        cronium("trigger", JOB, "--at", "2027-02-20 02:00", "--yes", status=0)
        rig.run_until(at("2027-03-01 02:01"))
        rig.run_until(at("2027-03-01 02:02"))
    assert len(world.runs) == 2


def test_a_slot_that_is_resent_until_the_next_is_due_is_missed(world, github):
    world.schedule("'0 2,3 * * *' idempotent deadline=2h")
    github.fail("POST", "dispatches", 500, times=inf)
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 03:05"))
    assert (world.slots()[0].state, world.slots()[0].reason) == ("missed", "deadline")


@pytest.mark.parametrize("option", ["idempotent", "skip-on-overtime"])
def test_what_an_hours_outage_costs_is_one_alert_and_no_issue(world, github, inbox, option):
    for number in range(4):
        world.schedule(f"'{number * 10} 2 * * *' {option}", job=f"acme/app/w{number}.yml")
    with world.rig() as rig:
        rig.run_until(at("2027-03-02 01:59"))
        for run in world.runs:
            run.finish()
        github.outage = 503
        for minute in range(0, 60, 5):
            rig.run_until(at(f"2027-03-02 02:{minute:02}"))
            rig.watch()
        github.outage = None
        while all(slot.is_open for slot in world.slots("acme/app/w3.yml")[1:]) and option == "idempotent":
            rig.run_until(world.clock() + timedelta(seconds=30))
        rig.watch()
    with world.ledger() as ledger, ledger.write() as tx:
        tx.outbox.remove(pending for pending in tx.outbox.pending() if "acme" not in pending.alert.title)
    world.cronium("watch")
    assert inbox.titles == ["4 jobs did not run while GitHub was down"]
    assert world.repository().issues == []


def test_connections_are_opened_just_before_a_burst(world, monkeypatch):
    opened = []
    monkeypatch.setattr(Server, "open_connections", lambda _, count: opened.append((world.clock(), count)))
    schedule_crowd(world, 30)
    with world.rig(concurrency=20) as rig:
        rig.run_until(at("2027-03-01 02:01"))
    assert opened == [(at("2027-03-01 01:59:58"), 20)]


def test_a_slot_that_a_rate_limit_held_back_says_so(world, github):
    schedule_crowd(world, 3)
    world.dispatch()
    with world.rig(concurrency=1) as rig:
        github.fail("POST", "dispatches", 429, "API rate limit exceeded", headers={"retry-after": "3000"})
        rig.run_until(at("2027-03-01 02:30"))
    details = [world.slots(f"acme/r{number}/w{number}.yml")[0].detail for number in range(3)]
    assert ["rate limit" in detail for detail in details] == [True] * 3
