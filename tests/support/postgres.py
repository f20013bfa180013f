"""A throwaway PostgreSQL on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.peers import free_port, program


@contextmanager
def running_postgres():
    """Start a PostgreSQL in a temporary folder, and yield it."""
    with tempfile.TemporaryDirectory(prefix="cronium-postgres-") as home:
        server = Postgres(Path(home))
        server.initialize()
        server.start()
        try:
            yield server
        finally:
            server.crash()


class Postgres:
    """A PostgreSQL server that keeps its files in `home`, and that a test can crash and start again."""

    def __init__(self, home):
        self._home = home
        self._port = free_port()
        self._bin = Path(program("initdb")).resolve().parent
        self._user = None
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._user = "nobody"

    def initialize(self):
        if self._user:
            shutil.chown(self._home, self._user)
        self.run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -p {self._port} -k {self._home} -c fsync=off"
        self.run("pg_ctl", "-w", "-l", self._home / "log", "-o", options, "start")

    def crash(self):
        """Stop the server at once, without a clean shutdown."""
        self.run("pg_ctl", "-w", "-m", "immediate", "stop")

    def new_database(self):
        """Create an empty database, and return its URL."""
        name = f"t{uuid.uuid4().hex}"
        server_url = f"postgresql://postgres@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server_url}/{name}"

    def run(self, name, *arguments):
        """Run one of PostgreSQL's programs on the data folder."""
        command = [self._bin / name, "-D", self._home / "data", *arguments]
        subprocess.run(command, cwd=self._home, user=self._user, check=True, stdout=subprocess.DEVNULL)
