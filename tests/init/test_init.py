"""`cronium init` as a real process, with real Chromium at a fake Enterprise Server."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from base64 import b64decode
from html import unescape
from pathlib import Path

import pytest

from cronium_lint.base.instants import system_clock
from cronium_lint.init.manifest import Registration
from tests.report.viewing import fetch
from tests.support.clock import eventually
from tests.support.daemon import daily_at, in_seconds
from tests.support.fake_github import FakeGitHub
from tests.support.fake_github.web import enterprise_server
from tests.support.repo import workflow

STATE = "the-state"
ANSWER = f"http://127.0.0.1:58471/created?code=the-code&state={STATE}\n"


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture
def server():
    with enterprise_server(FakeGitHub(system_clock)) as pages:
        yield pages


class Init:
    """A running `cronium init`. With a `desktop`, its browser is a script that notes each address."""

    def __init__(self, server, *arguments, desktop):
        environment = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH")}
        if desktop:
            Path("browser").write_text('#!/bin/sh\necho "$1" >> opened\n')
            Path("browser").chmod(0o755)
            environment["BROWSER"] = "./browser"
        Path("opened").touch()
        command = [sys.executable, "-m", "cronium_lint", "init", "--api-url", server.github.url, *arguments]
        with Path("init.log").open("w") as log:
            self.process = subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True, umask=0
            )

    @property
    def output(self):
        return Path("init.log").read_text()

    def opened(self, number):
        """Wait until it has opened that many addresses, and return the last of them."""
        return eventually(lambda: Path("opened").read_text().splitlines()[number - 1 :])[0]

    def printed(self, pattern):
        return eventually(lambda: re.search(pattern, self.output))[1]

    def paste(self, line):
        print(line, file=self.process.stdin, flush=True)


@pytest.fixture
def start(server):
    started = []

    def start(*arguments, desktop=True):
        started.append(Init(server, *arguments, desktop=desktop))
        return started[-1]

    yield start
    for init in started:
        init.process.kill()
        init.process.communicate()
        print(init.output)
        assert "Traceback" not in init.output


def test_its_result_starts_a_dispatcher_that_scans_runs_a_job_and_posts_its_status(
    server, start, page, daemons
):
    init = start("--org", "acme")

    page.goto(init.opened(1))
    page.click("text=Continue to GitHub")
    page.click("text=Create GitHub App")
    page.wait_for_selector("text=The App is created")
    page.goto(init.opened(2))
    assert init.process.poll() is None
    page.click("text=Install")

    assert init.process.wait(timeout=60) == 0
    assert "the App has all that it needs on acme" in init.output
    assert "PRIVATE KEY" not in init.output
    assert Path("cronium-app.pem").stat().st_mode & 0o777 == 0o600
    assert (server.owner, server.manifest["public"]) == ("acme", False)
    assert server.manifest["default_permissions"] == {
        **dict.fromkeys(["metadata", "contents", "checks"], "read"),
        **dict.fromkeys(["actions", "issues", "statuses"], "write"),
    }

    repository = server.github.add("acme/app", private=True)
    repository.write(workflow(daily_at(in_seconds(12))))
    advised = shlex.split(init.output.splitlines()[-1].rpartition(": ")[2])
    assert advised[:2] == ["cronium", "dispatch"]
    daemons(*advised[2:]).wait_for("sent after")

    assert [run.actor for run in repository.runs] == ["cronium[bot]"]
    [status] = eventually(lambda: repository.statuses)
    assert (status["context"], status["state"], status["sha"]) == ("cronium", "success", repository.head)


@pytest.mark.parametrize(("flags", "desktop"), [([], False), (["--no-browser"], True)])
def test_a_host_without_a_browser_takes_one_elsewhere(server, start, page, flags, desktop):
    Path("etc").mkdir()
    init = start("--config", "etc/my settings.yml", *flags, desktop=desktop)

    page.goto(init.printed(r"(data:\S+)\n"))
    page.click("text=Continue to GitHub")
    with page.expect_response("**/settings/apps") as created:
        page.route("**/settings/apps", stop_at_redirect)
        page.click("text=Create GitHub App")
    answer = created.value.headers["x-location"]
    init.paste(answer.replace("state=", "state=x"))
    init.printed("(not from this run)")
    init.paste(f" '{answer}' ")
    page.goto(init.printed(r"(\S+/installations/new)"))
    page.click("text=Install")

    assert init.process.wait(timeout=60) == 0
    assert init.output.endswith("cronium dispatch --config 'etc/my settings.yml'\n")
    assert server.owner == "octo"
    assert sorted(path.name for path in Path("etc").iterdir()) == ["cronium-app.pem", "my settings.yml"]
    assert Path("opened").read_text() == ""


def stop_at_redirect(route):
    """Show where a reply redirects to, without going to a port that the test doesn't own."""
    reply = route.fetch(max_redirects=0)
    route.fulfill(body="redirected", headers={"x-location": reply.headers["location"]})


