import os
import subprocess
import sys
from contextlib import suppress
from math import inf

import pytest
from graphql import build_schema, parse, validate

from cronium_lint.base.durations import MINUTE
from cronium_lint.github.errors import RateLimited
from cronium_lint.github.organizations import FOLDER_IDS, FOLDER_TEXTS
from cronium_lint.github.summaries import NAMES_AT_ONCE, summaries_query
from tests.support.connection import connect
from tests.support.fake_github.routes_app import app_environment
from tests.support.fake_github.routing import Response
from tests.support.fake_github.server import Fault
from tests.support.peers import peer_file
from tests.support.repo import workflow
from tests.support.world import REGISTRY, repositories


def populate(github, count, workflows=1, owner="acme"):
    for number in range(count):
        repository = github.add(f"{owner}/app{number}")
        for index in range(workflows):
            repository.write(workflow(f"'{index} 2 * * *' # {owner} {number}"), f"w{index}.yml")
    return github.repositories


@pytest.fixture
def scan(cronium, github):
    return lambda *arguments, status=0: cronium("sync", "--org", "acme", *arguments, status=status)


def test_queries_are_valid_for_githubs_own_schema():
    schema = build_schema(
        peer_file("node_modules/@octokit/graphql-schema/schema.graphql").read_text(), assume_valid=True
    )
    for query in (FOLDER_IDS, FOLDER_TEXTS, summaries_query(1), summaries_query(NAMES_AT_ONCE)):
        assert validate(schema, parse(query)) == []
    assert validate(schema, parse(FOLDER_TEXTS.replace("isTruncated", "isCut")))


def test_500_repositories_cost_few_requests(scan, github):
    populate(github, 500, workflows=5)
    assert "acme: read 500 of 500" in scan().stderr
    cold = (len(github.counted), len(github.calls("POST", "/graphql")))
    github.requests.clear()
    assert "is up to date: 2,500 jobs" in scan().stdout
    warm = (len(github.counted), len(github.calls("POST", "/graphql")))
    assert (cold, warm) == ((5, 25), (5, 5))


def test_progress_is_a_line_for_each_100_repositories_off_a_terminal(scan, github):
    populate(github, 101)
    assert scan().stderr == "acme: read 100 of 101 repositories\nacme: read 101 of 101 repositories\n"


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_is_a_bar_for_each_owner_on_a_terminal(github):
    populate(github, 3)
    populate(github, 2, owner="beta")
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "cronium_lint", "sync", "--org", "acme", "--org", "beta"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, text=True, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # on Linux, that is how a closed terminal's output ends
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)

    acme, beta, after = shown.decode().split("\n")
    assert "acme  [" in acme and "#]  3/3" in acme
    assert "beta  [" in beta and "#]  2/2" in beta
    assert after == ""
    assert done.stdout.endswith("was updated: 5 jobs\n")


def test_text_is_fetched_only_where_the_folder_changed(scan, github):
    first, *_ = populate(github, 3)
    scan()
    first.write(workflow("'0 9 * * *'"), "w0.yml")
    assert scan("--format", "json").json["jobs"]["changed"] == ["acme/app0/w0.yml"]
    assert github.requests[-1].body["variables"]["ids"] == [f"R_{first.id}"]


def test_batches_shrink_on_a_timeout(scan, github):
    populate(github, 30)
    github.texts_in_time = 7
    scan()
    assert len(repositories()) == 30


def test_truncated_and_binary_blobs_are_read_whole(scan, github):
    repository = github.add()
    repository.write(workflow("'0 2 * * *'"), "cut.yml")
    repository.write(workflow("'0 2 * * *'").encode("utf-16"), "wide.yml")
    github.blob_limit = 15
    scan()
    assert repositories()["acme/app"]["workflows"].keys() == {"cut.yml", "wide.yml"}


