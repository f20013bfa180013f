import sys

import pytest

from tests.support.repo import workflow
from tests.support.world import JOB, write_registry


def problems(cronium, *arguments, **options):
    checks = cronium.json("dispatch", "--check", *arguments, status=1, **options)["checks"]
    return {check["subject"]: check["detail"] for check in checks if check["result"] == "problem"}


def notes(cronium, status):
    checks = cronium.json("dispatch", "--check", status=status)["checks"]
    return [check["detail"] for check in checks if check["subject"] == "repositories"]


def register(world, count, schedule="0 2 * * *"):
    for number in range(count):
        world.github.add(f"acme/r{number}").write(workflow(f"'{schedule}'"))
        world.records[f"acme/r{number}"] = {"workflows": {"nightly.yml": [{"schedule": schedule}]}}
    write_registry(world.records)


@pytest.mark.parametrize("is_app", [False, True])
def test_500_repositories_cost_50_calls(world, github, cronium, monkeypatch, is_app):
    if is_app:
        world.use_app(monkeypatch)
    register(world, 500)

    [note] = notes(cronium, status=0)

    assert len(github.requests) == 50
    read = len(github.calls("GET", "/actions/workflows$"))
    assert f"the first {read} of 500 repositories" in note
    assert "the watchdog" in note


def test_what_is_missing_is_found_in_the_last_of_many_repositories(world, github, cronium):
    register(world, 120)
    world.repository("acme/r116").files.clear()
    world.repository("acme/r117").files = {"other.yml": b""}
    world.repository("acme/r118").archived = True
    github.repositories.remove(world.repository("acme/r119"))

    found = problems(cronium)

    assert list(found) == ["acme/r116/nightly.yml", "acme/r117/nightly.yml", "acme/r118", "acme/r119"]
    assert found["acme/r117/nightly.yml"] == "the workflow is not on the default branch"
    assert len(github.requests) <= 50


def test_what_graphql_does_not_answer_for_is_checked_within_the_50_calls(world, github, cronium):
    register(world, 60)
    github.unreadable = set(world.records)

    [note] = notes(cronium, status=0)

    assert note.startswith("37 of 60 repositories weren't checked")
    assert len(github.requests) <= 50


def test_without_graphql_every_repository_is_checked(world, github, cronium):
    github.has_graphql = False
    register(world, 60)
    world.repository("acme/r59").disabled["nightly.yml"] = "disabled_manually"

    assert list(problems(cronium)) == ["acme/r59/nightly.yml"]
    assert notes(cronium, status=1) == []


@pytest.mark.parametrize("has_graphql", [True, False])
def test_it_leaves_the_dispatchers_reserve_alone(world, github, cronium, clock, has_graphql):
    github.has_graphql = has_graphql
    register(world, 60, schedule="30 2 * * *")
    world.dispatch()
    clock.set("02:00")
    github.hourly_limit = 80
    github.requests.clear()

    [note] = notes(cronium, status=0)

    assert "kept for dispatches" in note
    in_flight = 8
    assert len(github.calls("GET")) <= 20 + in_flight


def test_it_says_what_it_cannot_test(world, cronium):
    world.schedule("'0 2 * * *'")

    assert "can't be tested without using it" in cronium("dispatch", "--check", status=0).stdout


def test_a_disabled_workflow_and_an_archived_repository_are_problems(world, cronium):
    world.schedule("'0 2 * * *'")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    assert "someone switched it off" in problems(cronium)[JOB]

    world.repository().archived = True
    assert "archived" in problems(cronium)["acme/app"]


def test_alerts_with_no_channel_are_problems(world, cronium, inbox):
    world.schedule("'0 2 * * *' notify=data,ops")

    found = problems(cronium, env={"CRONIUM_CHANNELS": inbox.channels("data")})

    assert "none is called default" in found["channels"]
    assert found[JOB].startswith("notify=ops ")


def test_an_address_where_nothing_is_found_accepts_nothing(world, cronium):
    world.schedule("'0 2 * * *'")
    world.github.fail("GET", "", 404, times=10)
    world.github.fail("POST", "", 404, times=10)

    assert "/api/v1" in problems(cronium)["credential"]


