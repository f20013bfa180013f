"""The calendar options and if-changed in the toolchain: lint, next, the Action's summary and migrate."""

import json
from pathlib import Path

import pytest

from tests.support.repo import workflow

DOUBLE = "reschedule-double-run"
SKIPPED = "reschedule-skipped-run"


@pytest.mark.parametrize(
    ("annotation", "message", "fix"),
    [
        ("'0 8 * * *' except=XX", "'XX' is not a country", "two-letter"),
        ("'0 8 * * *' except=Japan", "neither a country's code nor a date", "did you mean 'JP'?"),
        ("'0 8 * * *' except=USA", "neither", "did you mean 'US'?"),
        ("'0 8 * * *' except=DE-XY", "'DE-XY' is not a region", "BY"),
        ("'0 8 * * *' except=JP,,US", "missing from the list", "except=JP,DE-BY"),
        ("'0 8 * * *' except=31.12.2027", "not a date", "write 2027-12-31"),
        ("'0 8 * * *' except=2028-01-03..2027-12-29", "runs backwards", "swap"),
        ("'0 8 * * *' except=2027-12-29..2208-01-03", "more than 1,000 days", "check its years"),
        ("'0 8 * * *' except=SAT,SUN", "neither", "MON-FRI"),
        ("'0 8 * * *' except=weekends", "neither", "MON-FRI"),
        ("'0 8 * * *' end=1.2.2027", "not a date", "write 2027-02-01"),
        ("'0 8 * * *' end=12/31/2027", "not a date", "2027-12-31"),
        ("'0 8 * * *' start=2027-02-29", "there is no day 2027-02-29", "month and day"),
        ("'0 8 * * *' start=9999-12-31", "out of range", "1971 to 2999"),
        ("'0 8 * * *' start=2027-06-01 end=2027-05-01", "before the start", "swap"),
        ("'0 8 * * *' every=2w", "needs a day to count from", "add start="),
        ("'0 8 * * *' every=2w start=soon", "'soon' is not a date", "2027-12-31"),
        ("'0 8 * * *' every=2m start=2027-06-01", "not a number of days or weeks", "every=2w"),
        ("'0 8 * * *' every=0d start=2027-06-01", "not a number of days or weeks", "every=2w"),
        ("'0 8 * * *' every=999999999w start=2027-06-01", "longer than a year", "52w"),
        ("'0 8 * * MON' every=14d start=2027-06-01", "never fires", "make start a day"),
        ("'0 8 * * MON' start=2027-06-01 end=2027-06-02", "never fires", "correct the dates"),
        ("'0 8 1 1 *' except=JP", "never runs", "remove except"),
        ("'0 8 * * *' start=2027-12-24 end=2027-12-24 except=2027-12-24", "never runs", "remove except"),
        ("'0 8 * * *' if-changed=weekly", "not a duration", "if-changed=7d"),
        ("'0 8 * * *' until=2027-06-01", "unknown option", "did you mean 'end'?"),
    ],
)
def test_bad_input_names_the_cause_and_the_fix(lint, annotation, message, fix):
    finding = lint.only(workflow(annotation))
    assert finding["rule"] == "invalid-option"
    assert message in finding["message"]
    assert fix in finding["help"]


@pytest.mark.parametrize(
    ("annotations", "rules"),
    [
        (["'0 9 * * TUE#2' # the second Tuesday"], []),
        (["'0 9 * * *' except=jp, US, 2027-12-24 if-changed=1W"], []),
        (["'0 9 * * MON' every=2w", "start=2027-01-11"], []),
        (["'0 9 * * FRI#5'"], ["short-month"]),
        (["'0 9 31 * *' start=2027-03-31 end=2027-03-31 deadline=1d"], []),
        (["'0 9 * * *' end=2027-02-28"], ["schedule-ended"]),
        (["'0 9 * * *' end=2027-03-01"], []),
        (["'0 9 * * *' end=2027-02-01", "'0 9 * * *' end=2027-02-02"], ["schedule-ended"] * 2),
        (["'0 9 * * *'", "'0 9 * * TUE#2'"], ["duplicate-schedule"]),
        (["'0 9 * * *'", "'0 9 * * *' except=JP"], ["duplicate-schedule"]),
        (["'0 9 * * *' if-changed", "'0 9 * * SUN'"], []),
        (["'0 9 * * *' except=JP", "'0 9 1 * *'"], []),
        (["'0 9 * * *' end=2030-01-01", "'0 9 * * SUN'"], []),
        (["'0 9 * * MON' every=2w start=2027-01-04", "'0 9 * * MON' every=2w start=2027-01-11"], []),
        (["'0 2 * * *' end=2027-05-31", "'0 5 * * *' start=2027-06-01", "once-per=day"], []),
        (["'0 2 * * *' once-per=day", "'0 1 * * *' start=2031-06-01"], ["invalid-option"]),
        (["'30 2 * * *' timezone=Europe/Berlin start=2027-04-01 end=2027-09-30"], []),
    ],
)
def test_the_other_rules_follow(lint, annotations, rules):
    assert lint.rules(workflow(*annotations)) == rules


