"""`trigger` and `why` agree on whose work a slot is, also where lines share an instant or were edited."""

import pytest

from tests.support.world import JOB

INPUTS = "{task: {}, day: {}}"


def queued(cronium, *arguments):
    result = cronium.json("trigger", JOB, *arguments, "--yes", status=0)
    return [(slot["due"][11:16], slot["inputs"]) for slot in result["slots"]]


def line_of(cronium, index):
    return str(cronium.json("status")["jobs"][0]["schedules"][index]["line"])


@pytest.mark.parametrize("flags", [["--latest"], ["--from", "01:00"], ["--at", "2027-03-01"], ["--missed"]])
def test_why_advises_no_second_run_once_a_backfill_has_made_up_for_a_slot(world, cronium, flags):
    kept = "'0 2 * * *' input.task=b"
    world.start("'0 2 * * *' input.task=a", kept, inputs=INPUTS)
    world.dispatch("03:00")
    world.start(kept, inputs=INPUTS)

    assert queued(cronium, *flags) == [("02:00", {"task": "b"})]
    world.send_backfills()
    world.watch()

    assert "cronium trigger" not in cronium.json("why", JOB)["next_step"]


def test_a_new_lines_backfill_does_not_make_up_for_an_old_lines_slot(world, cronium):
    old = "'0 2 * * *' input.task=old"
    world.start(old, inputs=INPUTS)
    world.dispatch("03:00")
    world.start("'0 2 * * *' input.task=new", old, inputs=INPUTS)

    assert queued(cronium, "--latest", "--line", line_of(cronium, 0)) == [("02:00", {"task": "new"})]
    world.send_backfills()
    world.watch()

    assert cronium.json("why", JOB)["next_step"].endswith(f"--line {line_of(cronium, 1)}")
    assert queued(cronium, "--missed") == [("02:00", {"task": "old"})]


def test_a_line_that_moved_into_a_removed_ones_time_does_not_run_twice(world, cronium):
    world.start("'0 2 * * *' input.task=report", "'0 4 * * *' input.task=purge", inputs=INPUTS)
    world.dispatch("04:00")
    world.send_backfills()
    world.start("'0 2 * * *' input.task=purge", inputs=INPUTS)

    assert queued(cronium, "--missed") == []
    assert "cronium trigger" not in cronium.json("why", JOB, "--at", "02:00")["next_step"]


def test_a_corrected_line_may_join_the_series_of_another(world, cronium):
    other = "'0 1 * * *' ref=main"
    world.start(other, "'0 2 * * *' ref=mian")
    world.dispatch("01:00")
    world.dispatch("02:00")
    world.start(other, "'0 2 * * *' ref=main")

    assert queued(cronium, "--missed") == [("02:00", {})]


def test_a_removed_lines_run_does_not_stand_for_another_lines_session(world, cronium):
    kept = "'daily>: 02:00:00' input.task=backup"
    world.start("'daily>: 01:00:00' input.task=report", kept, inputs=INPUTS)
    world.dispatch("01:00")
    world.dispatch("03:00")
    world.start(kept, inputs=INPUTS)

    assert not cronium.json("why", JOB)["next_step"].startswith("Nothing")
    assert queued(cronium, "--missed") == [("02:00", {"task": "backup"})]


def test_a_removed_lines_run_does_not_stand_for_another_slot_of_its_instant(world, cronium):
    kept = "'0 2 * * *' input.task=b"
    world.start("'0 2 * * *' input.task=a deadline=3h", kept, inputs=INPUTS)
    assert sorted(state for _, state, _ in world.dispatch("03:00")) == ["missed", "sent"]
    world.start(kept, inputs=INPUTS)

    assert queued(cronium, "--missed") == [("02:00", {"task": "b"})]


def test_a_backfill_with_inputs_that_were_undone_since_has_still_made_up_for_its_slot(world, cronium):
    original = "'0 2 * * *' input.task=a"
    world.start(original, inputs=INPUTS)
    world.dispatch("03:00")
    world.start("'0 2 * * *' input.task=b", inputs=INPUTS)
    assert queued(cronium, "--latest") == [("02:00", {"task": "b"})]
    world.send_backfills()
    world.start(original, inputs=INPUTS)

    assert queued(cronium, "--missed") == []


