"""`trigger` over many jobs, and who asked."""

import pytest

from tests.support.world import JOB

HOURLY = "acme/web/hourly.yml"


def queued(cronium, *arguments):
    result = cronium.json("trigger", *arguments, "--yes", status=0)
    return [(slot["job"], slot["due"][11:16]) for slot in result["slots"]]


@pytest.fixture
def outage(world):
    """Two jobs whose dispatcher was down from 01:00 until 03:30."""
    world.schedule("'0 * * * *'", job=HOURLY)
    world.start("'0 2 * * *'")
    world.dispatch("01:00")
    world.clock.set("03:30")


@pytest.mark.parametrize("is_back", [True, False])
def test_what_was_missed_is_made_up_for_once(world, cronium, either_database, outage, is_back):
    if is_back:
        world.dispatch()

    assert queued(cronium, "acme", "--missed") == [(JOB, "02:00"), (HOURLY, "02:00"), (HOURLY, "03:00")]
    assert queued(cronium, "acme", "--missed") == []
    world.send_backfills()
    assert queued(cronium, "acme", "--missed") == []
    assert (len(world.runs), len(world.repository("acme/web").runs)) == (1, 3)


def test_latest_takes_each_schedules_newest_also_when_asked_twice(world, cronium, outage):
    world.dispatch()

    assert queued(cronium, "*", "--missed", "--latest") == [(JOB, "02:00"), (HOURLY, "03:00")]
    world.send_backfills()
    assert queued(cronium, "*", "--missed", "--latest") == []
    assert queued(cronium, HOURLY, "--latest", "--again") == [(HOURLY, "03:00")]


def test_missed_takes_refused_slots_but_no_skipped_ones(world, cronium):
    world.start("'0 * * * *'")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    world.dispatch("01:00")
    cronium("pause", JOB, "--reason", "freeze", "--for", "90m", status=0)
    world.dispatch("02:00")
    world.clock.set("02:45")

    assert queued(cronium, JOB, "--missed") == [(JOB, "01:00")]


def test_to_defaults_to_now_and_patterns_may_overlap(cronium, outage):
    assert queued(cronium, "acme/web", HOURLY, JOB, "--from", "02:30") == [(HOURLY, "03:00")]


def test_a_missed_slot_keeps_its_time_when_its_schedule_has_moved(world, cronium, outage):
    world.dispatch()
    world.start("'0 9 * * *'")

    assert queued(cronium, JOB, "--missed") == [(JOB, "02:00")]


def test_a_missed_slot_is_left_out_once_the_moved_schedule_has_run_its_session(world, cronium):
    world.start("'daily>: 02:00:00'")
    world.dispatch("03:00")
    world.start("'daily>: 04:00:00'")
    world.dispatch("04:00")

    assert queued(cronium, JOB, "--missed") == []


def test_work_that_was_removed_since_is_not_started(world, cronium):
    world.start("'0 2 * * *' input.task=old", "'0 2 * * *' input.task=kept", inputs="{task: {}}")
    world.dispatch("03:00")
    world.start("'0 2 * * *' input.task=kept", inputs="{task: {}}")

    result = cronium("trigger", JOB, "--missed", "--yes", status=0)

    assert "To start: 1 run" in result.stdout
    assert "task=kept" in result.stdout
    assert "Left out: 1 whose ref or inputs are no longer scheduled" in result.stdout


def test_an_unrelated_new_line_does_not_stand_in_for_a_removed_one(world, cronium):
    world.start("'0 2 * * *' input.task=report", inputs="{task: {}}")
    world.dispatch("03:00")
    world.start("'*/5 * * * *' input.task=purge", inputs="{task: {}}")

    assert queued(cronium, "acme", "--missed") == []


def test_each_series_is_made_up_for_after_their_shared_ref_was_corrected(world, cronium):
    lines = ["'0 2 * * *' input.task=a", "'0 2 * * *' input.task=b"]
    world.start(*lines, "ref=mian", inputs="{task: {}}")
    world.dispatch("02:00")
    world.start(*lines, "ref=main", inputs="{task: {}}")

    slots = cronium.json("trigger", JOB, "--missed", "--yes")["slots"]

    assert [(slot["ref"], slot["inputs"]["task"]) for slot in slots] == [("main", "a"), ("main", "b")]