@pytest.mark.parametrize("trouble", ["page 3", "graphql", "partial", "blob"])
def test_what_could_not_be_read_is_not_deleted(scan, github, trouble):
    changed = populate(github, 205)[7]
    scan()
    before = REGISTRY.read_bytes()
    changed.write(workflow("'0 9 * * *'"), "w0.yml")
    match trouble:
        case "page 3":
            github.fail("GET", "&page=3", 500)
        case "graphql":
            github.fail("POST", "/graphql", 502, times=inf)
        case "partial":
            github.unreadable = {changed.name}
        case "blob":
            github.blob_limit = 15
            github.fail("GET", "/blobs/", 500)
    scan(status=2 if trouble in ("page 3", "graphql") else 1)
    assert REGISTRY.read_bytes() == before


def test_follows_renames_skips_forks_and_drops_what_is_gone(scan, github):
    renamed, archived, deleted, replaced = populate(github, 4)
    github.add("acme/fork", fork=True).write(workflow("'0 2 * * *'"))
    scan()
    renamed.rename("acme/renamed")
    renamed.write(workflow("'broken'"), "w0.yml")
    archived.archived = True
    github.repositories.remove(deleted)
    github.repositories.remove(replaced)
    github.add("acme/app3").write(workflow("'broken'"), "w0.yml")
    scan(status=1)
    assert {name: list(record["workflows"]) for name, record in repositories().items()} == {
        "acme/renamed": ["w0.yml"]
    }


def test_a_mass_removal_needs_consent_but_a_mass_rename_does_not(scan, github):
    for repository in populate(github, 30):
        repository.write(workflow("'0 2 * * *'"), "w0.yml")
    scan()
    for repository in github.repositories:
        repository.rename(repository.name + "-new")
    scan()
    del github.repositories[:11]
    assert "would remove 11 of the registry's 30 jobs" in scan(status=1).stderr
    assert len(repositories()) == 30
    scan("--allow-mass-removal")
    assert len(repositories()) == 19


def test_all_covers_every_installation_and_survives_a_suspended_one(cronium, github):
    github.installations = ["enterprise", "acme", "beta", "gamma"]
    for owner in github.installations[1:]:
        populate(github, 2, owner=owner)
    cronium("sync", "--all", env=app_environment(), status=0)
    assert len(repositories()) == 6
    github.suspended = {"beta"}
    github.installations.remove("gamma")
    github.repositories[0].installed = False
    assert "beta is suspended" in cronium("sync", "--all", env=app_environment(), status=1).stderr
    assert repositories().keys() == {"acme/app1", "beta/app0", "beta/app1"}


def test_scans_the_tokens_own_account_and_refuses_a_stranger(cronium, github):
    populate(github, 1, owner="octo")
    cronium("sync", "--org", "octo", status=0)
    assert "neither an organization" in cronium("sync", "--org", "nobody", status=2).stderr
    assert "--org" in cronium("sync", "--all", status=2).stderr
    assert repositories().keys() == {"octo/app0"}


def test_a_renamed_repository_without_an_id_survives_being_unreadable(scan, world, github):
    world.schedule("'0 2 * * *'")
    world.schedule("'0 2 * * *'", job="acme/other/a.yml")
    renamed = world.repository()
    renamed.rename("acme/billing")
    github.unreadable = {"acme/billing"}
    scan(status=1)
    assert repositories().keys() == {"acme/billing", "acme/other"}
    assert repositories()["acme/billing"] == world.records["acme/app"] | {"id": renamed.id}


def test_a_server_without_graphql_is_named_as_the_cause(scan, github, monkeypatch):
    populate(github, 1)
    monkeypatch.setattr(
        "tests.support.fake_github.routes_repos.repository_to_json",
        lambda one: {"id": one.id, "full_name": one.name},
    )
    assert "scans need github.com or GitHub Enterprise Server" in scan(status=2).stderr


def test_a_broken_registry_does_not_end_a_scanning_dispatcher(world):
    world.start("'0 2 * * *'")
    REGISTRY.write_text("{")
    assert world.dispatch("02:00", "--scan") == [("02:00", "sent", None)]


BROKEN = "acme/app/nightly.yml has an annotation error"


@pytest.fixture
def broken(world):
    for number in range(12):
        world.schedule("'0 2 * * *'", job=f"acme/big/w{number}.yml")
    world.start("'0 2 * * *'")
    world.repository().write(workflow("'0 25 * * *'"))
    world.dispatch("00:10", "--scan")


