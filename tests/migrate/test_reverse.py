"""The way back: annotations to `on.schedule`."""

import pytest
from ruamel.yaml import YAML

from tests.support.repo import JOBS, workflow


def native(path):
    return YAML(typ="safe").load(path)["on"].get("schedule")


@pytest.mark.parametrize(
    ("annotation", "cron"),
    [
        ("0 2 * * MON-FRI", "0 2 * * MON-FRI"),
        ("@weekly", "0 0 * * 0"),
        ("weekly>: Sun,09:30:00", "30 09 * * sun"),
        ("minutes_interval>: 15", "*/15 * * * *"),
        ("0 2 * * 5-7", "0 2 * * 0,5,6"),
        ("*/60 */24 * * *", "0 0 * * *"),
    ],
)
def test_schedules_are_spelt_in_githubs_dialect(cronium, repo, annotation, cron):
    path = repo.write(workflow(f"'{annotation}'"))
    cronium("migrate", path, "--reverse", "--write", status=0)
    assert native(path) == [{"cron": cron}]


def test_a_paused_schedule_is_never_set_running(cronium, repo):
    path = repo.write(workflow("'0 2 * * *' paused"))
    refused = cronium("migrate", path, "--reverse", "--write", "--force", status=1)
    assert "on.schedule would run it" in refused.stdout + refused.stderr
    assert native(path) is None


def test_zones_and_remarks_come_along(cronium, repo):
    lines = "timezone=asia/tokyo # HQ", '"0 2 * * *"  # night', "'0 9 * * *' timezone=UTC ignore=clock-change"
    path = repo.write(workflow(*lines))
    assert "cronium sync" in cronium("migrate", path, "--reverse", "--write", status=0).stdout
    assert path.read_text() == (
        "name: Nightly\non:\n  # HQ\n  schedule:\n"
        '    - cron: "0 2 * * *"  # night\n      timezone: Asia/Tokyo\n'
        "    - cron: '0 9 * * *'\n      timezone: UTC\n  workflow_dispatch:\n" + JOBS
    )


@pytest.mark.parametrize(
    "annotation",
    [
        "'0 2 * * *' input.scope=full",
        "'0 2 * * *' ref=release",
        "'0 2 * * *' once-per=day",
        "'0 2 * * *' idempotent",
        "'daily>: 02:00:30'",
    ],
)
def test_what_native_cannot_express_is_held_and_kept_as_a_comment_by_force(cronium, repo, annotation):
    path = repo.write(text := workflow(annotation, inputs="{scope: {type: string}}"))
    assert "held[not-expressible]" in cronium("migrate", path, "--reverse", "--write", status=1).stdout
    assert path.read_text() == text

    cronium("migrate", path, "--reverse", "--write", "--force", status=0)
    assert len(native(path)) == 1
    assert f"  # # cronium: {annotation}\n" in path.read_text()
    assert cronium.json("next", path)["runs"] == []


def test_runs_under_five_minutes_apart_are_held(cronium, repo):
    assert (
        "5 minutes"
        in cronium("migrate", repo.write(workflow("'0,58 * * * *'")), "--reverse", status=1).stdout
    )


@pytest.mark.parametrize(
    ("annotation", "rule"), [("'0 2 L * *'", "not-expressible"), ("0 2 * * *", "annotation-syntax")]
)
def test_refusals_are_not_forced(cronium, repo, annotation, rule):
    path = repo.write(text := workflow("'0 1 * * *'", annotation))
    assert f"refused[{rule}]" in cronium("migrate", path, "--reverse", "--write", "--force", status=1).stdout
    assert path.read_text() == text


def test_a_default_that_would_stop_applying_is_held(cronium, repo):
    jobs = JOBS.replace("done", "${{ inputs.scope }}")
    path = repo.write(workflow("'0 2 * * *'", inputs="{scope: {default: all}}", jobs=jobs))
    assert "would be empty in scheduled runs" in cronium("migrate", path, "--reverse", status=1).stdout


@pytest.mark.parametrize(
    "triggers",
    [
        "  schedule:\n  - cron: '0 2 * * *'\n{annotations}  workflow_dispatch:\n",
        "{annotations}  workflow_dispatch:\n  schedule:\n    - cron: '0 2 * * *'",
    ],
)
def test_a_native_schedule_that_is_there_is_added_to(cronium, repo, triggers):
    annotations = "  # cronium: '0 2 * * *'\n  # cronium: '0 3 * * *'\n"
    path = repo.write(JOBS + "on:\n" + triggers.format(annotations=annotations))
    cronium("migrate", path, "--reverse", "--write", status=0)
    assert native(path) == [{"cron": "0 2 * * *"}, {"cron": "0 3 * * *"}]
    assert "cronium" not in path.read_text()
