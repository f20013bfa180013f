import json

import pytest

from tests.support.repo import JOBS, Repo, git, workflow

DOUBLE, SKIPPED = "reschedule-double-run", "reschedule-skipped-run"


def at_hour(hour):
    return workflow(f"'0 {hour} * * *'")


@pytest.fixture
def shallow(repo, tmp_path):
    """A depth-1 clone of a branch that moves 02:00 to 03:00, and the id of the commit before."""
    base = repo.commit(at_hour(2))
    repo.git("switch", "-q", "-c", "move")
    repo.commit(at_hour(3))
    git(tmp_path, "clone", "-q", "--depth=1", repo.path.as_uri(), "clone")
    return Repo(tmp_path / "clone"), base


def event(tmp_path, payload):
    (tmp_path / "event.json").write_text(json.dumps(payload))
    return {"GITHUB_EVENT_PATH": str(tmp_path / "event.json")}


def rules(cronium, *arguments, **options):
    return [finding["rule"] for finding in cronium.json("lint", *arguments, **options)["findings"]]


def test_the_flag_then_the_pull_request_then_pre_commit_then_head(lint, repo, tmp_path):
    flag, request, hook, _ = (repo.commit(at_hour(hour)) for hour in (1, 2, 3, 4))
    repo.write(at_hour(5))
    in_hook = {"PRE_COMMIT_FROM_REF": hook}
    in_actions = in_hook | event(tmp_path, {"pull_request": {"base": {"sha": request}}})

    def old_hour(*arguments, env=None):
        return lint.only(None, *arguments, env=env)["windows"][0]["start"][11:13]

    assert old_hour("--base", flag, env=in_actions) == "01"
    assert [old_hour(env=in_actions), old_hour(env=in_hook), old_hour()] == ["02", "03", "04"]


def test_a_merge_queues_base(lint, repo, tmp_path):
    base, _ = repo.commit(at_hour(2)), repo.commit(at_hour(3))
    assert lint.rules(None, env=event(tmp_path, {"merge_group": {"base_sha": base}})) == [DOUBLE]


def test_a_trial_merge_is_not_blamed_for_what_its_base_gained_since(lint, repo, tmp_path):
    stale = repo.commit(at_hour(2))
    repo.git("switch", "-q", "-c", "other")
    head = repo.commit("on: push\n", "other.yml")
    repo.git("switch", "-q", "main")
    repo.commit(at_hour(3))
    repo.git("merge", "-q", "--no-edit", "other")
    request = {"pull_request": {"base": {"sha": stale}, "head": {"sha": head}}}
    assert lint(None, env=event(tmp_path, request)) == []


@pytest.mark.parametrize("name", ["the id", "main", "origin/main", "HEAD^"])
def test_a_shallow_clone_warns_until_the_base_is_fetched(cronium, shallow, name):
    clone, base = shallow
    arguments = [clone.path, "--base", base if name == "the id" else name]
    assert rules(cronium, *arguments, "--strict", status=1) == ["base-unavailable"]
    refs = clone.git("for-each-ref")
    assert rules(cronium, *arguments, "--fetch-base") == [DOUBLE]
    assert clone.git("for-each-ref") == refs


@pytest.mark.parametrize("base", ["no-such-branch", "--upload-pack=false", "1" * 40])
def test_a_base_that_cannot_be_fetched_is_one_warning(cronium, shallow, base):
    clone, _ = shallow
    clone.write(at_hour(9), "second.yml")
    assert rules(cronium, clone.path, f"--base={base}", "--fetch-base") == ["base-unavailable"]


@pytest.mark.parametrize("zeros", ["0" * 40, "0" * 64])
@pytest.mark.parametrize("source", ["flag", "pull request", "merge queue", "pre-commit"])
def test_a_base_of_zeros_is_no_base(cronium, repo, tmp_path, zeros, source):
    repo.commit(at_hour(2))
    repo.write(at_hour(3))
    arguments = []
    env = {}
    if source == "flag":
        arguments = ["--base", zeros]
    elif source == "pull request":
        env = event(tmp_path, {"pull_request": {"base": {"sha": zeros}}})
    elif source == "merge queue":
        env = event(tmp_path, {"merge_group": {"base_sha": zeros}})
    else:
        env = {"PRE_COMMIT_FROM_REF": zeros}
    result = cronium("lint", repo.path, "--fetch-base", "--strict", *arguments, env=env, status=0)
    assert (result.stdout, result.stderr) == ("1 schedule in 1 workflow: no problems\n", "")


@pytest.fixture
def behind(repo):
    """A branch that is checked out, while main has since moved 02:00 to 03:00 and added a workflow."""
    repo.write(at_hour(8), "own.yml")
    repo.commit(at_hour(2))
    repo.git("branch", "topic")
    repo.write(workflow("'0 12 * * 1'", jobs=JOBS.replace("work", "added")), "added.yml")
    repo.commit(at_hour(3))
    repo.git("switch", "-q", "topic")
    repo.commit("on: push\n", "other.yml")
    return repo


def check_out_head(origin, tmp_path, *options):
    """Return a clone of the branch alone, and the environment of its pull request."""
    git(tmp_path, "clone", "-q", "--single-branch", *options, origin.path.as_uri(), "clone")
    sides = {"base": {"sha": origin.git("rev-parse", "main")}, "head": {"sha": origin.git("rev-parse", "@")}}
    return Repo(tmp_path / "clone"), event(tmp_path, {"pull_request": sides})