def test_a_code_without_the_state_is_not_used(server, start):
    init = start("--org", "acme")
    origin, _, _ = init.opened(1).partition("/?")
    server.github.manifest_codes["planted"] = system_clock()

    replies = [
        fetch(origin + path) for path in ("/", "/created?code=planted", "/created?code=planted&state=é")
    ]

    assert [reply.status for reply in replies] == [404, 400, 400]
    assert all(b"manifest" not in reply.data for reply in replies)
    assert fetch(init.opened(1)).status == 200
    assert server.github.requests == []


def test_the_fake_refuses_a_webhook_without_an_address(server, page):
    class WithInactiveHook(Registration):
        def manifest(self, redirect_url):
            return super().manifest(redirect_url) | {"hook_attributes": {"active": False}}

    web_url = server.github.url.removesuffix("/api/v3")
    page.set_content(WithInactiveHook(web_url, "acme", "cronium", STATE).page(web_url))
    page.click("button")

    page.wait_for_selector("text=wasn't supplied")
    assert server.manifest is None


@pytest.fixture
def init(cronium, github, clock, monkeypatch):
    """Run init in this process, and paste GitHub's answer. Its pauses take only the test's time."""
    monkeypatch.setattr("secrets.token_urlsafe", lambda size=None: STATE if size is None else "x" * size)
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.advance(seconds=seconds * 100))
    github.manifest_codes["the-code"] = clock()

    def run(*arguments, stdin=ANSWER, **options):
        return cronium("init", "--no-browser", *arguments, stdin=stdin, **options)

    return run


@pytest.mark.parametrize(
    ("api_url", "flags", "form_url"),
    [
        ("https://api.github.com", [], "https://github.com/settings/apps/new"),
        ("https://api.acme.ghe.com", [], "https://acme.ghe.com/settings/apps/new"),
        (
            "https://git.invalid/api/v3/",
            ["--org", "a" * 39],
            f"https://git.invalid/organizations/{'a' * 39}/",
        ),
    ],
)
def test_the_form_goes_to_the_servers_web_pages(init, api_url, flags, form_url):
    result = init("--api-url", api_url, *flags, stdin="", status=130)  # which ends before any call

    page = b64decode(re.search(r"base64,(\S+)", result.stdout)[1]).decode()
    assert f'action="{form_url}' in page
    assert len(json.loads(unescape(re.search(r'value="(.*?)"', page)[1]))["name"]) <= 34
    assert "nothing was saved" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        ("--config old/cronium.yml", {}, "old/cronium.yml exists already"),
        ("--config old/new.yml", {}, "old/cronium-app.pem is taken"),
        ("--config dangling", {}, "exists already"),
        ("--config cronium-app.pem", {}, "is taken"),
        ("--config .", {}, "exists already"),
        ("--config nowhere/cronium.yml", {}, "can't write nowhere/cronium.yml"),
        ("--org acme/app", {}, "not an organization's name"),
        ("--api-url http://127.0.0.1:9/api/v1", {}, "Gitea has no Apps"),
        ("", {"CRONIUM_APP_ID": "1"}, "CRONIUM_APP_ID is set"),
        ("", {"CRONIUM_SCAN": "false"}, "CRONIUM_SCAN is set"),
        ("--api-url http://127.0.0.1:9", {"CRONIUM_API_URL": "http://127.0.0.1:8"}, "CRONIUM_API_URL is set"),
        ("", {"CRONIUM_CONCURRENCY": "many"}, "CRONIUM_CONCURRENCY is not valid"),
    ],
)
def test_what_would_fail_later_is_refused_before_there_is_an_app(init, github, arguments, environment, cause):
    Path("old").mkdir()
    for name in ("old/cronium.yml", "old/cronium-app.pem"):
        Path(name).write_text("precious")
    Path("dangling").symlink_to("nothing")

    result = init(*arguments.split(), env=environment, status=2)

    assert cause in result.stderr
    assert (result.stdout, github.requests) == ("", [])
    assert {path.read_text() for path in Path("old").iterdir()} == {"precious"}


