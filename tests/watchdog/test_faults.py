"""What the watchdog makes of lists that time out, re-runs, locked issues and credentials that fall short."""

from math import inf
from time import sleep

import pytest

from cronium_lint.server.watchdog import recording
from tests.support.fake_github.routing import Response
from tests.support.fake_github.server import Fault
from tests.support.world import JOB

BLIND = "The watchdog can't see runs, so failures go unnoticed"


@pytest.mark.parametrize("old_server", [False, True])
@pytest.mark.parametrize("runs_in_time", [99, 10])
def test_pages_that_time_out_get_smaller(world, github, runs_in_time, old_server):
    github.runs_in_time = runs_in_time
    github.old_server = old_server
    world.start("'0 2 * * *' skip-on-overtime")
    assert world.dispatch("02:00") == [("02:00", "sent", None)]
    world.runs[0].finish("failure").log = "Bad credentials"
    for _ in range(12):
        github.add_run(world.repository(), event="push").finish()
    job = world.watch("02:10")
    assert (job["health"], job["cause"]) == ("failed", "auth")


def test_a_known_run_is_fetched_by_its_id_when_no_list_can_be(world, github, ran):
    ran().finish("failure")
    github.runs_in_time = 0
    assert world.watch("02:10")["health"] == "failed"


def test_a_run_is_not_taken_to_be_missing_unless_a_list_could_be_read(world, github, ran):
    ran("idempotent")
    github.runs_in_time = 0
    github.fail("GET", r"/runs/\d", 404, "Not Found", times=inf)
    assert world.watch("03:00")["health"] == "unknown"


@pytest.mark.parametrize("field", ["event", "status", "actor", "path", "id"])
def test_a_run_of_the_wrong_shape_hides_nothing_elsewhere(world, github, ran, field):
    world.start("'0 2 * * *'", job="acme/odd/nightly.yml")
    ran().finish("failure")
    odd = {"id": 1, "event": "push", "status": "queued", field: [7]}
    github.faults.append(
        Fault("GET", "odd/actions/runs\\?", inf, False, Response(200, {"workflow_runs": [odd]}))
    )
    assert world.watch("02:10")["health"] == "failed"
    assert world.watch(job="acme/odd/nightly.yml")["health"] == "running"


def test_a_bug_in_one_repository_hides_nothing_elsewhere(world, ran, monkeypatch):
    world.start("'0 2 * * *' artifact=report", job="acme/odd/nightly.yml")
    ran().finish("failure")
    world.repository("acme/odd").runs[0].finish()
    monkeypatch.setattr("cronium_lint.server.watchdog.observations.artifacts_of", lambda *_: 1 / 0)
    assert world.watch("02:10")["health"] == "failed"
    assert world.watch(job="acme/odd/nightly.yml")["health"] == "unknown"


@pytest.mark.parametrize("lack", ["permission", "budget"])
def test_not_seeing_runs_is_a_trouble_after_30_minutes(world, github, ran, inbox, lack, either_database):
    ran().finish("failure")
    if lack == "permission":
        github.fail("GET", "/runs", 403, "Resource not accessible by integration", times=inf)
    else:
        github.fail("GET", "/runs", 403, "API rate limit exceeded", times=inf)
    heard = []
    for time in ("02:10", "02:39", "02:40", "02:55"):
        world.watch(time)
        heard.append(len(inbox.titles))
    assert heard == [0, 0, 1, 1]
    assert "acme/app" in inbox.messages[0]["message"]
    github.faults.clear()
    world.watch("03:30")
    assert inbox.titles == [BLIND, f"{JOB} failed", f"Resolved: {BLIND}"]


def test_short_blind_spells_do_not_add_up(world, github, ran, inbox):
    ran()
    for time, is_blind in (("02:10", True), ("02:20", False), ("02:45", True)):
        github.fail("GET", "/runs", 403, times=is_blind)
        world.watch(time)
    assert inbox.titles == []


def test_a_stale_run_is_judged_again_after_a_re_run(world, ran, inbox):
    run = ran("artifact=report").finish()
    assert world.watch("02:10")["health"] == "stale"
    run.rerun(world.clock()).finish(report=10)
    assert world.watch("02:30")["health"] == "ok"
    assert inbox.titles == [f"{JOB} is stale", f"{JOB} has recovered"]


