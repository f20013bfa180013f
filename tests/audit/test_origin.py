"""`audit` without an argument."""

import pytest

from cronium_lint.audit.origin import check_same_server
from cronium_lint.base.errors import CroniumError


@pytest.fixture
def clone(repo, monkeypatch):
    monkeypatch.chdir(repo.path / ".github")
    return repo


@pytest.mark.parametrize(
    "origin",
    ["{url}/acme/app.git", "git@127.0.0.1:acme/app.git", "ssh://git@127.0.0.1:2222/acme/app"],
)
def test_it_audits_the_origin(cronium, github, clone, origin):
    github.add("acme/app")
    clone.git("remote", "add", "origin", origin.format(url=github.url))
    report = cronium.json("audit", status=0, env={"GITHUB_REPOSITORY": "acme/other"})
    assert report["repository"] == "acme/app"


@pytest.mark.parametrize(
    ("origin", "place"),
    [
        ("https://gitlab.example/acme/app.git", "on 'gitlab.example'"),
        ("git@gitlab.example:acme/app.git", "on 'gitlab.example'"),
        ("https://me:s3c/r@t@gitlab.example/acme/app", "on 'gitlab.example'"),
        ("http://127.0.0.1:9/acme/app", "on '127.0.0.1:9'"),
        ("/srv/acme/app.git", "a folder"),
        ("file:///srv/acme/app.git", "a folder"),
    ],
)
def test_a_namesake_on_another_server_is_not_audited(cronium, github, clone, origin, place):
    github.add("acme/app")
    clone.git("remote", "add", "origin", origin)
    stderr = cronium("audit", status=2).stderr
    assert f"origin is {place}, but" in stderr
    assert "--api-url, or run `cronium audit acme/app`" in stderr
    assert github.requests == []


@pytest.mark.parametrize(
    ("origin", "api_url"),
    [
        ("https://GitHub.com/acme/app", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/acme/app.git", "https://api.github.com"),
        ("https://git.example:443/acme/app.git", "https://git.example/api/v3"),
        ("acme@acme.ghe.com:acme/app.git", "https://api.acme.ghe.com"),
    ],
)
def test_an_api_belongs_to_its_servers_origins(origin, api_url):
    check_same_server(origin, "acme/app", api_url)
    with pytest.raises(CroniumError, match="origin is on"):
        check_same_server(origin, "acme/app", "https://other.example/api/v3")


def test_a_clone_without_an_origin_is_explained(cronium, clone):
    stderr = cronium("audit", status=2).stderr
    assert "has no origin" in stderr
    assert "help: name a repository, as in `cronium audit acme/app`" in stderr


def test_a_folder_outside_a_clone_is_explained(cronium):
    assert "not in a git repository\nhelp: name a repository" in cronium("audit", status=2).stderr
