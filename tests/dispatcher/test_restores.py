"""The ledger is a restored backup, which doesn't know of the latest runs."""

from datetime import timedelta
from math import inf

import pytest

from tests.support.clock import at
from tests.support.repo import workflow
from tests.support.world import JOB, write_registry

TASKS = "{task: {}}"


def run_at(world, *times):
    """Sends what is due at each time, and lets every run succeed."""
    for time in times:
        world.dispatch(time)
        for run in world.runs:
            run.finish()


@pytest.mark.parametrize("option", ["", "idempotent"])
def test_a_slot_that_ran_is_not_written_off(world, inbox, either_database, option):
    world.start(f"'0 2 * * *' {option}")
    with world.forgotten():
        run_at(world, "02:00")
    assert world.dispatch("04:00", status=0) == [("02:00", "sent", None)]
    assert world.watch(status=0)["health"] == "ok"
    assert (world.dispatch("04:01"), inbox.messages, world.repository().issues) == ([], [], [])


def test_each_forgotten_slot_gets_its_own_run_and_the_others_are_missed(world):
    world.start("'*/5 * * * *'")
    with world.forgotten():
        run_at(world, "00:05", "00:10", "00:20")
    world.dispatch("00:31")
    assert [slot.run_id for slot in world.slots()] == [
        world.runs[0].id,
        world.runs[1].id,
        None,
        world.runs[2].id,
        None,
        world.runs[3].id,  # that of 00:30, which was still within its deadline
    ]


def test_the_watchdog_looks_if_the_dispatcher_keeps_running(world, github, inbox):
    world.start("'0 2 * * *'")
    with world.forgotten():
        run_at(world, "02:00")
    world.runs[0].finish("failure")
    world.clock.set("04:00")
    with world.rig() as rig:
        rig.run_until(world.clock())
    github.fail("GET", "/runs", 503, times=inf)
    assert world.watch(status=0)["health"] == "unknown"
    github.faults.clear()
    assert world.watch()["health"] == "failed"
    assert inbox.titles == [f"{JOB} failed"]


def test_a_watch_that_comes_before_the_dispatcher_raises_no_false_alarm(world, inbox):
    world.start("'0 2 * * *'")
    with world.forgotten():
        run_at(world, "02:00")
    assert (world.watch("04:00")["health"], inbox.titles) == ("unknown", [])


@pytest.mark.parametrize("is_moved_by_then", [False, True])
def test_once_per_does_not_double_when_the_schedule_moves(world, is_moved_by_then):
    world.start("'0 2 * * *' once-per=day")
    with world.forgotten():
        run_at(world, "02:00")
    world.clock.set("04:00")
    if not is_moved_by_then:
        world.dispatch()
    world.start("'0 5 * * *' once-per=day")
    assert world.dispatch("05:00") == [("05:00", "skipped", "once-per")]


@pytest.mark.parametrize(("has_run", "outcome"), [(True, "once-per"), (False, None)])
def test_once_per_looks_for_itself_if_no_watchdog_has(world, has_run, outcome):
    world.start("'0 2 * * *' once-per=day")
    with world.forgotten():
        if has_run:
            run_at(world, "02:00")
    world.clock.set("04:00")
    world.schedule("'0 5 * * *' once-per=day")
    with world.rig() as rig:
        rig.run_until(at("2027-03-01 05:01"))
    assert (world.slots()[-1].reason, len(world.runs)) == (outcome, 1)


def test_a_slot_that_once_per_would_have_skipped_is_not_missed(world):
    world.repository().write(workflow())
    entry = {"schedule": "0 2,5 * * *", "options": {"once-per": "day"}}  # which no annotation may say
    write_registry({"acme/app": {"workflows": {"nightly.yml": [entry]}}})
    world.dispatch()
    with world.forgotten():
        run_at(world, "02:00")
    assert world.dispatch("09:00") == [("02:00", "sent", None), ("05:00", "skipped", "once-per")]


def test_the_last_executed_session_counts_a_forgotten_run(world):
    world.start("'0 * * * *' input.since=${last_executed_session_time}", inputs="{since: {}}")
    with world.forgotten():
        run_at(world, "01:00")
    world.dispatch("02:00")
    assert world.runs[1].inputs == {"since": "2027-03-01T01:00:00+00:00"}


def test_a_slot_that_the_backup_holds_as_queued(world):
    world.start("'0 2 * * *' spread=1h")
    world.dispatch("02:00")
    with world.forgotten():
        run_at(world, world.slots()[0].send_at.isoformat())
    assert world.dispatch("06:00") == [("02:00", "sent", None)]


def test_a_trigger_is_not_swallowed_by_a_run_that_someone_starts_by_hand(world, github, cronium):
    world.start("'0 2 * * *'")
    cronium("trigger", JOB, "--yes", status=0)
    world.clock.set("00:02")
    github.add_run(world.repository())
    world.dispatch("00:03")
    assert len(github.dispatches) == 1