@pytest.mark.usefixtures("world")
def test_listen_needs_the_server_extra(cronium, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)

    assert (
        "--listen needs the 'server' extra"
        in cronium("dispatch", "--check", "--listen", 8080, status=2).stderr
    )


def permission_checks(cronium, *arguments, status):
    checks = cronium.json("dispatch", "--check", *arguments, status=status)["checks"]
    return [(check["result"], check["detail"]) for check in checks if check["subject"] == "permissions"]


@pytest.mark.parametrize(
    ("granted", "flags", "result", "lack"),
    [
        ({"actions": "read"}, [], "problem", "'Actions: write', which is needed for starting runs"),
        ({"contents": None}, ["--scan"], "problem", "'Contents: read', which is needed for scan"),
        ({"contents": None}, ["--verify"], "problem", "'Contents: read', which is needed for verify"),
        ({"contents": None}, [], "note", "'Contents: read', which is needed for if-changed"),
        ({"issues": "read"}, [], "problem", "'Issues: write', which is needed for issues"),
        ({"statuses": None}, ["--scan", "--commit-statuses"], "problem", "'Commit statuses: write'"),
        ({"checks": None}, [], "note", "'Checks: read', which is needed for explaining a failure"),
    ],
)
def test_a_missing_permission_is_named_with_its_feature(
    world, cronium, monkeypatch, granted, flags, result, lack
):
    world.schedule("'0 2 * * *'")
    world.use_app(monkeypatch)
    world.github.permissions["acme"].update(granted)

    [(found, detail)] = permission_checks(cronium, *flags, status=int(result == "problem"))

    assert found == result
    assert detail.startswith(f"on acme the App lacks {lack}")


def test_a_feature_that_is_off_needs_no_permission(world, cronium, monkeypatch):
    world.schedule("'0 2 * * *'")
    world.use_app(monkeypatch)
    world.github.installations.append("unscanned")
    world.github.permissions["unscanned"] = {"metadata": "read"}
    world.github.permissions["acme"].update(issues=None, statuses=None, contents="write")

    checked = cronium("dispatch", "--check", "--no-issues", status=0).stdout

    assert "the App has all that it needs on acme\n" in checked
    assert "can't be tested" not in checked


def test_a_scan_checks_every_installation_before_any_job_is_known(world, cronium, monkeypatch):
    world.use_app(monkeypatch)
    world.github.installations += [f"team{number}" for number in range(7)]
    world.github.suspended.add("acme")
    for owner in world.github.installations:
        world.github.permissions[owner].update(issues=None, actions=None)

    suspended, actions, issues = (detail for _, detail in permission_checks(cronium, "--scan", status=1))

    assert "on acme is suspended" in suspended
    assert actions.startswith("on team0, team1, team2, team3, team4 and 2 more owners the App lacks 'Actions")
    assert "lacks 'Issues" in issues


def test_an_app_that_is_not_installed_is_a_problem(world, cronium, monkeypatch):
    world.use_app(monkeypatch)
    assert "not installed on labs" in problems(cronium, "--scan", "--org", "labs")["permissions"]

    world.github.installations.clear()
    assert "not installed anywhere" in problems(cronium, "--scan")["permissions"]


@pytest.mark.usefixtures("world")
def test_a_scan_that_could_not_work_is_reported(cronium):
    assert "name an organization" in problems(cronium, "--scan")["scan"]

    failed = cronium("dispatch", "--check", "--scan", "--org=acme", "--registry=nowhere/r.json", status=2)
    assert "nowhere/r.json can't be created" in failed.stderr


def test_a_misspelt_organization_is_found_before_the_first_scan(world, cronium):
    world.repository()

    assert "acmee" in problems(cronium, "--scan", "--org=acmee")["scan"]
    cronium("dispatch", "--check", "--scan", "--org=acme", status=0)


def test_gitea_gets_advice_in_its_own_terms(cronium, gitea):
    arguments = ["dispatch", "--check", "--scan", "--org=acme", "--api-url", gitea.api_url]

    report = cronium(*arguments, env={"GITHUB_TOKEN": gitea.token}, status=1).stdout

    assert "Gitea can't be scanned" in report
    assert "write:repository" in report
