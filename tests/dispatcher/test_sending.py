"""What GitHub answers, and what becomes of the slot."""

from math import inf
from pathlib import Path

import pytest

from tests.support.fake_github import TOKEN
from tests.support.world import JOB, REGISTRY

UNKNOWN = "unknown", "no-answer"
SESSIONS = "input.last=${last_session_time} input.executed=${last_executed_session_time}"


@pytest.mark.parametrize("status", [500, None])
@pytest.mark.parametrize("option", ["", "idempotent"])
def test_an_unanswered_send_that_started_a_run_gives_one_run(world, github, status, option):
    world.start(f"'0 2 * * *' {option}")
    github.fail("POST", "dispatches", status, takes_effect=True)
    assert world.dispatch("02:00") == [("02:00", "sent", None)]
    world.dispatch("02:03")
    assert [run.id for run in world.runs] == [world.slots()[0].run_id]


def test_without_a_run_only_an_idempotent_job_is_sent_again_and_ever_less_often(world, github):
    world.start("'0 2 * * *' deadline=1h")
    world.start("'0 2 * * *' deadline=1h idempotent", job="acme/app/safe.yml")
    github.fail("POST", "dispatches", 503, times=inf)
    for minute in range(13):
        world.dispatch(f"02:{minute:02}")
    tries = sorted((request.path.split("/")[-2], request.at.minute) for request in github.dispatches)
    assert tries == [("nightly.yml", 0), ("safe.yml", 0), ("safe.yml", 2), ("safe.yml", 6), ("safe.yml", 11)]
    assert world.alerts() == [f"{JOB} may not have started"]


def test_a_run_that_is_listed_late_is_still_found(world, github):
    world.start("'0 2 * * *' idempotent")
    github.fail("POST", "dispatches", 500)
    assert world.dispatch("02:00") == [("02:00", *UNKNOWN)]
    github.add_run(world.repository())
    assert world.dispatch("02:02:30") == [("02:00", "sent", None)]
    assert len(github.dispatches) == 1


@pytest.mark.parametrize("doubt", ["two runs", "look-up fails"])
def test_a_doubtful_look_never_leads_to_a_resend(world, github, doubt):
    world.start("'0 2 * * *' idempotent")
    github.fail("POST", "dispatches", 500)
    world.dispatch("02:00")
    if doubt == "two runs":
        github.add_run(world.repository())
        github.add_run(world.repository())
    else:
        github.fail("GET", "/runs", 500, times=inf)
    assert world.dispatch("02:03") == [("02:00", *UNKNOWN)]
    assert len(github.dispatches) == 1


@pytest.mark.parametrize(
    "other", [{"actor": "someone"}, {"ref": "dev"}, {"event": "push"}, {"title": "cronium-" + "0" * 16}]
)
def test_somebody_elses_run_is_not_taken_for_ours(world, github, other):
    world.start("'0 2 * * *'")
    world.clock.set("02:00")
    github.add_run(world.repository(), **other)
    github.fail("POST", "dispatches", 500)
    assert world.dispatch() == [("02:00", *UNKNOWN)]


def test_a_run_belongs_to_one_slot_also_where_github_does_not_name_it(world, github):
    github.old_server = True
    world.start("'daily>: 02:00:00'", "'daily>: 02:00:03'")
    world.dispatch("02:00")
    assert [request.response.status for request in github.dispatches] == [422, 204]
    github.fail("POST", "dispatches", 500)
    assert world.dispatch("02:00:03") == [("02:00", *UNKNOWN)]


def test_the_dispatch_id_in_a_run_name_settles_an_ambiguous_match(world, github):
    world.start("'0 2 * * *' input.id=${dispatch_id}", inputs="{id: {}}", run_name="Run ${{ inputs.id }}")
    github.fail("POST", "dispatches", 500)
    world.dispatch("02:00")
    titles = ("Run", "Run " + github.dispatches[0].body["inputs"]["id"], "Run")
    runs = [github.add_run(world.repository(), title=title) for title in titles]
    world.dispatch("02:01")
    assert world.slots()[0].run_id == runs[1].id