def add_commits(repo, branch, count):
    for _ in range(count):
        commit = repo.git("commit-tree", "-p", branch, "-m", "more", f"{branch}^{{tree}}")
        repo.git("update-ref", f"refs/heads/{branch}", commit)


def test_a_branch_that_is_behind_is_blamed_only_for_its_own_move(lint, behind):
    assert lint(None, "--base", "main") == []
    assert lint(None, env={"PRE_COMMIT_FROM_REF": "main"}) == []
    behind.write(at_hour(9), "own.yml")
    finding = lint.only(None, "--base", "main")
    assert (finding["rule"], finding["path"].endswith("own.yml")) == (DOUBLE, True)


def test_a_move_or_a_removal_that_the_base_has_too_is_no_change(lint, behind):
    behind.git("switch", "-q", "main")
    behind.git("rm", "-q", ".github/workflows/own.yml")
    behind.commit()
    behind.git("switch", "-q", "topic")
    behind.git("merge", "-q", "--no-commit", "main")
    assert lint(None, "--base", "main") == []


@pytest.mark.parametrize("depth", [["--depth=1"], []], ids=["shallow", "full"])
@pytest.mark.parametrize("arguments", [[], ["--base", "main"]], ids=["event", "flag"])
def test_a_pull_requests_head_is_blamed_only_for_its_own_move(cronium, behind, tmp_path, depth, arguments):
    behind.commit(at_hour(9), "own.yml")
    clone, env = check_out_head(behind, tmp_path, *depth)
    refs = clone.git("for-each-ref")
    [finding] = cronium.json("lint", clone.path, "--fetch-base", *arguments, env=env)["findings"]
    assert (finding["rule"], finding["path"].endswith("own.yml")) == (DOUBLE, True)
    assert clone.git("for-each-ref") == refs
    assert depth or clone.git("rev-parse", "--is-shallow-repository") == "false"


def test_a_shallow_clone_is_deepened_past_an_older_common_commit(cronium, behind, tmp_path):
    fork = behind.git("rev-parse", "main^")
    behind.git("merge", "-q", "--no-edit", "main")
    behind.git("switch", "-q", "main")
    behind.commit(at_hour(4))
    add_commits(behind, "main", 120)
    # An old branch is merged, so main's tip is close to the first fork, and far from the latest.
    old_branch = behind.git("commit-tree", "-p", fork, "-m", "old", f"{fork}^{{tree}}")
    behind.git("merge", "-q", "--no-edit", old_branch)
    behind.git("switch", "-q", "topic")
    clone, env = check_out_head(behind, tmp_path, "--depth=1")
    assert rules(cronium, clone.path, "--fetch-base", env=env) == []


def test_without_the_history_the_base_is_taken_as_it_is_and_that_is_said(cronium, behind, tmp_path):
    clone, _ = check_out_head(behind, tmp_path, "--depth=1", "--no-single-branch")
    result = cronium("lint", clone.path, "--base", "origin/main", status=0)
    assert SKIPPED in result.stdout
    assert "pass --fetch-base" in result.stderr


def test_a_forced_push_is_compared_with_the_commit_that_it_replaces(lint, behind, tmp_path):
    before = behind.git("rev-parse", "main")
    assert SKIPPED in lint.rules(None, "--base", before, env=event(tmp_path, {"before": before}))
    pre_push = {"PRE_COMMIT_FROM_REF": before, "PRE_COMMIT_REMOTE_BRANCH": "refs/heads/main"}
    assert SKIPPED in lint.rules(None, env=pre_push)


def test_a_base_with_no_common_history_is_taken_as_it_is(lint, repo):
    repo.commit(at_hour(2))
    repo.git("checkout", "-q", "--orphan", "fresh")
    assert lint.rules(at_hour(3), "--base", "main") == [DOUBLE]
    repo.commit()
    assert lint.rules(None, "--base", "main") == [DOUBLE]


def test_a_lost_commit_is_not_taken_for_a_new_repository(cronium, repo):
    repo.commit(at_hour(2))
    (repo.path / ".git/refs/heads/main").write_text("no commit id\n")
    assert "moved schedules went unchecked" in cronium("lint", repo.path, status=0).stderr


def test_a_missing_base_is_no_finding_where_nothing_is_annotated(cronium, repo):
    repo.commit("on: push\n")
    result = cronium("lint", repo.path, "--base", "nowhere", "--strict", status=0)
    assert "went unchecked" in result.stderr


def test_without_a_repository_or_a_commit_there_is_no_base_unless_one_is_asked_for(cronium, repo, tmp_path):
    (tmp_path / "loose.yml").write_text(at_hour(2))
    for path in ("loose.yml", repo.write(at_hour(2))):
        assert cronium("lint", path, "--strict", status=0).stderr == ""
        assert rules(cronium, path, "--base", "main") == ["base-unavailable"]


def test_a_repository_that_git_cannot_read_is_not_passed_in_silence(cronium, repo):
    repo.commit(at_hour(2))
    (repo.path / ".git/config").write_text("[")
    assert "moved schedules went unchecked" in cronium("lint", repo.path, status=0).stderr


def test_staged_reads_the_index_and_not_the_work_tree(lint, repo):
    repo.commit(at_hour(2))
    repo.write(at_hour(1))
    repo.git("add", "-A")
    assert lint.rules(at_hour(3), "--staged") == [SKIPPED]
    assert lint.rules(None) == [DOUBLE]
