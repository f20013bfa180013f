"""Other people's scheduled workflows, there and back, judged by another YAML loader and by actionlint."""

import json
import subprocess
from collections import Counter
from itertools import islice

from croniter import croniter
from ruamel.yaml import YAML

from cronium_lint.base.instants import iso
from tests.support.peers import corpus, program


def load(path):
    return YAML().load(path.read_text())


def actionlint(paths):
    command = [program("actionlint"), "-shellcheck=", "-pyflakes=", "-format", "{{json .}}", *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return Counter((one["filepath"], one["kind"]) for one in json.loads(done.stdout))


def test_the_corpus_migrates_and_comes_back(cronium, repo, clock):
    for number, path in enumerate(sorted(corpus("workflows").rglob("*.y*ml"))):
        text = path.read_text().replace("$cron-daily", "17 3 * * *").replace("$cron-weekly", "43 5 * * 2")
        if "cron:" in text:
            repo.write(text, f"{number}-{path.name}")
    before = {path: load(path) for path in (repo.path / ".github/workflows").iterdir()}
    complaints = actionlint(before)

    files = cronium.json("migrate", repo.path, "--write")["files"]

    assert len(files) == len(before) > 50
    for reason in (reason for file in files for reason in file["reasons"]):
        assert reason["rule"] in ("event-name", "known-action"), reason
    moved = [repo.path / file["path"] for file in files if file["written"]]
    assert len(moved) > 50
    assert not actionlint(before) - complaints
    cronium("lint", *moved, status=0)
    for path in moved:
        old = before[path]
        old["on"].setdefault("workflow_dispatch", None)
        assert load(path) == {**old, "on": {key: one for key, one in old["on"].items() if key != "schedule"}}
        crons = [croniter(item["cron"], clock()) for item in old["on"]["schedule"]]
        instants = sorted(iso(at) for cron in crons for at in islice(cron.all_next(type(clock())), 20))
        assert [run["at"] for run in cronium.json("next", path, "--count", 20)["runs"]] == instants[:20]
    assert cronium.json("migrate", *moved, status=0)["files"] == []

    cronium("migrate", *moved, "--reverse", "--write", "--force", status=0)
    assert all(load(path) == before[path] for path in moved)
    assert not actionlint(before) - complaints
