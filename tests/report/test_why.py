import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cronium_lint.server.ledger import timestamps
from tests.support.world import JOB


@pytest.fixture
def why(cronium):
    def ask(at=None, job=JOB):
        return cronium.json("why", job, *(["--at", at] if at else []), status=0)

    return ask


def outcome(answer):
    return answer["state"], answer["reason"]


def test_it_follows_a_slot_from_the_source_line_to_the_run(either_database, world, cronium, why):
    world.start("'0 11 * * *' timezone=Asia/Tokyo")
    world.dispatch("02:00:03")
    world.runs[0].finish("failure")
    world.watch("02:30")

    answer = why()
    text = cronium("why", JOB, status=0).stdout

    assert (*outcome(answer), answer["at"], answer["recorded"]) == (
        "sent",
        None,
        "2027-03-01T02:00:00Z",
        True,
    )
    assert answer["run_url"].endswith(str(world.runs[0].id))
    assert f".github/workflows/nightly.yml:{answer['schedules'][0]['line']}" in text
    assert "Mon 2027-03-01 11:00 Asia/Tokyo  (Mon 2027-03-01 02:00 UTC)" in text
    assert "3s after it was due" in text
    assert f"failure  on main  {answer['run_url']}" in text
    assert f"cronium trigger {JOB} --at 2027-03-01T02:00:00Z" in text


def test_a_time_without_an_offset_is_in_the_schedules_zone(world, why):
    world.start("'0 11 * * *' timezone=Asia/Tokyo")
    world.dispatch("02:00")

    assert [why(at)["state"] for at in ("11:00", "2027-03-01 11:00", "2027-03-01T02:00Z")] == ["sent"] * 3
    assert outcome(why("2027-03-01 11:00:01")) == ("none", "not-scheduled")


def test_of_several_zones_the_one_with_a_slot_counts(world, why):
    world.start("'0 1 * * *'", "'0 11 * * *' timezone=Asia/Tokyo")
    world.dispatch("02:00")

    assert outcome(why("2027-03-01 11:00")) == ("sent", None)
    assert outcome(why("2027-03-01 01:00")) == ("missed", "deadline")


def test_an_overtime_skip_names_the_run_that_was_in_the_way(world, why):
    world.clock.set("14:55")
    world.start("'*/10 * * * *' skip-on-overtime")
    world.dispatch("15:00")
    world.dispatch("15:10")

    assert outcome(why()) == ("skipped", "overtime")
    assert str(world.runs[0].id) in why("15:10")["detail"]


def test_the_scheduled_slot_answers_and_its_last_try_gives_the_next_step(world, cronium, why):
    world.start("'0 2 * * *'")
    world.dispatch("03:00")
    assert "cronium trigger" in why()["next_step"]

    cronium("trigger", JOB, "--at", "2027-03-01T02:00:00Z", "--yes", status=0)
    world.dispatch("03:01")
    answer = why("02:00")

    assert outcome(answer) == ("missed", "deadline")
    assert [slot["state"] for slot in answer["slots"]] == ["missed", "sent"]
    assert "cronium trigger" not in answer["next_step"]


@pytest.mark.parametrize(
    ("now", "at", "expected"),
    [
        ("01:00", "2027-02-28 02:00", ("none", "not-yet-registered")),
        ("01:00", "2027-03-01 02:00", ("none", "not-yet-recorded")),
        ("02:05", "2027-03-01 02:00", ("none", "not-yet-recorded")),
        ("02:05:01", "2027-03-01 02:00", ("missed", "deadline")),
        ("03:00", "2027-03-01 02:30", ("none", "not-scheduled")),
    ],
)
def test_an_instant_with_no_record(world, why, now, at, expected):
    world.start("'0 2 * * *'")
    world.clock.set(now)

    answer = why(at)

    assert (outcome(answer), answer["recorded"], answer["slots"]) == (expected, False, [])


def test_what_it_predicts_while_the_dispatcher_is_down_is_what_gets_recorded(world, cronium, why):
    world.start("'0 * * * *'")
    cronium("pause", JOB, "--reason", "release", "--for", "90m", status=0)
    world.clock.set("02:30")
    predicted = [outcome(why(at)) for at in ("01:00", "02:00")]

    world.dispatch()

    assert predicted == [("skipped", "paused"), ("missed", "deadline")]
    assert [outcome(why(at)) for at in ("01:00", "02:00")] == predicted