def test_a_mass_removal_ends_no_error(world, broken):
    world.repository("acme/big").files.clear()
    world.dispatch("00:13", "--scan")
    assert world.alerts() == [BROKEN, "A scan stopped short of a mass removal"]


@pytest.mark.parametrize(
    ("unread", "resolved"),
    [("acme/big", ["acme/app/nightly.yml has valid annotations again"]), ("acme/app", [])],
)
def test_an_unread_repository_holds_back_only_its_own_errors(world, github, broken, unread, resolved):
    world.repository().write(workflow("'0 2 * * *'"))
    github.unreadable = {unread}
    world.dispatch("00:13", "--scan")
    assert world.alerts() == [BROKEN, *resolved]


SECONDARY_LIMIT = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."


def answer_graphql_with(github, body, headers=None):
    response = Response(200, body, headers)
    github.faults.append(Fault("POST", "/graphql", inf, takes_effect=False, response=response))


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"errors": [{"message": SECONDARY_LIMIT}]}, {"retry-after": "60"}),
        ({"errors": [{"message": SECONDARY_LIMIT}]}, {}),
        ({"message": SECONDARY_LIMIT}, {}),
        ({"message": "Slow down"}, {"retry-after": "60"}),
        ({"errors": [{"type": "RATE_LIMIT", "message": "Spent"}]}, {}),
        ({"errors": [{"type": "RATE_LIMITED", "message": "Spent"}]}, {}),
    ],
)
def test_a_graphql_limit_ends_the_queries_for_every_owner_of_a_token(scan, github, body, headers):
    populate(github, 30)
    populate(github, 30, owner="beta")
    answer_graphql_with(github, body, headers)
    assert "rate limit" in scan("--org", "beta", status=2).stderr
    assert len(github.calls("POST", "/graphql")) == 1


def queries_of_scans_at(world, times):
    """Run a scanning dispatcher at each time, and return how many GraphQL queries each made."""
    queries = []
    for time in times:
        world.github.requests.clear()
        world.dispatch(time, "--scan", "--org", "acme")
        queries.append(len(world.github.calls("POST", "/graphql")))
    return queries


def test_later_scans_wait_as_long_as_graphql_says_but_dispatches_do_not(world, github):
    world.start("'0 2 * * *'")
    answer_graphql_with(github, {"errors": [{"message": SECONDARY_LIMIT}]}, {"retry-after": "600"})
    assert queries_of_scans_at(world, ["01:55", "02:00", "02:04", "02:06"]) == [1, 0, 0, 1]
    assert len(world.runs) == 1


def test_the_wait_for_graphql_doubles_until_a_query_succeeds(github, clock):
    client = connect(github.url, os.environ, clock)

    def minutes_held():
        answer_graphql_with(github, {"errors": [{"message": SECONDARY_LIMIT}]})
        with pytest.raises(RateLimited) as raised:
            client.graphql(FOLDER_IDS, {"ids": []}, "acme")
        github.faults.clear()
        minutes = (raised.value.until - clock()) / MINUTE
        clock.advance(minutes=minutes)
        return minutes

    assert [minutes_held(), minutes_held(), minutes_held()] == [1, 2, 4]
    client.graphql(FOLDER_IDS, {"ids": []}, "acme")
    assert minutes_held() == 1


@pytest.mark.parametrize(
    "body",
    [
        {"data": {"nodes": [{"defaultBranchRef": None, "folder": {"oid": None}}]}},
        {"data": {"nodes": [{"defaultBranchRef": None, "folder": {"oid": ["x"]}}]}},
        {"data": {"nodes": [{"defaultBranchRef": None, "folder": {}}]}},
        {"data": {"nodes": [{"defaultBranchRef": None, "folder": "x"}]}},
        {"data": {"nodes": [7]}},
        {"data": {"nodes": [None]}, "errors": [{"message": "x", "path": ["nodes", 99]}]},
    ],
)
def test_an_odd_folder_is_not_taken_for_a_missing_one(scan, github, body):
    populate(github, 1)
    scan()
    before = REGISTRY.read_bytes()
    answer_graphql_with(github, body)
    scan(status=2)
    assert REGISTRY.read_bytes() == before
