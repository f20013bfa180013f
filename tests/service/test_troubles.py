"""A trouble ends when its source stops running."""

import pytest

from cronium_lint.server.ledger import timestamps
from cronium_lint.server.model.trouble import Source, Trouble
from tests.support.clock import FakeClock, at
from tests.support.repo import workflow
from tests.support.world import REGISTRY, write_registry


@pytest.fixture
def clock():
    return FakeClock(at("2027-03-01 00:00"))


def open_troubles(world):
    return [trouble["key"] for trouble in world.cronium.json("status")["troubles"]]


def test_dropping_scan_ends_its_troubles(world):
    world.start("'0 2 * * *'")
    world.github.add("acme/web").write(workflow())
    world.github.unreadable = {"acme/web"}
    world.dispatch("00:10", "--scan", status=1)
    world.dispatch("00:30", "--scan", status=1)
    assert open_troubles(world) == ["scan/unread"]
    world.dispatch("00:40", status=0)
    assert open_troubles(world) == []
    assert world.alerts()[-1] == "No longer checked: Scans can't read every repository"


def test_dropping_verify_ends_its_troubles(world):
    world.start("'0 2 * * *'")
    world.repository().write(workflow("'0 3 * * *'"))
    world.dispatch("00:10", "--verify", status=1)
    assert open_troubles(world) == ["verify/acme/app"]
    world.dispatch("00:20", status=0)
    assert open_troubles(world) == []
    assert "no longer checked: The registry disagrees" in world.log


def test_turning_verify_on_ends_the_troubles_that_only_exist_without_it(world):
    world.schedule("'0 2 * * *'")
    write_registry({"acme/app": world.records["acme/app"] | {"id": 7}})
    world.dispatch(status=1)
    assert open_troubles(world) == ["identity/acme/app"]
    write_registry(world.records)
    world.dispatch("00:10", "--verify", status=0)
    assert open_troubles(world) == []


def test_moving_from_the_daemon_to_once_is_no_silence(world, cronium, inbox):
    world.start("'0 12 * * *'")
    with world.ledger() as ledger, ledger.write() as tx:  # what a daemon leaves behind
        tx.timestamps.set({timestamps.DISPATCHER_HEARTBEAT: world.clock()})
        silence = Trouble("silent/watchdog", "The watchdog is silent", "")
        tx.troubles.replace(Source.WATCHDOG_MONITOR, [silence], world.clock())
    world.dispatch("00:01")
    assert "no longer reports it as silent" in world.log
    world.clock.set("00:05")
    assert "silent" not in cronium("watch", status=0).stdout
    assert open_troubles(world) == []


def test_a_dry_run_does_not_hide_a_silent_daemon(world, cronium):
    world.start("'0 12 * * *'")
    with world.ledger() as ledger, ledger.write() as tx:
        tx.timestamps.set({timestamps.DISPATCHER_HEARTBEAT: world.clock()})
    world.dispatch("00:05", "--dry-run")
    assert "The dispatcher is silent" in cronium("watch", status=1).stdout


def test_a_run_that_fails_to_start_does_not_hide_a_silent_daemon(world, cronium):
    write_registry({})
    world.dispatch()
    with world.ledger() as ledger, ledger.write() as tx:
        tx.timestamps.set({timestamps.DISPATCHER_HEARTBEAT: world.clock()})
    REGISTRY.write_text("{")
    world.clock.set("00:05")
    cronium("dispatch", "--once", status=2)
    assert "The dispatcher is silent" in cronium("watch", status=1).stdout


def test_the_troubles_of_watch_outlast_a_week_and_then_end(world, cronium):
    """So even a weekly `watch` that is a little late doesn't open the same trouble again."""
    world.start("'0 12 1 1 *'")
    cronium("watch", env={"GITHUB_TOKEN": "expired-token"}, status=2)
    world.dispatch("2027-03-08 23:59")
    assert open_troubles(world) == ["watchdog/credential"]
    world.dispatch("2027-03-09 00:01")
    assert open_troubles(world) == []


def test_a_trouble_that_is_only_carried_over_stays_open_and_does_not_alert(world):
    """Its fault may have ended while nobody was looking."""
    world.schedule("'0 2 * * *'", job="acme/other/n.yml")
    world.start("'0 2 * * *'")
    world.github.unreadable = {"acme/app"}
    world.dispatch("00:10", "--scan")
    world.github.fail("GET", "/orgs/acme/repos", 500, times=9)
    world.dispatch("00:30", "--scan")
    assert sorted(open_troubles(world)) == ["scan/failure", "scan/unread"]
    assert world.alerts() == []


def test_a_dispatcher_that_comes_back_ends_its_silence_itself(world, clock):
    world.start("'0 2 * * *'")
    with world.rig() as rig:
        rig.run_until(clock())
    world.watch("00:02:10")
    assert open_troubles(world) == ["silent/dispatcher"]

    clock.set("00:02:30")
    with world.rig() as rig:
        rig.run_until(clock())

    assert open_troubles(world) == []
    with world.ledger() as ledger, ledger.read() as tx:
        resolved = tx.outbox.pending()[-1].alert
    assert (resolved.title, resolved.facts) == ("Resolved: The dispatcher is silent", (("Lasted", "2m30s"),))


def test_a_restart_with_a_good_token_ends_the_refusal_of_the_old_one(world, github):
    world.start("'0 2 * * *'")
    github.fail("POST", "/dispatches", 401, "Bad credentials", times=9)
    world.dispatch("02:00")
    assert open_troubles(world) == ["credential/token"]

    world.dispatch("02:11")

    assert open_troubles(world) == []
