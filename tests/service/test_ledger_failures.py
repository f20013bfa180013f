"""A ledger that is full, locked or unreachable: 503, no ping, and one alert that doesn't pass through it."""

import json
import os
import signal
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
import urllib3

from cronium_lint.base.instants import system_clock
from cronium_lint.base.settings import Settings
from cronium_lint.server.alerts.ledger_alarm import LedgerAlarm
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.lease import Lease, LeaseLost
from cronium_lint.server.ledger.ledger import Ledger, LedgerError, allow_long_transaction
from cronium_lint.server.service.ledger_health import LedgerHealth
from cronium_lint.server.service.monitor import Monitor
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.supervisor import STANDING_BY, Heartbeat
from tests.support.clock import eventually
from tests.support.daemon import daily_at, in_seconds
from tests.support.http import loopback_server
from tests.support.peers import free_port

FAILURE = "cronium can't use its ledger"
RESOLVED = f"Resolved: {FAILURE}"

# Timestamps can still be written, as on a disk with room left in only those pages.
REFUSE_SLOTS = (
    "CREATE TRIGGER refuse BEFORE INSERT ON cronium_slots "
    "BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END"
)


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


@contextmanager
def refusing_connections(url):
    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        yield
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@contextmanager
def damaged(path="cronium.db"):
    content = Path(path).read_bytes()
    Path(path).write_bytes(b"x" * len(content))
    yield
    Path(path).write_bytes(content)


@pytest.fixture
def started(world, inbox):
    """A ledger that knows the job, which isn't due for hours."""
    world.start(daily_at(in_seconds(-3600)))


@pytest.fixture
def pings():
    """The URL of a monitor, and the paths at which it has been pinged."""
    paths = []

    def answer(method, url, headers, body):
        paths.append(url)
        return 200, {}, b""

    with loopback_server(answer) as url:
        yield url, paths


class Replica:
    """A daemon with a port, a cache folder and a path in the inbox of its own."""

    def __init__(self, daemons, inbox, name, state, *arguments):
        self._inbox = inbox
        self._name = name
        self._port = free_port()
        env = {
            "CRONIUM_CHANNELS": inbox.channels("default").replace("/default/", f"/{name}/"),
            "XDG_CACHE_HOME": str(Path(name).absolute()),
        }
        self.daemon = daemons(
            "--no-watch", "--state", state, "--listen", str(self._port), *arguments, env=env
        )

    def get(self, path):
        reply = urllib3.request("GET", f"http://127.0.0.1:{self._port}{path}")
        return reply.status, reply.data.decode()

    @property
    def titles(self):
        return [message["title"] for message in self._inbox.messages if message["channel"] == self._name]

    def kill_worker(self):
        for task in Path(f"/proc/{self.daemon.process.pid}/task").iterdir():
            for pid in (task / "children").read_text().split():
                os.kill(int(pid), signal.SIGKILL)


