"""The fixtures that all tests share. Their classes are in tests/support/."""

import os
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, settings

from tests.report.viewing import running_chromium
from tests.support.clock import FakeClock
from tests.support.command import Cronium
from tests.support.daemon import Daemon
from tests.support.fake_github import TOKEN, FakeGitHub, serving
from tests.support.gitea import running_gitea
from tests.support.inbox import open_inbox
from tests.support.linting import Linter
from tests.support.postgres import running_postgres
from tests.support.repo import Repo
from tests.support.world import World

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Environment variables that start like this would change what cronium or git does.
_CLEARED_PREFIXES = ("GITHUB_", "GH_", "CRONIUM_", "PRE_COMMIT", "GIT_", "XDG_", "NO_COLOR", "FORCE_COLOR")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Start each test in an empty folder, with no credentials, and with an API URL that isn't GitHub's."""
    for name in list(os.environ):
        if name.startswith(_CLEARED_PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("COLUMNS", "160")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clock():
    return FakeClock(datetime(2027, 3, 1, tzinfo=UTC))  # a Monday


@pytest.fixture
def cronium(clock):
    return Cronium(clock)


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "app")


@pytest.fixture
def lint(cronium, repo):
    return Linter(cronium, repo)


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def github(clock, monkeypatch):
    """A fake GitHub on the test's clock, which commands are pointed at and have a token for."""
    with serving(FakeGitHub(clock)) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield server


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, monkeypatch):
    """Run the test twice: with a ledger on SQLite, and with one on PostgreSQL."""
    if request.param == "postgresql":
        server = request.getfixturevalue("postgres")
        monkeypatch.setenv("CRONIUM_STATE", server.new_database())


@pytest.fixture
def world(cronium, github, clock):
    return World(cronium, github, clock)


@pytest.fixture
def inbox(monkeypatch):
    """An Inbox that receives the alerts of the channels `default` and `data`."""
    with open_inbox() as server:
        monkeypatch.setenv("CRONIUM_CHANNELS", server.channels("default", "data"))
        yield server


@pytest.fixture
def daemons():
    """A function that starts a real dispatcher. Each is killed after the test, and its log is checked."""
    started = []

    def start(*arguments, **options):
        daemon = Daemon(*arguments, **options)
        started.append(daemon)
        return daemon

    yield start
    for daemon in started:
        daemon.kill()
        print(daemon.log)
        assert "Traceback" not in daemon.log
