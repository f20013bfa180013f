"""`cronium watch` against the fake GitHub."""

import sqlite3
import subprocess
import sys
from datetime import timedelta
from math import inf

import pytest

from cronium_lint.base.instants import system_clock
from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.service.periodic_tasks import report_watchdog_silence
from cronium_lint.server.watchdog.passes import Watchdog
from tests.support.connection import connect
from tests.support.fake_github import TOKEN
from tests.support.world import JOB, write_registry


def dump():
    with sqlite3.connect("cronium.db") as connection:
        return list(connection.iterdump())


def test_a_job_from_waiting_to_ok(world, cronium, either_database):
    world.start("'0 2 * * *' artifact=report max-runtime=1h")
    assert world.watch("01:00", status=0)["health"] == "waiting"
    world.dispatch("02:00")
    assert world.watch("02:01", status=0)["health"] == "running"
    assert world.watch("03:01", status=1)["health"] == "overdue"
    world.runs[0].finish(report=10)
    assert world.watch("03:05", status=0)["health"] == "ok"
    world.runs[0].artifacts.clear()  # it expired, but it was judged when the run ended
    assert world.watch("09:00", status=0)["health"] == "ok"
    cronium("pause", JOB, "--reason", "x")
    assert world.watch("09:01", status=0)["health"] == "paused"


def test_a_degraded_run_is_not_repeated(world, ran):
    ran("idempotent artifact=report").finish("failure", report=10)
    assert world.watch("02:10", status=1)["health"] == "degraded"
    assert world.dispatch("02:11") == []


@pytest.mark.parametrize("route", ["/runs", "/artifacts"])
def test_a_failed_look_up_is_unknown_and_no_failure(world, github, ran, inbox, route):
    ran("idempotent artifact=report").finish(report=10)
    github.fail("GET", route, 500, times=inf)
    assert world.watch("02:10", status=0)["health"] == "unknown"
    assert (world.dispatch("02:11"), inbox.messages) == ([], [])
    github.faults[0].times = 1  # the second try gets through
    assert world.watch("02:12")["health"] == "ok"


def test_a_failure_is_told_with_its_cause_and_not_repeated_unless_idempotent(world, ran, inbox):
    ran("notify=data,typo").finish("failure").log = "s3cret-log\nfatal: Authentication failed"
    assert world.watch("02:10")["cause"] == "auth"
    assert world.dispatch("02:11") == []
    told = {message["channel"]: message for message in inbox.messages}
    assert told["data"]["title"] == f"{JOB} failed"
    for part in (
        "Mon 2027-03-01 02:00 UTC",
        "ended in failure",
        "auth",
        "not marked idempotent",
        "/actions/runs/",
    ):
        assert part in told["data"]["message"]
    assert "no channel called typo" in told["default"]["message"]
    assert "s3cret-log" not in str([inbox.messages, world.repository().issues, dump()])


def test_a_bare_number_in_the_log_is_no_cause(world, ran):
    ran().finish("failure").log = "total 429 yen\nroom 403"
    assert world.watch("02:10")["cause"] == "unknown"


def test_one_repair_with_the_same_inputs_that_must_leave_the_artifact(world, ran, inbox, either_database):
    inputs = "input.a=${session_time} input.b=${last_executed_session_time}"
    ran(f"idempotent artifact=report {inputs}", inputs="{a: {}, b: {}}").finish()
    first = world.watch("02:10", status=1)
    assert (first["health"], first["repair_queued"]) == ("stale", True)
    assert world.watch("02:11")["health"] == "waiting"
    world.dispatch("05:00")
    assert world.runs[1].inputs == world.runs[0].inputs
    world.runs[1].finish()
    assert world.watch("05:10", status=1)["health"] == "stale"
    world.watch("2027-03-02 01:00")
    assert world.dispatch() == []
    assert inbox.titles == [f"{JOB} is stale"]


def test_the_days_repair_is_spent_until_the_jobs_own_midnight(world):
    world.start("'0 22,23,0 * * *' timezone=Asia/Tokyo idempotent")
    queued = []
    for hour in (13, 14, 15):
        world.dispatch(f"{hour}:00")
        world.runs[-1].finish("failure")
        queued.append(world.watch(f"{hour}:10")["repair_queued"])
        world.dispatch()
        world.runs[-1].finish("failure")
    assert queued == [True, False, True]


