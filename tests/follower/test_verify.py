"""With `verify`, the registry only says where to look."""

from math import inf

import pytest

from tests.support.fake_github import routes_graphql
from tests.support.repo import workflow
from tests.support.world import write_registry

PAYMENTS = "acme/payments/pay.yml"
DISAGREES = "The registry disagrees with the default branch of acme/payments"


@pytest.fixture(autouse=True)
def verifying(monkeypatch):
    monkeypatch.setenv("CRONIUM_VERIFY", "true")


@pytest.fixture(autouse=True, params=[True, False], ids=["graphql", "rest"])
def either_api(request, github):
    github.has_graphql = request.param


def forged(schedule):
    return {"acme/payments": {"workflows": {"pay.yml": [{"schedule": schedule}]}}}


def hide_folders_from_graphql(monkeypatch):
    """Make GraphQL give a null for every workflow folder, with no error."""
    monkeypatch.setattr(routes_graphql, "_tree", lambda github, files: None)


def run_through(world, *times):
    for time in times:
        world.dispatch(time)
    return [f"{run.created_at:%H:%M}" for run in world.repository("acme/payments").runs]


def test_a_forged_addition_is_never_dispatched_and_alerts(world):
    world.repository("acme/payments").write(workflow(), "pay.yml")
    write_registry(forged("* * * * *"))
    assert run_through(world, "00:00", "00:01", "00:09") == []
    assert world.alerts() == []
    assert run_through(world, "00:10", "00:20") == []
    assert world.alerts() == [DISAGREES]


@pytest.mark.parametrize("registry", [{}, forged("30 1 * * *")], ids=["removal", "change"])
def test_a_forged_removal_or_change_changes_nothing_and_alerts(world, registry):
    world.start("'0 2 * * *'", job=PAYMENTS)
    write_registry(registry)
    assert run_through(world, "01:00", "01:30", "02:00") == ["02:00"]
    world.sync("acme/payments")
    world.dispatch("02:10")
    assert world.alerts() == [DISAGREES, f"Resolved: {DISAGREES}"]


def test_two_quick_honest_merges_do_not_alert(world):
    world.start("'0 2 * * *'", job=PAYMENTS)
    world.schedule("'0 3 * * *'", job=PAYMENTS)
    world.repository("acme/payments").write(workflow("'0 4 * * *'"), "pay.yml")
    world.dispatch("00:30")
    world.sync("acme/payments")
    assert run_through(world, "00:32", "02:00", "03:00", "04:00") == ["04:00"]
    assert world.alerts() == []


@pytest.mark.parametrize(
    ("how", "alerts"), [("annotation", []), ("repository", [f"{PAYMENTS} no longer runs"])]
)
def test_an_honest_removal_stops_the_job(world, github, how, alerts):
    world.start("'0 2 * * *'", job=PAYMENTS)
    world.schedule(job=PAYMENTS)
    if how == "repository":
        github.repositories.clear()
    assert [world.dispatch(time) for time in ("01:00", "02:00")] == [[], []]
    assert world.alerts() == alerts


@pytest.mark.parametrize("route", ["/contents/", "/blobs/"])
def test_while_the_branch_cannot_be_read_it_keeps_what_it_had(world, github, route):
    world.start("'0 2 * * *'", job=PAYMENTS)
    world.schedule("'0 3 * * *'", job=PAYMENTS)
    github.unreadable.add("acme/payments")
    github.fail("GET", route, 500, times=inf)
    assert run_through(world, "01:00", "02:00", "03:00") == ["02:00"]
    assert world.alerts() == ["acme/payments can't be verified, and keeps the schedules that it had"]


def test_a_workflow_that_is_broken_on_the_branch_keeps_its_last_good_form(world):
    world.start("'0 2 * * *'", job=PAYMENTS)
    world.repository("acme/payments").write(workflow("'0 25 * * *'"), "pay.yml")
    assert run_through(world, "01:00", "02:00") == ["02:00"]
    assert world.alerts() == [f"{PAYMENTS} has an annotation error"]


def test_a_rename_is_no_forgery(world):
    world.start("'0 2 * * *'", job=PAYMENTS)
    repository = world.repository("acme/payments")
    repository.rename("acme/billing")
    world.records.clear()
    world.sync("acme/billing")
    assert world.dispatch("02:01") == [("02:00", "sent", None)]
    world.dispatch("02:30")
    assert (len(repository.runs), world.alerts()) == (1, [])


def test_a_restart_fetches_no_workflow_again(world, github):
    world.start("'0 2 * * *'", job=PAYMENTS)
    world.dispatch("01:00")
    text_queries = [call for call in github.calls("POST", "/graphql") if "text" in call.body["query"]]
    assert len(github.calls("GET", "/blobs/") + text_queries) == 1


@pytest.mark.parametrize("times", [1, 2, inf])
@pytest.mark.parametrize("is_listed", [True, False])
def test_a_spurious_404_for_the_workflows_folder_removes_nothing(
    world, github, monkeypatch, times, is_listed
):
    world.start("'0 2 * * *'", job=PAYMENTS)
    write_registry(world.records if is_listed else {})
    hide_folders_from_graphql(monkeypatch)
    github.fail("GET", "/contents/", 404, "Not Found", times=times)
    assert run_through(world, "02:00") == ["02:00"]


def test_deleting_the_last_workflow_stops_the_job_before_any_sync(world):
    world.start("'0 2 * * *'", job=PAYMENTS)
    world.repository("acme/payments").files.clear()
    assert [world.dispatch(time) for time in ("01:00", "02:00")] == [[], []]


def test_a_404_from_the_branch_lets_no_forged_removal_through(world, github, monkeypatch):
    world.start("'0 2 * * *'", job=PAYMENTS)
    write_registry({})
    hide_folders_from_graphql(monkeypatch)
    github.fail("GET", "/contents/", 404, "No commit found for the ref main")
    assert run_through(world, "01:00", "02:00") == ["02:00"]


@pytest.fixture
def as_app(world, monkeypatch):
    world.use_app(monkeypatch)
    world.github.installations.append("beta")


def test_an_owner_that_uninstalled_the_app_is_dropped_with_its_trouble(world, github, as_app):
    world.schedule("'0 2 * * *'")
    world.start("'0 2 * * *'", job="beta/x/a.yml")
    github.installations.remove("beta")
    world.dispatch("00:30")
    write_registry({"acme/app": world.records["acme/app"]})  # as a scan does
    world.dispatch("01:00")
    assert world.dispatch("02:00") == [("02:00", "sent", None)]
    refused = "GitHub refuses cronium's credential"
    assert world.alerts() == [refused, f"Resolved: {refused}", "beta/x/a.yml no longer runs"]


def test_a_forged_owner_is_no_credential_trouble_and_ends_with_its_entry(world, cronium, as_app):
    world.start("'0 2 * * *'")
    write_registry({**world.records, "nobody/x": world.records["acme/app"]})
    world.dispatch("00:10")
    world.dispatch("00:20")
    write_registry(world.records)
    cronium("dispatch", "--once", status=0)
    title = "nobody/x can't be verified, and keeps the schedules that it had"
    assert world.alerts() == [title, f"Resolved: {title}"]
