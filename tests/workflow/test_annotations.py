import pytest

from cronium_lint.workflow.read import read_workflow
from tests.support.repo import JOBS, workflow

GOOD = "# cronium: '0 2 * * *'"


def with_line(line):
    return f"on:\n  {line}\n  workflow_dispatch:\n    inputs: {{a: {{type: string}}}}\n{JOBS}"


@pytest.mark.parametrize(
    "line",
    [
        "# cronium: '0 2 * * *' timezone=Asia/Tokyo",
        '#CRONIUM:"0  2 * * *"TimeZone=asia/tokyo',
        "#   Cronium :  ' 0 2 * * * '   timezone = 'Asia/Tokyo'   # don't move this",
        "#\tcronium:\t'0\t2 * * *'\ttimezone=Asia/Tokyo\t",
        "#　cronium:　'0　2 * * *'　timezone=Asia/Tokyo　# 毎晩",
    ],
)
def test_spacing_and_letter_case_do_not_matter(lint, line):
    assert lint.schedules(with_line(line)) == [("0 2 * * *", "Asia/Tokyo")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("input.a='two words'", {"input.a": "two words"}),
        ('input.A="it\'s # here"', {"input.a": "it's # here"}),
        ("input.a=x,y;z#1=2", {"input.a": "x,y;z#1=2"}),
        ("input.a=「日報」", {"input.a": "「日報」"}),
        ("input.a= idempotent", {"input.a": "", "idempotent": True}),
        ("notify=data, ops idempotent=false", {"notify": "data,ops", "idempotent": False}),
        ("ignore=either-day, short-month", {}),
    ],
)
def test_option_values(options, expected):
    read = read_workflow(with_line(f"{GOOD} {options}").encode())
    assert (read.errors, read.entries[0].options.written) == ([], expected)


@pytest.mark.parametrize(
    ("line", "cause", "corrected"),
    [
        ("# cronium: 0 2 * * *", "no quotes", GOOD),
        ("# cronium: 0 2 * * * idempotent # why", "no quotes", f"{GOOD} idempotent # why"),
        ("# cronium: daily>: 07:00:00", "no quotes", "# cronium: 'daily>: 07:00:00'"),
        ("# cronium: 0 2 * * *' ref=v1", "no opening quote", f"{GOOD} ref=v1"),
        ("# cronium: '0 2 * * * input.a='x'", "no closing quote", f"{GOOD} input.a='x'"),
        ("# cronium: '0 2 * * * ref=v1'", "take in what follows", f"{GOOD} ref=v1"),
        ("# cronium: ‘0 2 * * *’", "curly", GOOD),
        ("# cronium: “0 2 * * *”", "curly", GOOD),
        ("# cronium: '0 2 * * *’ input.a='x'", "curly", f"{GOOD} input.a='x'"),
        ("# cronium: '0 2 * * *\"", "mismatched", GOOD),
        (f"{GOOD} input.a=“it's”", "curly", f'{GOOD} input.a="it\'s"'),
        ("# cronium：'0 2 * * *'", "full-width colon", GOOD),
        ("# cronium '0 2 * * *'", "no colon", GOOD),
        ("# cronium - '0 2 * * *'", "followed by '-'", GOOD),
        ("# cronuim: '0 2 * * *'", "misspelt", GOOD),
        ("# chromium: '0 2 * * *'", "misspelt", GOOD),
        ("# cronium-lint: '0 2 * * *'", "misspelt", GOOD),
        ("# ｃｒｏｎｉｕｍ: '0 2 * * *'", "full-width letters", GOOD),
        ("# cronium\u200b: '0 2 * * *'", "U+200B", GOOD),
        ("# cronium: - cron: '0 2 * * *'", "doesn't belong", GOOD),
        (f"{GOOD}, ref=v1", "separated by spaces", f"{GOOD} ref=v1"),
        (f"{GOOD} input.a=x, idempotent", "separated by spaces", f"{GOOD} input.a=x idempotent"),
        (f"{GOOD} ref＝v1", "full-width equals", f"{GOOD} ref=v1"),
        ("cronium: '0 2 * * *'", "no '#'", GOOD),
        (f"\u3000{GOOD}", "indented with U+3000", GOOD),
        ("// cronium: '0 2 * * *'", "no '#'", GOOD),
        ("# cronuim： 0 2 * * *", "misspelt", GOOD),
        ("# cronium: CRON_TZ=Asia/Tokyo 0 2 * * *", "no quotes", f"{GOOD} timezone=Asia/Tokyo"),
        ("# cronium: 0 2 * * * every night", "no quotes", None),
        ("# cronium: every day at 3", "neither", None),
        ("# cronium:", "empty", None),
        ("## cronium: '0 2 * * *'", "starts with '##'", None),
        (f"{GOOD}, '0 3 * * *'", "only come first", None),
        ("# cronium: ['0 2 * * *', '0 3 * * *']", "not a list", None),
        (f"{GOOD} input.a='it''s'", "after its closing", None),
        (f"{GOOD} input.a='open", "no closing quote", None),
    ],
)
def test_a_slip_is_one_error_and_is_fixed_only_where_there_is_one_answer(lint, line, cause, corrected):
    finding = lint.only(with_line(line), status=1)
    assert (finding["rule"], finding["line"]) == ("annotation-syntax", 2)
    assert cause in finding["message"]
    assert finding["fixable"] == bool(corrected)
    assert lint.apply_fixes(with_line(line)) == with_line(corrected or line)


@pytest.mark.parametrize(
    "line",
    [
        "# cronium starts this at night",
        "# Moved to cronium: see the runbook",
        "# # cronium: '0 2 * * *'",
        "# for example # cronium: '0 2 * * *'",
        "# - cron: '0 2 * * *'",
        "# crontab: 0 2 * * *",
        '# chromium: "stable"',
        "# chromium: ref=main",
        "# Chromium 120 121 122 123 124",
    ],
)
def test_prose_gives_no_finding_and_no_schedule(lint, line):
    assert lint(with_line(line), status=0) == []
    assert lint.schedules(with_line(line)) == []


def test_a_zone_prefix_is_moved_unless_a_zone_is_given_already(lint):
    prefixed = "'CRON_TZ=Asia/Tokyo 0 2 * * *'"
    assert lint.only(workflow(prefixed))["rule"] == "invalid-schedule"
    assert lint.apply_fixes(workflow(prefixed)) == workflow("'0 2 * * *' timezone=Asia/Tokyo")
    assert lint.apply_fixes(workflow(prefixed, "timezone=UTC")) == workflow(prefixed, "timezone=UTC")


def test_a_malformed_line_is_not_blamed_for_the_input_that_it_may_hold(lint):
    content = workflow("'0 2 * * *'", "input.a=‘x’", inputs="{a: {required: true}}")
    assert lint.rules(content) == ["annotation-syntax"]
