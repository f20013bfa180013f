"""The policy: its defaults and its hourly limit, from the settings to every command."""

import json
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

from cronium_lint.base.instants import NEVER
from cronium_lint.server.service.reserve import LedgerLimits
from tests.support.connection import connect
from tests.support.repo import workflow
from tests.support.rig import Rig
from tests.support.world import JOB

TASK = "{task: {}}"
FLOOD = [f"'* * * * *' input.task={number}" for number in range(100)]
OVER_LIMIT = f"{JOB} asks for more runs than the policy allows"


def limit(runs, match="*"):
    return {"match": match, "max-runs-per-hour": runs}


def defaults(match="*", **options):
    return {"match": match, "defaults": {name.rstrip("_"): value for name, value in options.items()}}


def config(*rules, **settings):
    Path("cronium.yml").write_text(json.dumps({"policy": rules, **settings}))
    return "--config", "cronium.yml"


def minutes_sent(world):
    return [f"{slot.due:%H:%M}" for slot in world.slots() if slot.state == "sent"]


def test_slots_beyond_the_limit_are_skipped_and_the_owners_told_once(world, either_database):
    world.schedule("'*/10 * * * *' notify=data")
    for _ in range(3):  # restarts, one of them in mid-hour
        with world.rig(policy=[limit(2)]) as rig:
            rig.run_until(world.clock() + timedelta(minutes=35))
    assert minutes_sent(world) == ["00:10", "00:20", "01:00", "01:10"]
    assert {slot.reason for slot in world.slots()} == {None, "policy"}
    with world.ledger() as ledger, ledger.read() as tx:
        assert [(each.channel, each.alert.title) for each in tx.outbox.pending()] == [("data", OVER_LIMIT)]


def test_an_edit_that_is_still_too_much_earns_no_more_runs_and_is_told_again(world):
    for annotation in ("'*/10 * * * *'", "'*/5 * * * *'"):
        world.clock.advance(seconds=1)
        world.schedule(annotation)
        with world.rig(policy=[limit(1)]) as rig:
            rig.run_until(world.clock() + timedelta(minutes=25))
    assert minutes_sent(world) == ["00:10"]
    assert world.alerts() == [OVER_LIMIT, OVER_LIMIT]


def test_paused_slots_take_nothing_of_the_limit(world, cronium):
    world.start("'*/10 * * * *'")
    cronium("pause", JOB, "--reason", "test", "--for", "25m", status=0)
    with world.rig(policy=[limit(2)]) as rig:
        rig.run_until(world.clock() + timedelta(minutes=55))
    assert minutes_sent(world) == ["00:30", "00:40"]


def test_a_new_line_over_the_limit_is_told_too(world):
    lines = ["'*/10 * * * *'", "'*/10 * * * *' input.task=backup"]
    for number in (1, 2):
        world.schedule(*lines[:number], inputs=TASK)
        with world.rig(policy=[limit(1)]) as rig:
            rig.run_until(world.clock() + timedelta(minutes=25))
    assert world.alerts() == [OVER_LIMIT, OVER_LIMIT]


def test_a_slot_over_the_limit_displaces_neither_a_late_run_nor_a_repair(world):
    world.schedule("'* * * * *' deadline=30m idempotent")
    world.dispatch("00:59:30", *config(limit(1)))
    assert ("01:00", "sent", None) in world.dispatch("01:02", *config(limit(1)))
    world.runs[0].finish("failure")
    assert world.watch("01:20")["repair_queued"]


def test_the_limit_holds_through_days_of_downtime(world):
    world.schedule("'*/10 * * * *'")
    for time in ("00:25", "2027-03-04 00:25"):
        world.dispatch(time, *config(limit(2)))
    missed = Counter(slot.due.replace(minute=0) for slot in world.slots() if slot.state == "missed")
    assert set(missed.values()) == {2}


@pytest.mark.parametrize(
    ("rule", "reason"),
    [(defaults(paused=True), "paused"), (defaults(except_="2027-03-01"), "excepted"), (limit(1), "policy")],
)
def test_a_new_policy_is_not_retroactive(world, rule, reason):
    world.schedule("'0,30 2 * * *' idempotent")
    world.dispatch(None, *config(rule))
    assert world.dispatch("12:00")[-1] == ("02:30", "skipped", reason)
    assert world.dispatch("2027-03-02 02:30")[-1] == ("02:30", "sent", None)


def test_a_flood_takes_nothing_from_the_rest_of_the_organization(world, cronium, clock):
    world.schedule(*FLOOD, inputs=TASK)
    assert cronium.json("forecast")["credentials"][0]["overdrawn_at"]
    day = cronium.json("forecast", *config(limit(12)))
    assert (day["dispatches"], day["credentials"][0]["overdrawn_at"]) == (12 * 24, None)

    world.dispatch(None, *config(limit(12)))
    for time in ("00:01", "00:02"):
        world.dispatch(time, *config(limit(12)))
    assert len(world.runs) == 12
    with world.ledger() as ledger:
        github = connect(world.github.url, {"GITHUB_TOKEN": "unused"}, clock)
        assert LedgerLimits(github, ledger, dry_run=True).reserved_calls(github.scope(JOB), NEVER) < 200


