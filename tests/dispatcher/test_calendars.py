"""start, end, every and except, from the dispatcher to the reports."""

import json
import re
from datetime import timedelta

import pytest

from tests.support.world import JOB, REGISTRY, write_registry

SINCE = "{since: {}}"


def days_sent(world):
    return [str(slot.due.date()) for slot in world.slots() if slot.state == "sent"]


def run_for_days(world, days):
    with world.rig() as rig:
        for _ in range(days):
            rig.run_until(world.clock() + timedelta(days=1))
            for run in world.runs:
                run.finish()
            rig.watch()


@pytest.mark.parametrize(
    ("annotation", "days"),
    [
        ("'0 9 * * TUE#2,FRI#L'", ["2027-03-09", "2027-03-26"]),
        ("'0 9 * * MON' every=2w start=2027-03-08", ["2027-03-08", "2027-03-22"]),
        ("'0 9 * * *' start=2027-03-05 end=2027-03-05", ["2027-03-05"]),
        ("'0 9 * * *' end=2027-03-02", ["2027-03-01", "2027-03-02"]),
    ],
)
def test_other_days_are_not_due_and_raise_no_alarm(world, annotation, days):
    world.schedule(annotation)
    run_for_days(world, 28)
    assert days_sent(world) == days
    assert (len(world.slots()), len(world.runs), world.alerts()) == (len(days), len(days), [])


def test_a_day_off_is_on_record_and_the_next_run_covers_it(world, cronium):
    annotation = "'0 8 * * *' timezone=Asia/Tokyo except=JP input.since=${last_executed_session_time}"
    world.clock.set("2027-04-27 12:00")
    world.schedule(annotation, inputs=SINCE)
    run_for_days(world, 3)

    assert [slot.reason for slot in world.slots()] == [None, "excepted", None]
    assert world.runs[-1].inputs == {"since": "2027-04-28T08:00:00+09:00"}
    answer = cronium.json("why", JOB, "--at", "2027-04-29")
    assert answer["detail"] == "2027-04-29 is a public holiday in JP: Showa Day"
    assert world.alerts() == []


def test_a_day_off_without_a_dispatcher_is_no_lost_run(world, cronium, inbox):
    world.start("'0 2 * * *' except=2027-03-01")
    assert world.watch("12:00")["health"] == "waiting"
    assert cronium.json("why", JOB)["reason"] == "excepted"
    assert cronium.json("trigger", JOB, "--missed", "--yes")["queued"] == 0
    assert world.dispatch() == [("02:00", "skipped", "excepted")]
    assert inbox.titles == []


def test_a_day_off_hides_no_run_that_was_lost_before_it(world):
    world.start("'0 2 * * *' except=2027-03-02")
    assert world.watch("2027-03-02 12:00")["health"] == "did-not-run"


