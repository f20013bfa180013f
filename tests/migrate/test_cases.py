"""Small repositories in which a migration could go wrong unseen, judged by GitHub's own evaluator."""

import shutil

import pytest

from tests.support.migration import judge
from tests.support.peers import PROJECT
from tests.support.repo import git

CASES = PROJECT / "tests/cases/migration"
TIMED = ".github/workflows/timed.yml"

HELD = {
    "action-audit-check": "known-action",
    "action-default-tags": "known-action",
    "action-no-response": "known-action",
    "action-schedule-tag": "known-action",
    "false-is-not-empty": "input-default",
    "listener": "listener",
    "local-action": "event-name",
    "name-as-argument": "event-name",
    "payload-ref": "event-ref",
    "synced-file": "generated",
}
NOTED = {
    "bot-refused-by-action": ["known-action"],
    "bot-refused-by-script": ["actor"],
    "fork-guard": ["fork-guard"],
    "run-list-and-badge": ["run-look-up", "run-look-up"],
}
REWRITABLE = ["false-is-not-empty", "local-action", "name-as-argument", "payload-ref"]


@pytest.fixture
def clone(tmp_path):
    def clone(case, folder="clones"):
        path = shutil.copytree(CASES / case, tmp_path / folder / case)
        git(path, "init", "-q")
        git(path, "remote", "add", "origin", "https://github.com/acme/app.git")
        return path

    return clone


def test_every_case_has_a_verdict():
    assert {path.name for path in CASES.iterdir() if path.is_dir()} == {*HELD, *NOTED}


@pytest.mark.parametrize(("case", "rule"), HELD.items())
def test_held_and_then_warned_of(cronium, clone, case, rule):
    path = clone(case)
    [file] = cronium.json("migrate", path, status=1)["files"]
    [reason] = file["reasons"]
    assert reason["rule"] == rule
    assert ("--rewrite" in reason["help"]) == (case in REWRITABLE)

    cronium("migrate", path, "--write", "--force", status=0)
    warnings = [finding["rule"] for finding in cronium.json("lint", path, status=0)["findings"]]
    assert warnings == ["schedule-event-check"] * (rule != "generated")


@pytest.mark.parametrize(("case", "rules"), NOTED.items())
def test_migrated_with_a_note(cronium, clone, case, rules):
    path = clone(case)
    [file] = cronium.json("migrate", path, "--write", status=0)["files"]
    assert [note["rule"] for note in file["notes"]] == rules
    assert cronium.json("lint", path, status=0)["findings"] == []


def test_a_fork_guard_is_held_without_the_repositorys_name(cronium, clone):
    path = clone("fork-guard")
    git(path, "remote", "remove", "origin")
    cronium("migrate", path, status=1)


def test_githubs_evaluator_sees_no_change_in_what_moves(cronium, clone):
    moved = {}
    for case in [*HELD, *NOTED]:
        path = clone(case)
        [file] = cronium.json("migrate", path, "--rewrite", "--write")["files"]
        if file["written"]:
            moved[case] = (CASES / case, path, TIMED, "acme/app")
            assert cronium.json("lint", path, status=0)["findings"] == []
    assert moved.keys() == {*REWRITABLE, *NOTED}

    # The same cases, forced, show that the judge can tell.
    forced = []
    for case in REWRITABLE:
        path = clone(case, "forced")
        cronium("migrate", path, "--write", "--force", status=0)
        forced.append((CASES / case, path, TIMED, "acme/app"))

    verdicts = judge([*moved.values(), *forced])
    assert [bool(verdict["changes"]) for verdict in verdicts] == [False] * len(moved) + [True] * len(forced)