def test_downtime_misses_only_what_the_limit_allows(world, cronium):
    world.schedule("'*/10 * * * *'")
    world.dispatch(None, *config(limit(2)))
    world.clock.set("01:58")
    assert cronium.json("why", JOB)["reason"] == "policy"
    assert len(cronium.json("trigger", JOB, "--missed", "--dry-run")["slots"]) == 4
    world.dispatch(None, *config(limit(2)))
    missed = [f"{slot.due:%H:%M}" for slot in world.slots() if slot.state == "missed"]
    assert missed == ["00:10", "00:20", "01:00", "01:10"]


def test_a_slot_over_the_limit_is_not_lost_for_want_of_a_dispatcher(world):
    world.schedule("'*/10 * * * *'")
    for time in ("00:00", "00:10"):
        world.dispatch(time, *config(limit(1)))
    world.runs[0].finish()
    assert world.watch("00:50")["health"] == "ok"
    assert world.watch("01:50")["health"] == "did-not-run"


def test_the_reports_go_by_the_dispatchers_policy_or_by_the_one_they_are_given(world, cronium):
    world.schedule("'*/10 * * * *'")
    for time in ("00:00", "00:10"):
        world.dispatch(time, *config(limit(1), defaults(notify="data")))
    assert cronium.json("status")["jobs"][0]["next_send"] == "2027-03-01T01:00:00Z"
    assert cronium.json("forecast")["dispatches"] == 24
    told = cronium("why", JOB, "--at", "2027-03-01 01:10").stdout
    assert "It will be skipped: the policy allows this workflow 1 run an hour" in told
    assert "The policy gives this job notify=data." in told
    assert "skipped" not in cronium("why", JOB, "--at", "2027-03-01 01:10", *config(limit(2))).stdout


def test_later_rules_win_and_the_annotation_wins_over_all(world, cronium):
    world.schedule("'0 2 * * *' deadline=1h except=none")
    world.schedule("'0 2 * * *'", job="acme/billing-eu/a.yml")
    rules = [
        defaults(notify="all", deadline="10m", except_=["JP", "2027-03-01"]),
        defaults("ACME/billing-*", notify="payments"),
        defaults("other", notify="nobody"),
    ]
    world.dispatch(None, *config(*rules))
    options = [job["schedules"][0]["options"] for job in cronium.json("status")["jobs"]]
    assert options == [
        {"deadline": "1h", "except": "none", "notify": "all"},
        {"deadline": "10m", "except": "JP,2027-03-01", "notify": "payments"},
    ]
    touched = world.dispatch("02:00", *config(*rules))
    assert sorted(touched) == [("02:00", "sent", None), ("02:00", "skipped", "excepted")]

    world.dispatch()
    assert cronium.json("status")["jobs"][1]["schedules"][0]["options"] == {}


def test_a_watchdog_with_other_settings_routes_alerts_by_it_too(world):
    world.schedule("'0 2 * * *'")
    for time in ("00:00", "02:00"):
        world.dispatch(time, *config(defaults("acme/app", notify="data")))
    world.runs[0].finish("failure")
    with world.ledger() as ledger:
        Rig(ledger, world.clock, world.github).watch()
        with ledger.read() as tx:
            assert [each.channel for each in tx.outbox.pending() if each.channel] == ["data"]


def test_a_default_of_paused_is_not_blamed_on_the_annotation(world, cronium):
    world.schedule("'0 2 * * *'")
    for time in ("00:00", "02:00"):
        world.dispatch(time, *config(defaults(paused=True)))
    answer = cronium.json("why", JOB)
    assert answer["detail"] == "the policy says 'paused'"
    assert "paused=false" in answer["next_step"]


def test_yaml_as_people_write_it(world, cronium):
    world.schedule("'0 2 * * *'")
    rule = "  - match: acme\n    defaults: {except: [NO, 2027-03-01], artifact: 'report-${session_date}'}\n"
    Path("cronium.yml").write_text(f"policy:\n{rule}  - {{match: acme, defaults: {{alert-after: 2}}}}\n")
    world.dispatch(None, "--config", "cronium.yml")
    options = cronium.json("status")["jobs"][0]["schedules"][0]["options"]
    assert options == {"alert-after": 2, "artifact": "report-${session_date}", "except": "NO,2027-03-01"}


