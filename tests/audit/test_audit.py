import os
from datetime import timedelta
from math import inf

import pytest

from tests.audit.fake_history import LONG_AGO, commit, native
from tests.audit.histories import generate
from tests.support.clock import at
from tests.support.fake_github import TOKEN
from tests.support.repo import JOBS, workflow


@pytest.fixture
def app(github):
    return github.add("acme/app")


@pytest.fixture
def play(github, app):
    def play(history, name="nightly.yml"):
        commit(app, native(history.cron), LONG_AGO, name)
        for run in history.runs:
            github.add_run(app, name, run, event="schedule")
        return history

    return play


def audited(cronium, days=30):
    return cronium.json("audit", "acme/app", "--days", days, status=0)["workflows"]


def test_the_true_figures_are_reported_and_nothing_is_changed(cronium, github, app, play):
    history = play(generate(3, "0 2 * * *", 30, (20, 400), drop=0.2))
    github.add_run(app, created_at=at("2027-02-20 02:01"), event="workflow_dispatch")
    app.write(workflow("'0 2 * * *'"), "moved.yml")

    assert audited(cronium) == [
        {
            "job": "acme/app/nightly.yml",
            "state": "active",
            "schedules": [{"schedule": "0 2 * * *", "timezone": "UTC"}],
            "since": "2027-01-30T00:00:00Z",
            "schedule_changed": False,
            "expected": 30,
            "actual": len(history.runs),
            "missed": 30 - len(history.runs),
            "pending": 0,
            "unchecked": 0,
            "delay_seconds": history.figures,
            "ambiguous": False,
            "ambiguity": None,
            "migration": "ready",
            "reasons": [],
        }
    ]
    assert len(history.runs) < 30
    assert {request.method for request in github.requests} == {"GET"}


def test_runs_beyond_the_cap_of_a_thousand_are_all_counted(cronium, play):
    history = play(generate(1, "1-59/5 * * * *", 10, (0, 2), drop=0.1))
    [result] = audited(cronium, 10)
    assert result["actual"] == len(history.runs) > 2000
    assert result["delay_seconds"] == history.figures


def test_an_ambiguous_history_gives_counts_and_lower_bounds(cronium, play):
    history = play(generate(1, "7 * * * *", 7, (30, 300), drop=0.5))
    [result] = audited(cronium, 7)
    assert result["ambiguous"]
    assert result["actual"] == len(history.runs)
    assert result["delay_seconds"]["worst"] < history.figures["worst"]
    text = cronium("audit", "acme/app", "--days", 7).stdout
    assert "≥" in text
    assert "lower bounds" in text


def test_the_table_and_chart(cronium, github, app):
    commit(app, native("0 2 * * *"), LONG_AGO)
    for time in ("02-25 02:04", "02-26 02:20", "02-28 02:25"):
        github.add_run(app, created_at=at(f"2027-{time}"), event="schedule")
    assert cronium("audit", "acme/app", "--days", 4, status=0).stdout.splitlines()[2:10] == [
        "Workflow     Expected  Ran  Missed  Median  p95  Worst  Migrate",
        "nightly.yml         4    3       1     20m  25m    25m  ready",
        "",
        "Runs by delay",
        "  under 5m        1 " + "█" * 20,
        "  under 15m       0",
        "  under 30m       2 " + "█" * 40,
        "  never ran       1 " + "█" * 20,
    ]


def test_the_total_adds_up_and_a_slow_neighbour_casts_doubt(cronium, github, app, play):
    play(generate(1, "0 2 * * *", 3, (190, 195)))
    play(generate(1, "7 * * * *", 3, (10, 15)), "hourly.yml")
    report = cronium.json("audit", "acme/app", "--days", 3)
    assert [one["ambiguity"] for one in report["workflows"]] == ["slow-repository", None]
    assert (report["total"]["expected"], report["total"]["ambiguous"]) == (75, True)


