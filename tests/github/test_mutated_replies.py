"""Whatever becomes of a good reply, a call returns well-typed values or raises GitHubError."""

import dataclasses
import json
import random
from datetime import UTC, datetime
from functools import cache
from math import inf, nan
from types import NoneType, UnionType
from typing import get_args, get_origin

import pytest

from cronium_lint.base.durations import DAY
from cronium_lint.github import dispatches, history, organizations, repositories
from cronium_lint.github.app import App, _load_key
from cronium_lint.github.auth import Token
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError
from cronium_lint.github.organizations import Folder, ListedRepository
from cronium_lint.github.rest import Server
from cronium_lint.github.summaries import Detail, Summary, summarize
from cronium_lint.github.transport import Reply
from cronium_lint.model.run import Identity
from tests.audit.fake_history import commit
from tests.support.fake_github import TOKEN, FakeGitHub
from tests.support.fake_github.routes_app import APP_ID, app_environment
from tests.support.fake_github.state import blob_id
from tests.support.repo import workflow

TRIALS = 300
NOW = datetime(2027, 3, 1, tzinfo=UTC)
NAME = "acme/app"
FILE = "nightly.yml"
TEXT = workflow("'0 2 * * *'")
IDENTITY = Identity(1001, NAME, "main")
LISTED = [ListedRepository(IDENTITY, "R_1001", fork=False)]
COMMIT = history.Commit(f"{1:040x}", NOW)

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**63, 10**400, inf, nan),
    *("", "x", "\ud800", "a\0b", "a\nb", "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"),
    *([], [None], [[]], ["nodes", 99], {}, {"x": None}),
]
ODD_BODIES = [b"", b"\xff", b"<html>", b"[" * 100_000, b"9" * 5000, b'{"message": ["\\ud800"]}']
ODD_HEADER_VALUES = [
    *("", "0", "-1", "\u00b2", "9" * 11, "9" * 5000, "http://[", '<http://[>; rel="next"'),
    *("Fri, 31 Dec 9999 23:59:59 GMT", "9999-12-31 23:59:59 -2300", "0001-01-01 00:00:00 +2300"),
]
HEADER_NAMES = [
    *("date", "etag", "link", "location", "retry-after", "x-ratelimit-remaining", "x-ratelimit-reset"),
    "github-authentication-token-expiration",
]
STATUSES = [200, 200, 204, 301, 302, 304, 307, 401, 403, 404, 429, 500]

# The type of each call's result, and the call.
TOKEN_CALLS = {
    "dispatch": (dispatches.Accepted, lambda g: dispatches.dispatch(g, NAME, FILE, "main", {})),
    "workflow_state": (str, lambda g: dispatches.workflow_state(g, NAME, FILE)),
    "workflow_states": (dict[str, str], lambda g: dispatches.workflow_states(g, NAME)),
    "identify": (Identity, lambda g: repositories.identify(g, NAME)),
    "files": (dict[str, str], lambda g: repositories.list_workflows(g, IDENTITY, certain=True).blob_ids),
    "read_blob": (bytes, lambda g: repositories.read_blob(g, NAME, blob_id(TEXT.encode()))),
    "repositories": (list[ListedRepository], lambda g: organizations.list_repositories(g, "acme")),
    "folder_ids": (Folder | GitHubError, lambda g: next(organizations.folder_ids(g, "acme", LISTED))[1]),
    "folders": (Folder | GitHubError, lambda g: next(organizations.folders(g, "acme", LISTED))[1]),
    "summarize": (
        dict[str, Summary | GitHubError],
        lambda g: summarize(g, [NAME], Detail.FILE_NAMES),
    ),
    "scheduled_runs": (dict[int, datetime], lambda g: history.scheduled_runs(g, NAME, FILE, NOW - DAY, NOW)),
    "commits_of": (list[history.Commit], lambda g: list(history.commits_of(g, IDENTITY, FILE))),
    "content_at": (bytes, lambda g: history.content_at(g, NAME, FILE, COMMIT)),
    "landed_at": (datetime, lambda g: history.landed_at(g, IDENTITY, COMMIT)),
    "login": (str | None, lambda g: g.credentials.actor()),
    "expires_at": (datetime | None, lambda g: g.credentials.expires_at()),
}
APP_CALLS = {
    "slug": (str | None, lambda g: g.credentials.actor()),
    "installed_on": (list[str], lambda g: g.credentials.installed_on()),
    "token": (str, lambda g: g.token("acme")),
    "app_repositories": (list[ListedRepository], lambda g: organizations.list_repositories(g, "acme")),
}
CALLS = TOKEN_CALLS | APP_CALLS