@pytest.mark.parametrize("command", [["dispatch", "--once"], ["dispatch", "--check"], ["lint"]])
@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ({"match": "*", "max-runs-an-hour": 3}, "did you mean 'max-runs-per-hour'?"),
        ({"match": "*"}, "with defaults, max-runs-per-hour or both"),
        ({"defaults": {}, "max-runs-per-hour": 3}, "give a mapping with match"),
        (limit(0), "'policy.2.max-runs-per-hour'"),
        (defaults(notfy="data"), "rule 2 of the policy, for '*': unknown option 'notfy'"),
        (defaults(notify="paymnts"), "did you mean 'payments'?"),
        (defaults(idempotent=True), "only a workflow's owners can vouch"),
        (defaults(timezone="Asia/Tokyo"), "'timezone' can't be a default"),
        (defaults(end="2027-12-31"), "'end' can't be a default"),
        (defaults(**{"input.x": "1"}), "'input.x' can't be a default"),
        (defaults(except_="XX"), "'XX' is not a country"),
        (defaults(deadline=5), "'5' is not a duration"),
        (defaults(deadline=None), "is not text"),
    ],
)
def test_a_bad_policy_stops_the_command(world, cronium, repo, command, rule, error):
    world.schedule("'0 2 * * *'")
    if command == ["lint"]:
        command = ["lint", repo.path]
    arguments = config(limit(5), rule, channels={"payments": "json://127.0.0.1:9"})
    assert error in cronium(*command, *arguments, status=2).stderr
    assert not Path("cronium.db").exists()


def test_the_check_names_a_rule_that_matches_no_job(world, cronium):
    world.schedule("'0 2 * * *'")
    checks = cronium.json("dispatch", "--check", *config(limit(5, "acme/app"), limit(1, "acme/ap")))["checks"]
    assert [(check["result"], check["detail"]) for check in checks if check["subject"] == "policy"] == [
        ("ok", "2 rules understood"),
        ("note", "the rule for 'acme/ap' matches no job in the registry"),
    ]


def test_a_day_that_does_not_exist_is_not_blamed_on_the_encoding(cronium, repo):
    Path("cronium.yml").write_text("policy: [{match: acme, defaults: {except: 2027-12-32}}]")
    assert "date" in cronium("lint", repo.path, "--config", "cronium.yml", status=2).stderr


class TestLint:
    @pytest.fixture
    def findings(self, cronium, repo):
        repo.git("remote", "add", "origin", "https://git.invalid/acme/app.git")

        def findings(annotations, *arguments):
            repo.write(workflow(*annotations, inputs=TASK))
            return cronium.json("lint", repo.path, *arguments)["findings"]

        return findings

    def test_a_flood_fails_a_strict_lint(self, findings, cronium, repo):
        (finding,) = findings(FLOOD, *config(limit(12)))
        assert "asks for 6,000 runs in an hour, and the policy allows 12" in finding["message"]
        cronium("lint", repo.path, "--strict", *config(limit(12)), status=1)

    @pytest.mark.parametrize(
        ("annotations", "rules", "reported"),
        [
            (["'*/5 * * * *'"], [limit(12)], []),
            (["'*/5 0-11 * * *'", "'*/5 12-23 * * *'"], [limit(12)], []),
            (["'*/5 * * * *'", "'1 9 24 12 *'"], [limit(12)], ["policy"]),
            (["'*/5 * * * *'", "'1 9 24 12 *' paused"], [limit(12)], []),
            (["'*/5 * * * *'"], [limit(1), limit(12, "acme/app")], []),
            (["'*/5 * * * *'"], [limit(1, "acme/other")], []),
            (["'*/5 * * * *'"], [limit(1, "*/nightly.yml")], ["policy"]),
            (["'0 9 1 1 *'"], [defaults(except_="JP")], ["policy"]),
            (["'0 9 1 1 *' except=none"], [defaults(except_="JP")], []),
            (["'0 * * * *'"], [defaults(**{"once-per": "day"})], ["policy"]),
            (["'0 9 * * *'"], [defaults(paused=True)], ["policy"]),
            (["'0 9 * * *' notify=dta"], [], ["unknown-channel"]),
        ],
    )
    def test_what_it_reports(self, findings, annotations, rules, reported):
        arguments = config(*rules, channels={"data": "${A_SECRET_THAT_IS_NOT_SET}"})
        assert [finding["rule"] for finding in findings(annotations, *arguments)] == reported

    def test_a_default_once_per_prevents_a_double_run(self, findings, repo):
        repo.commit(workflow("'0 2 * * *'"))
        assert findings(["'0 3 * * *'"])
        assert findings(["'0 3 * * *'"], *config(defaults(**{"once-per": "day"}))) == []

    def test_an_ignore_for_it_is_not_unused_without_the_settings(self, findings):
        assert findings(["'*/5 * * * *' ignore=policy,unknown-channel"]) == []

    def test_it_needs_a_name_to_match(self, cronium, repo):
        repo.write(workflow("'*/5 * * * *'"))
        arguments = ["lint", repo.path, "--strict", *config(limit(1, "acme"))]
        assert "--repo OWNER/NAME" in cronium(*arguments, status=2).stderr
        cronium(*arguments, "--repo", "acme/app", status=1)
