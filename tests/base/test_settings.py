import json
import pickle
from pathlib import Path

import pytest

import cronium_lint.base
from cronium_lint.base.settings import SETTING_NAMES, file_schema, load_settings

SECRET = "hunter2-s3cret"


def load(text, flags=None, environ=None, needed=SETTING_NAMES):
    path = Path("etc/cronium.yml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(needed, flags or {}, path, environ or {})


def test_a_flag_beats_the_environment_which_beats_the_file():
    text = (
        "concurrency: 1\ndispatches-per-minute: ${PACE}\nretention: 1d\napi-url: https://file.invalid/api/v3/"
    )
    environ = {
        "PACE": "7",
        "CRONIUM_CONCURRENCY": "2",
        "CRONIUM_RETENTION": "2d",
        "GITHUB_API_URL": "https://x.invalid",
    }
    settings = load(text, {"concurrency": "3"}, environ)
    assert (settings.concurrency, settings.retention.days, settings.dispatches_per_minute) == (3, 2, 7)
    assert settings.api_url == "https://file.invalid/api/v3"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_in_the_file_are_relative_to_it(encoding):
    settings = load("state: a.db\r\nregistry: git@host.invalid:a/b\r\nchannels:\r\n".encode(encoding))
    assert (Path(settings.state), settings.registry, settings.verifies) == (
        Path("etc/a.db"),
        "git@host.invalid:a/b",
        True,
    )


def test_the_published_schema_is_that_of_the_declarations():
    published = Path(cronium_lint.base.__file__).with_name("settings.schema.json")
    assert json.loads(published.read_text()) == file_schema(), "run 'make schema'"


def test_settings_can_be_sent_to_another_process():
    settings = load("concurrency: 3\nchannels: {default: 'json://127.0.0.1:9'}")
    assert pickle.loads(pickle.dumps(settings)) == settings


def test_a_command_needs_only_the_variables_of_its_own_settings():
    assert load("channels: {default: '${UNSET}'}", needed=["state"]).state == "cronium.db"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"chanels: {SECRET}", "did you mean 'channels'"),
        (f"channels: {SECRET}", "'channels' in cronium.yml is not valid"),
        (f"channels: {{default: [{SECRET}]}}", "'channels.default'"),
        (f"channels: {{default: 'nosuch://{SECRET}'}}", "default"),
        (f"concurrency: {SECRET}", "a whole number"),
        (f"state: mysql://me:{SECRET}@host/db", "postgresql://"),
        (f"state: postgresql://me:{SECRET}@127.0.0.1:9/db", "can't use the ledger on PostgreSQL"),
        (f"state: postgresql://me:{SECRET}%zz@127.0.0.1:9/db", "can't use the ledger on PostgreSQL"),
        (f"heartbeat-url: {SECRET}", "https://"),
        (f"heartbeat-url: 'https://{SECRET}", "not valid YAML"),
        (f"state: a\nstate: {SECRET}", "repeats a key at line 2"),
        (f"- {SECRET}", "a mapping"),
        ("heartbeat-url: ${PING}", "PING, which is not set"),
        ("state: nowhere/cronium.db", "check that its folder exists"),
    ],
)
def test_a_settings_error_names_the_key_and_never_the_value(cronium, world, text, cause):
    world.schedule("'0 2 * * *'")
    Path("cronium.yml").write_text(text)
    failed = cronium("dispatch", "--once", "--config", "cronium.yml", status=2)
    assert cause in failed.stderr
    assert SECRET not in failed.stderr