@pytest.mark.parametrize("reason", ["superseded", "overtime", "paused"])
def test_a_repair_is_dropped_at_send_time(world, github, cronium, ran, reason):
    ran("idempotent").finish("failure")
    world.watch("02:10")
    if reason == "overtime":
        github.add_run(world.repository(), event="push")
    if reason == "paused":
        cronium("pause", JOB, "--reason", "x")
    assert world.dispatch("2027-03-02 02:00" if reason == "superseded" else "02:11")[0] == (
        "02:00",
        "skipped",
        reason,
    )


def test_a_missed_slot_is_repaired_and_recovers(world, inbox):
    world.start("'0 2 * * *' idempotent")
    assert world.watch("02:06", status=1)["health"] == "did-not-run"  # the dispatcher hasn't even seen it
    world.dispatch("02:30")
    assert world.watch()["repair_queued"]
    world.dispatch("02:31")
    world.runs[0].finish()
    assert world.watch("02:40", status=0)["health"] == "ok"
    assert inbox.titles == [f"{JOB} did not run", f"{JOB} has recovered"]


def test_the_third_bad_day_escalates_and_ok_clears_it(world, inbox):
    world.start("'0 2 * * *' idempotent")
    seen = []
    for day, conclusion in enumerate(["failure", "failure", "failure", "success"], 1):
        for time in ("02:00", "03:00"):
            world.dispatch(f"2027-03-0{day} {time}")
            world.runs[-1].finish(conclusion)
            job = world.watch()
        seen.append((job["bad_days"], job["escalated"]))
    assert seen == [(1, False), (2, False), (3, True), (0, False)]
    assert len(world.runs) == 6
    assert [title.split()[0] for title in inbox.titles] == [JOB, "Escalated:", JOB]


def test_a_dry_run_changes_nothing_and_claims_no_repair(world, ran, inbox):
    ran("idempotent").finish("failure")
    before = dump()
    job = world.watch("02:10", "--dry-run", status=1)
    assert (job["health"], job["repairable"], job["repair_queued"]) == ("failed", True, False)
    assert (dump(), inbox.messages, world.repository().issues) == (before, [], [])
    assert world.watch()["repair_queued"]


def test_a_failure_between_two_passes_is_not_overlooked(world, inbox):
    world.start("'*/5 * * * *'")
    for time, conclusion in (("00:05", "failure"), ("00:10", "success")):
        world.dispatch(time)
        world.runs[-1].finish(conclusion)
    assert world.watch("00:11")["health"] == "ok"
    assert inbox.titles == [f"{JOB} failed", f"{JOB} has recovered"]


def test_a_hundred_passes_make_one_message_and_one_issue(world, ran, inbox):
    ran().finish("failure")
    for _ in range(100):
        world.clock.advance(minutes=5)
        world.watch()
    assert (len(inbox.messages), len(world.repository().issues)) == (1, 1)


def test_a_day_of_a_broken_five_minute_job_makes_one_message_and_one_issue(world, inbox):
    world.schedule("'*/5 * * * *'")
    with world.rig() as rig:  # 288 commands would take a minute
        for _ in range(47):
            rig.run_until(world.clock() + timedelta(minutes=30))
            for run in world.runs:
                run.finish("failure")
            world.watch()
    assert len(world.runs) == 282
    assert (len(inbox.messages), len(world.repository().issues)) == (1, 1)


def test_500_jobs_missed_in_one_outage_make_one_message_a_channel_and_no_issue(world, cronium, github, inbox):
    for number in range(500):
        world.repository(f"acme/r{number % 50}")
    entries = [[{"schedule": "0 2 * * *", "options": {"notify": name}}] for name in ("default", "data")]
    write_registry(
        {
            one.name: {"workflows": {f"{n}.yml": entries[n % 2] for n in range(10)}}
            for one in github.repositories
        }
    )
    world.dispatch()
    world.dispatch("04:00")
    cronium("watch", status=1)
    assert inbox.titles == ["250 jobs became unhealthy"] * 2
    assert not github.calls("POST", "issues")


def test_a_channel_that_is_down_gets_it_later_and_its_url_reaches_no_log(world, cronium, ran, inbox):
    ran().finish("failure")
    inbox.down = True
    logged = cronium("watch", status=1).stderr
    assert "kept for later" in logged
    assert "s3cret-path" not in logged + str(dump())
    inbox.down = False
    world.watch("02:30")
    world.watch("02:40")
    assert inbox.titles == [f"{JOB} failed"]


