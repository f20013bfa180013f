"""pause, resume and trigger."""

from math import inf
from pathlib import Path

import pytest

from tests.support.world import JOB

pytestmark = pytest.mark.usefixtures("either_database")

DAILY = "'daily>: 02:00:00' input.day=${session_date} input.executed=${last_executed_session_time}"
INPUTS = "{day: {}, executed: {}}"
PAUSED = "skipped", "paused"


@pytest.mark.parametrize("pattern", [JOB, "acme/app", "ACME", "*/night*"])
def test_a_friday_job_paused_over_the_weekend_does_not_run_on_monday(world, cronium, pattern):
    world.start("'0 18 * * 5' deadline=4d")
    world.clock.set("2027-03-05 17:00")
    cronium("pause", pattern, "--reason", "freeze", status=0)
    world.clock.set("2027-03-08 09:00")
    assert cronium("resume", pattern, status=0).stdout == "Resumed 1 job.\n"
    assert world.dispatch() == [("18:00", *PAUSED)]
    assert world.dispatch("2027-03-12 18:00") == [("18:00", "sent", None)]


def test_a_pause_expires_survives_a_sync_and_covers_an_owners_new_jobs(world, cronium):
    world.start("'0 * * * *'")
    cronium("pause", "acme", "--reason", "release", "--for", "90m", "--by", "ops", status=0)
    world.start("'0 */1 * * *'")
    world.start("'0 * * * *'", job="acme/new/n.yml")
    assert world.dispatch("01:00") == [("01:00", *PAUSED)] * 2
    assert world.slots()[0].detail == "paused by ops ('acme') until Mon 2027-03-01 01:30 UTC: release"
    assert world.dispatch("02:00") == [("02:00", "sent", None)] * 2


@pytest.mark.parametrize("typed", ["acme/", "ACME//", "acme/*/", "acme/*/.github/workflows/nightly.yml"])
def test_any_spelling_of_an_owner_or_a_glob_covers_a_new_repository(world, cronium, typed):
    world.start("'0 * * * *'")
    paused = cronium.json("pause", typed, "--reason", "freeze", "--by", "ops")
    world.start("'0 * * * *'", job="acme/new/nightly.yml")
    assert world.dispatch("01:00") == [("01:00", *PAUSED)] * 2
    assert paused["pattern"] == typed
    assert cronium("resume", typed.lower().rstrip("/"), status=0).stdout == "Resumed 2 jobs.\n"


@pytest.mark.parametrize(
    ("paused", "resumed"),
    [("acme/app/", "acme/app"), ("acme/app", "Acme/App/"), ("acme/app/.github/workflows/nightly.yml", JOB)],
)
def test_any_spelling_ends_a_pause_whose_jobs_are_gone(world, cronium, paused, resumed):
    world.start("'0 * * * *'", job="acme/other/nightly.yml")
    world.start("'0 * * * *'")
    cronium("pause", paused, "--reason", "freeze", status=0)
    world.start()
    assert cronium("resume", resumed, status=0).stdout == "Resumed 0 jobs.\n"
    world.start("'0 * * * *'")
    assert world.dispatch("01:00") == [("01:00", "sent", None)] * 2


def test_resuming_one_owner_leaves_a_pause_of_everything_standing(world, cronium):
    world.start("'0 * * * *'")
    cronium("pause", "*/", "--reason", "freeze", status=0)
    cronium("resume", "acme/", status=0)
    world.start("'0 * * * *'", job="other/new/nightly.yml")
    assert sorted(world.dispatch("01:00")) == [("01:00", "sent", None), ("01:00", *PAUSED)]


def test_a_pause_stops_a_slot_that_is_already_queued(world, github, cronium):
    world.start("'0 2 * * *'")
    github.fail("POST", "dispatches", 429, headers={"retry-after": "60"})
    world.dispatch("02:00")
    cronium("pause", JOB, "--reason", "stop", "--api-url", "http://127.0.0.1:9", status=0)
    assert world.dispatch("02:01") == [("02:00", *PAUSED)]


def test_resume_lifts_what_it_names_and_no_more(world, cronium):
    for name in "abc":
        world.start("'0 * * * *'", job=f"acme/app/{name}.yml")
    cronium("pause", "acme", "--reason", "freeze")
    cronium("pause", "acme/app/a.yml", "--reason", "broken")
    cronium("resume", "acme/app/b.yml")
    world.dispatch("01:00")
    assert "acme/app/a.yml is still paused" in cronium("resume", "acme").stdout
    world.dispatch("02:00")
    assert sorted((run.created_at.hour, run.workflow) for run in world.runs) == [
        (1, "b.yml"),
        (2, "b.yml"),
        (2, "c.yml"),
    ]