@pytest.mark.parametrize(("conclusion", "state"), [("success", "sent"), ("failure", "unknown")])
def test_two_series_of_one_instant_are_paired_only_if_the_order_cannot_matter(world, conclusion, state):
    world.start("'0 2 * * *' input.task=a", "'0 2 * * *' input.task=b", inputs=TASKS)
    with world.forgotten():
        run_at(world, "02:00")
    world.runs[0].finish(conclusion)
    assert [touched[1] for touched in world.dispatch("04:00")] == [state] * 2


def test_one_series_late_run_is_not_taken_for_anothers(world, github):
    world.start("'0 2 * * *' deadline=1h input.task=a", "'7 2 * * *' input.task=b", inputs=TASKS)
    world.clock.set("02:08")
    github.add_run(world.repository())
    assert [touched[1] for touched in world.dispatch("04:00")] == ["unknown"] * 2


@pytest.mark.parametrize("reply_seconds", [5, 20])
def test_slow_replies_that_hide_the_skew_double_nothing(world, github, reply_seconds):
    github.clock_skew = timedelta(seconds=-8)
    world.start("'0 2 * * *'")
    with world.forgotten():
        run_at(world, "02:00")
    world.clock.set("02:01")
    with world.rig() as rig:
        exchange = github.exchange

        def answer_slowly(*request):
            reply = exchange(*request)
            world.clock.advance(seconds=reply_seconds)
            return reply

        github.exchange = answer_slowly
        rig.begin_term()
        rig.run_until(at("2027-03-01 02:06"))
    assert len(world.runs) == 1


def test_two_series_within_one_deadline_each_find_their_run(world):
    world.start("'0 2 * * *' deadline=6h input.task=a", "'7 2 * * *' input.task=b", inputs=TASKS)
    with world.forgotten():
        run_at(world, "02:00", "02:07")
    world.dispatch("03:00")
    assert [slot.run_id for slot in world.slots()] == [run.id for run in world.runs]


def test_one_run_for_two_slots_of_an_instant_leaves_both_in_doubt(world, github):
    world.start("'0 2 * * *' input.task=a", "'0 2 * * *' input.task=b", inputs=TASKS)
    world.clock.set("02:00")
    github.add_run(world.repository())
    assert world.dispatch("04:00") == [("02:00", "unknown", "no-answer")] * 2
    assert world.alerts() == [f"{JOB} may not have started"] * 2


@pytest.mark.parametrize("back_at", ["02:01", "04:00"])
@pytest.mark.parametrize("host_is_ahead_by", [8, 600, -600])
def test_runs_are_matched_on_githubs_clock(world, github, host_is_ahead_by, back_at):
    github.clock_skew = timedelta(seconds=-host_is_ahead_by)
    world.start("'0 2 * * *'")
    with world.forgotten():
        run_at(world, "02:00")
    assert (world.dispatch(back_at), len(world.runs)) == ([("02:00", "sent", None)], 1)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_backfill_is_dropped_if_its_slot_turns_out_to_have_run(world, cronium, is_recorded):
    world.start("'0 2,3 * * *'")
    with world.forgotten():
        run_at(world, "02:00")
    world.clock.set("05:00")
    if is_recorded:
        with world.rig() as rig:  # which doesn't look for the runs
            rig.run_until(world.clock())
    cronium("trigger", JOB, "--from", "02:00", "--to", "03:00", "--yes", status=0)
    run_at(world, "05:01", "05:04")
    backfills = [(slot.due.hour, slot.state) for slot in world.slots() if slot.kind == "backfill"]
    assert (backfills, len(world.runs)) == ([(2, "skipped"), (3, "sent")], 2)


def test_a_backfill_with_again_is_sent_all_the_same(world, cronium):
    world.start("'0 2 * * *'")
    with world.forgotten():
        run_at(world, "02:00")
    world.clock.set("05:00")
    cronium("trigger", JOB, "--at", "02:00", "--again", "--yes", status=0)
    world.dispatch("05:01")
    assert len(world.runs) == 2


def test_a_backfill_is_dropped_even_if_the_inputs_were_edited_since(world, cronium):
    world.start("'0 2 * * *' input.task=old", inputs=TASKS)
    with world.forgotten():
        run_at(world, "02:00")
    world.clock.set("05:00")
    for task in ("old", "new"):
        world.schedule(f"'0 2 * * *' input.task={task}", inputs=TASKS)
        with world.rig() as rig:
            rig.run_until(world.clock())
    cronium("trigger", JOB, "--at", "02:00", "--yes", status=0)
    world.dispatch("05:01")
    assert len(world.runs) == 1


def test_a_slot_does_not_take_the_run_of_one_that_is_already_too_late(world):
    world.start("'0 2 * * *' input.task=backup", "'2 2 * * *' input.task=tidy", inputs=TASKS)
    with world.forgotten():
        world.dispatch("02:01:58")
    assert world.dispatch("02:06") == [("02:00", "unknown", "no-answer"), ("02:02", "unknown", "no-answer")]


def test_a_dry_run_would_not_send_what_it_finds(world):
    world.start("'0 2 * * *'")
    with world.forgotten():
        world.dispatch("02:00")

    assert world.dispatch("02:01", "--dry-run") == [("02:00", "sent", None)]
    assert "would be sent" not in world.log
