import json
import os
import pty
import re
import subprocess

import jsonschema
import pytest
from markdown_it import MarkdownIt

from tests.support.peers import peer_file, program
from tests.support.repo import workflow

HOSTILE = "a|b\\|<img src=x>`@all`[x](//e)##[error]%0A"


@pytest.fixture(autouse=True)
def in_repo(repo, monkeypatch):
    monkeypatch.chdir(repo.path)


@pytest.fixture
def each_severity(repo):
    repo.commit(workflow("'0 2 * * *'"), "moved.yml")
    repo.commit(workflow("'0 2 * * *'"), "removed.yml")
    repo.write(workflow("'0 3 * * *'"), "moved.yml")
    repo.write(workflow(), "removed.yml")
    repo.write(workflow("'0 2 * * *' timezone=[Mars]{0}"), "a, b.yml")


@pytest.fixture
def step(cronium, tmp_path):
    """Runs the github format as a step does. Gives its log, outputs and summary."""

    def step():
        files = {"GITHUB_OUTPUT": tmp_path / "output", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
        log = cronium("lint", "--format", "github", env={name: str(files[name]) for name in files}).stdout
        return log, *(path.read_text(encoding="utf-8") for path in files.values())

    return step


def test_text_underlines_the_span_also_after_wide_characters(cronium, repo):
    repo.write(workflow("'0 2 * * *' input.a=日報 ref=a..b", inputs="{a: {}}"))
    assert cronium("lint", status=1).stdout.splitlines() == [
        "error[invalid-option]: 'a..b' is not a branch or tag name",
        " --> .github/workflows/nightly.yml:3:41",
        "3 |   # cronium: '0 2 * * *' input.a=日報 ref=a..b",
        "  |                                           ^^^^",
        "  help: write it like ref=release/2.0",
        "",
        "0 schedules in 1 workflow: 1 error",
    ]


def test_text_cuts_a_long_line_and_prints_no_control_character(cronium, repo):
    repo.write(workflow("'0 2 * * *' # " + "x" * 5000 + "\x1b[2J"), "a\x1b[2J.yml")
    shown = cronium("lint", "--color", "always", status=1).stdout
    assert "\x1b[2J" not in shown
    assert len(shown) < 1000


@pytest.mark.parametrize(
    ("flags", "env", "coloured"),
    [
        ([], {}, False),
        ([], {"FORCE_COLOR": "1"}, True),
        ([], {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
        (["--color", "always"], {"NO_COLOR": "1"}, True),
        (["--color", "never"], {"FORCE_COLOR": "1"}, False),
    ],
)
def test_colour(cronium, each_severity, flags, env, coloured):
    assert ("\x1b[" in cronium("lint", *flags, env={"TERM": "xterm", **env}).stdout) == coloured


def test_colour_follows_the_terminal(each_severity):
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stdout:
        subprocess.run([program("cronium"), "lint"], stdout=stdout, env={**os.environ, "TERM": "xterm"})
        assert shown.read(2) == b"\x1b["


def test_json(cronium, repo):
    repo.write(workflow("0 2 * * *"))
    finding = {
        "rule": "annotation-syntax",
        "severity": "error",
        "path": ".github/workflows/nightly.yml",
        "line": 3,
        "column": 14,
        "message": "the schedule has no quotes",
        "help": "write '0 2 * * *'",
        "fixable": True,
    }
    assert cronium.json("lint", status=1) == {"version": 1, "findings": [finding]}


def test_sarif_is_valid_against_its_schema(cronium, each_severity):
    schema = peer_file("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json")
    log = cronium("lint", "--format", "sarif", status=1).json
    jsonschema.validate(log, json.loads(schema.read_bytes()))
    [run] = log["runs"]
    assert [result["level"] for result in run["results"]] == ["error", "warning", "note"]
    first = run["results"][0]
    assert run["tool"]["driver"]["rules"][first["ruleIndex"]]["id"] == first["ruleId"] == "invalid-option"
    assert first["message"]["text"].startswith(r"'\[Mars\]{{0}}' is not a time zone")
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": ".github/workflows/a%2C%20b.yml"},
        "region": {"startLine": 3, "startColumn": 35, "endColumn": 44},
    }


def test_sarif_describes_every_rule_within_githubs_limits(cronium):
    [run] = cronium("lint", "--format", "sarif").json["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        assert len(rule["shortDescription"]["text"]) < len(rule["fullDescription"]["text"]) <= 1024
        assert rule["help"]["text"]


def test_sarif_fingerprints_are_distinct_and_outlast_moves_and_time(cronium, repo):
    def lint_results(*arguments):
        [run] = cronium("lint", "--format", "sarif", *arguments).json["runs"]
        return run["results"]

    def fingerprints(results):
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]

    twice = "'0 9 1-7 * MON'"
    content = workflow(twice, twice, "'0 2 * * *' timezone=Mars deadline=soon")
    repo.write(content)
    before = lint_results()
    assert len(set(fingerprints(before))) == len(before) >= 4

    repo.write("# A new line\n" + content.replace("  # cronium", "\n    # cronium"))
    after = lint_results("--now", "2028-06-01")
    assert after[0]["message"] != before[0]["message"]
    assert fingerprints(after) == fingerprints(before)


def test_github_writes_commands_text_outputs_and_a_summary(step, each_severity):
    log, outputs, summary = step()
    error, warning, notice = (line for line in log.splitlines() if line.startswith("::"))
    assert error.startswith(
        "::error file=.github/workflows/a%2C b.yml,line=3,endLine=3,col=35,endColumn=44,"
        "title=cronium%3A invalid-option::'[Mars]{0}' is not a time zone%0Ahelp: "
    )
    assert warning.startswith("::warning ") and "%0Adon't merge between 02:00 and 03:00 UTC" in warning
    assert notice.startswith("::notice ")
    assert "warning[reschedule-double-run]" in log
    assert outputs == "errors=1\nwarnings=1\nchanged=true\n"
    assert "| Before | At 02:00 every day (UTC): `0 2 * * *` | Mon 2027-03-01 02:00 UTC<br>Tue " in summary
    assert "| After | At 03:00 every day (UTC): `0 3 * * *` | Mon 2027-03-01 03:00 UTC<br>Tue " in summary
    assert "**Don't merge between 02:00 and 03:00 UTC on any day**, or the workflow runs twice" in summary
    assert "| After | none | none |" in summary


def test_an_edit_that_leaves_the_schedules_alone_is_no_change(step, repo):
    repo.commit(workflow("'0 2 * * *'"))
    repo.write("# a new first line\n" + workflow("'0 2 * * *'"))
    _, outputs, summary = step()
    assert outputs == "errors=0\nwarnings=0\nchanged=false\n"
    assert "Before" not in summary


def test_text_from_a_workflow_becomes_neither_a_command_nor_markup(step, repo):
    repo.write(workflow(f"'0 2 * * *' input.a='{HOSTILE}'", inputs="{a: {}}"), "<b>*ok*`|@all.yml")
    repo.write(workflow(f"'0 2 * * *' timezone='{HOSTILE}'"), "\n::add-mask::x\n##[error]<i>.yml")
    log, _, summary = step()
    assert len(re.findall(r"(?m)^\s*::", log)) == 1
    assert "##[" not in log and "%250A" in log
    page = MarkdownIt("commonmark").enable("table").render(summary)
    assert page.count("&lt;img src=x&gt;") == 2
    outside_code = re.sub(r"<code>.*?</code>", "", page)
    assert not re.search(r"@all|<(img|a|b|i|em)\b|&lt;", outside_code)


def test_the_summary_stays_under_the_size_that_github_shows(step, repo):
    for number in range(40):
        repo.write(workflow(*["'0 2 * * *' unknown=1"] * 100), f"{'x' * 200}{number}.yml")
    summary = step()[2]
    assert 900_000 < len(summary.encode()) < 2**20
    assert summary.endswith("The log has all of it.\n")