@pytest.mark.parametrize(
    ("versions", "since", "expected"),
    [
        ([("0 9 * * *", "2025-01-01"), ("0 2 * * *", "2027-02-20"), ("0 2 * * *", "2027-02-25")], "02-20", 9),
        ([("0 2 * * *", "2025-01-01"), ("0 9 * * *", "2027-02-10"), ("0 2 * * *", "2027-02-25")], "02-25", 4),
        ([("0 2 * * *", "2027-02-22")], "02-22", 7),
        ([("0 2 * * *", "2025-01-01"), (None, "2027-02-10"), ("0 2 * * *", "2027-02-25")], "02-25", 4),
        ([("0 2 * * *", "2025-01-01"), ("0  2 * * *", "2027-02-25")], "01-30", 30),
    ],
    ids=["moved", "moved back", "new", "deleted and restored", "edited elsewhere"],
)
def test_it_counts_from_the_last_change_of_schedule(cronium, app, versions, since, expected):
    for cron, day in versions:
        commit(app, native(cron) + f"# {day}\n" if cron else "", at(f"{day} 00:00"))
    [result] = audited(cronium)
    assert (result["since"], result["expected"]) == (f"2027-{since}T00:00:00Z", expected)
    assert result["schedule_changed"] == (expected < 30)


def test_a_change_counts_from_its_merge_where_the_token_may_know(cronium, github, app):
    commit(app, native("0 2 * * *"), at("2027-02-10 00:00"), merged_at=at("2027-02-25 00:00"))
    assert audited(cronium)[0]["expected"] == 4
    github.fail("GET", "/pulls", 403, "Resource not accessible by personal access token")
    assert audited(cronium)[0]["expected"] == 19


@pytest.mark.parametrize(
    ("state", "missed", "remark"),
    [("disabled_inactivity", 8, "60 days without activity"), ("disabled_manually", 0, "switched off")],
)
def test_disabled_workflows(cronium, github, app, state, missed, remark):
    commit(app, native("0 2 * * *"), LONG_AGO)
    app.disabled["nightly.yml"] = state
    for day in range(2):
        github.add_run(app, created_at=at("2027-02-19 02:10") + timedelta(days=day), event="schedule")
    [result] = audited(cronium, 10)
    assert (result["state"], result["actual"], result["missed"]) == (state, 2, missed)
    assert remark in cronium("audit", "acme/app").stdout


def test_it_says_what_could_not_be_migrated_or_measured(cronium, app):
    commit(app, native("0 2 * * *", JOBS + "    if: github.event_name == 'schedule'\n"), LONG_AGO, "a.yml")
    commit(app, native("0 0 */2 * 1"), LONG_AGO, "b [bold]#?.yml")
    held, refused = audited(cronium)
    assert (held["migration"], held["reasons"][0]["line"], held["missed"]) == ("held", 9, 30)
    assert (refused["migration"], refused["expected"]) == ("refused", None)
    assert "b [bold]#?.yml: not measured" in cronium("audit", "acme/app").stdout


def test_a_name_with_signs_is_found(cronium, play):
    play(generate(1, "0 2 * * *", 30, (1, 5)), "夜 #1?.yml")
    assert audited(cronium)[0]["actual"] == 30


def test_a_repository_without_schedules(cronium, app):
    assert "no workflow with on.schedule" in cronium("audit", "acme/app", status=0).stdout


def test_one_server_error_is_retried_and_a_lasting_one_is_never_read_as_missed_runs(cronium, github, play):
    play(generate(1, "0 2 * * *", 30, (1, 5)))
    github.fail("GET", "/runs", 502)
    assert audited(cronium)[0]["missed"] == 0
    github.fail("GET", "/runs", 502, times=inf)
    result = cronium("audit", "acme/app", status=2)
    assert (result.stdout, "502" in result.stderr) == ("", True)


@pytest.mark.parametrize(
    ("name", "cause"), [("acme/typo", "no repository acme/typo"), ("acme", "like acme/app")]
)
def test_a_wrong_name_is_explained(cronium, app, name, cause):
    assert cause in cronium("audit", name, status=2).stderr


def test_without_a_token_it_asks_gh_for_that_servers_token(cronium, github, app, tmp_path, monkeypatch):
    gh = tmp_path / "bin/gh"
    gh.parent.mkdir()
    host = github.url.removeprefix("http://")
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("PATH", os.fspath(gh.parent))
    assert "gh auth login" in cronium("audit", "acme/app", status=2).stderr

    gh.write_text(f'#!/bin/sh\n[ "$*" = "auth token --hostname={host}" ] && echo {TOKEN}\n')
    gh.chmod(0o755)
    cronium("audit", "acme/app", status=0)
    assert "gh auth login" in cronium("audit", "acme/app", "--api-url", "http://127.0.0.1:9", status=2).stderr


def test_a_server_without_run_history_is_explained(cronium, github, app):
    commit(app, native("0 2 * * *"), LONG_AGO)
    github.fail("GET", "runs", 404)

    assert "help: audit needs the run history" in cronium("audit", "acme/app", status=2).stderr
