import re
import shlex
from pathlib import Path

import click
import pytest

from cronium_lint.cli import cronium as entry_point

COMMANDS = entry_point.list_commands(click.Context(entry_point))
DEFINITIONS = {
    "job": "job is (a scheduled|such a) workflow",
    "slot": "slot is one time",
    "ledger": "ledger(, which)? is the (dispatcher's )?database",
}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("stauts", "did you mean 'status'?"),
        ("--config x status", "go after its name: cronium COMMAND --config"),
        ("status --config settings.yml", "GITHUB_TOKEN"),
        ("dispatch --check --concurrency 0", "the value of --concurrency is not valid"),
        ("next @daily", "cronium next --schedule '@daily'"),
        ("next --count 1001", "'--count': give a whole number from 1 to 1000"),
        ("next --schedule daily>:02:00:00 --after 3am", "write it like 03:00"),
    ],
)
def test_a_slip_gets_a_hint(cronium, arguments, hint):
    Path("settings.yml").write_text("token: hush")

    assert hint in cronium(*arguments.split(), status=2).stderr


def test_ctrl_c_exits_130_quietly(cronium):
    def interrupted():
        raise KeyboardInterrupt

    cronium.clock = interrupted

    assert not cronium("next", "--schedule", "0 2 * * *", status=130).stderr.strip()


@pytest.mark.parametrize("command", ["next", "audit", "forecast"])
def test_help_shows_no_formula(cronium, command):
    assert "=x" not in cronium(command, "--help", status=0).stdout.replace("x>=", "=x")


def test_an_hourly_schedule_with_seconds_reads_as_one_time(cronium):
    assert "At 6 minutes 20 seconds past the hour" in cronium("next", "--schedule", "hourly>: 06:20").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_ends_with_an_example_that_parses(cronium, command):
    Path("path/to/clone").mkdir(parents=True)
    example = cronium(command, "--help", status=0).stdout.rpartition("Example:")[2]
    program, name, *arguments = shlex.split(example)

    assert (program, name) == ("cronium", command)
    entry_point.get_command(None, name).make_context(name, arguments)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_says_what_our_words_mean_where_it_first_uses_them(cronium, command):
    _, _, below_usage = cronium(*command.split(), "--help", status=0).stdout.partition("\n\n")
    text = " ".join(below_usage.lower().split())

    for word, definition in DEFINITIONS.items():
        first_use = re.search(rf"\b{word}", text)
        assert first_use is None or re.match(definition, text[first_use.start() :]), word


def test_the_annotation_in_the_help_is_valid(cronium):
    shown = re.search(r"(?s) +on:.*?workflow_dispatch:", cronium("--help").stdout)[0]
    Path("shown.yml").write_text(shown)

    assert "1 schedule" in cronium("lint", "--strict", "shown.yml", status=0).stdout
