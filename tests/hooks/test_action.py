"""Runs the Action with act, as a consumer's workflow does."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.peers import PROJECT, program
from tests.support.repo import Repo, git, workflow

SETUP_PYTHON = YAML().load(PROJECT / "hooks/action/supply-python.yml")["runs"]["steps"][0]["uses"]
# The real one downloads a Python. This one names the Python that the test was given.
LOCAL_SETUP_PYTHON = """\
outputs:
  python-path: {value: "${{ env.SUPPLIED_PYTHON }}"}
runs:
  using: composite
  steps: [{shell: bash, run: echo supplying a Python}]
"""
# act fetches every action that a workflow names, even one that it then replaces by a copy of the clone.
LOCAL_CHECKOUT = "runs: {using: composite, steps: [{shell: bash, run: echo checking out}]}"
USE_TOOLS = 'echo "RUNNER_TOOL_CACHE=$TOOLS" >>"$GITHUB_ENV"'
GIVE_AWAY_WORKSPACE = 'chown -R nobody "$GITHUB_WORKSPACE"'  # as a `container:` job finds it
PYTHON = Path(sys.executable).resolve()

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")


@dataclass
class Job:
    status: int
    events: list

    def commands(self, name):
        return [event for event in self.events if event.get("command") == name]

    @property
    def log(self):
        return "\n".join(event["msg"] for event in self.events if event.get("raw_output"))

    @property
    def outputs(self):
        return self.printed("outputs:")

    def printed(self, label):
        """Return the words that follow `label` on its line of the log."""
        return next(line.split()[1:] for line in self.log.splitlines() if line.startswith(label))


@pytest.fixture
def no_api():
    """The URL of a port that is ours, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        _, port = held.getsockname()
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def act(release, offline, no_api, tmp_path):
    # As on an Enterprise Server that lacks it, a job that asks for setup-python fails, unless a test adds it.
    (tmp_path / "setup-python").mkdir()
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout/action.yml").write_text(LOCAL_CHECKOUT)

    def act(clone, example, event, payload, inputs, *options, before=None):
        """Runs one of examples/action with further inputs, and a step that prints the outputs.

        `before` is a script to run after the checkout.
        """
        consumer = YAML(typ="safe").load(PROJECT / "examples/action" / example)
        [job] = consumer["jobs"].values()
        checkout = job["steps"][0]["uses"]
        step = job["steps"][-1]
        step |= {"id": "it", "with": step.get("with", {}) | inputs}
        outputs = " ".join(
            f"${{{{ steps.it.outputs.{name} }}}}" for name in ("errors", "warnings", "changed")
        )
        job["steps"].append({"if": "always()", "run": f"echo outputs: {outputs}; echo files: $(ls -A)"})
        if before:
            job["steps"].insert(1, {"run": before})
        (tmp_path / "consumer.yml").write_text(json.dumps(consumer))
        (tmp_path / "event.json").write_text(json.dumps(payload))
        command = [
            *(
                program("act"),
                event,
                "--json",
                "-W",
                tmp_path / "consumer.yml",
                "-e",
                tmp_path / "event.json",
            ),
            *("-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-cache-server"),
            *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
            *("--local-repository", f"OWNER/cronium@main={release}"),
            *("--local-repository", f"{SETUP_PYTHON}={tmp_path / 'setup-python'}"),
            *("--local-repository", f"{checkout}={tmp_path / 'checkout'}"),
            *("--env", f"GITHUB_API_URL={no_api}", *options),
        ]
        env = {**offline, "ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(command, cwd=clone.path, env=env, capture_output=True, text=True)
        lines = (done.stdout + done.stderr).splitlines()
        return Job(done.returncode, [json.loads(line) for line in lines if line.startswith("{")])

    return act


@pytest.fixture
def no_python(offline, tmp_path):
    """Hide every Python on the runner's PATH behind one that won't do."""
    versioned_names = [f"python3.{minor}" for minor in range(11, 20)]
    for name in ("python", "python3", *versioned_names):
        Path(tmp_path, "bin", name).unlink(missing_ok=True)
        Path(tmp_path, "bin", name).symlink_to("/bin/false")


def cache_python(tool_cache, version):
    """Put a Python in a tool cache, and return its path. Like a real one, it needs its `lib` folder."""
    folder = tool_cache / "Python" / version / "x64"
    (folder / "bin").mkdir(parents=True)
    folder.with_suffix(".complete").touch()
    python = folder / "bin/python"
    python.write_text(f'#!/bin/bash\n[[ $LD_LIBRARY_PATH == {folder}/lib* ]] && exec {PYTHON} "$@"\n')
    python.chmod(0o755)
    return python


@pytest.fixture
def pull_request(repo, tmp_path):
    """A depth-1 clone of the trial merge of a request that moves a schedule, and its event."""
    base = repo.commit(workflow("'0 2 * * *'"))
    repo.git("switch", "-q", "-c", "move")
    for module in ("cronium_lint", "click", "venv", "pip"):  # a fork's code must never run
        (repo.path / f"{module}.py").write_text("raise SystemExit('ran code from the checkout')")
    head = repo.commit(workflow("'0 3 * * *'"))
    repo.git("switch", "-q", "-c", "trial", "main")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "move")
    git(tmp_path, "clone", "-q", "--depth=1", repo.path.as_uri(), "clone")
    sides = {"base": {"ref": "main", "sha": base}, "head": {"ref": "move", "sha": head}}
    return Repo(tmp_path / "clone"), {"number": 7, "pull_request": {"number": 7, **sides}}