def test_a_moved_schedule_says_when_it_was_first_seen_and_what_ran_before(world, why):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    world.schedule("'0 3 * * *'")
    world.dispatch("03:01")

    answer = why("03:00")

    assert outcome(answer) == ("none", "not-yet-registered")
    assert "03:01" in answer["detail"]
    assert "02:00 UTC: sent" in answer["notes"][0]
    assert why("02:00")["schedules"][0]["schedule"] == "0 2 * * *"


def test_a_pruned_slot_is_not_taken_for_a_missed_one(world, why):
    world.start("'0 2 * * *'")
    for day in (1, 2, 3, 4):
        world.dispatch(f"2027-03-0{day} 02:00", "--retention", "1d")

    assert outcome(why("2027-03-01 02:00")) == ("none", "pruned")


def test_a_job_that_left_the_registry_keeps_its_history(world, why):
    world.schedule("'0 5 * * *'", job="acme/other/daily.yml")
    world.start("'0 11 * * *' timezone=Asia/Tokyo")
    world.dispatch("02:00")
    world.schedule()
    world.dispatch("03:00")

    assert outcome(why()) == outcome(why("11:00")) == ("sent", None)
    assert outcome(why("2027-03-02 11:00")) == ("none", "not-registered")


def test_an_unknown_job_exits_1_and_suggests_a_name(world, cronium):
    world.start("'0 2 * * *'")

    done = cronium("why", "acme/app/nightyl.yml", "--format", "json", status=1)

    assert outcome(done.json) == ("none", "not-registered")
    assert f"did you mean '{JOB}'" in done.stderr
    assert "annotated and synced" in done.stderr


def test_bad_input_exits_2(world, cronium):
    assert "no ledger" in cronium("why", JOB, status=2).stderr
    world.start("'0 2 * * *'")
    assert "is not a time" in cronium("why", JOB, "--at", "last night", status=2).stderr


def test_a_silent_dispatcher_is_mentioned(world, why):
    world.start("'0 2 * * *'")
    with world.ledger() as ledger, ledger.write() as tx:
        tx.timestamps.set({timestamps.DISPATCHER_HEARTBEAT: world.clock()})
    world.clock.set("01:00")

    answer = why("2027-03-01 02:00")

    assert "silent" in answer["notes"][-1]
    assert answer["next_step"].startswith("Start the dispatcher")


NEW_YORK = "timezone=America/New_York"


@pytest.mark.parametrize(
    ("annotation", "at", "note"),
    [
        ("'0 2 * * *'", "2027-03-02T02:00+09:00", "02:00 means UTC here; that is 11:00 UTC+09:00"),
        ("'0 2 * * *' timezone=Asia/Tokyo", "2027-03-02T02:00Z", "means Asia/Tokyo here; that is 17:00 UTC"),
        ("'0 2 * * *' timezone=Asia/Tokyo", "2027-03-02 17:00", "ask with --at 2027-03-02T17:00:00Z"),
        (f"'0 9 * * *' {NEW_YORK}", "2027-03-15T14:00Z", "used to be 14:00 UTC, and is 13:00"),
        (f"'30 2 * * *' {NEW_YORK}", "2027-03-14 02:30", "there is no 02:30; its run is due at 03:00"),
        (f"'30 * * * *' {NEW_YORK}", "2027-03-14 02:30", "there is no 02:30; it has no run"),
        (f"'30 1 * * *' {NEW_YORK}", "2027-11-07T01:30-05:00", "runs only at the first"),
        (f"'30 * * * *' {NEW_YORK}", "2027-11-07 01:30", "2027-11-07T06:30:00Z); this schedule runs at both"),
    ],
)
def test_it_explains_zones_and_clock_changes(world, why, annotation, at, note):
    world.start(annotation)

    assert note in " ".join(why(at)["notes"])


def test_it_offers_no_mix_up_where_there_is_none(world, why):
    world.start(f"'30 2 * * *' {NEW_YORK}")

    assert why("2027-03-14T20:00Z")["notes"] == []


def follow(cronium, answer):
    """Runs the advised command, and gives how many runs it queued."""
    command = answer["next_step"].rpartition(": cronium ")[2]
    return cronium.json(*shlex.split(command), "--yes", status=0)["queued"]


@pytest.mark.parametrize("conclusion", ["failure", "skipped"])
def test_the_advice_after_a_bad_run_queues_it_again(world, cronium, why, conclusion):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    world.runs[0].finish(conclusion)
    world.watch("02:30")

    assert follow(cronium, why()) == 1