@pytest.mark.parametrize(
    ("status", "message", "reason", "level"),
    [
        (422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow", "disabled", "warning"),
        (403, "workflow is disabled", "disabled", "warning"),
        (404, "Not Found", "not-found", "warning"),
        (422, "Workflow does not have 'workflow_dispatch' trigger", "not-found", "warning"),
        (403, "Resource not accessible by integration", "forbidden", "error"),
        (422, 'Unexpected inputs provided: ["a"]', "bad-request", "error"),
        (422, "No ref found for: fix/disabled-cache", "bad-request", "error"),
        (418, "I'm a teapot", "bad-request", "critical"),
    ],
)
def test_refusals(world, github, status, message, reason, level):
    world.start("'0 2 * * *' idempotent")
    github.fail("POST", "dispatches", status, message)
    assert world.dispatch("02:00", status=1) == [("02:00", "refused", reason)]
    assert f'"level": "{level}"' in world.log
    assert world.dispatch("02:01") == []


def test_after_a_refusal_it_asks_before_posting_again(world, github):
    world.start("'0 * * * *'")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    world.dispatch("01:00")
    assert world.dispatch("02:00") == [("02:00", "refused", "disabled")]
    assert len(github.dispatches) == 1
    world.repository().disabled.clear()
    assert world.dispatch("03:00") == [("03:00", "sent", None)]


def test_a_rate_limit_is_obeyed_and_retried_until_the_deadline(world, github):
    world.start("'0 2 * * *'", "'0 3 * * *'")
    github.fail("POST", "dispatches", 429, "slow down", headers={"retry-after": "90"})
    assert world.dispatch("02:00") == [("02:00", "queued", None)]
    assert world.dispatch("02:01:29") == []
    assert world.dispatch("02:01:30") == [("02:00", "sent", None)]
    github.fail("POST", "dispatches", 403, "secondary rate limit", headers={"retry-after": "600"})
    world.dispatch("03:00")
    assert world.dispatch("03:10") == [("03:00", "missed", "deadline")]


def test_a_github_that_is_down_is_retried(world):
    world.start("'0 2 * * *'")
    assert world.dispatch("02:00", "--api-url", "http://127.0.0.1:9", status=1) == [("02:00", "queued", None)]
    assert world.dispatch("02:04") == [("02:00", "sent", None)]


def test_two_superseded_slots_in_a_row_alert_once(world, github):
    world.start("'* * * * *'")
    github.fail("POST", "dispatches", 429, headers={"retry-after": "600"})
    for minute in range(1, 6):
        world.dispatch(f"00:0{minute}")
    assert [slot.reason for slot in world.slots()] == ["superseded"] * 4 + [None]
    assert world.alerts() == [f"{JOB} is not keeping up: two slots in a row were superseded"]


def test_skip_on_overtime_lets_the_next_run_cover_the_gap(world, github, cronium, either_database):
    world.clock.set("14:55")
    world.start(f"'*/10 * * * *' skip-on-overtime {SESSIONS}", inputs="{last: {}, executed: {}}")
    world.dispatch("15:00")
    assert world.dispatch("15:10") == [("15:10", "skipped", "overtime")]
    world.runs[0].finish()
    world.clock.set("15:11")
    world.start(f"'0-59/10 * * * *' skip-on-overtime {SESSIONS}", inputs="{last: {}, executed: {}}")
    github.add_run(world.repository(), event="pull_request")
    world.dispatch("15:20")
    assert [run.inputs for run in world.runs if run.inputs] == [
        {"last": "2027-03-01T14:50:00+00:00", "executed": ""},
        {"last": "2027-03-01T15:10:00+00:00", "executed": "2027-03-01T15:00:00+00:00"},
    ]
    why = cronium.json("why", JOB, "--at", "2027-03-01 15:10")
    assert (why["state"], why["reason"]) == ("skipped", "overtime")


def test_overtime_sees_a_run_that_lies_beyond_the_first_page(world, github):
    world.start("'0 2 * * *' skip-on-overtime")
    github.add_run(world.repository(), event="push", status="in_progress")
    for _ in range(120):
        github.add_run(world.repository(), event="pull_request").finish()
    assert world.dispatch("02:00") == [("02:00", "skipped", "overtime")]


def test_no_answer_about_overtime_is_not_a_no(world, github):
    world.start("'0 2 * * *' skip-on-overtime")
    github.fail("GET", "/runs", 500, times=inf)
    assert world.dispatch("02:00") == [("02:00", "queued", None)]
    assert world.dispatch("02:06") == [("02:00", "missed", "deadline")]
    assert not github.dispatches


def test_a_dry_run_sends_and_stores_nothing(world, github, cronium):
    world.start("'0 2 * * *'")
    before = Path("cronium.db").read_bytes()
    world.clock.set("02:00")
    assert f"02:00 UTC  {JOB}  would be sent" in cronium("dispatch", "--once", "--dry-run", status=0).stdout
    assert (github.dispatches, Path("cronium.db").read_bytes()) == ([], before)


def test_a_dry_run_needs_no_token_and_makes_no_ledger(world, github, cronium):
    world.schedule("'0 2 * * *' input.day=${session_date}", inputs="{day: {}}")
    shown = cronium("dispatch", "--once", "--dry-run", env={"GITHUB_TOKEN": None}, status=0).stdout
    assert f"Mon 2027-03-01 02:00 UTC  {JOB}  on the default branch\n      day=2027-03-01" in shown
    assert not github.requests
    assert not list(Path().glob("cronium.db*"))


@pytest.mark.parametrize(
    ("token", "cause"), [(None, "no GitHub credential"), ("wrong-token", "401: Bad credentials")]
)
def test_a_bad_token_costs_no_slot(world, cronium, token, cause):
    world.start("'0 2 * * *'")
    world.clock.set("02:00")
    failed = cronium("dispatch", "--once", env={"GITHUB_TOKEN": token}, status=2)
    assert cause in failed.stderr
    assert len(failed.stderr.splitlines()) == 2
    assert world.dispatch("02:01") == [("02:00", "sent", None)]


@pytest.mark.parametrize("content", [None, "{"])
def test_without_any_registry_it_cannot_run(cronium, github, content):
    if content:
        REGISTRY.write_text(content)
    assert "cronium-registry.json" in cronium("dispatch", "--once", status=2).stderr


def test_the_token_follows_no_redirect_to_another_origin(world, github):
    world.start("'0 2 * * *'")
    github.fail(
        "POST", "dispatches", 307, f"echo {TOKEN}", headers={"location": f"{github.storage_url}/elsewhere"}
    )
    assert world.dispatch("02:00")[0][1] == "refused"
    assert not github.calls("POST", "elsewhere")


def test_a_token_that_github_echoes_is_not_kept(world, github):
    world.start("'0 2 * * *'")
    github.fail("POST", "dispatches", 422, f"no input for {TOKEN}")
    world.dispatch("02:00")
    assert "no input for ***" in world.log
    assert TOKEN.encode() not in Path("cronium.db").read_bytes()


def test_check_really_uses_the_credential(world, cronium):
    world.schedule("'0 2 * * *'")
    assert "as octo" in cronium("dispatch", "--check", status=0).stdout
    world.repository().disabled["nightly.yml"] = "disabled_inactivity"
    assert f"{JOB}: the workflow is disabled" in cronium("dispatch", "--check", status=1).stdout
    assert "401" in cronium("dispatch", "--check", env={"GITHUB_TOKEN": "wrong-token"}, status=2).stderr
    assert not Path("cronium.db").exists()


def test_a_302_is_no_leave_to_post_again(world, github):
    world.start("'0 2 * * *'")
    github.fail("POST", "dispatches", 302, takes_effect=True, times=inf)
    assert (world.dispatch("02:00"), len(world.runs)) == ([("02:00", "sent", None)], 1)


def test_a_rate_limit_from_a_clock_that_was_ahead_costs_no_later_run(world, github, cronium):
    world.start("'0 2 * * *'")
    github.fail("POST", "/dispatches", 429, headers={"retry-after": "60"})
    world.clock.set("03:00")
    cronium("trigger", JOB, "--yes", status=0)
    world.dispatch()
    world.dispatch("00:05")

    assert ("02:00", "sent", None) in world.dispatch("02:00")
