"""`audit --org`."""

from datetime import timedelta
from math import inf
from types import SimpleNamespace

import pytest

from cronium_lint.github import history
from tests.audit.fake_history import LONG_AGO, commit, native
from tests.audit.histories import END
from tests.support.fake_github.routes_app import app_environment
from tests.support.repo import JOBS, workflow

NIGHTLY = native("0 2 * * *")
HELD = native("0 2 * * *", JOBS + "    if: github.event_name == 'schedule'\n")
SECONDARY = "You have exceeded a secondary rate limit."


def add_nightly(github, name, *, runs=30, minutes_late=5, **options):
    """Add a repository whose nightly schedule ran on the last `runs` of 30 days."""
    repository = github.add(name, **options)
    commit(repository, NIGHTLY, LONG_AGO)
    for days_ago in range(runs, 0, -1):
        created_at = END + timedelta(days=-days_ago, hours=2, minutes=minutes_late)
        github.add_run(repository, created_at=created_at, event="schedule")
    return repository


@pytest.fixture
def acme(github):
    add_nightly(github, "acme/punctual")
    add_nightly(github, "acme/late", minutes_late=90)
    commit(add_nightly(github, "acme/lossy", runs=20), HELD, LONG_AGO, "held.yml")
    github.add("acme/moved").write(workflow("'0 2 * * *'"))
    github.add("acme/empty")
    add_nightly(github, "acme/old", archived=True)
    add_nightly(github, "acme/fork", fork=True)
    add_nightly(github, "other/app")


@pytest.fixture
def waits(clock, monkeypatch):
    """The seconds of each wait for a rate limit. They pass on the test's clock."""
    seconds_waited = []

    def sleep(seconds):
        seconds_waited.append(seconds)
        clock.advance(seconds=seconds)

    monkeypatch.setattr("cronium_lint.github.waiting.time", SimpleNamespace(sleep=sleep))
    return seconds_waited


def names(report, key="repositories"):
    return [item["repository"].removeprefix("acme/") for item in report[key]]


def test_one_table_has_the_worst_first(cronium, acme):
    lines = cronium("audit", "--org", "acme", status=0).stdout.splitlines()
    assert lines[2:7] == [
        "Repository     Expected  Ran  Missed  Median    p95  Worst  Ready  Held  Refused",
        "acme/lossy           60   20      40      5m     5m     5m      1     1        0",
        "acme/late            30   30       0   1h30m  1h30m  1h30m      1     0        0",
        "acme/punctual        30   30       0      5m     5m     5m      1     0        0",
        "all                 120   80      40      5m  1h30m  1h30m      3     1        0",
    ]
    assert lines[-1] == "7 repositories: 3 with on.schedule, 2 without, 2 skipped as archived or forks."


def test_the_json_holds_each_repositorys_own_audit(cronium, acme):
    report = cronium.json("audit", "--org", "Acme", status=0)
    assert names(report) == ["lossy", "late", "punctual"]
    assert {"version": 1, **report["repositories"][0]} == cronium.json("audit", "acme/lossy")
    assert [report["total"][key] for key in ("missed", "ready", "held", "refused")] == [40, 3, 1, 0]
    assert (report["without_schedules"], report["skipped"], report["left_out"]) == (2, 2, [])


def test_an_app_audits_what_its_installation_covers(cronium, github, acme):
    github.installations = ["acme"]
    add_nightly(github, "acme/secret", installed=False, private=True)
    report = cronium.json("audit", "--org", "acme", env=app_environment(), status=0)
    assert names(report) == ["lossy", "late", "punctual"]
    assert "octo" not in {request.login for request in github.requests}
    assert "other" in cronium("audit", "--org", "other", env=app_environment(), status=2).stderr


def test_a_repository_without_schedules_costs_no_call_of_its_own(cronium, github):
    for number in range(200):
        if number % 4 == 0:
            add_nightly(github, f"acme/r{number}")
        else:
            github.add(f"acme/r{number}").write(workflow())
    report = cronium.json("audit", "--org", "acme", status=0)
    assert (len(report["repositories"]), report["total"]["actual"]) == (50, 1500)
    assert len(github.counted) == 2 + 50 * 3
    assert len(github.calls("POST", "/graphql")) == 8


def test_a_workflow_is_held_for_the_script_that_it_runs(cronium, github):
    script = b'[ "$GITHUB_EVENT_NAME" = schedule ] && publish'
    app = add_nightly(github, "acme/app", other_files={"ci/go.sh": script})
    commit(app, NIGHTLY.replace("echo done", "sh ci/go.sh"), LONG_AGO)
    [repository] = cronium.json("audit", "--org", "acme", status=0)["repositories"]
    [reason] = repository["workflows"][0]["reasons"]
    assert "./ci/go.sh" in reason["message"]


