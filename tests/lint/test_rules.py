import pytest

from tests.support.peers import CASES
from tests.support.repo import JOBS, workflow

BERLIN = "timezone=Europe/Berlin"


@pytest.mark.parametrize(
    ("annotations", "rule", "words"),
    [
        (["'0 2 1-7 * MON'"], "either-day", "day 1-7 of the month and also on every Monday"),
        (["'*/7 * * * *'"], "uneven-step", "one gap is 4 minutes instead of 7"),
        (["'minutes_interval>: 45'"], "uneven-step", "one gap is 15 minutes"),
        (["'0 */5 * * *'"], "uneven-step", "one gap is 4 hours"),
        (["'0 0 */2 * *'"], "uneven-step", "one gap is 1 day"),
        (["'* 14 * * *'"], "every-minute", "60 runs"),
        (["'* */6 * * MON'"], "every-minute", "240 runs"),
        (["'monthly>: 31,09:00:00'"], "short-month", "February, April, June, September and November"),
        (["'0 2 15,29 * *'"], "short-month", "February, except in leap years"),
        ([f"'30 2 * * *' {BERLIN}"], "clock-change", "on 2027-03-28 the clocks in Europe/Berlin skip 02:30"),
        ([f"'0 */2 * * *' {BERLIN}"], "clock-change", "that run is dropped"),
        (["'30 1 * * *' timezone=America/New_York"], "clock-change", "2027-11-07"),
        (["'0 2 * * *' deadline=30s"], "risky-deadline", "a restart or one retry"),
        (["'*/5 * * * *' deadline=5m"], "risky-deadline", "not shorter than the 5m"),
        (["'0 2 * * *' deadline=1d"], "risky-deadline", "not shorter than the 1d"),
        (["'0 2 * * *'", "'daily>: 02:00:00'"], "duplicate-schedule", "line 3"),
        (["'0 2 * * SUN'", "'0 2 * * *'"], "duplicate-schedule", "line 4"),
        (["'0 0 * * *'", "'0 9 * * *' timezone=Asia/Tokyo"], "duplicate-schedule", "line 3"),
        (["'0 2 * * *' ignore=either-day"], "unused-ignore", "ignore=either-day"),
    ],
)
def test_warning(lint, annotations, rule, words):
    finding = lint.only(workflow(*annotations), status=0)
    assert (finding["rule"], finding["severity"]) == (rule, "warning")
    assert words in finding["message"]
    lint(None, "--strict", status=1)
    assert lint(None, "--strict", "--ignore", rule, status=0) == []


@pytest.mark.parametrize(
    "annotations",
    [
        ["'*/15 * * * *'"],
        ["'*/7 9 * * *'"],
        ["'0 */5 * * MON'"],
        ["'0 9-17/3 * * *'"],
        ["'0 2 L * *'"],
        ["'0 2 25-31 * *'"],
        ["'0 2 31 1,3 *'"],
        [f"'30 2 * * MON-FRI' {BERLIN}"],
        [f"'*/30 * * * *' {BERLIN}"],
        ["'30 2 * * *' timezone=Asia/Tokyo"],
        ["'* * * * *'"],
        ["'* 0-23 * * MON'"],
        ["'*/1 14 * * *'"],
        ["'*/5 * * * *' deadline=4m"],
        ["'0 2 * * *'", "'0 2 * * *' ref=next"],
        ["'0 6 * * *'", "'0 6 * * *' timezone=Europe/London"],
        ["'0 2 * 1-11 *'", "'0 2 * 2-12 *'"],
    ],
    ids=str,
)
def test_no_false_alarm(lint, annotations):
    assert lint(workflow(*annotations)) == []


def test_no_real_schedule_is_taken_for_a_forgotten_minute(lint):
    rows = (CASES / "real-crons.tsv").read_text().splitlines()[1:]
    annotations = ["'" + row.split("\t")[0] + "'" for row in rows]
    findings = lint(workflow(*annotations, "'* 14 * * *'"))
    lines = [finding["line"] for finding in findings if finding["rule"] == "every-minute"]
    assert lines == [3 + len(rows)]


def test_both_triggers_run_it_twice(lint):
    finding = lint.only(workflow("'0 2 * * *'", jobs=f"  schedule:\n    - cron: '0 2 * * *'\n{JOBS}"))
    assert (finding["rule"], finding["line"]) == ("native-schedule", 5)


def job(step, name="work"):
    return f"  {name}:\n    runs-on: ubuntu-latest\n    steps:\n      - {step}\n"


