"""Each step that `why` advises does what it says. These tests run the advice as it is printed."""

import re
import shlex

import pytest

from tests.support.world import JOB

INPUTS = "{day: {}, task: {}}"
DATED = "input.day=${scheduled_time}"
THE_SLOT = {"day": "2027-03-01T02:00:00+00:00"}


def follow_advice(world, job=JOB, at="2027-03-01T02:00Z"):
    """Run the command that `why` advises a day later, and return the inputs of the runs that it starts."""
    world.clock.set("2027-03-02 01:00")
    world.github.faults.clear()
    for run in world.runs:
        if run.conclusion is None:
            run.finish("failure")
    step = world.cronium.json("why", job, "--at", at)["next_step"]
    (command,) = re.findall("cronium (trigger .*)", step)

    world.dispatch()
    before = len(world.runs)
    world.cronium(*shlex.split(command), "--yes", status=0)
    for _ in range(3):
        world.dispatch()
        world.clock.advance(minutes=3)
        started = [run.finish().inputs for run in world.runs[before:]]
    return started


def ended(conclusion):
    def arrange(world):
        world.dispatch("02:00")
        world.runs[-1].finish(conclusion)
        world.watch()

    return arrange


def answered(status, message="Server Error"):
    def arrange(world):
        world.github.fail("POST", "/dispatches", status, message, times=9)
        for time in ("02:00", "02:03", "02:10"):
            world.dispatch(time)

    return arrange


def missed(world):
    world.dispatch("03:00")


def paused(world):
    world.cronium("pause", JOB, "--reason", "freeze", "--for", "3h", status=0)
    world.dispatch("02:00")


def overtime(world):
    world.github.add_run(world.repository(), status="in_progress")
    world.dispatch("02:00")


def disabled(world):
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    world.dispatch("02:00")
    world.repository().disabled.clear()


def never_listed(world):
    world.dispatch("02:00")
    world.runs.clear()
    world.watch("02:30")


def failed_backfill(world):
    missed(world)
    world.cronium("trigger", JOB, "--at", "02:00", "--yes", status=0)
    world.dispatch()
    world.runs[-1].finish("failure")
    world.watch()


KINDS = {
    "failed": ("", ended("failure")),
    "stale": ("artifact=report", ended("success")),
    "startup failure": ("", ended("startup_failure")),
    "missed": ("", missed),
    "paused": ("", paused),
    "overtime": ("skip-on-overtime", overtime),
    "disabled": ("", disabled),
    "forbidden": ("", answered(403, "Resource not accessible by integration")),
    "bad request": ("", answered(422, "No ref found for: main")),
    "unauthorized": ("", answered(401, "Bad credentials")),
    "no answer": ("", answered(500)),
    "never listed": ("", never_listed),
    "failed backfill": ("", failed_backfill),
}


@pytest.mark.parametrize("moved_to", ["'0 2 * * *'", "'0 9 * * FRI' timezone=Asia/Tokyo"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_advised_trigger_runs_that_very_slot(world, kind, moved_to):
    options, arrange = KINDS[kind]
    world.start(f"'0 2 * * *' {DATED} {options}", inputs=INPUTS)
    arrange(world)
    world.clock.set("04:00")
    world.github.faults.clear()
    world.start(f"{moved_to} {DATED} {options}", inputs=INPUTS)

    assert follow_advice(world) == [THE_SLOT]


def test_for_a_slot_that_no_dispatcher_has_recorded(world):
    world.start(f"'0 2 * * *' {DATED}", inputs=INPUTS)
    assert follow_advice(world) == [THE_SLOT]


def test_for_a_job_that_was_first_seen_after_its_time(world):
    world.clock.set("03:00")
    world.start(f"'0 2 * * *' {DATED}", inputs=INPUTS, job="acme/app/it's [1].yml")
    assert follow_advice(world, "acme/app/it's [1].yml") == [THE_SLOT]


def test_for_a_slot_that_once_per_skipped(world):
    world.start(f"'0 1 * * *' {DATED} once-per=day", inputs=INPUTS)
    world.dispatch("01:00")
    world.start(f"'0 2 * * *' {DATED} once-per=day", inputs=INPUTS)
    assert world.dispatch("02:00") == [("02:00", "skipped", "once-per")]
    world.start(f"'0 2 * * MON' {DATED} once-per=day", inputs=INPUTS)

    assert follow_advice(world) == [THE_SLOT]


def test_for_a_manual_run(world):
    world.start(f"'0 9 1 1 *' {DATED}", inputs=INPUTS)
    world.clock.set("02:00")
    world.cronium("trigger", JOB, "--yes", status=0)
    ended("failure")(world)

    assert follow_advice(world) == [THE_SLOT]


def test_for_a_session_that_ran_before_its_schedule_moved(world, cronium):
    world.start("'daily>: 01:00:00' input.day=${session_date} once-per=day", inputs=INPUTS)
    world.dispatch("01:00")
    world.start("'daily>: 02:00:00' input.day=${session_date} once-per=day", inputs=INPUTS)
    world.dispatch("02:00")

    assert cronium.json("why", JOB)["next_step"].startswith("Nothing: that session was sent")
    assert follow_advice(world) == [{"day": "2027-03-01"}]


@pytest.mark.parametrize("added", [{}, {"day": "x"}])
@pytest.mark.parametrize("failing", [0, 1])
def test_it_repeats_no_other_series_of_that_instant(world, failing, added):
    lines = ["'0 2 * * *' input.task=a", "'0 2 * * *' input.task=b"]
    world.start(*lines, inputs=INPUTS)
    world.dispatch("02:00")
    for run in world.runs:
        run.finish()
    failed = world.runs[failing].finish("failure")
    world.watch()
    world.start(*lines, *(f"input.{name}={value}" for name, value in added.items()), inputs=INPUTS)

    assert follow_advice(world) == [failed.inputs | added]


def test_it_uses_the_ref_that_was_corrected(world):
    world.repository().other_refs.add("release")
    world.start(f"'0 2 * * *' {DATED} ref=relaese", inputs=INPUTS)
    world.dispatch("02:00")
    world.start(f"'0 2 * * *' {DATED} ref=release", inputs=INPUTS)

    assert follow_advice(world) == [THE_SLOT]
    assert world.runs[0].ref == "release"


def test_no_command_is_advised_for_work_that_is_gone(world, cronium):
    world.start("'0 2 * * *' input.task=a", inputs=INPUTS)
    ended("failure")(world)
    world.start("'0 9 * * *' input.task=b", inputs=INPUTS)

    assert "no longer in the annotations" in cronium.json("why", JOB, "--at", "02:00")["next_step"]
    assert "no longer in its annotations" in cronium("trigger", JOB, "--at", "02:00", status=2).stderr


@pytest.mark.parametrize("kind", ["failed", "no answer"])
def test_the_command_in_an_alert_explains_its_slot(world, cronium, inbox, kind):
    job = "acme/app/my job.yml"
    world.start("'0 2 * * *'", job=job)
    _, arrange = KINDS[kind]
    world.watch = lambda: cronium("watch")
    arrange(world)
    world.clock.set("2027-03-05 12:00")

    (command,) = re.findall("cronium (why .*)", inbox.messages[0]["message"])

    assert cronium.json(*shlex.split(command), status=0)["at"] == "2027-03-01T02:00:00Z"


def test_the_nearer_time_that_is_advised_has_a_slot(world, cronium):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    world.clock.set("04:00")

    (option,) = re.findall("--at .*", cronium.json("why", JOB, "--at", "03:00")["next_step"])

    assert cronium.json("why", JOB, *option.split())["state"] == "sent"