def test_lint_shows_the_trap_on_a_shallow_checkout_without_a_secret(act, pull_request):
    clone, payload = pull_request
    job = act(clone, "cronium-lint.yml", "pull_request", payload, {})
    assert (job.status, job.outputs) == (0, ["0", "1", "true"]), job.log
    [warning] = job.commands("warning")
    assert (warning["kvPairs"]["file"], warning["kvPairs"]["line"]) == (".github/workflows/nightly.yml", "3")
    assert "don't merge between 02:00 and 03:00 UTC" in warning["arg"]
    assert "At 03:00 every day" in job.commands("summary")[0]["content"]


def test_strict_fails_inputs_stay_text_and_an_old_python_is_replaced(act, pull_request, no_python, tmp_path):
    clone, payload = pull_request
    (tmp_path / "setup-python/action.yml").write_text(LOCAL_SETUP_PYTHON)
    supplied = cache_python(tmp_path / "tools", "3.13.1")
    (tmp_path / "tools/Python/3.13.1/x64.complete").unlink()  # so that only setup-python knows of it
    options = ["--env", f"SUPPLIED_PYTHON={supplied}", "--env", f"TOOLS={tmp_path / 'tools'}"]
    clone.write(workflow("'0 2 31 * *'"), "it's $(exit 3).yml")
    inputs = {"strict": "true", "paths": ".github/workflows/it's $(exit 3).yml\n"}
    job = act(clone, "cronium-lint.yml", "pull_request", payload, inputs, *options, before=USE_TOOLS)
    assert (job.status, job.outputs) == (1, ["0", "1", "true"]), job.log
    assert "no run for day 31" in job.commands("warning")[0]["arg"]
    assert "supplying a Python" in job.log
    assert sorted(job.printed("files:")) == sorted(path.name for path in clone.path.iterdir())


def test_the_input_config_applies_the_policy(act, pull_request):
    clone, payload = pull_request
    (clone.path / "our policy.yml").write_text("policy: [{match: '*', max-runs-per-hour: 12}]")
    clone.write(workflow("'*/2 * * * *'"), "poll.yml")
    inputs = {"config": "our policy.yml", "paths": ".github/workflows/poll.yml"}
    job = act(clone, "cronium-lint.yml", "pull_request", payload, inputs)
    assert job.outputs == ["0", "1", "true"], job.log
    assert "the policy allows 12" in job.commands("warning")[0]["arg"]


def test_nothing_is_left_in_the_checkout_when_no_python_can_be_had(act, pull_request, no_python, tmp_path):
    clone, payload = pull_request
    failing = LOCAL_SETUP_PYTHON.replace("echo supplying a Python", "echo no download && false")
    (tmp_path / "setup-python/action.yml").write_text(failing)
    job = act(clone, "cronium-lint.yml", "pull_request", payload, {})
    assert job.status == 1 and "no download" in job.log
    assert sorted(job.printed("files:")) == sorted(path.name for path in clone.path.iterdir())