@pytest.mark.parametrize("flags", [["--latest"], ["--from", "01:00"]])
def test_a_range_repeats_no_manual_run_and_starts_no_removed_line(world, cronium, flags):
    world.start("'0 2 * * *'", "'0 14 * * FRI'")
    world.schedule("'0 14 * * FRI'")
    assert world.dispatch("02:00") == [("02:00", "skipped", "removed")]
    world.clock.set("10:00")
    queued(cronium, JOB)
    world.send_backfills()

    assert "has no slot" in cronium("trigger", "acme", *flags, "--yes", status=2).stderr
    assert queued(cronium, JOB, "--at", "10:00") == []


def test_before_the_dispatcher_is_back_a_superseded_slot_counts_as_missed(world, cronium):
    world.start("'0 * * * *' deadline=6h")
    world.clock.set("03:30")

    assert queued(cronium, JOB, "--missed") == [(JOB, "01:00"), (JOB, "02:00")]


def test_two_zones_can_give_one_series_two_slots(world, cronium):
    day = "input.day=${session_date}"
    world.start(f"'0 20 * * *' {day}", f"'0 5 * * *' timezone=Asia/Tokyo {day}", inputs="{day: {}}")
    world.dispatch("21:00")

    assert queued(cronium, JOB, "--at", "20:00") == [(JOB, "20:00")] * 2


def test_it_warns_that_the_owners_may_have_made_up_for_a_run(world, cronium):
    world.start("'0 2 * * *'")
    world.dispatch("03:00")
    world.watch()

    (warning,) = cronium.json("trigger", "acme", "--missed", "--dry-run")["warnings"]

    assert "issue #1" in warning
    assert "say here if you start one" in world.repository().issues[0]["body"]


def test_an_edited_slot_is_made_up_for_again_after_a_pause_has_cancelled_that(world, cronium):
    world.start("'0 2 * * *'", inputs="{task: {}}")
    world.dispatch("03:00")
    world.start("'0 2 * * *' input.task=new", inputs="{task: {}}")
    assert queued(cronium, JOB, "--missed") == [(JOB, "02:00")]

    paused = cronium("pause", JOB, "--reason", "wait", "--for", "1m", status=0)
    world.dispatch("03:05")

    assert "cancels 1 queued run" in paused.stdout
    assert queued(cronium, JOB, "--missed") == [(JOB, "02:00")]


def test_paused_jobs_are_left_out_of_many_and_refused_alone(world, cronium, outage):
    world.start("'0 2 * * *' paused")

    assert "Left out: 1 paused" in cronium("trigger", "acme", "--dry-run", status=0).stdout
    assert queued(cronium, "acme") == [(HOURLY, "03:30")]
    assert "its annotation says 'paused'" in cronium("trigger", JOB, "--yes", status=1).stderr


def test_asking_twice_for_a_run_now_queues_one(world, cronium):
    world.start("'0 2 * * *'")
    world.clock.set("01:00")
    assert queued(cronium, JOB) == [(JOB, "01:00")]
    world.clock.advance(seconds=5)
    assert queued(cronium, JOB) == []

    world.dispatch("01:01")

    assert queued(cronium, JOB) == [(JOB, "01:01")]


def test_why_says_who_triggered_and_who_resumed(world, cronium, either_database):
    world.schedule("'0 2 * * *'", job=HOURLY)
    world.start("'0 2 * * *'")
    cronium("pause", "acme", "--reason", "first line\nsecond line", status=0)
    world.dispatch("02:00")
    world.clock.set("02:30")
    cronium("resume", JOB, "--by", "on-call", "--reason", "the freeze is over", status=0)
    cronium("resume", "acme", "--by", "release", status=0)
    cronium("trigger", JOB, "--at", "02:00", "--by", "billing", "--reason", "month\nend", "--yes", status=0)
    world.dispatch("02:31")

    answer = cronium("why", JOB).stdout

    assert "first line second line" in answer
    assert "resumed on Mon 2027-03-01 02:30 UTC by on-call: the freeze is over" in answer
    assert "sent: at Mon 2027-03-01 02:31 UTC; asked for by billing: month end" in answer
    assert "resumed on Mon 2027-03-01 02:30 UTC by release" in cronium("why", HOURLY).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--at", ""], "is not a time"),
        (["--to", "02:00"], "--to needs --from"),
        (["--line", "9"], "has no schedule on line 9"),
        (["--at", "02:00"], "the next Tue 2028-02-29 02:00"),
    ],
)
def test_a_request_that_makes_no_sense_queues_nothing(world, cronium, arguments, cause):
    world.start("'0 2 29 2 *'")
    assert cause in cronium("trigger", JOB, "--yes", *arguments, status=2).stderr
