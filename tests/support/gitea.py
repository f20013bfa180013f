"""A throwaway Gitea on loopback, configured to make no outside calls."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import urllib3

from tests.support.clock import eventually
from tests.support.peers import free_port, program

SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[mirror]
ENABLED = false
[repository]
DEFAULT_BRANCH = main
[actions]
DEFAULT_ACTIONS_URL = self
[log]
LEVEL = Warn
"""


class Gitea:
    """A client of the running Gitea, signed in as its administrator."""

    def __init__(self, port, token):
        self.url = f"http://127.0.0.1:{port}"
        self.api_url = f"{self.url}/api/v1"
        self.token = token

    def call(self, method, path, body=None, *, is_json=True):
        """Make an API request that must succeed, and return the JSON of its reply, if it has any."""
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = urllib3.request(method, self.api_url + path, json=body, headers=headers, retries=False)
        assert reply.status < 300, reply.data
        if not is_json:
            return reply.data.decode()
        if not reply.data:
            return None
        return reply.json()

    def create_repository(self, name, **options):
        """Create a private repository in a new organization, and return its full name."""
        owner = f"acme{uuid.uuid4().hex[:6]}"
        self.call("POST", "/orgs", {"username": owner})
        repository = self.call("POST", f"/orgs/{owner}/repos", {"name": name, "private": True, **options})
        return repository["full_name"]

    def git_url(self, repository, *, with_token=False):
        url = f"{self.url}/{repository}.git"
        if with_token:
            return url.replace("//", f"//x-access-token:{self.token}@")
        return url

    def runs(self, repository):
        return self.call("GET", f"/repos/{repository}/actions/runs")["workflow_runs"]

    def is_up(self):
        try:
            self.call("GET", "/user")
        except urllib3.exceptions.HTTPError:
            return False
        return True


@contextmanager
def running_gitea():
    """Start a Gitea in a temporary folder, and yield a client of it."""
    binary = program("gitea")
    port = free_port()
    home = Path(tempfile.mkdtemp(prefix="cronium-gitea-"))
    config = home / "app.ini"
    config.write_text(SETTINGS.format(home=home, port=port))

    env = {"PATH": f"{Path(binary).parent}:/usr/bin:/bin", "HOME": str(home), "GITEA_WORK_DIR": str(home)}
    user = None
    if os.geteuid() == 0:  # Gitea refuses to run as root
        user = "nobody"
        env["USER"] = user
        shutil.chown(home, user)
        shutil.chown(config, user)

    def run_gitea(arguments):
        command = [binary, "--config", config, *arguments.split()]
        return subprocess.run(
            command, cwd=home, env=env, user=user, capture_output=True, text=True, check=True
        )

    run_gitea("migrate")
    run_gitea(
        "admin user create --admin --username tester --random-password --email t@example.invalid "
        "--must-change-password=false"
    )
    generated = run_gitea("admin user generate-access-token --username tester --scopes all --raw")
    token = generated.stdout.split()[-1]

    server = subprocess.Popen(
        [binary, "--config", config, "web"],
        cwd=home,
        env=env,
        user=user,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        gitea = Gitea(port, token)
        eventually(gitea.is_up, seconds=90)
        yield gitea
    finally:
        server.kill()
        server.wait()
        shutil.rmtree(home, ignore_errors=True)