@pytest.mark.parametrize("place", ["versioned name", "tool cache"])
def test_another_python_of_the_runners_needs_no_other_action(act, pull_request, no_python, tmp_path, place):
    clone, payload = pull_request
    tools = tmp_path / "tools"
    if place == "versioned name":
        (tmp_path / "bin/python3.12").unlink()
        (tmp_path / "bin/python3.12").symlink_to(PYTHON)
    else:
        cache_python(tools, "3.12.4")
        cache_python(tools, "3.10.9").write_text("#!/bin/sh\nexit 1\n")
    options = ["--env", f"TOOLS={tools}"]
    job = act(clone, "cronium-lint.yml", "pull_request", payload, {}, *options, before=USE_TOOLS)
    assert (job.status, job.outputs) == (0, ["0", "1", "true"]), job.log


def test_a_python_that_cannot_load_ssl_is_passed_over(no_python, offline, tmp_path):
    # As a container finds a Python in its host's tool cache. pip could download nothing with it.
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", tmp_path / "broken"], check=True)
    [packages] = (tmp_path / "broken").glob("lib/*/site-packages")
    (packages / "no-ssl.pth").write_text("import sys; sys.modules['_ssl'] = None\n")
    broken = cache_python(tmp_path / "tools", "3.12.4")
    broken.write_text(f'#!/bin/sh\nexec {tmp_path}/broken/bin/python "$@"\n')
    working = cache_python(tmp_path / "tools", "3.13.1")
    env = {
        **offline,
        "GITHUB_ACTION_PATH": str(PROJECT),
        "GITHUB_OUTPUT": str(tmp_path / "outputs"),
        "RUNNER_TOOL_CACHE": str(tmp_path / "tools"),
    }

    subprocess.run([program("bash"), PROJECT / "hooks/action/find-python"], env=env, check=True)

    assert (tmp_path / "outputs").read_text() == f"python={working}\n"


def test_lint_deepens_a_pull_requests_head_with_the_token(act, gitea, repo, tmp_path):
    source = gitea.create_repository("app")
    repo.write(workflow("'0 8 * * *'"), "own.yml")
    fork = repo.commit(workflow("'0 2 * * *'"))
    base = repo.commit(workflow("'0 3 * * *'"))
    repo.git("switch", "-q", "-c", "topic", fork)
    head = repo.commit(workflow("'0 9 * * *'"), "own.yml")
    repo.git("push", "-q", gitea.git_url(source, with_token=True), "main", "topic")
    git(tmp_path, "clone", "-q", "--depth=1", "-b", "topic", gitea.git_url(source, with_token=True), "clone")
    clone = Repo(tmp_path / "clone")
    clone.git("remote", "set-url", "origin", gitea.git_url(source))
    sides = {"base": {"ref": "main", "sha": base}, "head": {"ref": "topic", "sha": head}}
    options = ["-s", f"GITHUB_TOKEN={gitea.token}", "--env", f"GITHUB_SERVER_URL={gitea.url}"]
    job = act(clone, "cronium-lint.yml", "pull_request", {"pull_request": sides}, {}, *options)
    assert (job.status, job.outputs) == (0, ["0", "1", "true"]), job.log
    [warning] = job.commands("warning")
    assert warning["kvPairs"]["file"] == ".github/workflows/own.yml"
    assert "don't merge between 08:00 and 09:00 UTC" in warning["arg"]


@needs_root
def test_lint_trusts_a_workspace_of_another_user_and_changes_no_config(act, pull_request, tmp_path):
    clone, payload = pull_request
    job = act(clone, "cronium-lint.yml", "pull_request", payload, {}, before=GIVE_AWAY_WORKSPACE)
    assert job.status == 0, job.log
    assert [warning["kvPairs"]["title"] for warning in job.commands("warning")] == [
        "cronium: reschedule-double-run"
    ]
    assert not (tmp_path / "home/.gitconfig").exists() and not (tmp_path / "home/.config/git").exists()


@needs_root
@pytest.mark.parametrize("config", [".gitconfig", ".config/git/config", "named-by-variable"])
def test_only_the_workspace_is_trusted_and_the_users_config_still_counts(pull_request, tmp_path, config):
    clone, payload = pull_request
    origin = clone.git("remote", "get-url", "origin")
    clone.git("remote", "set-url", "origin", "file:///nowhere")
    config_file = tmp_path / "home" / config
    config_file.parent.mkdir(parents=True)
    settings = f'[url "{origin}"]\ninsteadOf = file:///nowhere\n'
    config_file.write_text(settings)
    other = Repo.create(tmp_path / "other")
    other.commit(workflow("'0 2 * * *'"))
    subprocess.run(["chown", "-R", "nobody", clone.path, other.path], check=True)
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path / "home"),
        "PYTHON": sys.executable,
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_WORKSPACE": str(clone.path),
        "INPUT_MODE": "lint",
        "INPUT_PATHS": f"{clone.path}\n{other.path}",
        "INPUT_BASE": payload["pull_request"]["base"]["sha"],
        "INPUT_STRICT": "",
    }
    if config == "named-by-variable":
        env["GIT_CONFIG_GLOBAL"] = str(config_file)

    done = subprocess.run(
        [program("bash"), PROJECT / "hooks/action/run"], env=env, capture_output=True, text=True
    )

    moved, unavailable = [line for line in done.stdout.splitlines() if line.startswith("::warning")]
    assert "reschedule-double-run" in moved
    assert "base-unavailable" in unavailable and str(other.path) in unavailable
    assert config_file.read_text() == settings


