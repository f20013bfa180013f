"""if-changed: a slot is skipped only while its commit is that of a good run."""

from datetime import timedelta

import pytest

from tests.support.world import JOB

SENT = ("sent", None)
UNCHANGED = ("skipped", "unchanged")


def night(world, conclusion="success", at="03:00"):
    """Goes on to the next day's slot, lets any run end and be judged, and returns the slot's outcome."""
    world.clock.advance(days=1)
    (slot,) = world.dispatch(at)
    for run in world.runs:
        if run.conclusion is None:
            run.finish(conclusion)
    world.watch()
    return slot[1:]


@pytest.fixture
def start(world):
    """A function that schedules the job, and gives it a first good run."""

    def start(*annotations, **options):
        world.clock.set("12:00")
        world.start(*annotations, **options)
        assert night(world) == SENT

    return start


def test_it_runs_after_a_push_and_a_force_push_and_skips_otherwise(
    world, start, cronium, inbox, either_database
):
    start("'0 3 * * *' if-changed")
    assert [night(world), night(world)] == [UNCHANGED, UNCHANGED]
    assert cronium.json("why", JOB)["detail"] == (
        f"the commit is still {world.repository().head[:7]}, "
        "on which the run of Tue 2027-03-02 03:00 UTC succeeded"
    )
    world.repository().pushes += 1
    assert [night(world), night(world)] == [SENT, UNCHANGED]
    world.repository().pushes -= 1  # back to a commit that once had a good run
    assert [night(world), night(world)] == [SENT, UNCHANGED]
    assert (world.watch()["health"], inbox.titles) == ("ok", [])


def test_it_runs_until_a_failure_is_mended(world, start):
    start("'0 3 * * *' if-changed")
    world.repository().pushes += 1
    assert night(world, "failure") == SENT
    world.repository().pushes -= 1  # to the commit of the last good run
    assert [night(world, "failure"), night(world), night(world)] == [SENT, SENT, UNCHANGED]


def test_a_failed_trigger_is_not_hidden_either(world, start, cronium):
    start("'0 3 * * *' if-changed")
    world.clock.set("12:00")
    cronium("trigger", JOB, "--yes", status=0)
    assert world.dispatch() == [("12:00", *SENT)]  # though nothing has changed
    world.runs[-1].finish("failure")
    assert world.watch()["health"] == "failed"
    assert night(world) == SENT


@pytest.mark.parametrize(
    ("annotation", "gap"),
    [
        ("'0 3 * * *' if-changed=3d", 3),
        ("'0 3 * * *' if-changed=84h", 3),
        ("'0 3 * * *' if-changed=12h", 1),
        ("'0 3 * * *' if-changed=3d except=2027-03-05", 2),
    ],
)
def test_it_runs_at_least_as_often_as_its_duration_says(world, start, annotation, gap):
    start(annotation)
    assert [night(world) for _ in range(gap)] == [UNCHANGED] * (gap - 1) + [SENT]


def test_a_clock_change_does_not_shorten_the_quiet_period(world):
    world.clock.set("2027-10-28 12:00")
    world.start("'0 4 * * *' timezone=Europe/Berlin if-changed=3d")
    outcomes = [night(world, at=time) for time in ("02:00", "02:00", "03:00", "03:00")]
    assert outcomes == [SENT, UNCHANGED, UNCHANGED, SENT]


def test_the_baseline_is_the_commit_that_ran(world, start):
    start("'0 3 * * *' if-changed")
    world.repository().pushes += 1
    world.dispatch("2027-03-03 03:00")
    world.repository().pushes += 1  # between the question and the dispatch
    world.runs[-1].commit = world.repository().head
    world.runs[-1].finish()
    world.watch()
    assert night(world) == UNCHANGED


def test_each_ref_and_set_of_inputs_has_its_own_baseline(world):
    world.repository().other_refs.add("release/2")
    world.start("'0 3 * * *' if-changed", "'0 4 * * *' if-changed ref=release/2")
    for day, expected in ((1, [SENT, SENT]), (2, [UNCHANGED, SENT])):
        world.repository().pushes_by_ref["release/2"] += 1
        outcomes = [world.dispatch(f"2027-03-0{day} {time}")[0][1:] for time in ("03:00", "04:00")]
        assert outcomes == expected
        for run in world.runs:
            run.finish()
        world.watch()


@pytest.mark.parametrize("status", [403, 404, 500, None])
def test_it_runs_when_github_cannot_say(world, start, status):
    start("'0 3 * * *' if-changed")
    world.github.fail("GET", "/commits", status, times=5)
    assert night(world) == SENT
    assert "can't say" in world.log


def test_a_rate_limit_is_waited_out(world, start):
    start("'0 3 * * *' if-changed")
    world.github.fail("GET", "/commits", 429, headers={"retry-after": "60"})
    assert world.dispatch("2027-03-03 03:00") == [("03:00", "queued", None)]
    assert world.dispatch("03:02") == [("03:00", *UNCHANGED)]


def test_it_runs_while_no_watchdog_has_judged_the_last_run(world):
    world.start("'0 3 * * *' if-changed")
    world.dispatch("03:00")
    world.runs[0].finish()
    assert world.dispatch("2027-03-02 03:00") == [("03:00", *SENT)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_line_without_it_still_runs_and_never_twice(world, start, order):
    start(*["'0 3 * * *' if-changed", "'0 3 * * THU' idempotent"][::order])
    assert [night(world), night(world)] == [UNCHANGED, SENT]
    assert not world.slots()[-1].entry.options.idempotent


def test_it_costs_one_call_and_no_dispatch(world, start):
    start("'0 3 * * *' if-changed")
    with world.rig() as rig:
        for pushes, methods in ((0, ["GET"]), (1, ["GET", "POST"])):
            world.repository().pushes += pushes
            world.github.requests.clear()
            rig.run_until(world.clock() + timedelta(days=1, minutes=1))
            paid_for = [request for request in world.github.requests if "rate_limit" not in request.path]
            assert [request.method for request in paid_for] == methods


def test_downtime_loses_nothing_if_nothing_has_changed(world, start, inbox):
    start("'0 3 * * *' if-changed")
    world.dispatch("2027-03-04 12:00")
    assert [slot.reason for slot in world.slots()] == [None, "unchanged", "unchanged"]
    assert (world.watch()["health"], inbox.titles) == ("ok", [])


@pytest.mark.parametrize(
    ("option", "pushes", "reasons"),
    [("if-changed", 1, ["deadline"] * 3), ("if-changed=2d", 0, ["unchanged", "deadline", "deadline"])],
)
def test_downtime_loses_a_run_that_was_needed(world, start, option, pushes, reasons):
    start(f"'0 3 * * *' {option}")
    world.repository().pushes += pushes
    world.dispatch("2027-03-05 12:00")
    assert [slot.reason for slot in world.slots()[1:]] == reasons
    assert world.watch()["health"] == "did-not-run"


def test_an_alarm_from_downtime_is_ended_by_a_run(world, start, inbox):
    start("'0 3 * * *' if-changed")
    assert world.watch("2027-03-03 12:00")["health"] == "did-not-run"
    world.dispatch()
    assert night(world) == SENT
    assert inbox.titles[-1] == f"{JOB} has recovered"
