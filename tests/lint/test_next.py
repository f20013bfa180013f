import tomllib

import pytest

from tests.support.peers import PROJECT
from tests.support.repo import workflow

PYPROJECT = PROJECT / "pyproject.toml"


def test_a_workflows_runs_in_words_and_dates(cronium, repo, monkeypatch):
    repo.write(workflow("'0 2 * * *' timezone=Asia/Tokyo spread=10m", "'weekly>: Mon,09:00:30'"))
    monkeypatch.chdir(repo.path)
    assert cronium("next", "--count", 2, status=0).stdout.splitlines() == [
        ".github/workflows/nightly.yml:3  '0 2 * * *'  At 02:00 every day (Asia/Tokyo), sent up to 10m later",
        ".github/workflows/nightly.yml:4  'weekly>: Mon,09:00:30'  At 09:00:30 on Monday (UTC)",
        "  Mon 2027-03-01 09:00:30 UTC  line 4  in 9h30s",
        "  Tue 2027-03-02 02:00 Asia/Tokyo  (Mon 2027-03-01 17:00 UTC)  line 3  in 17h",
    ]


def test_json_is_in_time_order_across_workflows(cronium, repo):
    repo.write(workflow("'0 9 * * *'"), "a.yml")
    repo.write(workflow("'0 2 * * *'"), "b.yml")
    runs = cronium.json("next", repo.path, "--count", 1)["runs"]
    assert [run["at"] for run in runs] == ["2027-03-01T02:00:00Z", "2027-03-01T09:00:00Z"]


def test_a_time_without_an_offset_is_in_the_schedules_zone(cronium):
    arguments = ["--schedule", "30 2 * * *", "--timezone", "europe/berlin", "--after", "2027-03-27 02:30"]
    assert cronium.json("next", *arguments)["runs"][0]["local"] == "2027-03-28T03:00:00+02:00"


def test_vancouver_stays_on_summer_time_in_winter(cronium):
    arguments = ["--schedule", "0 9 * * *", "--timezone", "America/Vancouver", "--after", "2027-01-15 00:00"]
    assert cronium.json("next", *arguments)["runs"][0]["at"] == "2027-01-15T16:00:00Z"


def test_the_oldest_zone_rules_that_can_be_installed_are_the_tested_ones():
    project = tomllib.loads(PYPROJECT.read_text())["project"]
    [tested] = [pin for pin in project["optional-dependencies"]["dev"] if pin.startswith("tzdata")]
    assert tested.replace("==", ">=") in project["dependencies"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--schedule", "0 25 * * *"], 1, "out of range"),
        (["--schedule", "0 2 * * *", "--timezone", "Tokio"], 1, "did you mean 'Asia/Tokyo'?"),
        (["--schedule", "0 2 * * *", "--after", "soon"], 2, "is not a time"),
        (["--schedule", "0 2 * * *", "."], 2, "not both"),
        (["--timezone", "UTC"], 2, "goes with --schedule"),
    ],
)
def test_bad_input(cronium, arguments, status, words):
    assert words in cronium("next", *arguments, status=status).stderr


def test_a_broken_workflow_is_reported_and_the_others_are_shown(cronium, repo):
    repo.write(workflow("0 2 * * *"), "broken.yml")
    assert cronium("next", repo.path, status=1).stdout == ""
    repo.write(workflow("'0 2 * * *'"))
    result = cronium("next", repo.path, status=1)
    assert "broken.yml:3" in result.stderr and "nightly.yml:3" in result.stdout
