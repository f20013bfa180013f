from hypothesis import given, settings
from hypothesis import strategies as st

from cronium_lint.lint.findings import locate
from cronium_lint.lint.fix import apply_fixes
from cronium_lint.workflow.read import read_workflow
from tests.support.repo import workflow

ANNOTATION_PIECES = [
    *"'\"‘’“=＝#,;:> \t　\\*",
    *(
        "0 2 * * *",
        "'0 2 * * *'",
        "daily>: ",
        "07:00:00",
        "@daily",
        "CRON_TZ=UTC ",
        "cron: ",
        "*/0",
        "L",
        "9" * 30,
    ),
    *(
        " timezone=",
        "Asia/Tokyo",
        " input.a=",
        " idempotent",
        " ignore=",
        " once-per=day",
        "${",
        "session_date}",
    ),
]
YAML_PIECES = [
    *"[]{}:,-?#'\"|>!%\t\r\n ",
    *("\n  ", "on:", "workflow_dispatch:", "inputs:", "&a ", "*a ", "<<: ", "---", "\u2028", "\ufeff", "🌙"),
    *("# cronium: '0 2 * * *'\n", "# cronuim: 0 2 * * *", "cronium: '0 2 * * *'"),
]


def junk(pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=10).map("".join)


def check(content):
    """Reading never raises, each error has a place, and fixing settles without breaking the YAML."""
    read = read_workflow(content)
    for error in read.errors:
        finding = locate(error, "a.yml", read.source)
        assert finding.line >= 1 and 1 <= finding.column < finding.end_column
    if (corrected := apply_fixes(content)) != content:
        assert apply_fixes(corrected) == corrected
        assert "yaml-syntax" not in [error.rule for error in read_workflow(corrected).errors]
    return read


@settings(max_examples=1000)
@given(junk(ANNOTATION_PIECES))
def test_junk_after_the_marker_is_never_ignored(text):
    read = check(workflow(text, inputs="{a: {}}").encode())
    assert read.errors or read.schedules


@settings(max_examples=1000)
@given(junk(YAML_PIECES), st.integers(0, 160))
def test_junk_anywhere_in_a_workflow(text, position):
    content = workflow("'0 2 * * *'", inputs="{a: {}}")
    check((content[:position] + text + content[position:]).encode())


@given(st.binary(max_size=20), st.sampled_from(["utf-8", "utf-16", "utf-16-be", "utf-32"]))
def test_junk_bytes(noise, encoding):
    content = workflow("0 2 * * *").encode(encoding)
    check(content + noise)
    check(noise + content)
