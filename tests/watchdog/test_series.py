"""A job with several refs or sets of inputs has a health, an incident and a repair for each."""

import pytest

from cronium_lint.base.settings import Settings
from cronium_lint.server.service.housekeeping import prune
from tests.support.world import JOB

TASKS = "{task: {}, day: {}}"
BACKUP = "'0 2 * * *' input.task=backup"
TIDY = "'0 5 * * *' input.task=tidy"


def end_runs(world, at, conclusion):
    """Sends what is due, ends the new runs like this, and returns what `watch` then says."""
    world.dispatch(at)
    for run in world.runs:
        if run.conclusion is None:
            run.finish(conclusion)
    return world.watch()


@pytest.mark.parametrize(
    ("failing", "working", "label"),
    [
        ("input.task=backup", "input.task=tidy", "input.task=backup"),
        ("ref=release", "", "ref=release"),
        ("input.day=${session_date} input.task=a", "input.day=${session_date} input.task=b", "input.task=a"),
    ],
)
def test_one_series_success_hides_no_failure_of_another(world, cronium, inbox, failing, working, label):
    world.repository().other_refs.add("release")
    world.start(f"'0 2 * * *' idempotent {failing}", f"'0 5 * * *' {working}", inputs=TASKS)
    for day in (1, 2, 3):
        end_runs(world, f"2027-03-0{day} 02:00", "failure")
        end_runs(world, "02:10", "failure")  # its repair
        job = end_runs(world, "05:00", "success")
        assert (job["health"], job["bad_days"]) == ("failed", day)
    assert len(world.runs) == 3 + 2 + 3  # no repair once it is escalated
    assert inbox.titles == [
        f"{JOB} ({label}) failed",
        f"Escalated: {JOB} ({label}) failed, and has been unhealthy on 3 days in a row",
    ]
    (status,) = cronium.json("status")["jobs"]
    assert (status["health"], status["detail"]) == ("failed", f"the run ended in failure ({label})")
    assert [issue["state"] for issue in world.repository().issues] == ["open"]


def test_the_one_issue_is_closed_when_the_last_series_recovers(world, inbox, either_database):
    world.start(BACKUP, TIDY, inputs=TASKS)
    states = []
    for time, conclusion in (
        ("02:00", "failure"),
        ("05:00", "failure"),
        ("2027-03-02 02:00", "success"),
        ("05:00", "success"),
    ):
        end_runs(world, time, conclusion)
        states += [issue["state"] for issue in world.repository().issues]
    assert states == ["open", "open", "open", "closed"]
    assert "**Also unhealthy:** `input.task=backup`" in world.repository().issues[0]["remarks"][0]
    assert inbox.titles[2:] == [f"{JOB} (input.task={task}) has recovered" for task in ("backup", "tidy")]


def test_schedules_with_the_same_work_are_one_series(world, inbox):
    world.start(BACKUP, "'0 5 * * *' input.task=backup", inputs=TASKS)
    end_runs(world, "02:00", "failure")
    assert end_runs(world, "05:00", "success")["health"] == "ok"
    assert inbox.titles == [f"{JOB} failed", f"{JOB} has recovered"]


def test_a_series_that_has_never_been_due_does_not_make_the_job_wait(world):
    world.start(BACKUP, "'0 5 1 1 *' input.task=yearly", inputs=TASKS)
    assert end_runs(world, "02:00", "success")["health"] == "ok"


def test_a_series_that_is_edited_away_has_not_recovered(world, inbox):
    world.start(BACKUP, TIDY, inputs=TASKS)
    end_runs(world, "02:00", "failure")
    world.start(TIDY, inputs=TASKS)
    assert end_runs(world, "05:00", "success")["health"] == "ok"
    assert inbox.titles[1:] == [f"{JOB} (input.task=backup) is no longer scheduled"]
    (issue,) = world.repository().issues
    assert (issue["state"], "has recovered" in str(issue)) == ("closed", False)


def test_a_run_that_fails_after_its_inputs_were_edited_is_still_reported(world, inbox):
    world.start(BACKUP, inputs=TASKS)
    world.dispatch("02:00")
    world.start("'0 2 * * *' input.task=full-backup", inputs=TASKS)
    world.runs[0].finish("failure")
    for time in ("02:10", "04:00"):
        world.watch(time)
    assert (inbox.titles, world.repository().issues) == ([f"{JOB} (input.task=backup) failed"], [])


def test_a_repair_outlives_another_series_slot(world):
    world.start(f"{BACKUP} idempotent", "'5 2 * * *' input.task=tidy", inputs=TASKS)
    world.dispatch("02:00")
    world.dispatch("02:05")
    world.runs[0].finish("failure")
    assert not world.watch("02:10")["repair_queued"]  # it would be dropped for the run that is going
    world.runs[1].finish()
    assert world.watch("02:20")["repair_queued"]
    assert world.dispatch() == [("02:00", "sent", None)]


def test_two_series_that_fail_together_are_repaired_one_after_the_other(world):
    world.start(f"{BACKUP} idempotent", "'0 2 * * *' idempotent input.task=tidy", inputs=TASKS)
    end_runs(world, "02:00", "failure")
    end_runs(world, "02:10", "success")
    assert end_runs(world, "02:20", "success")["health"] == "ok"
    assert [run.inputs["task"] for run in world.runs[2:]] == ["backup", "tidy"]


def test_a_disabled_workflow_is_one_alert_for_all_its_series(world, inbox):
    world.start(BACKUP, TIDY, inputs=TASKS)
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    for time in ("01:00", "02:00", "05:00"):
        assert end_runs(world, time, "success")["health"] == "disabled"
    assert inbox.titles == [f"{JOB} is disabled"]


def test_pruning_keeps_what_each_series_is_judged_by(world):
    world.start("'0 2 1 3 *' input.task=yearly", TIDY, inputs=TASKS)
    end_runs(world, "02:00", "failure")
    end_runs(world, "05:00", "success")
    end_runs(world, "2027-07-01 05:00", "success")
    with world.ledger() as ledger:
        prune(ledger, Settings())
    assert world.watch()["health"] == "failed"


def test_undoing_an_edit_does_not_bring_an_old_failure_back(world, inbox):
    world.start(BACKUP, inputs=TASKS)
    end_runs(world, "02:00", "failure")
    world.start("'0 2 * * *' input.task=other", inputs=TASKS)
    end_runs(world, "2027-03-02 02:00", "success")
    world.start(BACKUP, inputs=TASKS)
    assert (world.watch("04:00")["health"], len(inbox.titles)) == ("waiting", 2)
    assert end_runs(world, "2027-03-03 02:00", "failure")["health"] == "failed"


def test_one_series_run_shows_that_actions_is_on_again_for_all(world, github, inbox):
    world.start(BACKUP, "'0 5 * * MON' input.task=weekly", inputs=TASKS)
    github.fail("POST", "dispatches", 422, "Actions has been disabled for this repository", times=2)
    for time in ("02:00", "05:00", "2027-03-02 02:00", "04:00"):
        job = end_runs(world, time, "success")
    assert job["health"] != "disabled"
    assert inbox.titles == [f"{JOB} is disabled", f"{JOB} (input.task=backup) has recovered"]
