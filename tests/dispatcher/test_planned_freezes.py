"""pause --from, --until and --dry-run."""

from datetime import timedelta

import pytest

from tests.support.world import JOB

SENT = [("02:00", "sent", None)]
PAUSED = [("02:00", "skipped", "paused")]


@pytest.fixture
def pause(world, cronium):
    world.start("'0 2 * * *'")

    def pause(*arguments, pattern="acme", **options):
        return cronium("pause", pattern, "--reason", "year end", "--by", "ops", *arguments, **options)

    return pause


def nights(world, *days):
    return [world.dispatch(f"2027-03-{day:02} 02:00") for day in days]


def test_it_begins_and_ends_by_itself_and_the_last_day_is_included(either_database, world, pause):
    planned = pause("--from", "2027-03-02", "--until", "2027-03-03", status=0)
    assert "from Tue 2027-03-02 00:00 UTC until Thu 2027-03-04 00:00 UTC" in planned.stdout
    assert nights(world, 1, 2, 3, 4) == [SENT, PAUSED, PAUSED, SENT]


@pytest.mark.parametrize(
    ("arguments", "start", "end"),
    [
        (["--from", "22:00", "--until", "06:00"], "03-01T22:00", "03-02T06:00"),
        (["--from", "09:00", "--for", "2d"], "03-02T09:00", "03-04T09:00"),
        (["--until", "2027-03-05T00:00+09:00"], "03-01T12:00", "03-04T15:00"),
        (["--from", "2027-03-01", "--until", "2027-03-01"], "03-01T12:00", "03-02T00:00"),
    ],
)
def test_times_lie_ahead(world, pause, arguments, start, end):
    world.clock.set("12:00")
    result = pause(*arguments, "--format=json").json
    assert (result["from"][5:16], result["until"][5:16]) == (start, end)


def test_times_are_in_the_jobs_zone_if_they_share_one(world, pause):
    world.start("'0 2 * * *' timezone=Asia/Tokyo", job="acme/tokyo/a.yml")
    for pattern, start in (("acme/tokyo", "2027-03-09T15:00:00Z"), ("acme", "2027-03-10T00:00:00Z")):
        assert pause("--from", "2027-03-10", "--format=json", pattern=pattern).json["from"] == start


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--from", "2027-03-05", "--until", "2027-03-03"], "give a later time for --until"),
        (["--until", "2027-02-01"], "give a later time for --until"),
        (["--from", "2026-12-24"], "is in the past"),
        (["--from", "24.12.2027"], "not a time that cronium can read"),
        (["--until", "2027-03-05", "--for", "1d"], "not both"),
    ],
)
def test_bad_times_pause_nothing(world, pause, arguments, error):
    assert error in pause(*arguments, status=2).stderr
    assert nights(world, 1) == [SENT]


def test_a_dry_run_lists_what_it_would_skip_and_changes_nothing(world, pause):
    world.start("'0 2 20 * *'", job="acme/app/monthly.yml")
    assert pause("--from", "2027-03-01 02:00", "--for", "2d", "--dry-run").stdout.splitlines()[1:] == [
        "  acme/app/monthly.yml: it has no run in that time",
        f"  {JOB}: first skips Mon 2027-03-01 02:00 UTC",
    ]
    assert nights(world, 1) == [SENT]


def test_the_reports_know_of_it_beforehand(world, pause, cronium):
    pause("--from", "2027-03-01 01:00", "--until", "2027-03-02")
    status = cronium.json("status")
    assert (status["pauses"], status["jobs"][0]["health"]) == ([], "waiting")
    assert status["planned_pauses"][0]["since"] == "2027-03-01T01:00:00Z"
    assert status["jobs"][0]["next_send"] == "2027-03-03T02:00:00Z"
    assert "Planned: a pause of 'acme' by ops, from Mon 2027-03-01 01:00 UTC" in cronium("status").stdout
    assert "It will be skipped: paused by ops" in cronium("why", JOB, "--at", "2027-03-02").stdout
    assert cronium.json("forecast")["dispatches"] == 0

    world.clock.set("2027-03-02 04:00")
    assert "year end (for 1d3h so far)" in cronium("status").stdout