def test_two_slots_of_one_series_are_made_up_for_one_by_one(world, cronium):
    day = "input.day=${session_date}"
    world.start(f"'0 20 * * *' {day}", f"'0 5 * * *' timezone=Asia/Tokyo {day}", inputs=INPUTS)
    world.dispatch("21:00")
    assert queued(cronium, "--missed", "--line", line_of(cronium, 0)) == [("20:00", {"day": "2027-03-01"})]
    world.send_backfills()

    assert queued(cronium, "--missed") == [("20:00", {"day": "2027-03-02"})]
    assert queued(cronium, "--missed") == []


def test_a_range_of_one_day_starts_no_removed_line(world, cronium):
    world.start("'0 2 * * *'", "'0 14 * * FRI'")
    world.schedule("'0 14 * * FRI'")
    assert world.dispatch("02:00") == [("02:00", "skipped", "removed")]
    world.clock.set("10:00")

    failed = cronium("trigger", JOB, "--from", "2027-03-01", "--to", "2027-03-01", "--yes", status=2)

    assert "has no slot" in failed.stderr


@pytest.mark.parametrize("flags", [[], ["--again"]])
def test_a_merged_slot_that_the_dispatcher_will_send_is_not_queued(world, cronium, flags):
    world.start("'0,10 2 * * *' deadline=6h", "'0 2 * * *' deadline=6h")
    world.clock.set("02:30")

    assert queued(cronium, "--at", "02:00", *flags) == []
    assert ("02:00", "sent", None) in world.dispatch()


def test_why_and_missed_agree_after_a_second_correction(world, cronium):
    world.start("'0 2 * * *' ref=mian")
    world.dispatch("02:00")
    world.start("'0 2 * * *' ref=mainn")
    assert len(queued(cronium, "--missed")) == 1
    world.send_backfills()
    world.start("'0 2 * * *' ref=main")

    assert "cronium trigger" in cronium.json("why", JOB)["next_step"]
    result = cronium.json("trigger", JOB, "--missed", "--yes")
    assert (result["queued"], result["left_out"]) == (1, 0)


@pytest.mark.parametrize("flags", [["--missed"], ["--at", "02:00"], ["--latest"]])
def test_line_selects_a_schedule_that_shares_its_slot(world, cronium, flags):
    world.start("'0 * * * *'", "'0 2 * * *'")
    world.dispatch("02:50")

    assert queued(cronium, *flags, "--line", line_of(cronium, 1)) == [("02:00", {})]


@pytest.mark.parametrize("other_task", ["a", "edited"])
@pytest.mark.parametrize("flags", [["--missed"], ["--at", "02:00"]])
def test_a_line_that_moved_away_from_a_shared_time_runs_once(world, cronium, other_task, flags):
    other = "'daily>: 02:00:00' deadline=3h input.task="
    world.start(other + "a", "'daily>: 02:00:00' input.task=b", inputs=INPUTS)
    world.dispatch("03:00")
    world.start(other + other_task, "'daily>: 04:00:00' input.task=b", inputs=INPUTS)
    world.dispatch("04:00")

    assert [run.inputs["task"] for run in world.runs] == ["a", "b"]
    assert queued(cronium, *flags) == []


@pytest.mark.parametrize("flags", [["--latest"], ["--from", "01:00"], ["--at", "2027-03-01"]])
def test_two_lines_that_share_their_earlier_tries_both_run_again(world, cronium, flags):
    original = "'0 2 * * *' input.task=a"
    edited = "'0 2 * * *' input.task=b"
    world.start(original, inputs=INPUTS)
    world.dispatch("03:00")
    world.start(edited, inputs=INPUTS)
    queued(cronium, "--missed")
    world.send_backfills()
    world.start(original, edited, inputs=INPUTS)

    assert len(queued(cronium, *flags, "--again")) == 2
    world.send_backfills()

    assert sorted(run.inputs["task"] for run in world.runs) == ["a", "b", "b"]


def test_a_line_that_moved_to_another_lines_time_runs_once(world, cronium):
    other = "'daily>: 04:00:00' input.task=a"
    world.start(other, "'daily>: 02:00:00' input.task=b", inputs=INPUTS)
    world.dispatch("03:00")
    world.start(other, "'daily>: 04:00:00' input.task=b", inputs=INPUTS)
    world.dispatch("04:00")

    assert queued(cronium, "--missed") == []
    assert queued(cronium, "--missed", "--again") == [("02:00", {"task": "b"})]
