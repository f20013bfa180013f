"""The options with which a job's owners quieten it: `paused` and `alert-after`."""

import pytest

from tests.support.world import JOB

TASK = "{task: {}}"


def run_and_watch(world, at, conclusion):
    world.dispatch(at)
    world.runs[-1].finish(conclusion)
    return world.watch()


@pytest.mark.parametrize("annotations", [["'0 2 * * *' paused"], ["'0 2 * * *'", "paused # for now"]])
def test_a_paused_schedule_is_skipped_and_nothing_alerts(world, cronium, inbox, annotations):
    world.start(*annotations)

    assert world.dispatch("02:00") == [("02:00", "skipped", "paused")]
    assert world.watch("2027-03-05 12:00")["health"] == "paused"  # with no dispatcher for days
    assert cronium.json("status")["jobs"][0]["health"] == "paused"
    assert (world.runs, inbox.titles, world.repository().issues) == ([], [], [])


def test_resuming_replays_nothing_even_after_downtime(world, inbox):
    world.start("'0 2 * * *' paused deadline=6h")
    world.clock.set("03:00")
    world.schedule("'0 2 * * *' deadline=6h")

    assert world.dispatch() == [("02:00", "skipped", "paused")]
    assert world.dispatch("2027-03-02 02:00") == [("02:00", "sent", None)]


def test_pausing_stops_what_is_queued(world, cronium):
    world.start("'0 2 * * *'")
    world.clock.set("12:00")
    cronium("trigger", JOB, "--yes", status=0)
    world.schedule("'0 3 * * *' paused")

    assert ("12:00", "skipped", "paused") in world.dispatch()
    assert world.runs == []


def test_a_paused_job_is_not_repaired(world):
    world.start("'0 2 * * *' idempotent", "'0 9 * * *' idempotent")
    world.dispatch("02:00")
    world.runs[0].finish("failure")
    world.start("'0 2 * * *' idempotent paused", "'0 9 * * *' idempotent")

    assert world.watch("02:10")["repair_queued"] is False


@pytest.mark.parametrize("paused_line", [0, 1])
def test_a_paused_schedule_leaves_the_others_running(world, paused_line):
    annotations = ["'0 2 * * *'", "'0 */2 * * *'"]
    annotations[paused_line] += " paused"
    world.start(*annotations, "'0 1 * * *' paused input.task=a", inputs=TASK)

    assert run_and_watch(world, "02:00", "success")["health"] == "ok"
    assert len(world.runs) == 1


def test_a_line_that_failed_and_was_paused_does_not_escalate(world, inbox):
    world.start("'0 2 * * *'", "'0 9 1 1 *'")
    run_and_watch(world, "02:00", "failure")
    world.start("'0 2 * * *' paused", "'0 9 1 1 *'")
    for day in range(2, 6):
        world.dispatch(f"2027-03-0{day} 02:00")
        world.watch()

    assert inbox.titles == [f"{JOB} failed"]


def test_forecasts_leave_a_paused_schedule_out(world, cronium):
    world.start("'0 2 * * *' paused", "'0 9 * * *'")

    assert cronium.json("forecast")["dispatches"] == 1
    coming = cronium.json("dispatch", "--once", "--dry-run")["next"]
    assert [slot["due"] for slot in coming] == ["2027-03-01T09:00:00Z"]


def test_the_incident_opens_at_the_nth_bad_run_in_a_row(world, inbox, either_database):
    world.start("'0 * * * *' alert-after=3")
    conclusions = ["failure", "failure", "success", "failure", "failure"]
    for hour, conclusion in enumerate(conclusions, start=1):
        job = run_and_watch(world, f"0{hour}:00", conclusion)
        world.watch()  # seeing a failure again doesn't count it again
    assert (job["health"], inbox.titles, world.repository().issues) == ("failed", [], [])

    run_and_watch(world, "06:00", "failure")
    run_and_watch(world, "07:00", "success")

    assert inbox.titles == [f"{JOB} failed", f"{JOB} has recovered"]
    assert len(world.repository().issues) == 1


def test_repair_does_not_wait_for_the_incident_and_counts_towards_it(world, inbox):
    world.start("'0 2 * * *' idempotent alert-after=2")

    assert run_and_watch(world, "02:00", "failure")["repair_queued"]
    assert inbox.titles == []
    run_and_watch(world, "02:10", "failure")
    assert inbox.titles == [f"{JOB} failed"]


def test_one_tolerated_failure_does_not_escalate_by_lasting(world, inbox):
    world.start("'0 2 * * MON' alert-after=2")
    run_and_watch(world, "02:00", "failure")
    for day in range(2, 7):
        world.dispatch(f"2027-03-0{day} 12:00")
        world.watch()

    assert inbox.titles == []


def test_missed_slots_count_and_a_disabled_workflow_alerts_at_once(world, inbox):
    other = "acme/web/other.yml"
    world.schedule("'0 2 * * *' alert-after=5", job=other)
    world.start("'0 * * * *' alert-after=2")
    world.repository("acme/web").disabled["other.yml"] = "disabled_manually"
    world.dispatch("02:30")

    world.watch()

    assert sorted(inbox.titles) == [f"{JOB} did not run", f"{other} is disabled"]


def test_an_alert_counts_by_the_strictest_line_of_its_series(world, inbox):
    world.start("'0 2 * * *' alert-after=3", "'0 9 * * *'")
    run_and_watch(world, "02:00", "failure")

    assert inbox.titles == [f"{JOB} failed"]
    assert "at least 3" not in inbox.messages[0]["message"]


@pytest.mark.parametrize("other_series", [[], ["'0 1 * * *' input.task=a"]])
@pytest.mark.parametrize(("conclusion", "problems"), [("failure", 1), ("success", 0)])
def test_a_running_line_is_still_judged_when_a_later_one_was_paused(
    world, cronium, inbox, other_series, conclusion, problems
):
    world.start("'0 2 * * *'", "'5 2 * * *'", *other_series, inputs=TASK)
    if other_series:
        run_and_watch(world, "01:00", "success")
    world.dispatch("02:00")
    world.dispatch("02:05")
    world.start("'0 2 * * *'", "'5 2 * * *' paused", *other_series, inputs=TASK)
    world.runs[-1].finish("cancelled")
    world.watch("02:10")
    world.runs[-2].finish(conclusion)
    world.watch("02:20")

    assert len(inbox.titles) == problems
    assert len(cronium.json("status", "--problems")["jobs"]) == problems