def test_until_it_begins_everything_runs(world, pause, cronium):
    cronium("trigger", JOB, "--yes", status=0)
    assert pause("--from", "2027-03-05", "--format=json").json["cancelled"] == 0
    assert world.dispatch() == [("00:00", "sent", None)]


@pytest.mark.parametrize("pattern", ["acme", JOB])
def test_resume_cancels_it(world, pause, cronium, pattern):
    pause("--from", "2027-03-01 01:00")
    cronium("trigger", JOB, "--at", "2027-02-28", "--yes", status=0)  # which waits until after that start
    assert cronium("resume", pattern).stdout.startswith(f"Cancelled for '{pattern}': a pause of 'acme'")
    assert cronium.json("status")["planned_pauses"] == []
    assert ("02:00", "sent", None) in world.dispatch("01:30")


def test_the_end_of_an_incident_leaves_it_standing(world, pause, cronium):
    pause("--from", "2027-03-02")
    pause()
    resumed = cronium("resume", "acme").stdout.splitlines()
    assert resumed[0] == "Resumed 1 job." and resumed[1].startswith("Still planned: a pause of 'acme'")
    assert nights(world, 1, 2) == [SENT, PAUSED]


def test_a_clock_that_is_set_back_does_not_bring_it_forward(world, pause):
    pause("--from", "2027-03-05")
    with world.rig() as rig:
        rig.run_until(world.clock() + timedelta(hours=1))
        world.clock.advance(minutes=-10)
        rig.run_until(world.clock() + timedelta(hours=2))
    assert len(world.runs) == 1


def planned_days(cronium):
    return [pause["since"][5:10] for pause in cronium.json("status")["planned_pauses"]]


@pytest.mark.parametrize("how_it_ended", [["--for", "1h"], []])
def test_a_resume_that_comes_late_or_twice_cancels_nothing(world, pause, cronium, how_it_ended):
    pause("--from", "2027-12-20")
    pause(*how_it_ended)
    world.clock.advance(hours=2)
    cronium("resume", "acme")
    assert "--from" in cronium("resume", "acme").stdout
    assert planned_days(cronium) == ["12-20"]


def test_of_several_only_the_one_that_is_named_is_cancelled(world, pause, cronium):
    pause("--from", "2027-11-24", "--for", "2d")
    pause("--from", "2027-12-20 18:00", "--for", "2w")
    cronium("resume", "acme")
    assert "no pause is planned" in cronium("resume", "acme", "--from", "2027-12-21", status=1).stderr
    assert planned_days(cronium) == ["11-24", "12-20"]

    pause()
    cronium("resume", "acme", "--from", "2027-12-20", status=0)
    assert planned_days(cronium) == ["11-24"]
    assert nights(world, 1) == [PAUSED]


def test_the_end_of_an_incident_during_it_leaves_it_in_force(world, pause, cronium):
    pause("--from", "2027-03-01 01:00")
    world.clock.set("01:30")
    pause()
    assert "is still paused" in cronium("resume", "acme").stdout
    assert nights(world, 1) == [PAUSED]
    cronium("resume", "acme")
    assert nights(world, 2) == [SENT]


def test_a_backfill_is_warned_of_it(pause, cronium):
    pause("--from", "04:00", "--for", "1h")
    warnings = cronium.json("trigger", JOB, "--from", "2027-02-25", "--dry-run")["warnings"]
    assert any("Mon 2027-03-01 04:00 UTC" in warning and "cancels" in warning for warning in warnings)


def test_cancelling_it_lifts_no_other_pause(world, pause, cronium):
    pause(pattern=JOB)
    pause("--from", "2027-12-20")
    cronium("resume", "acme")
    assert planned_days(cronium) == []
    assert nights(world, 1) == [PAUSED]