def test_what_a_row_leaves_out_is_said(cronium, github):
    app = add_nightly(github, "acme/app")
    app.disabled["nightly.yml"] = "disabled_inactivity"
    commit(github.add("acme/odd"), native("0 0 */2 * 1"), LONG_AGO)
    github.index_lag["event"] = timedelta(days=20)
    github.fail("GET", r"/runs\?(?!.*event=)", 502, times=inf)
    text = cronium("audit", "--org", "acme", status=0).stdout
    assert "acme/app: 20 due times couldn't be checked" in text
    assert "acme/app: GitHub disabled 1 workflow" in text
    assert "acme/odd: 1 workflow couldn't be measured" in text
    assert "acme/odd - - - - - - 0 0 1" in " ".join(text.split())


@pytest.mark.parametrize("failure", ["scan", 403, 404, 502])
def test_an_unreadable_repository_is_left_out_and_named(cronium, github, acme, failure):
    if failure == "scan":
        github.unreadable.add("acme/late")
    else:
        github.fail("GET", "/acme/late/actions", failure, times=inf)
    report = cronium.json("audit", "--org", "acme", status=1)
    assert (names(report), names(report, "left_out")) == (["lossy", "punctual"], ["late"])
    result = cronium("audit", "--org", "acme", status=1)
    assert f"Left out: {report['left_out'][0]['message']}" in result.stdout
    assert result.stdout.endswith("\n  acme/late\n")
    assert "error: the audit leaves out 1 repository" in result.stderr


def test_a_spent_budget_gives_the_table_so_far_and_spares_the_reserve(cronium, github, acme):
    github.hourly_limit = 10  # without a ledger, a fifth is reserved
    report = cronium.json("audit", "--org", "acme", status=1)
    assert (names(report), names(report, "left_out")) == (["late", "punctual"], ["lossy"])
    assert "kept for dispatches until 01:00" in report["left_out"][0]["message"]
    assert (len(github.counted), report["without_schedules"]) == (8, 2)


def test_it_leaves_the_reserve_that_the_ledger_counts(cronium, github, world, acme):
    world.start("'0 2 * * *'")
    github.hourly_limit = 93  # 88 are reserved for a dispatcher under --once, where a fifth would be 18
    report = cronium.json("audit", "--org", "acme", status=1)
    assert "lossy" in names(report, "left_out")
    assert len(github.counted) == 5


@pytest.mark.parametrize(("method", "path"), [("GET", "/acme/late/"), ("POST", "/graphql")])
def test_a_secondary_limit_is_waited_out(cronium, github, acme, waits, method, path):
    github.fail(method, path, 403, SECONDARY, headers={"retry-after": "60"})
    result = cronium("audit", "--org", "acme", "--format", "json", status=0)
    assert (names(result.json), waits) == (["lossy", "late", "punctual"], [60])
    assert "waiting until 00:01" in result.stderr


@pytest.mark.parametrize(("headers", "expected"), [({"retry-after": "60"}, [60] * 5), ({}, [60, 120])])
def test_a_lasting_limit_ends_the_calls(cronium, github, acme, waits, headers, expected):
    github.fail("GET", "/acme/(late|lossy)/", 403, SECONDARY, headers=headers, times=inf)
    report = cronium.json("audit", "--org", "acme", status=1)
    assert (names(report), names(report, "left_out"), waits) == (["punctual"], ["late", "lossy"], expected)
    assert github.calls("GET", "/acme/lossy/") == []


def test_a_stray_401_and_a_slow_scan_lose_nothing(cronium, github, acme):
    github.fail("POST", "/graphql", 401, "Bad credentials")
    github.texts_in_time = 2
    assert names(cronium.json("audit", "--org", "acme", status=0)) == ["lossy", "late", "punctual"]


def test_it_could_not_run_if_no_repository_was_read(cronium, github, acme):
    github.fail("POST", "/graphql", 502, times=inf)
    assert "5 left out" in cronium("audit", "--org", "acme", status=2).stdout


def test_an_interrupt_gives_the_table_so_far(cronium, acme, monkeypatch):
    run_history = history.run_history

    def interrupted_at_lossy(github, repository, *arguments):
        if repository == "acme/lossy":
            raise KeyboardInterrupt
        return run_history(github, repository, *arguments)

    monkeypatch.setattr(history, "run_history", interrupted_at_lossy)
    report = cronium.json("audit", "--org", "acme", status=130)
    assert (names(report), names(report, "left_out")) == (["late", "punctual"], ["lossy", "moved", "empty"])


def test_a_log_gets_a_line_when_time_has_passed(cronium, github, acme, waits):
    github.fail("GET", "/acme/late/", 403, SECONDARY, headers={"retry-after": "30"})
    stderr = cronium("audit", "--org", "acme", status=0).stderr
    lines = [line for line in stderr.splitlines() if "waiting" not in line]
    assert lines == [f"Auditing the repositories of acme: {done} of 5" for done in (0, 2, 5)]
    assert cronium("audit", "acme/late", status=0).stderr == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--org", "acme/app"], "like --org acme"),
        (["--org", ""], "like --org acme"),
        (["--org", "typo"], "typo is neither an organization"),
        (["acme/app", "--org", "acme"], "either OWNER/REPO or --org"),
    ],
)
def test_wrong_arguments_are_explained(cronium, acme, arguments, cause):
    assert cause in cronium("audit", *arguments, status=2).stderr
