"""A GitHub App across organizations."""

from pathlib import Path

import pytest

from cronium_lint.base.redaction import redact
from cronium_lint.github.dispatches import dispatch
from cronium_lint.github.errors import CredentialRefused, NotConnected, RateLimited, Refused
from tests.support.connection import connect
from tests.support.fake_github.routes_app import app_environment
from tests.support.fake_github.routing import Response
from tests.support.fake_github.server import Fault
from tests.support.repo import workflow
from tests.support.world import REGISTRY


@pytest.fixture(autouse=True)
def app(github, monkeypatch):
    github.installations = ["enterprise", "acme", "beta"]
    monkeypatch.delenv("GITHUB_TOKEN")
    for name, value in app_environment().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def client(github, clock):
    github.add()
    return connect(github.url, app_environment(), clock)


def test_each_installation_has_its_own_token_and_pace(world, github):
    for job in ("acme/app/a.yml", "acme/app/b.yml", "beta/app/a.yml", "beta/app/b.yml"):
        world.schedule("'0 2 * * *'", job=job)
    world.dispatch()
    world.dispatch("02:00", "--dispatches-per-minute", "2")
    assert sorted(request.installation for request in github.dispatches) == ["acme", "acme", "beta", "beta"]
    assert world.runs[0].actor == "cronium[bot]"


def test_a_suspended_installation_harms_no_other(world, github):
    world.schedule("'0 2 * * *'", job="beta/app/n.yml")
    world.start("'0 2 * * *'")
    github.suspended = {"beta"}
    assert sorted(world.dispatch("02:00")) == [("02:00", "refused", "forbidden"), ("02:00", "sent", None)]
    assert world.alerts() == ["GitHub refuses cronium's credential"]


def test_tokens_are_renewed_ahead_of_need_and_when_expired(client, github, clock):
    def minted_by(action, **later):
        clock.advance(**later)
        before = len(github.tokens)
        action()
        return len(github.tokens) - before

    def call():
        client.get("/repos/acme/app", "acme")

    def keep_fresh():
        client.credentials.keep_fresh("acme")

    assert minted_by(keep_fresh, minutes=0) == 1
    assert minted_by(keep_fresh, minutes=30) == 0
    assert minted_by(call, minutes=15) == 0
    assert minted_by(keep_fresh, minutes=0) == 1
    assert minted_by(call, minutes=61) == 1
    github.tokens.clear()  # revoked
    assert minted_by(call, minutes=1) == 1
    assert all(request.response.status != 401 for request in github.requests[:-3])


def test_a_new_token_that_is_not_accepted_yet_is_waited_for(client, github, clock):
    github.fail("GET", "/repos/", 401, "Bad credentials")
    with pytest.raises(RateLimited):
        client.get("/repos/acme/app", "acme")
    clock.advance(seconds=2)
    assert client.get("/repos/acme/app", "acme")["full_name"] == "acme/app"
    assert len(github.tokens) == 1


def test_a_long_token_with_dots_is_redacted_whole(client):
    token = client.credentials.token("acme")
    unseen = token[:-1] + "."
    assert (len(token), token.count(".")) == (520, 2)
    assert redact(f"a {token} b {unseen[:200] + unseen[201:]} c") == "a *** b *** c"


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (app_environment("another"), "check the App's ID, its private key"),
        ({"CRONIUM_APP_PRIVATE_KEY": "not-a-key"}, "not an RSA key"),
        ({"CRONIUM_APP_PRIVATE_KEY": None}, "private key is not"),
        ({"CRONIUM_APP_PRIVATE_KEY": None, "CRONIUM_APP_PRIVATE_KEY_FILE": "nowhere.pem"}, "No such file"),
    ],
    ids=["wrong", "malformed", "unset", "missing"],
)
def test_a_bad_key_is_named(cronium, env, cause):
    assert cause in cronium("dispatch", "--once", env=env, status=2).stderr


def test_a_team_installs_the_app_writes_a_comment_and_is_done(world, github):
    Path("app.pem").write_text(app_environment()["CRONIUM_APP_PRIVATE_KEY"])
    env = {"CRONIUM_APP_PRIVATE_KEY": None, "CRONIUM_APP_PRIVATE_KEY_FILE": "app.pem"}
    repository = world.repository()
    repository.write(workflow("'0 2 * * *'"))
    world.dispatch(None, "--scan", env=env)
    repository.default_branch = "trunk"
    assert world.dispatch("02:00", "--scan", env=env) == [("02:00", "sent", None)]
    assert repository.runs[0].ref == "trunk"


def test_the_dispatchers_scan_stops_and_alerts_at_a_mass_removal(world, github):
    for number in range(11):
        world.repository().write(workflow("'0 2 * * *'"), f"w{number}.yml")
    world.dispatch(None, "--scan")
    before = REGISTRY.read_bytes()
    world.repository().installed = False
    world.dispatch("01:00", "--scan", status=1)
    assert (REGISTRY.read_bytes(), world.alerts()) == (before, ["A scan stopped short of a mass removal"])
    world.dispatch("01:10", "--scan", "--allow-mass-removal", status=0)
    assert REGISTRY.read_bytes() != before


def test_a_token_that_cannot_be_renewed_means_that_nothing_was_sent(client, github, clock):
    client.get("/repos/acme/app", "acme")
    clock.advance(minutes=1)
    github.tokens.clear()
    github.fail("POST", "access_tokens", 500)
    with pytest.raises(NotConnected):
        dispatch(client, "acme/app", "nightly.yml", "main", {})


@pytest.mark.parametrize("was_listed_before", [False, True])
def test_a_suspended_installation_is_never_called_missing(client, github, clock, was_listed_before):
    if was_listed_before:
        client.credentials.installed_on()
    github.suspended = {"acme"}
    for _ in range(3):
        with pytest.raises(CredentialRefused, match="suspended"):
            client.token("acme")
    assert len(github.calls("POST", "access_tokens")) <= 1
    github.suspended = set()
    clock.advance(seconds=61)
    assert client.token("acme")


def test_one_refused_token_does_not_make_an_installation_missing(client, github):
    github.fail("POST", "access_tokens", 403, "Your IP address is not permitted")
    with pytest.raises(Refused):
        client.token("acme")
    assert client.token("acme")


@pytest.mark.parametrize(
    ("method", "pattern", "body"),
    [
        ("GET", "/app/installations", [None]),
        ("GET", "/app/installations", [{"id": 101, "account": {"login": 7}}]),
        ("GET", "/app/installations", [{"id": "../x", "account": {"login": "acme"}}]),
        ("POST", "access_tokens", {"token": "two\nlines"}),
        ("POST", "access_tokens", {"token": "\u20ac"}),
        ("POST", "access_tokens", {"token": ""}),
    ],
)
def test_an_odd_installation_or_token_means_that_nothing_was_sent(client, github, method, pattern, body):
    github.repositories[0].write(workflow("'0 2 * * *'"))
    github.faults.append(Fault(method, pattern, 1, takes_effect=False, response=Response(200, body)))
    with pytest.raises(NotConnected):
        dispatch(client, "acme/app", "nightly.yml", "main", {})
    assert dispatch(client, "acme/app", "nightly.yml", "main", {}).run_id
    assert len(github.dispatches) == 1