def test_kill_between_noticing_and_notifying_loses_no_alert(world, inbox):
    due = system_clock().replace(second=0, microsecond=0) - timedelta(minutes=10)
    world.clock.now = due - timedelta(minutes=1)
    world.start(f"'{due.minute} {due.hour} * * *'")
    world.dispatch(due.isoformat())
    world.runs[0].finish("failure")
    inbox.gate.clear()
    watcher = subprocess.Popen([sys.executable, "-m", "cronium_lint", "watch"])
    assert inbox.reached.wait(60)
    watcher.kill()
    watcher.wait()
    inbox.gate.set()
    world.watch()
    assert inbox.titles == [f"{JOB} failed"]


def test_an_issue_is_closed_on_recovery_and_reopened_on_relapse(world, github, either_database):
    world.start("'0 */2 * * *'", job="acme/app/@org-`team`.yml")
    github.fail("POST", "/issues$", 502, takes_effect=True)
    states = []
    for time, conclusion in (
        ("02:00", "failure"),
        ("04:00", "failure"),
        ("06:00", "success"),
        ("08:00", "failure"),
    ):
        world.dispatch(time)
        world.runs[-1].finish(conclusion)
        world.cronium("watch")
        states += [issue["state"] for issue in world.repository().issues]
    assert states == ["open", "open", "closed", "open"]
    issue = world.repository().issues[0]
    assert "@org" not in issue["title"]
    assert issue["body"].startswith("`` acme/app/@org-`team`.yml failed ``\n")


def test_a_strangers_issue_with_our_marker_is_not_adopted(world, ran):
    ran().finish("failure")
    world.watch("02:10")
    world.repository().issues[0]["user"] = {"login": "stranger"}
    with sqlite3.connect("cronium.db") as connection:
        connection.executescript("DELETE FROM cronium_issues; DELETE FROM cronium_watches")
    world.watch("02:20")
    assert len(world.repository().issues) == 2


def test_at_most_ten_issues_are_opened_an_hour(world, cronium):
    for number in range(12):
        world.schedule(f"'{number // 4} 2 * * *'", job=f"acme/app/w{number}.yml")
    world.dispatch()
    for minute in range(3):
        world.dispatch(f"02:0{minute}")
        for run in world.runs:
            run.finish("failure")
        cronium("watch")
    assert len(world.repository().issues) == 10
    world.clock.set("03:03")
    cronium("watch")
    assert len(world.repository().issues) == 12


def test_issues_switched_off_are_no_error(world, cronium, github, ran):
    ran().finish("failure")
    world.repository().has_issues = False
    logged = cronium("watch").stderr + cronium("watch").stderr
    assert (len(github.calls("POST", "/issues")), "error" in logged) == (1, False)


def test_a_removed_jobs_issue_is_closed(world, cronium, ran):
    ran().finish("failure")
    world.watch("02:10")
    world.start()
    cronium("watch", status=0)
    assert world.repository().issues[0]["state"] == "closed"


def test_a_disabled_workflow_is_one_message_and_no_issue(world, inbox):
    world.start("'0 2 * * *' idempotent")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    for day in range(1, 5):
        assert world.watch(f"2027-03-0{day} 01:00")["health"] == "disabled"
        world.dispatch("02:00")
    assert (inbox.titles, world.repository().issues) == ([f"{JOB} is disabled"], [])
    world.repository().disabled.clear()
    assert world.watch("03:00", status=0)["health"] == "waiting"


def test_actions_being_off_is_reported_when_only_a_precheck_was_refused(world, github, inbox):
    world.start("'0 2 * * *' skip-on-overtime")
    github.fail("GET", "/runs", 403, "Actions has been disabled for this repository")
    assert world.dispatch("02:00") == [("02:00", "refused", "disabled")]
    assert world.watch("02:10", status=1)["health"] == "disabled"
    assert inbox.titles == [f"{JOB} is disabled"]


def test_a_neighbours_refusal_does_not_keep_an_enabled_job_disabled(world, github):
    world.schedule("'0 3 * * *'", job="acme/app/other.yml")
    world.start("'0 2 * * *'")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    assert world.dispatch("02:00") == [("02:00", "refused", "disabled")]
    github.fail("POST", "/dispatches$", 422, "Actions has been disabled for this repository")
    assert world.dispatch("03:00") == [("03:00", "refused", "disabled")]
    world.repository().disabled.clear()
    assert world.watch("03:10")["health"] == "waiting"