def test_the_advice_after_an_unanswered_send_queues_it_again(world, cronium, why):
    world.start("'0 2 * * *'")
    world.github.fail("POST", "dispatches", 502)
    world.dispatch("02:00")
    world.dispatch("02:10")

    assert outcome(why()) == ("unknown", "no-answer")
    assert follow(cronium, why()) == 1


def test_the_advice_after_a_failed_manual_run_queues_another(world, cronium, why):
    world.start("'0 2 * * *'")
    world.clock.set("00:10")
    cronium("trigger", JOB, "--yes", status=0)
    world.dispatch()
    world.runs[0].finish("failure")
    world.watch("00:30")

    assert follow(cronium, why()) == 1


def test_the_advice_for_a_missed_slot_works_also_after_its_schedule_moved(world, cronium, why):
    world.start("'0 2 * * *'")
    world.dispatch("03:00")
    assert "--again" not in why()["next_step"]
    world.schedule("'0 5 * * *'")
    world.dispatch("03:01")

    assert follow(cronium, why("02:00")) == 1


def test_a_bare_date_means_that_days_last_slot_so_far(world, why):
    world.start("'0 11,20 * * *' timezone=Asia/Tokyo")
    assert why("2027-03-01")["at"] == "2027-03-01T11:00:00Z"
    world.dispatch("02:00")
    assert why("2027-03-01")["at"] == "2027-03-01T02:00:00Z"
    world.dispatch("11:00")
    world.schedule("'0 22 * * *' timezone=Asia/Tokyo")
    world.dispatch("2027-03-02 01:00")
    assert why("2027-03-01")["at"] == "2027-03-01T11:00:00Z"


def test_a_zone_note_for_a_bare_time_points_to_the_past(world, why):
    world.start("'0 3 * * *' timezone=Asia/Tokyo")
    world.clock.set("14:00")

    assert "--at 2027-02-28T18:00:00Z" in why("18:00")["notes"][0]


def test_a_reason_from_a_newer_release_is_shown_as_it_was_written(world, cronium, why):
    world.start("'0 2 * * *'")
    cronium("pause", JOB, "--reason", "x")
    world.dispatch("02:00")
    with closing(sqlite3.connect("cronium.db")) as connection:
        connection.executescript("UPDATE cronium_slots SET reason = 'solar-flare'")
    answer = why("02:00")
    assert (answer["state"], answer["reason"]) == ("skipped", "solar-flare")
    assert "newer cronium" in answer["next_step"]


def test_a_verdict_from_a_newer_release_counts_as_unknown(world, why):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    with closing(sqlite3.connect("cronium.db")) as connection:
        connection.executescript("UPDATE cronium_slots SET verdict = 'flaky'")
    assert why("02:00")["slots"][0]["verdict"] == "unknown"


def test_a_slot_that_was_made_up_for_says_so(world, cronium):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    world.runs[0].finish("failure")
    world.watch("02:10")
    cronium("trigger", JOB, "--at", "02:00", "--again", "--yes", status=0)
    world.dispatch()
    world.runs[1].finish()
    world.watch("02:20")

    text = cronium("why", JOB).stdout

    assert text.startswith(f"{JOB}: sent, and judged failed; made up for since")
    assert "a backfill run has succeeded" in text


def test_an_alert_that_is_held_back_is_explained(world, cronium):
    world.start("'*/10 * * * *'")
    for time, conclusion in (("00:10", "failure"), ("00:20", "success"), ("00:30", "failure")):
        world.dispatch(time)
        world.runs[-1].finish(conclusion)
        world.watch()

    assert "held back until Mon 2027-03-01 01:10 UTC" in cronium("why", JOB).stdout


@pytest.mark.parametrize(("option", "first_step"), [("paused", "remove 'paused'"), ("", "end its pause")])
def test_the_step_for_a_paused_job_begins_with_the_pause(world, cronium, option, first_step):
    world.start("'0 2 * * *'")
    world.dispatch("03:00")
    world.start(f"'0 2 * * *' {option}")
    cronium("pause", JOB, "--reason", "freeze", status=0)

    assert cronium.json("why", JOB)["next_step"].startswith(f"First {first_step}")


def test_an_option_that_ends_in_a_full_stop_gets_no_second_one(world, cronium):
    world.start("'0 2 * * *'")
    Path("settings.yml").write_text("policy: [{match: '*', defaults: {artifact: Report of Acme Inc.}}]")

    notes = cronium.json("why", JOB, "--config", "settings.yml")["notes"]

    assert "The policy gives this job artifact=Report of Acme Inc." in notes