def test_either_day_writes_out_the_cure(lint):
    assert "'0 9 * * TUE#2'" in lint.only(workflow("'0 9 8-14 * 2'"))["help"]
    assert "MON#1" in lint.only(workflow("'0 9 13 * 5'"))["help"]


def test_an_older_annotation_may_have_if_changed_as_a_value(cronium, repo):
    repo.commit(workflow("'0 9 * * *' input.mode = if-changed", inputs="{mode: {}}"))
    cronium("sync", repo.path, "--repo", "acme/app", status=0)
    record = json.loads(Path("cronium-registry.json").read_text())["repositories"]["acme/app"]
    assert record["workflows"]["nightly.yml"][0]["options"] == {"input.mode": "if-changed"}


@pytest.mark.parametrize(
    ("old", "new", "rule", "window"),
    [
        ("MON' every=2w start=2027-03-01", "MON' every=2w start=2027-03-08", DOUBLE, ("03-01", "03-08")),
        ("MON' every=2w start=2027-03-15", "MON' every=2w start=2027-03-08", SKIPPED, ("03-08", "03-15")),
        ("MON' every=4w start=2026-03-02", "MON' every=4w start=2027-03-08", DOUBLE, ("03-01", "03-08")),
        ("1-5' every=2w start=2027-03-01", "1-5' every=2w start=2027-03-08", DOUBLE, ("03-01", "03-08")),
        ("*' every=2d start=2027-03-01", "*' every=2d start=2027-03-02", DOUBLE, ("03-01", "03-02")),
        ("MON' every=2w start=2027-01-18", "MON' every=2w start=2027-03-08", DOUBLE, ("03-01", "03-08")),
        ("MON' every=2w start=2027-02-01", "MON' every=2w start=2027-03-08", DOUBLE, ("03-01", "03-08")),
        ("TUE#2'", "TUE#3'", DOUBLE, ("03-09", "03-16")),
        ("FRI#L'", "FRI#1'", SKIPPED, ("03-05", "03-26")),
        (
            "*' start=2027-03-09 end=2027-03-09",
            "*' start=2027-03-05 end=2027-03-05",
            SKIPPED,
            ("03-05", "03-09"),
        ),
    ],
)
def test_a_moved_calendar_is_a_moved_schedule(lint, repo, old, new, rule, window):
    repo.commit(workflow(f"'0 10 * * {old}"))
    finding = lint.only(workflow(f"'0 10 * * {new}"))
    first = finding["windows"][0]
    assert (finding["rule"], (first["start"][5:10], first["end"][5:10])) == (rule, window)
    assert "1970" not in finding["message"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("MON' every=2w start=2027-01-04", "MON' every=2w start=2027-02-01"),
        ("MON'", "MON' every=2w start=2027-03-01"),
        ("MON'", "MON' end=2027-03-20"),
        ("MON' except=2027-03-08", "MON' except=2027-03-15"),
        ("*' start=2027-02-01 end=2027-02-01", "*' start=2027-03-05 end=2027-03-05"),
    ],
)
def test_an_edit_that_moves_no_run_is_no_hazard(lint, repo, old, new):
    repo.commit(workflow(f"'0 10 * * {old}"))
    assert lint(workflow(f"'0 10 * * {new}")) == []


def test_next_leaves_out_days_off_and_says_what_it_cannot_know(cronium, repo):
    path = repo.write(workflow("'0 8 * * MON-FRI' timezone=Asia/Tokyo except=JP if-changed=7d"))
    runs = cronium.json("next", path, "--after", "2027-04-28", "--count", 3)["runs"]
    assert [run["local"][:10] for run in runs] == ["2027-04-28", "2027-04-30", "2027-05-06"]
    assert runs[0]["if_changed"]
    heading = cronium("next", path).stdout.splitlines()[0]
    assert heading.endswith("holidays in JP (Asia/Tokyo), if its commit has changed, and at least every 7d")


def test_next_says_that_a_schedule_has_ended(cronium, repo):
    path = repo.write(workflow("'0 8 * * *' end=2027-01-31"))
    assert cronium("next", path, status=0).stdout.endswith("through 2027-01-31 (UTC), ended\n")