def test_a_job_stays_disabled_while_its_repository_has_actions_switched_off(world, github, inbox):
    world.start("'0 2 * * *' idempotent")
    github.fail("POST", "/dispatches$", 422, "Actions has been disabled for this repository")
    assert world.dispatch("02:00") == [("02:00", "refused", "disabled")]
    for time in ("02:10", "03:00"):  # although its workflow reads as enabled
        assert world.watch(time)["health"] == "disabled"
    assert inbox.titles == [f"{JOB} is disabled"]

    world.dispatch("2027-03-02 02:00")  # Actions is on again
    world.runs[0].finish()
    assert world.watch("02:10")["health"] == "ok"

    # That old refusal says nothing about a later one, for which only the workflow was disabled.
    world.dispatch("2027-03-03 02:00")
    world.runs[1].finish()
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    assert world.dispatch("2027-03-04 02:00") == [("02:00", "refused", "disabled")]
    assert world.watch("02:10")["health"] == "disabled"
    world.repository().disabled.clear()
    assert world.watch("03:00", status=0)["health"] == "waiting"


def test_runs_are_followed_by_repository_also_without_run_ids(world, cronium, github):
    github.old_server = True
    for number in range(20):
        world.schedule("'0 2 * * *'", job=f"acme/app/w{number}.yml")
    world.dispatch()
    world.dispatch("02:00")
    for run in world.runs:
        run.finish()
    github.requests.clear()
    assert "20 jobs: 20 ok" in cronium("watch", status=0).stdout
    assert len(github.counted) == 3


def test_the_budget_that_dispatches_need_is_left_to_them(world, github, ran):
    ran("artifact=a").finish()
    world.start("'* * * * *'", job="acme/app/busy.yml")
    github.hourly_limit = len(github.requests) + 30
    assert "kept for dispatches" in world.watch("02:00:30")["detail"]


def test_the_background_asks_less_often_as_a_run_goes_on(world, github, ran):
    ran()
    with world.ledger() as ledger:
        watchdog = Watchdog(Settings(), ledger, connect(github.url, {"GITHUB_TOKEN": TOKEN}, world.clock))
        github.requests.clear()
        for _ in range(240):
            world.clock.advance(seconds=15)
            watchdog.follow()
        looks = github.calls("GET", "/runs")
        assert 12 <= len(looks) <= 30
        assert [look.response.status for look in looks].count(200) == 1  # the others are free
        world.runs[0].finish("failure")
        world.clock.advance(minutes=5)
        watchdog.follow()
    assert world.alerts() == [f"{JOB} failed"]


def test_watch_alone_reports_a_silent_dispatcher(world, cronium, inbox):
    world.start("'0 12 * * *'")
    world.clock.set("01:00")
    cronium("watch", status=0)  # a heartbeat that was never recorded is not silence
    for silent in (True, True, False):
        with world.ledger() as ledger, ledger.write() as tx:
            tx.timestamps.set(
                {timestamps.DISPATCHER_HEARTBEAT: world.clock() - timedelta(minutes=3 * silent)}
            )
        assert ("The dispatcher is silent" in cronium("watch", status=int(silent)).stdout) == silent
    assert inbox.titles == ["The dispatcher is silent", "Resolved: The dispatcher is silent"]


def test_a_refused_credential_alerts(world, cronium, ran, inbox):
    ran()
    assert "401" in cronium("watch", env={"GITHUB_TOKEN": "expired-token"}, status=2).stderr
    assert inbox.titles == ["GitHub refuses the watchdog's credential"]


def test_a_repair_is_dropped_once_its_own_line_is_no_longer_idempotent(world, ran):
    ran("idempotent input.a=bill", inputs="{a: {}}").finish("failure")
    world.watch("02:10")
    world.schedule("'0 2 * * *' input.a=bill", "'0 9 * * *' idempotent", inputs="{a: {}}")
    assert world.dispatch("02:11") == [("02:00", "skipped", "removed")]


