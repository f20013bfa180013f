"""A dispatcher that keeps running, as its own process."""

import json
import os
import signal
import socket
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
import urllib3

from cronium_lint.base.settings import Settings
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.service.supervisor import Supervisor
from tests.support.clock import eventually
from tests.support.daemon import daily_at, in_seconds
from tests.support.peers import free_port
from tests.support.world import JOB


def settled(world):
    return eventually(lambda: [slot for slot in world.slots() if not slot.is_open])


def children_of(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task")
    if not tasks.exists():
        pytest.skip("needs /proc")
    return [int(pid) for task in tasks.iterdir() for pid in (task / "children").read_text().split()]


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


@pytest.fixture
def running(world, daemons):
    """A dispatcher that has seen the job, which isn't due for hours."""
    world.schedule(daily_at(in_seconds(-3600)))
    return daemons("--no-watch").wait_for("ready")


@pytest.mark.parametrize(
    ("moment", "stalled", "takes_effect", "state", "runs"),
    [
        ("before", ("GET", "/runs"), False, "sent", 1),
        ("during", ("POST", "dispatches"), False, "unknown", 0),
        ("after", ("POST", "dispatches"), True, "sent", 1),
    ],
)
def test_kill_around_the_post(world, github, daemons, running, moment, stalled, takes_effect, state, runs):
    github.stall(*stalled, takes_effect=takes_effect)
    world.schedule(daily_at(in_seconds(3), "skip-on-overtime"))
    eventually(lambda: github.calls(*stalled))
    (worker,) = children_of(running)
    running.kill()
    daemons("--no-watch").wait_for("ready")
    eventually(lambda: [slot.state for slot in world.slots()] == [state])
    assert (len(github.dispatches), len(world.runs)) == (1, runs)
    eventually(lambda: not is_running(worker))


def test_sigterm_finishes_a_call_in_flight(world, github, running):
    gate = github.stall("POST", "dispatches", takes_effect=True)
    world.schedule(daily_at(due := in_seconds(3)))
    eventually(lambda: github.dispatches)
    running.process.terminate()
    running.wait_for("stopping")
    gate.set()
    assert running.process.wait(30) == 0
    assert github.dispatches[0].at >= due
    assert [slot.state for slot in world.slots()] == ["unknown"]  # the answer, a reset, was recorded


def test_a_slow_repository_delays_no_other(world, github, daemons):
    github.stall("POST", "acme/slow/.*dispatches", times=99)
    world.schedule(daily_at(in_seconds(-3600)))
    daemons("--no-watch", "--concurrency", "4").wait_for("ready")
    for number in range(8):
        world.schedule(daily_at(in_seconds(3)), job=f"acme/slow/w{number}.yml")
    world.schedule(daily_at(in_seconds(5)))
    assert settled(world)[0].state == "sent"
    assert len(github.calls("POST", "acme/slow")) <= 4


def test_the_worker_is_restarted_and_a_renamed_default_branch_is_followed(world, running):
    eventually(lambda: world.github.calls("POST", "/graphql"))
    (worker,) = children_of(running)
    os.kill(worker, signal.SIGKILL)
    running.wait_for("is being restarted")
    eventually(lambda: children_of(running))
    world.repository().default_branch = "trunk"
    world.schedule(daily_at(in_seconds(6)))
    assert settled(world)[0].state == "sent"
    assert [run.ref for run in world.runs] == ["trunk"]


def test_it_watches_alerts_and_serves_in_the_background(world, cronium, daemons, inbox):
    port = free_port()
    daemon = daemons("--listen", str(port), "--log-format", "json").wait_for(
        "ready"
    )  # before any registry exists
    world.schedule(daily_at(in_seconds(-3600)))
    eventually(lambda: cronium("trigger", JOB, "--yes").status == 0)
    eventually(lambda: world.runs)[0].finish("failure")
    eventually(lambda: inbox.titles == [f"{JOB} failed"] and world.repository().issues, seconds=60)
    assert urllib3.request("GET", f"http://127.0.0.1:{port}/healthz").status == 200
    assert daemon.stop() == 0
    assert any(json.loads(line).get("state") == "sent" for line in daemon.log.splitlines())


def test_a_port_that_is_taken_ends_it(world, daemons):
    world.schedule(daily_at(in_seconds(-3600)))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon = daemons("--listen", str(taken.getsockname()[1]))
        assert daemon.process.wait(60) == 2
    assert "error: " in daemon.log


def test_a_shadow_says_what_it_would_send_beside_a_real_dispatcher(world, github, daemons, running):
    shadow = daemons("--dry-run").wait_for("ready")
    world.schedule(daily_at(in_seconds(3)))
    shadow.wait_for("would be sent")
    assert settled(world)[0].state == "sent"
    assert len(github.dispatches) == 1


def test_a_job_that_was_removed_during_downtime_is_not_caught_up_on(world, github, daemons):
    due = in_seconds(3)
    world.start(daily_at(due))
    world.schedule(daily_at(in_seconds(-3600)))
    eventually(lambda: world.clock() > due)
    daemon = daemons("--no-watch").wait_for("ready")
    # The rest would also hold if the change merely happened to come before the first step.
    assert "the registry changed" in daemon.log.partition("ready")[0]
    assert [(slot.state, slot.reason) for slot in settled(world)] == [("skipped", "removed")]
    assert not github.calls("GET", "/runs")  # which would have been the first step towards sending it
    assert not github.dispatches


def test_a_registry_update_of_an_earlier_term_is_dropped(world, github):
    world.start("'0 2 * * *'")
    world.schedule("'0 3 * * *'")
    has_arrived = threading.Event()
    with Supervisor() as supervisor:
        supervisor.start(DispatchOptions(Settings(api_url=github.url), dry_run=True), has_arrived.set)
        supervisor.begin_term()
        assert has_arrived.wait(60)
        supervisor.end_term()
        world.schedule("'0 4 * * *'")
        supervisor.begin_term()
        first = eventually(supervisor.receive)
    assert "0 4 * * *" in first.update.records["acme/app"]


def test_healthz_fails_while_the_loop_is_stalled(world, daemons):
    """One dispatcher is frozen, and one is stuck on its ledger. They share the half minute that it takes."""
    world.schedule(daily_at(in_seconds(-3600)))
    ports = {"frozen": free_port(), "stuck": free_port()}
    started = {}
    for name, port in ports.items():
        started[name] = daemons("--no-watch", "--state", f"{name}.db", "--listen", str(port))
    for daemon in started.values():
        daemon.wait_for("ready").wait_for("serving")

    def statuses():
        return [urllib3.request("GET", f"http://127.0.0.1:{port}/healthz").status for port in ports.values()]

    assert statuses() == [200, 200]
    started["frozen"].process.send_signal(signal.SIGSTOP)
    with closing(sqlite3.connect("stuck.db", isolation_level=None)) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        eventually(lambda: statuses() == [503, 503], seconds=60)
    started["frozen"].process.send_signal(signal.SIGCONT)
    eventually(lambda: statuses() == [200, 200])


def test_a_stray_print_in_the_worker_breaks_nothing(world, daemons, tmp_path):
    """As a library might print, or a site's own start-up hook."""
    (tmp_path / "sitecustomize.py").write_text("print('hello', flush=True)")
    world.schedule(daily_at(in_seconds(-3600)))
    daemon = daemons("--no-watch", env={"PYTHONPATH": str(tmp_path)})
    eventually(lambda: "ready" in daemon.log or "being restarted" in daemon.log)
    assert "ready: 1 job" in daemon.log


def test_a_daemon_that_has_stopped_leaves_the_whole_ledger_in_one_file(running):
    assert running.stop() == 0
    assert not Path("cronium.db-wal").exists()
