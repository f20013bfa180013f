"""Helpers for tests of `migrate`: plans in memory, and GitHub's own evaluator as a judge."""

from dataclasses import dataclass

from cronium_lint.migrate.planner import plan
from cronium_lint.workflow.read import read_workflow
from cronium_lint.workflow.repository import Repository
from tests.support.peers import run_with_github_packages

PATH = ".github/workflows/nightly.yml"


@dataclass
class InMemory:
    """A repository's store."""

    contents: dict

    def name(self):
        return None

    def workflow_paths(self):
        return [path for path in self.contents if path.startswith(".github/workflows/")]

    def read(self, path):
        return self.contents.get(path)


def planned(content, **flags):
    """Return the content that a lone workflow would get."""
    return plan(PATH, Repository(InMemory({PATH: content})), **flags).content


def judge(migrated):
    """Return GitHub's verdict on each (folder before, folder after, workflow's path, owner/name)."""
    requests = []
    for before, after, path, name in migrated:
        entries = read_workflow((after / path).read_bytes()).entries
        inputs = [dict(entry.options.inputs) for entry in entries]
        request = {"before": str(before), "after": str(after), "path": path, "repository": name}
        requests.append(request | {"inputs": inputs})
    return run_with_github_packages("github_judge.mjs", requests)
