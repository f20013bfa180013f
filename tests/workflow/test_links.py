"""Workflows behind symbolic links, which no server follows."""

import json

import pytest

from tests.support.repo import bare_repository, workflow
from tests.support.world import REGISTRY

NIGHTLY = ".github/workflows/nightly.yml"


def turn_into_link(repo, path):
    """Move a file or folder elsewhere in the repository, and leave a link to it."""
    link = repo.path / path
    link.rename(repo.path / "moved")
    link.symlink_to("../" * path.count("/") + "moved")


@pytest.fixture(params=[NIGHTLY, ".github/workflows", ".github"])
def link(request):
    return request.param


@pytest.mark.parametrize("flags", [[], ["--staged"]], ids=["work tree", "staged"])
def test_a_linked_workflow_is_an_error_only_if_it_is_annotated(lint, repo, link, flags):
    repo.write(workflow())
    turn_into_link(repo, link)
    repo.commit()
    assert lint(None, *flags, status=0) == []

    repo.write(workflow("'0 2 * * *'"))
    repo.git("add", "-A")
    finding = lint.only(None, *flags, status=1)
    assert (finding["rule"], finding["path"]) == ("symbolic-link", str(repo.path / NIGHTLY))
    assert finding["line"] == 3


def test_staged_goes_by_the_index(lint, repo):
    repo.write(workflow("'0 2 * * *'"))
    repo.git("add", "-A")
    turn_into_link(repo, NIGHTLY)
    assert lint.rules(None, "--staged") == []

    repo.git("add", "-A")
    (repo.path / NIGHTLY).unlink()
    repo.write(workflow("'0 2 * * *'"))
    assert lint.rules(None, "--staged") == ["symbolic-link"]


def test_next_shows_no_runs_of_a_linked_workflow(cronium, repo, link):
    repo.write(workflow("'0 2 * * *'"))
    turn_into_link(repo, link)
    assert cronium.json("next", repo.path, status=1)["runs"] == []


def test_a_link_to_the_repository_or_to_nothing_is_no_error(cronium, repo, tmp_path):
    repo.write(workflow("'0 2 * * *'"))
    dangling = repo.path / ".github/workflows/gone.yml"
    dangling.symlink_to("nowhere.yml")
    repo.commit()
    (tmp_path / "shortcut").symlink_to(repo.path)
    for arguments in (["shortcut"], ["shortcut", "--staged"], [dangling]):
        assert cronium.json("lint", *arguments, status=0)["findings"] == []


@pytest.mark.parametrize("source", ["worktree", "origin"])
def test_sync_drops_a_workflow_that_has_become_a_link(cronium, repo, tmp_path, link, source):
    def sync(status):
        repo.commit()
        repo.git("push", "-q", "origin", "main")
        return cronium.json("sync", repo.path, "--source", source, status=status)

    repo.git("remote", "add", "origin", bare_repository(tmp_path / "acme/app.git"))
    repo.write(workflow("'0 2 * * *'"))
    repo.write(workflow(), "plain.yml")
    assert sync(status=0)["jobs"]["added"] == ["acme/app/nightly.yml"]

    turn_into_link(repo, link)
    (problem,) = sync(status=1)["problems"]
    assert problem["subject"] == "acme/app/nightly.yml"
    assert "[symbolic-link]" in problem["message"]
    assert json.loads(REGISTRY.read_text())["repositories"] == {}
