import json
import os
import pickle
from pathlib import Path
from threading import Thread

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
        (f"issues: !!bool {SECRET}", "not valid YAML"),
        ("%YAML 1.3\n---\nstate: a", "not valid YAML"),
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


def multiplying(template):
    """Return YAML in which each of five levels holds the one before ten times."""
    lines = ["a0: &a0 {key: value}"]
    for level in range(1, 6):
        aliases = ", ".join([f"*a{level - 1}"] * 10)
        lines.append(f"a{level}: &a{level} {template.replace('ALIASES', aliases)}")
    return "\n".join(lines)


def nested(text, depth):
    return "[" * depth + text + "]" * depth


EXCESSES = {
    "size": ("#" * 1_000_001, "is larger than 1 MB"),
    "aliases": (multiplying("[ALIASES]"), "more than 20,000 keys and values"),
    "merge keys": (multiplying("{<<: [ALIASES]}"), "more than 20,000 keys and values"),
    "long text": (f"a: &a {SECRET * 100}\nb: [{'*a, ' * 1000}]", "larger than 1 MB with its aliases"),
    "nesting": (nested(SECRET, 5000), "more than 20 levels deep at line 1"),
    "nested aliases": (f"a: &a {nested('x', 15)}\nb: {nested('*a', 15)}", "20 levels deep at line 2"),
    "huge number": (f"issues: 0x{'f' * 6000}", "has a number with too many digits"),
    "huge number as a key": (f"? 0o{'7' * 6000}\n: x", "has a number with too many digits"),
    "recursion": ("a: &a {b: *a}", "an alias inside its own anchor at line 1"),
    "recursive merge": ("a: &a x\nb: &a {<<: *a}", "an alias inside its own anchor at line 2"),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_file_beyond_the_limits_is_refused(cronium, excess):
    text, cause = EXCESSES[excess]
    Path("cronium.yml").write_text(text)
    failed = cronium("status", "--config", "cronium.yml", status=2)
    assert cause in failed.stderr
    assert SECRET not in failed.stderr


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_variable_has_the_same_limits_as_the_file(cronium, excess):
    text, cause = EXCESSES[excess]
    failed = cronium("watch", env={"CRONIUM_CHANNELS": text}, status=2)
    assert "CRONIUM_CHANNELS" in failed.stderr
    assert cause in failed.stderr


def test_variables_cannot_multiply_a_setting_beyond_the_limit(cronium):
    Path("cronium.yml").write_text(f"channels:\n  a: &a {'${LONG}' * 60}\n  b: *a")
    failed = cronium("watch", "--config", "cronium.yml", env={"LONG": "x" * 10_000}, status=2)
    assert "'channels' in cronium.yml reads more than 1 MB from the environment" in failed.stderr


def test_ordinary_anchors_aliases_and_merge_keys_work():
    text = """
    channels:
      <<: {ops: &ops 'json://127.0.0.1:9/ops', data: *ops}
      default: *ops
    """
    assert load(text).channels == dict.fromkeys(["ops", "data", "default"], "json://127.0.0.1:9/ops")


def test_a_reused_anchor_works_without_a_warning_that_quotes_its_line(recwarn):
    text = f"channels: {{a: &url 'json://127.0.0.1:9', b: &url 'json://127.0.0.1:9/{SECRET}', c: *url}}"
    assert load(text).channels["c"].endswith(SECRET)
    assert not recwarn


def test_the_file_may_be_a_pipe():
    pipe = Path("pipe")
    os.mkfifo(pipe)
    Thread(target=pipe.write_text, args=["concurrency: 3"], daemon=True).start()
    assert load_settings(["concurrency"], {}, pipe, {}).concurrency == 3


def test_an_endless_file_is_refused(cronium):
    assert "is larger than 1 MB" in cronium("status", "--config", "/dev/zero", status=2).stderr