def test_taking_a_day_off_away_is_not_retroactive(world):
    world.start("'0 2 * * *' except=2027-03-01 deadline=6h")
    world.clock.set("03:00")
    world.schedule("'0 2 * * *' deadline=6h")
    assert world.dispatch() == [("02:00", "skipped", "excepted")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_line_without_the_day_off_still_runs(world, order):
    world.start(*["'0 2 * * *' except=2027-03-01", "'0 2 1 * *'"][::order])
    assert world.dispatch("02:00") == [("02:00", "sent", None)]


def test_a_late_run_does_not_give_way_to_a_day_off(world):
    world.start("'0 23 * * *' except=2027-03-02 deadline=30h")
    assert ("23:00", "sent", None) in world.dispatch("2027-03-02 23:30")


def test_a_repair_waits_for_a_working_day(world):
    world.start("'0 23 * * *' except=2027-03-02 idempotent")
    world.dispatch("23:00")
    world.dispatch("2027-03-02 23:00")
    world.runs[0].finish("failure")
    assert not world.watch("23:10")["repair_queued"]
    assert world.watch("2027-03-03 00:10")["repair_queued"]


def test_a_moved_start_is_a_new_schedule_and_repeats_nothing(world):
    world.start("'0 2 * * *' every=2d start=2027-03-02 deadline=6h")
    world.clock.set("03:00")
    world.schedule("'0 2 * * *' every=2d start=2027-03-01 deadline=6h")
    assert world.dispatch() == []
    assert world.dispatch("2027-03-02 02:00") == []
    assert world.dispatch("2027-03-03 02:00") == [("02:00", "sent", None)]


def test_a_backfill_follows_the_calendar_and_leaves_out_days_off_unless_one_is_named(world, cronium):
    world.start("'0 2 * * *' every=2d start=2027-02-20 except=2027-02-22")
    backfill = cronium(
        "trigger", JOB, "--from", "2027-02-01", "--to", "2027-02-25", "--dry-run", "--format=json"
    )
    assert [slot["due"][:10] for slot in backfill.json["slots"]] == ["2027-02-20", "2027-02-24"]
    assert "Left out: 1 on days off" in backfill.stderr

    cronium("trigger", JOB, "--at", "2027-02-22", "--yes", status=0)
    assert world.dispatch() == [("02:00", "sent", None)]


def test_a_slot_of_a_former_calendar_can_be_run_again(world, cronium):
    world.start("'0 2 * * *' every=2d start=2027-03-01 input.since=${last_session_time}", inputs=SINCE)
    world.dispatch("12:00")
    world.start("'0 5 * * *' start=2027-06-01 input.since=${last_session_time}", inputs=SINCE)
    (slot,) = cronium.json("trigger", JOB, "--missed", "--yes")["slots"]
    assert slot["inputs"] == {"since": "2027-02-27T02:00:00+00:00"}


def test_forecast_and_status_leave_out_days_off(world, cronium):
    world.start("'0 * * * *' except=2027-03-01")
    assert cronium.json("forecast")["dispatches"] == 1
    assert cronium.json("status")["jobs"][0]["next_send"] == "2027-03-02T00:00:00Z"
    assert cronium.json("dispatch", "--once", "--dry-run")["next"][0]["due"] == "2027-03-02T00:00:00Z"


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ("end=2027-01-31", "the last due time of all was Sun 2027-01-31"),
        ("start=2027-06-01", "the first due time of all is Tue 2027-06-01"),
        ("start=2027-01-05 end=2027-01-05", "the last due time of all was Tue 2027-01-05"),
    ],
)
def test_every_command_copes_with_a_schedule_that_has_no_run_on_one_side(
    world, cronium, inbox, options, hint
):
    annotation = f"'0 2 * * *' timezone=Europe/Berlin {options} skip-on-overtime"
    world.start(annotation + " input.since=${last_session_time}..${next_session_time}", inputs=SINCE)
    commands = [
        ["status"],
        ["watch"],
        ["forecast"],
        ["why", JOB],
        ["why", JOB, "--at", "2027-03-01"],
        ["why", JOB, "--at", "2027-03-01T02:00Z"],
        ["trigger", JOB, "--latest", "--dry-run"],
        ["trigger", JOB, "--yes"],
        ["dispatch", "--once", "--dry-run"],
        ["pause", JOB, "--reason", "test", "--dry-run"],
    ]
    for command in commands:
        for output in ("text", "json"):
            result = cronium(*command, "--format", output)
            assert not re.search("(9000|1970|0001|9999)-", result.stdout + result.stderr), command
    assert hint in cronium.json("why", JOB, "--at", "02:00")["detail"]
    assert inbox.titles == []


def test_an_unknown_region_in_the_registry_keeps_the_last_good_entry(world):
    world.start("'0 2 * * *' except=JP")
    records = json.loads(REGISTRY.read_text().replace('"JP"', '"XX"'))["repositories"]
    write_registry(records)
    assert world.dispatch("02:00") == [("02:00", "sent", None)]
    assert "'XX' is not a country" in world.log


def test_a_ledger_opens_with_a_region_that_is_no_longer_known(world, cronium):
    world.start("'0 2 * * *' except=JP")
    world.dispatch("02:00")
    with world.ledger() as ledger, ledger.write() as tx:
        for table, column in (("cronium_slots", "entry"), ("cronium_repositories", "listings")):
            tx.connection.exec_driver_sql(f"UPDATE {table} SET {column} = replace({column}, 'JP', 'JP-GONE')")
    assert cronium.json("status")["jobs"][0]["next_send"] == "2027-03-02T02:00:00Z"