def test_daemons_report_a_lasting_failure_once_and_recover(world, daemons, inbox, postgres, pings):
    """The cases share the minute that this takes."""
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux")
    monitor, pinged = pings
    url = postgres.new_database()
    world.schedule(daily_at(in_seconds(-3600)))
    full = Replica(daemons, inbox, "full", "full.db")
    locked = Replica(daemons, inbox, "locked", "locked.db")
    unreachable = Replica(daemons, inbox, "unreachable", url)
    for replica in (full, locked, unreachable):
        replica.daemon.wait_for("ready").wait_for("serving")
    standby = Replica(daemons, inbox, "standby", url)
    standby.daemon.wait_for("standing by").wait_for("serving")

    with (
        closing(sqlite3.connect("locked.db", isolation_level=None)) as other_writer,
        refusing_connections(url),
    ):
        other_writer.execute("BEGIN IMMEDIATE")
        no_limit = resource.prlimit(full.daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(full.daemon.process.pid, resource.RLIMIT_FSIZE, (4096, no_limit[1]))
        standby.kill_worker()  # its successor can't open the ledger

        world.dispatch(None, "--state", "nearly-full.db")
        execute("nearly-full.db", REFUSE_SLOTS)
        due = in_seconds(2)
        world.schedule(daily_at(due))
        world.dispatch(None, "--state", "nearly-full.db")
        eventually(lambda: world.clock() > due)
        nearly_full = Replica(daemons, inbox, "nearly-full", "nearly-full.db", "--heartbeat-url", monitor)

        serving = [full, nearly_full, locked, unreachable]
        eventually(lambda: all(replica.titles for replica in [*serving, standby]), seconds=90)
        for replica in serving:
            assert replica.get("/healthz") == (503, "the dispatcher can't use its ledger\n")
            assert replica.get("/livez") == (200, "ok\n")
        assert not pinged

        resource.prlimit(full.daemon.process.pid, resource.RLIMIT_FSIZE, no_limit)
        execute("nearly-full.db", "DROP TRIGGER refuse")

    for replica in (full, nearly_full, locked):
        eventually(lambda replica=replica: RESOLVED in replica.titles, seconds=60)
        assert replica.titles == [FAILURE, RESOLVED]
    # Either may be the leader now, and only the leader has written.
    eventually(lambda: RESOLVED in unreachable.titles + standby.titles)
    eventually(lambda: all(replica.get("/healthz") == (200, "ok\n") for replica in [*serving, standby]))
    assert sorted(unreachable.titles + standby.titles) == [RESOLVED, FAILURE, FAILURE]


@pytest.mark.parametrize("command", [["watch"], ["dispatch", "--once"]], ids=["watch", "once"])
def test_repeated_commands_alert_once_for_each_outage(world, cronium, inbox, postgres, monkeypatch, command):
    url = postgres.new_database().replace("postgres@", "postgres:hunter2-hunter2@")
    monkeypatch.setenv("CRONIUM_STATE", url)
    world.start(daily_at(in_seconds(-3600)))

    for _ in range(2):
        with refusing_connections(url):
            cronium(*command, status=2)
            cronium(*command, status=2)
        cronium(*command, status=0)
        cronium(*command, status=0)

    assert inbox.titles == [FAILURE, RESOLVED, FAILURE, RESOLVED]
    alert = inbox.messages[0]
    assert (alert["channel"], alert["type"]) == ("default", "failure")
    for words in ("not currently accepting connections", "the server is up", "no workflow is being started"):
        assert words in alert["message"]
    assert "hunter2" not in alert["message"]


def test_a_daemon_that_cannot_start_shares_its_alert_with_watch(started, cronium, daemons, inbox):
    with damaged():
        assert daemons().process.wait(60) == 2
        assert inbox.titles == [FAILURE]
        cronium("watch", "--state", Path("cronium.db").absolute(), status=2)
    assert inbox.titles == [FAILURE]


def test_dry_runs_and_checks_send_nothing(started, cronium, inbox):
    commands = [["watch", "--dry-run"], ["dispatch", "--once", "--dry-run"], ["dispatch", "--check"]]
    with damaged():
        for command in commands:
            cronium(*command, status=2)
        assert not inbox.titles
        cronium("watch", status=2)
    for command in commands:
        cronium(*command)
    assert inbox.titles == [FAILURE]


def test_a_missing_ledger_is_no_alarm(github, cronium, inbox):
    cronium("watch", status=2)
    assert not inbox.titles


def test_a_channel_that_is_down_is_tried_by_the_next_run(started, cronium, inbox):
    with damaged():
        inbox.refusals = 1
        assert "can't use the ledger" in cronium("watch", status=2).stderr
        cronium("watch", status=2)
    inbox.refusals = 1
    cronium("watch", status=0)
    cronium("watch", status=0)
    assert inbox.titles == [FAILURE, RESOLVED]


def test_without_a_cache_folder_every_run_alerts(started, cronium, inbox, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    with damaged():
        cronium("watch", status=2)
        cronium("watch", status=2)
    assert inbox.titles == [FAILURE, FAILURE]


def test_watch_resolves_nothing_while_the_dispatcher_is_silent(started, world, cronium, inbox):
    with damaged():
        cronium("watch", status=2)
    with world.ledger() as ledger, ledger.write() as tx:
        tx.timestamps.set({timestamps.DISPATCHER_HEARTBEAT: in_seconds(-600)})
    cronium("watch", status=1)
    assert inbox.titles == [FAILURE, "The dispatcher is silent"]


def test_once_resolves_nothing_while_another_leads(world, cronium, inbox, postgres, monkeypatch):
    url = postgres.new_database()
    monkeypatch.setenv("CRONIUM_STATE", url)
    monkeypatch.setattr("cronium_lint.server.service.once.LEASE_SECONDS", -1)  # for which it would wait
    world.start(daily_at(in_seconds(-3600)))
    with refusing_connections(url):
        cronium("dispatch", "--once", status=2)
    with Ledger(url, system_clock) as ledger, Lease(ledger) as lease:
        assert lease.acquire()
        cronium("dispatch", "--once", status=0)
    assert inbox.titles == [FAILURE]


ERROR = LedgerError("can't use the ledger", "mend it")


class Timeline:
    """A worker's monitor on a clock of the test's, which is told second by second how the loop fares."""

    def __init__(self, inbox):
        self.settings = Settings(channels=json.loads(inbox.channels("default")))
        self.term = 1
        self._now = 0
        self._last_progress = 0
        self._health = LedgerHealth()
        self.monitor = Monitor(DispatchOptions(self.settings), clock=lambda: self._now)

    def works(self, seconds):
        for _ in range(seconds):
            self._health = self._health.after_success(self._now)
            self._last_progress = self._now
            self.is_blocked(1)

    def fails(self, seconds):
        for _ in range(seconds):
            self._health = self._health.after_error(ERROR, self._now)
            self.is_blocked(1)

    def is_blocked(self, seconds):
        for _ in range(seconds):
            self.monitor.take_heartbeat(Heartbeat(self.term, self._now - self._last_progress, self._health))
            self.monitor.probe_ledger()
            self.monitor.update_alarm()
            self._now += 1


@pytest.fixture
def loop(started, inbox):
    timeline = Timeline(inbox)
    timeline.works(60)
    return timeline


def test_blips_are_no_alarm(loop, inbox):
    for _ in range(5):
        loop.fails(15)
        assert loop.monitor.is_healthy()
        loop.works(15)
    assert not inbox.titles


def test_writes_that_succeed_between_errors_neither_hide_nor_end_an_outage(loop, inbox):
    for _ in range(10):
        loop.fails(1)
        loop.works(6)
    assert (inbox.titles, loop.monitor.is_healthy()) == ([FAILURE], False)
    loop.works(10)
    assert (inbox.titles, loop.monitor.is_healthy()) == ([FAILURE, RESOLVED], True)


def test_a_loop_that_waits_out_busy_timeouts_alarms_within_a_minute(loop, inbox):
    loop.works(5)  # until it next writes
    loop.is_blocked(30)
    loop.fails(1)
    loop.is_blocked(24)
    assert (inbox.titles, loop.monitor.is_ledger_failing()) == ([FAILURE], True)


def test_a_stalled_loop_is_blamed_on_the_ledger_only_if_that_cannot_be_opened(loop, inbox):
    loop.is_blocked(120)
    assert (inbox.titles, loop.monitor.is_healthy(), loop.monitor.is_ledger_failing()) == ([], False, False)
    with damaged():
        loop.is_blocked(25)
    assert (inbox.titles, loop.monitor.is_ledger_failing()) == ([FAILURE], True)
    loop.is_blocked(60)
    assert (inbox.titles, loop.monitor.is_ledger_failing()) == ([FAILURE], False)


def test_the_daemon_tries_a_channel_again(loop, inbox):
    inbox.refusals = 1
    loop.fails(30)
    assert not inbox.titles
    loop.fails(30)
    inbox.refusals = 1
    loop.works(30)
    assert inbox.titles == [FAILURE, RESOLVED]


def test_the_daemon_resolves_an_alarm_of_watch_only_after_writing_again(loop, inbox):
    LedgerAlarm(loop.settings, dry_run=False).report(ERROR)
    loop.is_blocked(25)
    assert inbox.titles == [FAILURE]
    loop.works(15)
    assert inbox.titles == [FAILURE, RESOLVED]


def test_a_standby_resolves_nothing_but_reports_the_next_outage(loop, inbox):
    loop.term = STANDING_BY
    for _ in range(2):
        loop.fails(30)
        loop.works(90)
        assert loop.monitor.is_healthy()
    assert inbox.titles == [FAILURE, FAILURE]


def test_without_a_cache_folder_a_daemon_still_alerts_once(started, inbox, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    loop = Timeline(inbox)
    loop.fails(90)
    loop.works(90)
    assert inbox.titles == [FAILURE, RESOLVED]


def test_a_lost_lease_is_no_alarm(loop, inbox):
    with pytest.raises(LeaseLost), LedgerAlarm(loop.settings, dry_run=False).raised_on_failure():
        raise LeaseLost
    assert not inbox.titles


def test_a_ledger_that_stays_locked_is_an_alarm(world, cronium, inbox, either_database, monkeypatch):
    monkeypatch.setattr("cronium_lint.server.ledger.engines._LOCK_TIMEOUT_SECONDS", 0.2)
    world.start(daily_at(in_seconds(-3600)))
    with world.ledger() as ledger, ledger.write() as tx:
        if ledger.is_postgresql:
            allow_long_transaction(tx.connection)
            tx.connection.exec_driver_sql("LOCK TABLE cronium_marks")
        cronium("watch", status=2)
    assert inbox.titles == [FAILURE]
    assert "free space" not in inbox.messages[0]["message"]