@pytest.mark.parametrize(
    ("step", "warns"),
    [
        ("if: github.event_name == 'schedule'", True),
        ("if: github.event_name != 'schedule' || github.repository == 'acme/app'", True),
        ("if: ${{ github.event_name == 'Workflow_Dispatch' }}", True),
        ("if: startsWith(github.event_name, 'workflow')", True),
        ("if: github.event.schedule == '0 2 * * *'", True),
        ("run: test $GITHUB_EVENT_NAME = schedule", True),
        ("{env: {WHY: '${{ github.event_name }}'}, run: test $WHY = schedule}", True),
        ("if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'", False),
        ("""if: contains(fromJSON('["schedule", "workflow_dispatch"]'), github.event_name)""", False),
        ("if: github.event_name == 'workflow_dispatch' && inputs.debug", False),
        ("if: github.event_name != 'pull_request'", False),
        ("run: echo scheduled by ${{ github.event_name }}", False),
        ("run: echo # github.event_name == 'schedule'", False),
    ],
)
def test_schedule_event_check(lint, step, warns):
    content = workflow("'0 2 * * *'", inputs="{debug: {type: boolean}}", jobs="jobs:\n" + job(step))
    assert [(one["rule"], one["line"]) for one in lint(content)] == [("schedule-event-check", 10)] * warns


def test_a_condition_that_every_job_repeats_is_one_finding(lint):
    jobs = "".join(job("if: github.event_name == 'schedule'", name) for name in "abc")
    assert "2 more times" in lint.only(workflow("'0 2 * * *'", jobs="jobs:\n" + jobs))["message"]


def test_an_ignore_covers_its_own_schedule_or_on_a_line_of_options_all(lint):
    assert [one["line"] for one in lint(workflow("'0 2 31 * *' ignore=short-month", "'0 9 31 * *'"))] == [4]
    assert lint(workflow("'0 2 31 * *'", "'0 9 31 * *'", "ignore=short-month")) == []


def test_an_ignore_of_the_trap_is_not_unused_once_the_move_is_committed(lint):
    assert lint(workflow("'0 2 * * *' ignore=reschedule-double-run")) == []


@pytest.mark.parametrize(
    ("name", "advice"), [("short-mnth", "did you mean 'short-month'?"), ("yaml-syntax", "can't be ignored")]
)
def test_the_ignore_flag_takes_only_known_warnings(cronium, repo, name, advice):
    assert advice in cronium("lint", repo.path, "--ignore", name, status=2).stderr


@pytest.mark.parametrize("after", [workflow("'0 2 * * *'"), workflow(), "on: push\n"])
def test_a_removed_schedule_is_a_notice(lint, repo, after):
    repo.commit(workflow("'0 2 * * *'", "'0 9 * * MON'"))
    finding = lint.only(after, "--strict", status=0)
    assert (finding["rule"], finding["severity"]) == ("schedule-removed", "notice")
    assert "'0 9 * * MON'" in finding["message"]


def test_a_deleted_workflow_is_a_notice(lint, repo):
    repo.commit(workflow("'0 2 * * *'"))
    repo.git("rm", "-q", ".github/workflows/nightly.yml")
    assert lint.rules(None) == ["schedule-removed"]


def test_merging_two_schedules_into_one_removes_nothing(lint, repo):
    repo.commit(workflow("'0 2 * * *'", "'0 9 * * *'"))
    assert lint(workflow("'0 2,9 * * *'")) == []


def test_once_per_knows_nothing_of_a_native_run_beside_a_paused_annotation(lint, repo):
    native = "on:\n  schedule:\n    - cron: '0 9 * * *'\n"
    repo.commit(workflow("'0 9 * * *' paused").replace("on:\n", native, 1))

    assert "reschedule-double-run" in lint.rules(workflow("'0 10 * * *' once-per=day"))


@pytest.mark.parametrize("rule", ["needs-dispatcher", "ignored-folder"])
def test_an_ignore_that_another_run_of_lint_may_need_is_not_unused(lint, rule):
    assert lint.rules(workflow(f"'0 9 * * *' ignore={rule}")) == []


def test_a_channel_called_paused_from_the_policy_is_no_slip_in_the_file(lint, tmp_path):
    (tmp_path / "cronium.yml").write_text("policy: [{match: '*', defaults: {notify: paused}}]")

    assert lint.rules(workflow("'0 9 * * *'"), "--config", "cronium.yml", "--repo", "acme/app") == []


@pytest.mark.parametrize(("backwards", "advised"), [("7-1", "write 0-1"), ("6-1", "write 6,0-1")])
def test_the_advice_for_a_range_that_wraps_adds_no_day(lint, backwards, advised):
    assert advised in lint.only(workflow(f"'0 9 * * {backwards}'"))["help"]


def test_a_very_long_number_is_refused_without_backtracking(lint):
    annotation = f"'0 9 * * *' input.n={'1' * 60_000}x"

    assert lint.rules(workflow(annotation, inputs="{n: {type: number}}")) == ["invalid-input"]
