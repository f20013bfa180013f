"""`scan`, `org`, `listen` and the App, wherever they are given."""

import socket
from pathlib import Path

import pytest

from tests.report.viewing import fetch
from tests.support.fake_github.routes_app import app_environment
from tests.support.peers import free_port
from tests.support.repo import workflow


@pytest.fixture
def owners(github):
    for owner in ("acme", "labs", "other"):
        github.add(f"{owner}/app").write(workflow("'0 2 * * *'"))


def scanned_owners(cronium):
    return sorted(job["job"].partition("/")[0] for job in cronium.json("status")["jobs"])


@pytest.mark.usefixtures("owners")
@pytest.mark.parametrize(
    ("flags", "environment", "file"),
    [
        (["--scan", "--org", "acme", "--org", "labs"], {}, ""),
        ([], {"CRONIUM_SCAN": "true", "CRONIUM_ORG": "acme, labs"}, ""),
        ([], {}, "scan: true\norg: [acme, labs]"),
        ([], {"OWNERS": "acme,labs"}, "scan: yes\norg: ${OWNERS}"),
        (["--org", "acme,labs"], {"CRONIUM_ORG": "other"}, "scan: true\norg: other"),
    ],
)
def test_scan_and_org_are_settings(cronium, flags, environment, file):
    Path("cronium.yml").write_text(file)

    cronium("dispatch", "--once", "--config", "cronium.yml", *flags, env=environment, status=0)

    assert scanned_owners(cronium) == ["acme", "labs"]


def test_listen_is_a_setting(world, daemons):
    world.schedule("'0 2 29 2 *'")
    port = free_port()
    Path("cronium.yml").write_text(f"listen: {port}")

    daemons("--config", "cronium.yml", "--no-watch").wait_for("serving the status page")

    assert fetch(f"http://127.0.0.1:{port}/metrics").status == 200


@pytest.mark.usefixtures("owners")
def test_the_settings_file_can_name_the_app(cronium, github, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    github.installations = ["labs"]
    app = app_environment()
    Path("etc").mkdir()
    Path("etc/app.pem").write_text(app["CRONIUM_APP_PRIVATE_KEY"])
    Path("etc/cronium.yml").write_text(f"app-id: {app['CRONIUM_APP_ID']}\napp-private-key-file: app.pem")
    monkeypatch.setenv("CRONIUM_CONFIG", "etc/cronium.yml")

    for command in (["sync", "--all"], ["dispatch", "--once"], ["watch"], ["audit", "labs/app"]):
        cronium(*command, status=0)

    assert scanned_owners(cronium) == ["labs"]
    assert [one["credential"] for one in cronium.json("forecast")["credentials"]] == ["labs"]


def test_one_file_serves_every_way_of_running(world, cronium):
    world.schedule("'0 2 * * *'")
    world.github.add("acme/new").write(workflow("'0 2 * * *'"))
    Path("cronium.yml").write_text("scan: true\norg: acme\nlisten: 8080\ncommit-statuses: true")
    registry = Path("cronium-registry.json").read_text()

    dry_run = cronium("dispatch", "--once", "--dry-run", "--config", "cronium.yml", status=0)

    assert "a dry run doesn't scan" in dry_run.stderr
    assert Path("cronium-registry.json").read_text() == registry


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--scan --dry-run", "--scan writes the registry"),
        ("--once --listen 8080", "can't be used with --once"),
        ("--org acme", "go with --scan"),
        ("--allow-mass-removal", "go with --scan"),
        ("--scan --org acme/app", "give organizations' names"),
        ("--listen 99999", "give a port or an address"),
    ],
)
def test_flags_that_make_no_sense_are_refused(cronium, arguments, cause):
    assert cause in cronium("dispatch", *arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    ("variable", "warning"),
    [
        ("CRONIUM_ORG", "org has no effect without scan"),
        ("CRONIUM_DRY_RUN", "CRONIUM_DRY_RUN has no effect; use the flag --dry-run"),
    ],
)
def test_a_variable_without_effect_is_not_ignored_in_silence(world, cronium, variable, warning):
    world.schedule("'0 2 * * *'")

    assert warning in cronium("dispatch", "--once", env={variable: "true"}, status=0).stderr


@pytest.mark.usefixtures("owners")
def test_a_scan_counts_one_job_as_one(cronium):
    assert "scanned: 1 job added" in cronium("dispatch", "--once", "--scan", "--org", "acme").stderr


def test_a_scanning_dispatcher_asks_for_no_sync(github, daemons):
    github.add("acme/app").write(workflow("'0 2 29 2 *'"))

    daemon = daemons("--scan", "--org", "acme", "--no-watch").wait_for("the registry changed")

    assert "cronium sync" not in daemon.log


@pytest.mark.parametrize("flags", [["--once"], ["--dry-run"]])
def test_only_the_real_dispatcher_takes_the_port_in_the_settings(world, daemons, flags):
    world.schedule("'0 2 29 2 *'")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        _, port = taken.getsockname()

        daemons(*flags, env={"CRONIUM_LISTEN": str(port)}).wait_for("the registry changed")


def test_a_settings_file_that_is_not_named_is_not_passed_over_in_silence(world, cronium):
    world.schedule("'0 2 * * *'")
    Path("cronium.yml").write_text("issues: false")

    assert "read only with --config" in cronium("dispatch", "--once").stderr
    assert "read only with --config" not in cronium("dispatch", "--once", "--config=cronium.yml").stderr


def test_an_address_that_is_no_api_is_pointed_out_at_the_start(world, cronium):
    world.schedule("'0 2 * * *'")
    world.github.fail("GET", "/user", 404)

    assert "/api/v1 on Gitea" in cronium("dispatch", "--once").stderr


def test_a_key_in_the_environment_does_not_beat_a_key_file_in_silence(world, cronium, monkeypatch):
    world.schedule("'0 2 * * *'")
    world.use_app(monkeypatch)

    assert "wins over" in cronium("dispatch", "--check", "--app-private-key-file=new.pem").stderr


def test_gitea_is_not_scanned(cronium):
    gitea = {"CRONIUM_API_URL": "http://127.0.0.1:9/api/v1", "GITHUB_TOKEN": "unused"}

    assert "Gitea can't be scanned" in cronium("sync", "--org=acme", env=gitea, status=2).stderr