def test_a_file_that_appears_meanwhile_is_not_overwritten(init, monkeypatch):
    def paste(_):
        Path("cronium-app.pem").write_text("precious")
        return ANSWER.strip()

    monkeypatch.setattr("click.prompt", paste)

    assert "can't write cronium-app.pem: File exists" in init(status=2).stderr
    assert Path("cronium-app.pem").read_text() == "precious"


def test_it_outlasts_githubs_faults(init, github):
    github.installations = ["acme"]
    github.fail("POST", "/conversions", 502)
    github.fail("POST", "/conversions")
    github.fail("GET", "/app/installations", 401, times=3)

    result = init("--org", "acme", status=0)

    assert result.stderr.count("still waiting") == 1
    assert "the-code" not in result.stderr


def test_a_spent_code_saves_nothing_and_says_what_to_do(init, github):
    github.fail("POST", "/conversions", 502, takes_effect=True)

    result = init("--org", "acme", status=2)

    assert f"delete the App at {github.url}/organizations/acme/settings/apps" in result.stderr
    assert list(Path().iterdir()) == []


def test_the_key_is_kept_if_nobody_installs_the_app(init, cronium, github):
    assert "/github-apps/cronium/installations/new" in init(status=2).stderr

    github.installations = ["octo"]
    cronium("dispatch", "--config", "cronium.yml", "--check", status=0)


def test_it_does_not_call_all_set_what_the_check_faults(init, github):
    github.installations = ["acme"]
    github.permissions["acme"]["statuses"] = "read"

    result = init("--org", "acme", status=1)

    assert "lacks 'Commit statuses: write'" in result.stdout
    assert result.stdout.endswith("cronium dispatch --config cronium.yml --check\n")


@pytest.mark.parametrize("flags", [[], ["--state", "var/cronium.db"]])
def test_the_settings_lead_to_one_ledger_from_any_folder(init, cronium, github, clock, monkeypatch, flags):
    Path("var").mkdir()
    github.installations = ["acme", "stranger"]
    for name in ("acme/app", "stranger/app"):
        github.add(name).write(workflow("'0 2 * * *'"))
    init("--org", "acme", *flags, status=0)
    config = Path("cronium.yml").resolve()
    folders = [Path.cwd(), Path("var").resolve()]

    for time_of_day in ("01:00", "02:00"):
        clock.set(time_of_day)
        for folder in folders:
            monkeypatch.chdir(folder)
            cronium("dispatch", "--once", "--config", config, status=0)

    assert [len(repository.runs) for repository in github.repositories] == [1, 0]
    for name in ("cronium.db", "cronium-registry.json"):
        assert len(list(config.parent.rglob(name))) == 1
