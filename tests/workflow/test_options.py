import pytest

from cronium_lint.workflow.read import read_workflow
from tests.support.repo import workflow

INPUTS = "{scope: {type: choice, options: [full, quick]}, dry: {type: boolean}, n: {type: number}, note: {}}"


def test_a_line_of_options_applies_to_every_schedule_and_a_schedules_own_line_wins():
    content = workflow("'0 2 * * *'", "idempotent timezone=Asia/Tokyo", "'0 9 * * *' idempotent=false")
    options = [entry.options for entry in read_workflow(content.encode()).entries]
    assert [(one.idempotent, one.timezone) for one in options] == [
        (True, "Asia/Tokyo"),
        (False, "Asia/Tokyo"),
    ]


@pytest.mark.parametrize(
    ("options", "rule", "advice"),
    [
        ("timezoen=UTC", "invalid-option", "did you mean 'timezone'?"),
        ("skip_on_overtime", "invalid-option", "did you mean 'skip-on-overtime'?"),
        ("timezone=Asia/Tokio", "invalid-option", "did you mean 'Asia/Tokyo'?"),
        ("Asia/Tokyo", "invalid-option", "did you mean 'timezone=Asia/Tokyo'?"),
        ("timezone: Asia/Tokyo", "invalid-option", "timezone=VALUE"),
        ("scope=full", "invalid-option", "did you mean 'input.scope=full'?"),
        ("ignore=ether-day", "invalid-option", "did you mean 'either-day'?"),
        ("ignore=invalid-input", "invalid-option", "fix the error"),
        ("deadline=5 minutes", "invalid-option", "90s, 5m"),
        ("input.note=two words", "invalid-option", "in quotes"),
        ("runs every night", "invalid-option", "'#' before a remark"),
        ("pause", "invalid-option", "did you mean 'paused'?"),
        ("disabled", "invalid-option", "did you mean 'paused'?"),
        ("deadline=1h off", "invalid-option", "did you mean 'paused'?"),
        ("alert-after=0", "invalid-option", "alert-after=3"),
        ("alert-after=1h", "invalid-option", "alert-after=3"),
        ("ref=a ref=b", "invalid-option", "keep one"),
        ("artifact-min-bytes=5", "invalid-option", "artifact=NAME"),
        ("notify=https://hooks.example/x", "invalid-option", "name the channel"),
        ("input.scop=full", "invalid-input", "did you mean 'scope'?"),
        ("input.scope=ful", "invalid-input", "did you mean 'full'?"),
        ("input.dry=yes", "invalid-input", "true or false"),
        ("input.n=many", "invalid-input", "give a number"),
        ("input.note=${sesion_date}", "invalid-input", "did you mean 'session_date'?"),
        ("input.note=${{ github.sha }}", "invalid-input", "in the workflow itself"),
    ],
)
def test_a_wrong_option_is_one_error_with_advice(lint, options, rule, advice):
    finding = lint.only(workflow(f"'0 2 * * *' {options}", inputs=INPUTS), status=1)
    assert finding["rule"] == rule
    assert advice in finding["help"]


@pytest.mark.parametrize(
    ("declared", "options", "rules"),
    [
        ("{required: true}", "", ["invalid-input"]),
        ("{required: true}", "input.since=${last_executed_session_time}", ["invalid-input"]),
        ("{required: true}", "input.since=${session_date}", []),
        ("{required: true, default: x}", "", []),
    ],
)
def test_required_inputs(lint, declared, options, rules):
    assert lint.rules(workflow(f"'0 2 * * *' {options}", inputs=f"{{since: {declared}}}")) == rules


@pytest.mark.parametrize("written", ["input.note=paused", "input.note = paused", "input.note= PAUSED"])
def test_paused_as_a_value_pauses_nothing(written):
    (entry,) = read_workflow(workflow(f"'0 2 * * *' {written}", inputs=INPUTS).encode()).entries
    assert (entry.options.inputs["note"].lower(), entry.options.paused) == ("paused", False)


@pytest.mark.parametrize(
    ("written", "channels"),
    [
        ("notify=data, paused", ("data", "paused")),
        ("notify=data, paused, ops idempotent", ("data", "paused", "ops")),
        ("notify=data,paused", ("data", "paused")),
        ("notify = paused", ("paused",)),
    ],
)
def test_paused_as_a_channel_pauses_nothing_and_gets_a_notice(lint, written, channels):
    content = workflow(f"'0 2 * * *' {written}")
    assert lint.rules(content, "--strict", status=0) == ["paused-channel"]
    (entry,) = read_workflow(content.encode()).entries
    assert set(entry.options.notify) == set(channels)
    assert not entry.options.paused


@pytest.mark.parametrize("written", ["notify=data paused", "notify=data, paused paused"])
def test_paused_after_a_list_of_channels_pauses(lint, written):
    content = workflow(f"'0 2 * * *' {written}")
    assert lint.rules(content) == []
    (entry,) = read_workflow(content.encode()).entries
    assert entry.options.paused


def test_a_shared_channel_called_paused_gets_one_notice(lint):
    assert lint.rules(workflow("'0 2 * * *'", "'0 9 * * *'", "notify=data, paused")) == ["paused-channel"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["'0 2 * * *'"], ["'0 2 * * *' paused"]),
        (["'0 2 * * *' paused"], ["'0 3 * * *' paused"]),
        (["'0 2 * * *'"], ["'0 2 * * *'", "'0 * * * *' paused"]),
    ],
)
def test_a_paused_schedule_is_neither_removed_nor_moved_nor_a_duplicate(lint, repo, before, after):
    repo.commit(workflow(*before))
    assert lint.rules(workflow(*after)) == []


def test_next_leaves_a_paused_schedule_out(lint):
    assert lint.schedules(workflow("'0 2 * * *' paused", "'0 9 * * *'")) == [("0 9 * * *", "UTC")]


def test_a_wrong_shared_option_is_reported_once(lint):
    assert lint.rules(workflow("'0 2 * * *'", "'0 9 * * *'", "timezone=Mars")) == ["invalid-option"]


def test_options_without_any_schedule_are_an_error(lint):
    assert "never runs" in lint.only(workflow("idempotent"))["message"]


@pytest.mark.parametrize(
    ("annotations", "valid"),
    [
        (["'0 2 * * *' once-per=day"], True),
        (["'0 2 * * MON' once-per=week"], True),
        (["'0 2 29 2 *' once-per=month"], True),
        (["'0 2 * * *' once-per=week"], False),
        (["'0 2,14 * * *' once-per=day"], False),
        (["'0 2 * * *'", "'0 14 * * SUN'", "once-per=day"], False),
    ],
)
def test_once_per_may_not_swallow_wanted_runs(lint, annotations, valid):
    assert ("invalid-option" not in lint.rules(workflow(*annotations))) == valid