def test_a_re_run_has_its_own_max_runtime_and_its_own_cause(world, ran):
    run = ran("max-runtime=1h").finish("failure")
    run.log = "Bad credentials"
    world.watch("02:10")
    world.clock.set("09:00")
    run.rerun(world.clock())
    assert [world.watch(time)["health"] for time in ("09:59", "10:01")] == ["running", "overdue"]
    run.finish("failure").log = "timed out"
    assert world.watch()["cause"] == "timeout"
    with world.ledger() as ledger, ledger.read() as tx:
        assert tx.counters.all()["started/milliseconds"] == 0  # the re-run is no late start


@pytest.mark.parametrize("ledger_knows_it", [True, False])
def test_a_relapse_gets_a_new_issue_if_the_old_one_is_locked(world, ledger_knows_it):
    world.start("'0 */2 * * *'")
    issues = world.repository().issues
    for time, conclusion in (("02:00", "failure"), ("04:00", "success"), ("06:00", "failure")):
        if time == "06:00":
            issues[0]["locked"] = True
        if time == "06:00" and not ledger_knows_it:
            with world.ledger() as ledger, ledger.write() as tx:
                tx.connection.exec_driver_sql("DELETE FROM cronium_issues")
        world.dispatch(time)
        world.runs[-1].finish(conclusion)
        world.watch()
    assert [issue["state"] for issue in issues] == ["closed", "open"]
    world.dispatch("08:00")
    world.runs[-1].finish()
    world.watch()
    assert [issue["state"] for issue in issues] == ["closed", "closed"]


def test_a_run_that_could_not_start_is_explained_and_not_repaired(world, cronium, ran, inbox):
    ran("idempotent").finish("startup_failure")
    job = world.watch("02:10")
    assert (job["health"], job["cause"], job["repair_queued"]) == ("failed", "startup", False)
    message = inbox.messages[0]["message"]
    assert "an invalid workflow file, or an Actions policy" in message
    assert "log" not in message
    assert cronium.json("why", JOB)["next_step"].startswith("The run has no log.")


@pytest.mark.parametrize("expiry", ["2027-03-20 08:00:00 UTC", "2027-03-20 13:00:00 +0500"])
@pytest.mark.parametrize(("command", "whose"), [("dispatch", "dispatcher"), ("watch", "watchdog")])
def test_a_token_is_a_trouble_from_14_days_before_it_expires(world, github, inbox, expiry, command, whose):
    github.token_expiry = expiry
    world.start("'0 2 1 1 *'")
    title = f"The {whose}'s token expires soon"
    heard = []
    for time in ("2027-03-06 07:59", "08:01", "09:00"):
        getattr(world, command)(time, status=0)
        heard.append(len(inbox.titles))
    assert heard == [0, 1, 1]
    assert "Sat 2027-03-20 08:00 UTC" in inbox.messages[0]["message"]
    github.token_expiry = None  # it has been replaced
    getattr(world, command)()
    assert inbox.titles == [title, f"Resolved: {title}"]


@pytest.mark.parametrize("expiry", ["2027-03-01 00:00:02 UTC", "next week"])
def test_an_expiry_that_cannot_be_true_is_ignored(world, github, expiry):
    github.token_expiry = expiry
    world.start("'0 2 * * *'")
    assert world.alerts() == []


def test_check_tells_when_the_token_expires(world, github, cronium):
    github.token_expiry = "2027-09-01 08:00:00 UTC"
    world.schedule("'0 2 * * *'")
    assert "expires on Wed 2027-09-01 08:00 UTC" in cronium("dispatch", "--check", status=0).stdout


def test_old_runs_that_cannot_be_read_hide_no_newer_failure_and_are_given_up(world, github, inbox):
    world.start("'0 * * * *' artifact=report")
    for time in ("01:00", "02:00", "03:00"):
        world.dispatch(time)
    for run in world.runs[:2]:
        run.finish()
        github.fail("GET", f"/{run.id}/artifacts", 500, times=inf)
    world.runs[2].finish("failure")
    assert world.watch()["health"] == "failed"
    world.watch("2027-03-09 00:00")
    assert [slot.verdict for slot in world.slots()] == ["unknown", "unknown", "failed"]


def test_wording_many_alerts_does_not_run_into_postgresqls_idle_timeout(
    world, postgres, ran, inbox, monkeypatch
):
    monkeypatch.setenv("CRONIUM_STATE", postgres.new_database())
    monkeypatch.setattr("cronium_lint.server.ledger.engines._IDLE_TIMEOUT_SECONDS", 1)
    channel_alerts = recording.channel_alerts

    def word_slowly(*arguments):
        sleep(1.2)
        return channel_alerts(*arguments)

    monkeypatch.setattr(recording, "channel_alerts", word_slowly)
    ran().finish("failure")
    world.watch("02:10")
    assert inbox.titles == [f"{JOB} failed"]