@pytest.mark.parametrize(
    "before", [None, pytest.param(GIVE_AWAY_WORKSPACE, marks=needs_root)], ids=["host", "container"]
)
def test_sync_pushes_to_a_registry_on_gitea(act, gitea, repo, tmp_path, before):
    source, registry = gitea.create_repository("app"), gitea.create_repository("registry")
    repo.commit(workflow("'0 2 * * *' timezone=Asia/Tokyo"))
    repo.commit(workflow("'0 2 * * *' timezone='##[warning]injected'"), "broken.yml")
    repo.git("push", "-q", gitea.git_url(source, with_token=True), "main")
    repo.git("remote", "add", "origin", gitea.git_url(source))
    options = [
        *("-s", f"CRONIUM_REGISTRY_TOKEN={gitea.token}", "-s", f"GITHUB_TOKEN={gitea.token}"),
        *("--env", f"GITHUB_REPOSITORY={source}", "--env", f"GITHUB_SERVER_URL={gitea.url}"),
    ]
    inputs = {"registry": gitea.git_url(registry), "registry-path": "schedules/all.json"}
    job = act(repo, "cronium-sync.yml", "push", {}, inputs, *options, before=before)
    assert (job.status, job.outputs) == (1, ["1", "0", "true"]), job.log
    assert job.commands("stop-commands") and not job.commands("warning")
    (error,) = job.commands("error")
    assert (error["kvPairs"]["file"], error["kvPairs"]["line"]) == (".github/workflows/broken.yml", "3")

    git(tmp_path, "clone", "-q", gitea.git_url(registry, with_token=True), "registry")
    exported = json.loads((tmp_path / "registry/schedules/all.json").read_text())["repositories"]
    assert exported[source]["workflows"] == {
        "nightly.yml": [{"schedule": "0 2 * * *", "line": 3, "options": {"timezone": "Asia/Tokyo"}}]
    }


@pytest.mark.parametrize(
    ("token", "cause"), [("", "no token was given"), ("0" * 40, "the server refused the token")]
)
def test_sync_tells_a_missing_token_from_a_refused_one(gitea, repo, tmp_path, token, cause):
    repo.commit(workflow("'0 2 * * *'"))
    summary = tmp_path / "summary.md"
    env = {
        **os.environ,
        "PYTHON": sys.executable,
        "INPUT_MODE": "sync",
        "INPUT_PATHS": str(repo.path),
        "GITHUB_REPOSITORY": "acme/app",
        "GITHUB_STEP_SUMMARY": str(summary),
        "CRONIUM_REGISTRY": gitea.git_url(gitea.create_repository("registry")),
        "CRONIUM_REGISTRY_TOKEN": token,
    }

    done = subprocess.run(
        [program("bash"), PROJECT / "hooks/action/run"], env=env, capture_output=True, text=True
    )

    last_line = done.stdout.splitlines()[-1]
    assert (done.returncode, last_line.startswith("::error ")) == (2, True)
    for text in (last_line, summary.read_text()):
        assert cause in text
        assert "registry-token" in text


@pytest.mark.parametrize(
    ("inputs", "named"),
    [
        ({"INPUT_MODE": "check"}, "'mode'"),
        ({"INPUT_MODE": "sync"}, "'registry'"),
        ({"INPUT_STRICT": "y"}, "'strict'"),
    ],
)
def test_a_wrong_input_is_named(inputs, named):
    env = {"INPUT_MODE": "lint", "INPUT_PATHS": "", "INPUT_BASE": "", "CRONIUM_REGISTRY": "", **inputs}
    done = subprocess.run(
        [program("bash"), PROJECT / "hooks/action/run"], env=env, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert done.stdout.startswith("::error") and named in done.stdout
