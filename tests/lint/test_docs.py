"""The manual's examples, run."""

import re
from pathlib import Path

import pytest

from cronium_lint.model.options import OPTION_NAMES
from cronium_lint.model.placeholders import PLACEHOLDERS, session_values
from cronium_lint.model.rules import RULES
from cronium_lint.schedule.parse import parse_schedule
from tests.support.clock import at
from tests.support.peers import PROJECT
from tests.support.repo import git, workflow


def page(name):
    return (PROJECT / "docs" / name).read_text(encoding="utf-8")


SECTIONS = dict(re.findall(r"(?ms)^### (\S+)\n(.*?)(?=^##|\Z)", page("rules.md")))
NOT_SHOWN_BY_A_WORKFLOW = ("base-unavailable", "oversized-workflow", "symbolic-link", "ignored-folder")


def examples(rule):
    return dict(re.findall(r"(?ms)^([A-Z][a-z ]+):\n\n```\w+\n(.*?)```", SECTIONS[rule]))


def test_every_rule_has_a_section():
    assert list(SECTIONS) == list(RULES)


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule not in NOT_SHOWN_BY_A_WORKFLOW])
def test_a_rules_examples(lint, repo, rule):
    shown = examples(rule)
    repo.commit(shown.get("At the base"))
    arguments = []
    if "With the settings" in shown:
        Path("cronium.yml").write_text(shown["With the settings"])
        arguments = ["--config", "cronium.yml"]
    assert lint.rules(shown["Reported"], *arguments) == [rule]
    assert lint.rules(shown["Not reported"], *arguments) == []


def test_the_commands_under_base_unavailable(cronium, repo, tmp_path, monkeypatch):
    repo.commit(workflow("'0 2 * * *'"))
    repo.git("branch", "release")
    git(tmp_path, "clone", "-q", "--depth=1", repo.path.as_uri(), "clone")
    monkeypatch.chdir(tmp_path / "clone")
    reported, cured = (
        cronium(*command.split()[1:]).stdout for command in examples("base-unavailable").values()
    )
    assert "[base-unavailable]" in reported and "no problems" in cured


def test_the_trap_reads_as_shown(cronium, repo, monkeypatch):
    repo.commit(workflow("'0 2 * * *' timezone=Asia/Tokyo"))
    repo.write(workflow("'0 3 * * *' timezone=Asia/Tokyo"))
    monkeypatch.chdir(repo.path)
    finding = cronium("lint").stdout.partition("\n\n")[0]
    assert f"```text\n{finding}\n```" in page("linting.md")


def test_the_annotations_shown_are_accepted_or_refused_as_said(cronium, lint):
    text = page("annotations.md")
    assert lint(re.search(r"(?s)```yaml\n(.*?)```", text)[1]) == []
    forms, refusals = text[text.index("## Schedules") : text.index("## Clock")].split("| Refused")
    accepted = re.findall(r"(?m)^\|[^|]+\| `([^`]+)`", forms + refusals)
    refused = re.findall(r"(?m)^\| `([^`]+)`", refusals)
    assert accepted and refused
    for status, schedules in enumerate((accepted, refused)):
        for schedule in schedules:
            cronium("next", "--schedule", schedule, status=status)


def test_the_calendars_and_the_policy_shown_are_accepted(lint):
    (settings,) = re.findall(r"(?s)```yaml\n(.*?)```", page("settings.md"))
    Path("cronium.yml").write_text(settings)
    for example in re.findall(r"(?s)```yaml\n(.*?)```", page("calendars.md")):
        assert lint(example, "--config", "cronium.yml", "--repo", "acme/billing-eu") == []


def test_every_option_and_placeholder_is_described():
    text = page("annotations.md")
    assert all(f"| `{name}" in text for name in OPTION_NAMES)
    values = session_values(parse_schedule("daily>: 07:00:00", "Asia/Tokyo"), at("2027-03-01T07:00+09:00"))
    for name in PLACEHOLDERS:
        [row] = (line for line in text.splitlines() if line.startswith(f"| `${{{name}}}`"))
        assert name not in values or row.endswith(f"`{values[name]}` |")