def places_in(value):
    """Yield the container and the key of every value inside some JSON."""
    keys = []
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list):
        keys = range(len(value))
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def mutated(reply, chance):
    """Return the reply with another status, header or body, or with one value of its JSON changed."""
    kind = chance.choice(["head", "body", "value", "value", "value", "value", "removal"])
    if kind == "head":
        headers = dict(reply.headers)
        for name in chance.sample(HEADER_NAMES, 3):
            headers[name] = chance.choice(ODD_HEADER_VALUES)
        return Reply(chance.choice(STATUSES), headers, reply.body)
    if kind == "body":
        return Reply(chance.choice(STATUSES), reply.headers, chance.choice(ODD_BODIES))

    root = {"document": json.loads(reply.body or "null")}
    container, key = chance.choice(list(places_in(root)))
    if kind == "removal":
        del container[key]
    else:
        container[key] = chance.choice(ODD_VALUES)
    return Reply(reply.status, reply.headers, json.dumps(root.get("document")).encode())


def check(value, expected):
    """Assert that a value has the expected type throughout, and that the ledger could store it."""
    if isinstance(expected, UnionType):
        options = [option for option in get_args(expected) if isinstance(value, option)]
        assert options, ascii(value)
        expected = options[0]
    assert isinstance(value, get_origin(expected) or expected), ascii(value)

    if isinstance(value, GitHubError):
        check(str(value), str)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            check(getattr(value, field.name), field.type)
    elif isinstance(value, dict):
        key_type, item_type = get_args(expected)
        check(list(value), list[key_type])
        check(list(value.values()), list[item_type])
    elif isinstance(value, list):
        for item in value:
            check(item, get_args(expected)[0])
    elif expected is str:
        assert b"\0" not in value.encode()
    elif expected is int:
        assert type(value) is int and 0 < value < 2**63
    elif expected is datetime:
        assert value.tzinfo is UTC and value + 365 * DAY
    else:
        assert expected in (bool, bytes, NoneType)


def populated_github():
    github = FakeGitHub(lambda: NOW)
    github.installations = ["enterprise", "acme"]
    github.token_expiry = "2027-06-01 00:00:00 UTC"
    repository = github.add()
    commit(repository, TEXT, NOW - DAY, merged_at=NOW)
    github.add_run(repository, event="schedule")
    return github


@cache
def app_key():
    return app_environment()["CRONIUM_APP_PRIVATE_KEY"].encode()


def run_trial(name, chance):
    """Make a call with fresh credentials. Without `chance`, no reply is mutated."""
    github = populated_github()

    def exchange(*request):
        reply = github.exchange(*request)
        if chance and chance.random() < 0.7:
            return mutated(reply, chance)
        return reply

    server = Server(github.url, exchange, github.clock)
    credentials = Token(server, TOKEN)
    if name in APP_CALLS:
        credentials = App(server, APP_ID, app_key())
    expected, call = CALLS[name]
    check(call(GitHub(server, credentials)), expected)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_returns_well_typed_values_or_raises_a_github_error(name, monkeypatch):
    # Loading a key is slow, and each installation token would stay in the process's secrets.
    monkeypatch.setattr("cronium_lint.github.app._load_key", cache(_load_key))
    monkeypatch.setattr("cronium_lint.github.app.keep_secret", lambda token: token)

    run_trial(name, chance=None)
    for seed in range(TRIALS):
        try:
            run_trial(name, random.Random(seed))
        except GitHubError as error:
            check(error, GitHubError)