def test_the_last_message_tells_the_present(world, inbox):
    world.start("'0 */2 * * *'")
    for time, conclusion in (("02:00", "failure"), ("04:00", "success"), ("06:00", "failure")):
        world.dispatch(time)
        world.runs[-1].finish(conclusion)
        if conclusion == "failure":
            world.watch()
    assert inbox.titles == [f"{JOB} failed", f"{JOB} has recovered", f"{JOB} failed"]


def test_a_watch_without_the_channel_leaves_its_alerts_alone(world, ran, inbox):
    ran().finish("failure")
    for time in ("02:10", "05:00"):
        world.watch(time, env={"CRONIUM_CHANNELS": None})
    world.watch()
    assert inbox.titles == [f"{JOB} failed"]


def test_one_hung_run_among_good_ones_is_one_incident(world, inbox):
    world.start("'0 * * * *' max-runtime=30m")
    for hour in range(1, 7):
        world.dispatch(f"0{hour}:00")
        for run in world.runs[1:]:
            run.finish()
        world.watch(f"0{hour}:40")
    assert inbox.titles == [f"{JOB} is overdue"]


def test_a_successful_re_run_on_github_is_a_recovery(world, ran):
    run = ran().finish("failure")
    world.watch("02:10")
    run.finish()
    assert (world.watch("03:00")["health"], world.repository().issues[0]["state"]) == ("ok", "closed")


def test_midnight_alone_is_no_new_bad_day(world):
    world.start("'30 23 * * *'")
    days = []
    for day in (1, 2):
        world.dispatch(f"2027-03-0{day} 23:30")
        world.runs[-1].finish("failure")
        days += (world.watch(time)["bad_days"] for time in ("23:40", f"2027-03-0{day + 1} 00:05"))
    assert days == [1, 1, 2, 2]


def test_a_clock_that_was_ahead_leaves_no_incident_open(world, inbox):
    world.start("'0 2 * * *'")
    world.watch("2027-06-01 12:00")
    world.dispatch("2027-03-01 02:00")
    world.runs[0].finish()
    world.watch("02:10")
    assert inbox.titles == [f"{JOB} did not run", f"{JOB} has recovered"]


def test_a_deleted_workflow_has_until_its_deadline_to_leave_the_registry(world, inbox):
    world.start("'0 2 * * *'")
    world.repository().files.clear()
    world.dispatch("02:00")
    assert (world.watch("02:01")["health"], inbox.titles) == ("did-not-run", [])
    world.watch("02:06")
    assert inbox.titles == [f"{JOB} did not run"]


def test_a_limit_on_creating_issues_stops_no_dispatch(world, github, ran):
    ran().finish("failure")
    world.start("'30 2 * * *'", job="acme/other/n.yml")
    github.fail("POST", "/issues", 403, "secondary rate limit", headers={"retry-after": "600"})
    world.watch("02:29")
    assert world.dispatch("02:30") == [("02:30", "sent", None)]


def test_a_run_sent_with_another_credential_is_found(world, github, ran):
    github.old_server = True
    ran().finish().actor = "cronium[bot]"
    assert world.watch("02:10")["health"] == "ok"


def test_the_dispatcher_reports_a_silent_watchdog(world):
    world.start("'0 12 * * *'")
    world.watch("01:00")
    heard = []
    for time in ("01:29", "01:31", "01:32"):
        world.clock.set(time)
        with world.ledger() as ledger:
            report_watchdog_silence(ledger, has_own_watchdog=False)
        heard.append(world.alerts())
    assert heard == [[], ["The watchdog is silent"], ["The watchdog is silent"]]


def test_an_older_runs_success_is_no_recovery(world, inbox):
    world.start("'0 * * * *'")
    for time in ("01:00", "02:00"):
        world.dispatch(time)
    older, newer = world.runs
    newer.finish("failure")
    world.watch("02:10")
    older.finish()
    world.watch("02:20")
    assert inbox.titles == [f"{JOB} failed"]
    assert world.repository().issues[0]["state"] == "open"


def test_a_key_that_stops_the_dispatcher_does_not_stop_watch_from_saying_so(world, cronium, inbox):
    world.start("'0 2 * * *'")
    with world.ledger() as ledger, ledger.write() as tx:
        tx.timestamps.set({timestamps.DISPATCHER_HEARTBEAT: world.clock() - timedelta(hours=1)})

    failed = cronium("watch", "--app-id=1", "--app-private-key-file=gone.pem", status=2)

    assert "can't read the App's private key" in failed.stderr
    assert inbox.titles == ["The dispatcher is silent"]