@pytest.mark.parametrize("command", [("pause", "--reason", "x"), ("resume",), ("trigger", "--yes")])
def test_a_typo_or_the_wrong_folder_cannot_seem_to_work(world, cronium, command):
    assert "there is no ledger" in cronium(*command, JOB, status=2).stderr
    assert not Path("cronium.db").exists()
    world.start("'0 2 * * *'")
    assert f"did you mean '{JOB}'" in cronium(*command, "acme/app/nighty.yml", status=1).stderr


def test_trigger_asks_first(world, cronium):
    world.start("'0 2 * * *'")
    assert "To start: 1 run" in cronium("trigger", JOB, stdin="n\n", status=1).stdout
    assert "--yes" in cronium("trigger", JOB, status=2).stderr
    cronium("trigger", JOB, "--dry-run", "--yes", status=0)
    assert world.dispatch("00:01") == []
    cronium("trigger", JOB, stdin="y\n", status=0)
    assert world.dispatch("00:02") == [("00:01", "sent", None)]


def test_a_trigger_moves_neither_once_per_nor_the_last_executed_time(world, cronium):
    world.start(f"{DAILY} once-per=day", inputs=INPUTS)
    cronium("trigger", JOB, "--yes", status=0)
    world.dispatch("00:01")
    world.dispatch("02:00")
    assert [run.inputs for run in world.runs] == [{"day": "2027-03-01", "executed": ""}] * 2


def test_a_backfill_goes_one_at_a_time_leaves_out_what_was_sent_and_yields(world, cronium):
    world.start(DAILY, inputs=INPUTS)
    world.dispatch("2027-03-02 02:00")
    world.runs[0].finish()
    world.dispatch("2027-03-04 12:00")
    days = "--from", "2027-03-01", "--to", "2027-03-04", "--yes"
    assert cronium.json("trigger", JOB, *days)["queued"] == 3
    assert cronium.json("trigger", JOB, *days)["queued"] == 0
    world.dispatch("12:01")
    world.dispatch("13:00")
    assert len(world.runs) == 2
    for time in ("2027-03-05 02:00", "02:10", "02:20", "02:30"):
        world.runs[-1].finish()
        world.dispatch(time)
    assert [run.inputs["day"][-2:] for run in world.runs] == ["02", "01", "05", "03", "04"]
    assert cronium.json("trigger", JOB, "--at", "2027-03-02 02:00", "--again", "--yes")["queued"] == 1


def test_a_backfill_has_no_deadline(world, github, cronium):
    world.start(DAILY, inputs=INPUTS)
    cronium("trigger", JOB, "--at", "2027-02-20 02:00", "--yes", status=0)
    github.fail("GET", "/runs", 500, times=inf)
    world.dispatch("00:30")
    github.faults.clear()
    world.dispatch("01:30")
    assert [run.inputs["day"] for run in world.runs] == ["2027-02-20"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--at", "2027-02-20 02:01"], "the one before is Sat 2027-02-20 02:00 UTC"),
        (["--at", "2027-03-02 02:00"], "in the future"),
        (["--from", "2027-02-20", "--to", "2027-02-10"], "swap them"),
        (["--from", "2000-01-01", "--to", "2027-02-10"], "more than 2,000"),
        (["--at", "yesterday"], "is not a time"),
    ],
)
def test_trigger_refuses_what_is_no_past_slot(world, cronium, arguments, cause):
    world.start("'0 2 * * *'")
    assert cause in cronium("trigger", JOB, "--yes", *arguments, status=2).stderr


def test_a_backfill_knows_what_was_sent_although_lines_were_added_or_moved(world, cronium):
    world.start("'daily>: 02:00:00' input.day=eu", inputs=INPUTS)
    world.dispatch("02:00")
    world.clock.set("12:00")
    world.start("'daily>: 03:00:00' input.day=us", "'daily>: 03:00:00' input.day=eu", inputs=INPUTS)
    asked = cronium("trigger", JOB, "--at", "2027-03-01", "--yes", "--format", "json")
    assert [slot["inputs"] for slot in asked.json["slots"]] == [{"day": "us"}]
    assert "An earlier schedule ran 1 time" in asked.stderr


def test_a_backfill_waits_also_for_a_run_that_github_neither_named_nor_lists(world, github, cronium):
    github.old_server = True
    world.start(DAILY, inputs=INPUTS)
    cronium("trigger", JOB, "--from", "2027-02-01", "--to", "2027-02-02", "--yes", status=0)
    world.dispatch("00:01")
    world.runs[0].listed = False
    world.dispatch("00:02")
    assert len(world.runs) == 1


def test_a_clock_set_back_neither_lifts_a_pause_nor_repeats_a_backfilled_slot(world, cronium):
    world.schedule("'0 2 * * *'", job="acme/app/frozen.yml")
    world.start("'0 2 * * *'")
    world.dispatch("02:30")
    cronium("pause", "acme/app/frozen.yml", "--reason", "x", status=0)
    cronium("trigger", JOB, "--at", "02:00", "--yes", status=0)
    for time in ("02:31", "01:30", "02:00"):
        world.dispatch(time)
    assert [run.workflow for run in world.runs] == ["nightly.yml"]
