"""Reading any file of a repository, for the planner of migrations."""

import pytest

from cronium_lint.github.errors import NoAnswer
from cronium_lint.github.files import DefaultBranchFiles
from cronium_lint.model.run import Identity
from tests.support.connection import connect
from tests.support.fake_github import TOKEN

FILES = {
    "a/1": b"1",
    "a/2": b"2",
    "b/3": b"3",
    "z/deep/夜 #1.sh": b"night",
    "z/empty": b"",
    "z/link": b"empty",
}


@pytest.fixture
def app(github):
    return github.add(other_files=dict(FILES), links={"z/link"}, default_branch="release/#1")


@pytest.fixture
def files(github, app, clock):
    client = connect(github.url, {"GITHUB_TOKEN": TOKEN}, clock)
    return DefaultBranchFiles(client, Identity(app.id, app.name, app.default_branch))


@pytest.mark.parametrize("listing", ["whole", "truncated", "timed out"])
def test_only_regular_files_are_found(github, files, listing):
    if listing == "truncated":
        github.tree_limit = 3
    elif listing == "timed out":
        github.fail("GET", "recursive", 502)
    assert files.read("a/1") == b"1"
    assert files.read("./z/deep/夜 #1.sh") == b"night"
    assert files.read("z/empty") == b""
    for path in ("z/link", "z/deep", "z/none", "y/none", "a/1/x", "../a/1", "/a/1", ""):
        assert files.read(path) is None


def test_it_costs_one_call_for_the_list_and_one_for_each_file(github, files):
    assert github.counted == []
    for path in ("none", "a/1", "b/3", "a/1", "a/none"):
        files.read(path)
    assert len(github.counted) == 3


def test_a_truncated_list_costs_a_call_for_each_folder_once(github, files):
    github.tree_limit = 3
    for path in ("z/empty", "z/none", "z/empty"):
        files.read(path)
    assert len(github.calls("GET", "/git/trees/")) == 3


def test_a_folder_that_is_cut_short_is_not_taken_to_lack_the_file(github, files):
    github.tree_limit = 2
    with pytest.raises(NoAnswer, match="more files than GitHub lists"):
        files.read("z/empty")


def test_an_empty_repository_has_no_files(app, files):
    app.other_files.clear()
    assert files.read("a/1") is None
