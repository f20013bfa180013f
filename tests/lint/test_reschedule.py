import json
import re

import pytest

from tests.support.peers import CASES
from tests.support.repo import JOBS, workflow

DOUBLE, SKIPPED = "reschedule-double-run", "reschedule-skipped-run"
TOKYO, BERLIN = " timezone=Asia/Tokyo", " timezone=Europe/Berlin"
RESCHEDULE_CASES = json.loads((CASES / "reschedule-cases.json").read_text())


@pytest.fixture
def move(lint, repo):
    def move(old, new, *arguments):
        repo.commit(workflow(*old.split(" | ")))
        return [
            one for one in lint(workflow(*new.split(" | ")), *arguments) if one["rule"] in (DOUBLE, SKIPPED)
        ]

    return move


@pytest.mark.parametrize("case", RESCHEDULE_CASES, ids=lambda case: case["id"])
def test_case_through_real_commits(lint, repo, case):
    for side in ("old", "new"):
        repo.commit(workflow(*(f"'{one['expression']}' timezone={one['timezone']}" for one in case[side])))
    windows = [
        {"kind": finding["rule"].removeprefix("reschedule-"), **window}
        for finding in lint(None, "--base", "HEAD~1", "--now", case["now"])
        for window in finding.get("windows", ())
    ]
    assert sorted(windows, key=lambda window: window["start"])[:3] == case["first_windows"]


def test_the_double_run_in_full(cronium, repo, monkeypatch):
    repo.commit(workflow("'0 2 * * *'" + TOKYO))
    repo.write(workflow("'0 3 * * *'" + TOKYO))
    monkeypatch.chdir(repo.path)
    assert cronium("lint", status=0).stdout.splitlines() == [
        "warning[reschedule-double-run]: a run moves 1 hour later, "
        "so the workflow runs twice if this is merged at the wrong time",
        "  don't merge between 02:00 and 03:00 Asia/Tokyo (17:00-18:00 UTC) on any day; "
        "allow 10 minutes before that for the sync",
        "  merged then, it runs on Tue 2027-03-02 02:00 by the old schedule, "
        "and again at 03:00 by the new one",
        " --> .github/workflows/nightly.yml:3:15",
        "3 |   # cronium: '0 3 * * *' timezone=Asia/Tokyo",
        "  |               ^^^^^^^^^",
        "  help: merge before Tue 2027-03-02 01:50 Asia/Tokyo, or just after 03:00; "
        "or set once-per=day, which drops the second run",
        "",
        "1 schedule in 1 workflow: 1 warning",
    ]


def test_the_skipped_run_names_the_last_old_run_the_first_new_one_and_the_gap(move):
    [finding] = move("'0 3 * * *'", "'0 2 * * *'")
    assert finding["rule"] == SKIPPED
    assert (
        "nothing runs for 47 hours, from Sun 2027-02-28 03:00 to Tue 2027-03-02 02:00" in finding["message"]
    )


@pytest.mark.parametrize("now", ["2027-03-01 01:50", "2027-03-01 02:59"])
def test_inside_the_window_or_its_margin_it_says_to_wait(move, now):
    [finding] = move("'0 2 * * *'", "'0 3 * * *'", "--now", now)
    assert finding["help"].startswith("it is the wrong time now: wait until Mon 2027-03-01 03:00 UTC")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("'50 23 * * *'", "'10 0 * * *'", "23:50 and 00:10 UTC on any day"),
        ("'0 9 * * 1-5'", "'0 10 * * 1-5'", "09:00 and 10:00 UTC on any day from Monday to Friday"),
        ("'0 9 * * 1,4'", "'0 8 * * 1,4'", "08:00 and 09:00 UTC on any Monday or Thursday"),
        ("'0 9 * * 1'", "'0 9 * * 3'", "Mon 09:00 and Wed 09:00 UTC of any week"),
        ("'5 * * * *'", "'35 * * * *'", ":05 and :35 UTC of any hour"),
        (
            "'0 * * * *'" + BERLIN,
            "'30 * * * *'" + BERLIN,
            ":00 and :30 Europe/Berlin (:00 to :30 UTC) of any hour",  # whatever the clocks do on 2027-03-28
        ),
        ("'0 2,14 * * *'", "'0 3,15 * * *'", "02:00 and 03:00 or between 14:00 and 15:00 UTC on any day"),
        (
            "'0 */6 * * *'",
            "'30 */6 * * *'",
            "00:00 and 00:30 UTC, and again every 6 hours until 18:30, on any day",
        ),
        (
            "'0 9 * * 1' | '0 14 * * 4'",
            "'0 10 * * 1' | '0 15 * * 4'",
            "Mon 09:00 and Mon 10:00 or between Thu 14:00 and Thu 15:00 UTC of any week",
        ),
        (
            "'0 9 1 * *'",
            "'0 9 15 * *'",
            "Mon 2027-03-01 09:00 and Mon 2027-03-15 09:00 UTC, or in the same gap at a later run",
        ),
        (
            "'0 6 * * *'" + BERLIN,
            "'0 7 * * *'" + BERLIN,
            "06:00 and 07:00 Europe/Berlin (05:00-06:00 UTC) on any day "
            "(the clock change on 2027-03-28 shifts this)",
        ),
        (
            "'0 9 * * *' timezone=America/New_York",
            "'0 15 * * *'" + BERLIN,
            "14:00 and 15:00 Europe/Berlin (13:00-14:00 UTC) on any day from 2027-03-14 until 2027-03-27",
        ),
    ],
)
def test_the_recurring_window_in_words(move, old, new, words):
    [finding] = move(old, new)
    assert finding["message"].splitlines()[1].startswith(f"don't merge between {words}; allow 10 minutes")