def test_the_actions_summary_shows_the_runs_that_will_be_sent(cronium, repo):
    repo.commit(workflow("'0 8 * * MON'"))
    repo.write(workflow("'0 8 * * MON' every=2w start=2027-03-01 except=2027-03-15"))
    cronium("lint", repo.path, "--format", "github", env={"GITHUB_STEP_SUMMARY": "summary.md"}, status=0)
    (after,) = [line for line in Path("summary.md").read_text().splitlines() if line.startswith("| After")]
    assert "every 2 weeks from 2027-03-01, except on 2027-03-15" in after
    assert after.endswith(
        "Mon 2027-03-01 08:00 UTC<br>Mon 2027-03-29 08:00 UTC<br>Mon 2027-04-12 08:00 UTC |"
    )


@pytest.mark.parametrize(
    "annotation", ["'0 9 * * TUE#2'", "'0 9 * * MON' every=2w start=2027-01-11", "'0 9 * * *' end=2027-06-01"]
)
def test_the_way_back_never_adds_days_even_by_force(cronium, repo, annotation):
    path = repo.write(workflow(annotation))
    refused = cronium("migrate", path, "--reverse", "--write", "--force", status=1)
    assert "test the date in the workflow" in refused.stdout + refused.stderr
    assert path.read_text() == workflow(annotation)


@pytest.mark.parametrize(("option", "status"), [("except=JP", 1), ("if-changed", 1), ("except=none", 0)])
def test_the_way_back_holds_what_it_would_lose(cronium, repo, option, status):
    path = repo.write(workflow(f"'0 9 * * *' {option}"))
    cronium("migrate", path, "--reverse", "--write", status=status)
    assert ("- cron:" in path.read_text()) == (status == 0)


def test_a_native_nth_weekday_is_held_since_github_never_ran_it(cronium, repo):
    path = repo.write(workflow().replace("on:\n", "on:\n  schedule:\n    - cron: '0 9 * * 2#2'\n", 1))
    held = cronium("migrate", path, "--write", status=1)
    assert "GitHub rejects" in held.stdout + held.stderr


def test_a_blank_before_the_hash_is_not_taken_for_a_remark(lint):
    assert lint.apply_fixes(workflow("'0 9 * * TUE #2' paused")) == workflow("'0 9 * * TUE#2' paused")


@pytest.mark.parametrize(
    ("annotations", "rules"),
    [
        (["'0 9 * * *' end=2027-03-10", "'0 10 * * *' start=2027-03-10"], ["shared-day"]),
        (["'0 9 * * *' end=2027-03-10", "'0 10 * * *' start=2027-03-11"], []),
        (["'0 9 * * MON' end=2027-03-10", "'0 10 * * *' start=2027-03-10"], []),
        (["'0 9 * * MON' end=2027-03-08", "'0 9 * * *' start=2027-03-08"], []),
        (["'0 9 * * *'", "'0 10 * * *'", "start=2027-03-10 end=2027-03-10"], []),
        (["'0 9 1 * *' every=2w start=2027-01-11"], ["uneven-step"]),
        (["'0 9 * * MON' every=3d start=2027-01-11"], ["uneven-step"]),
        (["'0 9 * * MON' every=14d start=2027-01-11"], []),
        (["'0 9 * * MON-FRI' every=2w start=2027-01-11"], []),
    ],
)
def test_calendars_that_do_not_mean_what_they_seem_to(lint, annotations, rules):
    assert lint.rules(workflow(*annotations)) == rules


def test_an_end_may_come_before_a_working_day(lint):
    assert lint(workflow("'0 9 * * MON-FRI' end=2027-01-03 except=US"), "--now", "2026-09-01") == []


def test_a_frequent_line_that_has_ended_hides_no_hazard(lint, repo):
    ended = "'*/5 * * * *' end=2027-01-01 ignore=schedule-ended"
    repo.commit(workflow("'0 2 * * *'", ended))
    assert lint.rules(workflow("'0 3 * * *'", ended)) == [DOUBLE]


def test_a_day_off_has_no_window(lint, repo):
    repo.commit(workflow("'0 9 * * *' except=2027-03-01..2027-03-05"))
    finding = lint.only(workflow("'0 10 * * *' except=2027-03-01..2027-03-05"))
    assert finding["windows"][0]["start"] == "2027-03-06T09:00:00Z"


def test_a_one_off_has_one_window_and_none_in_the_past(lint, repo):
    repo.commit(workflow("'0 9 * * *' start=2027-03-05 end=2027-03-05"))
    assert "later run" not in lint.only(workflow("'0 9 * * *' start=2027-03-09 end=2027-03-09"))["message"]
    assert lint.rules(workflow("'0 9 * * *' start=2027-02-26 end=2027-02-26")) == ["schedule-ended"]
