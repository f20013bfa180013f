"""Runs the Action with act, as a consumer's workflow does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.peers import PROJECT, program
from tests.support.repo import Repo, git, workflow

SETUP_PYTHON = YAML().load(PROJECT / "action.yml")["runs"]["steps"][1]["uses"]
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
        return next(line.split()[1:] for line in self.log.splitlines() if line.startswith("outputs: "))


@pytest.fixture
def act(release, offline, tmp_path):
    (tmp_path / "setup-python").mkdir()
    (tmp_path / "setup-python/action.yml").write_text(LOCAL_SETUP_PYTHON)
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout/action.yml").write_text(LOCAL_CHECKOUT)

    def act(clone, example, event, payload, inputs, *options):
        """Runs one of examples/action with further inputs, and a step that prints the outputs."""
        consumer = YAML(typ="safe").load(PROJECT / "examples/action" / example)
        [job] = consumer["jobs"].values()
        checkout = job["steps"][0]["uses"]
        step = job["steps"][-1]
        step |= {"id": "it", "with": step.get("with", {}) | inputs}
        outputs = " ".join(
            f"${{{{ steps.it.outputs.{name} }}}}" for name in ("errors", "warnings", "changed")
        )
        job["steps"].append({"if": "always()", "run": f"echo outputs: {outputs}"})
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
            *("--local-repository", f"OWNER/cronium@v0.1.0={release}"),
            *("--local-repository", f"{SETUP_PYTHON}={tmp_path / 'setup-python'}"),
            *("--local-repository", f"{checkout}={tmp_path / 'checkout'}"),
            *("--env", "GITHUB_API_URL=http://127.0.0.1:9", *options),
        ]
        env = {**offline, "ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(command, cwd=clone.path, env=env, capture_output=True, text=True)
        lines = (done.stdout + done.stderr).splitlines()
        return Job(done.returncode, [json.loads(line) for line in lines if line.startswith("{")])

    return act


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
    assert "supplying a Python" not in job.log


def test_strict_fails_inputs_stay_text_and_an_old_python_is_replaced(act, pull_request, tmp_path):
    clone, payload = pull_request
    supplied = (tmp_path / "bin/python3").resolve()
    for name in ("python3", "python"):
        Path(tmp_path, "bin", name).unlink(missing_ok=True)
        Path(tmp_path, "bin", name).symlink_to("/bin/false")
    clone.write(workflow("'0 2 31 * *'"), "it's $(exit 3).yml")
    inputs = {"strict": "true", "paths": ".github/workflows/it's $(exit 3).yml\n"}
    job = act(
        clone, "cronium-lint.yml", "pull_request", payload, inputs, "--env", f"SUPPLIED_PYTHON={supplied}"
    )
    assert (job.status, job.outputs) == (1, ["0", "1", "true"]), job.log
    assert "no run for day 31" in job.commands("warning")[0]["arg"]
    assert "supplying a Python" in job.log


def test_sync_pushes_to_a_registry_on_gitea(act, gitea, repo, tmp_path):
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
    job = act(repo, "cronium-sync.yml", "push", {}, inputs, *options)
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