@pytest.mark.parametrize("format", ["text", "github", "json", "sarif"])
def test_a_shifted_hourly_job_has_one_window_in_words(cronium, repo, tmp_path, format):
    repo.commit(workflow("'0 * * * *'"))
    repo.write(workflow("'30 * * * *'"))
    summary = tmp_path / "summary.md"
    output = cronium("lint", repo.path, "--format", format, env={"GITHUB_STEP_SUMMARY": str(summary)}).stdout
    if format == "github":
        output += summary.read_text()
    windows = re.findall(r"on't merge ([^;*]*)", output)
    places = 4 if format == "github" else 1  # the annotation, the log, and the summary's warning and list
    assert set(windows) == {"between :00 and :30 UTC of any hour"}
    assert len(windows) == places


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("'0 19 * * 0'", "'0 7 * * *'"),
        ("'0 19 * * 5'", "'0 7 * * 1-5'"),
        ("'0 19 * * 0'", "'0 7 * * 0,3'"),
        ("'0 3 * * 1,3,5'", "'0 2 * * *'"),
        ("'0 19 1 * *'", "'0 7 * * *'"),
        ("'0 19 * * *'", "'0 6,18 * * *'"),
    ],
)
def test_no_run_is_missed_where_an_added_run_soon_follows(move, old, new):
    assert move(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("'0 7 * * 0'", "'0 8 * * *'", DOUBLE),  # two runs in a day, which neither schedule has
        ("'0 19 * * *'", "'0 7 * * 0'", SKIPPED),
        ("'0 3 * * 1-5'", "'0 2 * * *'", SKIPPED),
        ("'0 19 * * 0'", "'0 7 * * 6,0'", SKIPPED),  # the added run is six days later
    ],
)
def test_a_change_of_frequency_can_still_double_or_miss_a_run(move, old, new, rule):
    assert [finding["rule"] for finding in move(old, new)] == [rule]


@pytest.mark.parametrize(
    ("old", "new", "period"),
    [
        ("'0 2 * * *'", "'0 3 * * *'", "day"),
        ("'5 * * * *'", "'35 * * * *'", "hour"),
        ("'0 9 * * 1'", "'0 9 * * 3'", "week"),
        ("'0 9 28 * *'", "'0 9 L * *'", "month"),
    ],
)
def test_the_cure_that_it_offers_works(move, lint, old, new, period):
    assert f"once-per={period}" in move(old, new)[0]["help"]
    assert lint(workflow(f"{new} once-per={period}")) == []


@pytest.mark.parametrize(
    ("old", "new"), [("'50 23 * * *'", "'10 0 * * *'"), ("'0 2,14 * * *'", "'0 3,14 * * *'")]
)
def test_it_offers_no_once_per_that_would_not_help_or_would_drop_wanted_runs(move, old, new):
    assert "once-per" not in move(old, new)[0]["help"]


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [("'50 23 * * *'", "'10 0 * * *'", DOUBLE), ("'0 3 * * *'", "'0 2 * * *'", SKIPPED)],
)
def test_once_per_silences_only_what_it_prevents(move, old, new, rule):
    assert [finding["rule"] for finding in move(old, new + " once-per=day")] == [rule]


def test_a_native_schedule_counts_as_old_and_once_per_knows_nothing_of_its_runs(lint, repo):
    repo.commit(f"on:\n  schedule:\n    - cron: '0 2 * * *'\n{JOBS}")
    assert lint.rules(workflow("'0 2 * * *'"), "--strict", status=0) == ["needs-dispatcher"]
    assert lint.rules(workflow("'0 3 * * *' once-per=day")) == [DOUBLE, "needs-dispatcher"]


def test_a_moved_native_schedule_alone_is_not_ours_to_report(lint, repo):
    repo.commit("on:\n  schedule:\n    - cron: '0 2 * * *'\n")
    assert lint("on:\n  schedule:\n    - cron: '0 3 * * *'\n") == []


def test_an_ignore_on_one_schedule_does_not_hide_the_trap_on_another(move):
    [finding] = move("'0 2 * * *' | '0 14 * * *'", f"'0 3 * * *' ignore={DOUBLE} | '0 15 * * *'")
    assert (finding["line"], finding["windows"][0]["start"]) == (4, "2027-03-01T14:00:00Z")


@pytest.mark.parametrize("name", ["nightly.yaml", "renamed job.yml"])
def test_it_follows_a_rename(cronium, repo, name):
    repo.commit(workflow("'0 2 * * *'"))
    repo.git("mv", ".github/workflows/nightly.yml", f".github/workflows/{name}")
    path = repo.write(workflow("'0 3 * * *' once-per=day"), name)
    for given in (path, repo.path):
        assert [finding["rule"] for finding in cronium.json("lint", given)["findings"]] == [DOUBLE]


def test_a_new_workflow_beside_a_similar_one_is_no_move(cronium, repo):
    repo.commit(workflow("'0 2 * * *'"))
    path = repo.write(workflow("'0 3 * * *'"), "second.yml")
    assert cronium.json("lint", path)["findings"] == []
