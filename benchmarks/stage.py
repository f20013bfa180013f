"""The setup that the dispatcher's benchmarks share.

A stage is a scratch folder with a registry, and a fake GitHub (github.cjs) in a process of its own. Either
cronium or the baseline (baseline.cjs, a Node script with a timer for each schedule) can be started on it.
The fake serves HTTPS, and both trust its certificate on top of their usual CA bundle.
"""

import json
import os
import random
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import urllib3

from cronium_lint.base.instants import system_clock
from cronium_lint.registry.document import read_record
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Repository, record_to_json
from tests.support.certificates import Certificate, write_certificate
from tests.support.peers import CASES, peer_file

HERE = Path(__file__).parent
CRONIUM = (sys.executable, "-m", "cronium_lint")
REGISTRY_FILE = "cronium-registry.json"
WORKFLOWS_EACH = 5  # in each repository
NO_RATE_LIMIT = ("--dispatches-per-minute", "9999")
LATENCY = 0.1  # the seconds that github.cjs takes to answer
ROUND_TRIP = 0.015  # the seconds that network.cjs adds

# Real schedules fire on whole minutes. These seconds of each minute are clear of them.
FIRST_QUIET_SECOND = 5
LAST_QUIET_SECOND = 58


class LoggedRequest(NamedTuple):
    """A request that the fake GitHub received."""

    arrived_at: float  # Unix time
    url: str
    status: int


class ReadyProcess(NamedTuple):
    """A running scheduler that has logged that it is ready."""

    pid: int
    seconds_to_ready: float


class Stage:
    """A scratch folder with a registry in it, in which a scheduler runs against `api_url`."""

    def __init__(self, folder: Path, registry: dict[str, Any]) -> None:
        self.folder = folder
        self.registry = registry
        self.api_url = ""
        self.certificate = write_certificate(folder)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "GITHUB_TOKEN": "benchmark",
            "NODE_PATH": str(peer_file("node_modules").resolve()),
            "PYTHONPATH": str(HERE.resolve().parent),  # this checkout, whichever one is installed
            "SSL_CERT_FILE": str(write_ca_bundle(folder, self.certificate.path)),
            "NODE_EXTRA_CA_CERTS": str(self.certificate.path),
        }
        self.publish()

    def publish(self) -> None:
        """Write `registry` to its file, atomically."""
        draft = self.folder / "draft"
        draft.write_text(json.dumps(self.registry))
        draft.replace(self.folder / REGISTRY_FILE)

    def ledger(self) -> Ledger:
        return Ledger(str(self.folder / "cronium.db"), system_clock, create=True)

    def warm_up(self) -> None:
        """Write the ledger of a dispatcher that has been running, and so knows every repository's id."""
        now = system_clock()
        records = self.registry["repositories"]
        with self.ledger() as ledger, ledger.write() as tx:
            tx.timestamps.set({timestamps.STARTED: now, timestamps.PLANNED: now})
            tx.repositories.save(_known_repository(name, record, now) for name, record in records.items())

    def requests(self) -> list[LoggedRequest]:
        """Return the requests that the fake GitHub has received."""
        with urllib3.PoolManager(ca_certs=str(self.certificate.path)) as client:
            rows = client.request("GET", f"{self.api_url}/log").json()
        return [LoggedRequest(*row) for row in rows]

    def dispatches(self) -> list[LoggedRequest]:
        return [request for request in self.requests() if request.url.endswith("/dispatches")]

    def cronium(self, *arguments: str) -> AbstractContextManager[ReadyProcess]:
        """Run `cronium dispatch` for the length of a `with` block, which starts once it is ready."""
        command = [*CRONIUM, "dispatch", "--api-url", self.api_url, *arguments]
        return self._running(command)

    def baseline(self) -> AbstractContextManager[ReadyProcess]:
        """Run the baseline for the length of a `with` block, which starts once it is ready."""
        script = str(HERE / "baseline.cjs")
        return self._running(["node", "--max-old-space-size=8000", script, REGISTRY_FILE, self.api_url])

    def run_command(self, *arguments: str) -> None:
        """Run a cronium command that must succeed, and discard its output."""
        command = [*CRONIUM, *arguments]
        subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, check=True)

    @contextmanager
    def _running(self, command: Sequence[str]) -> Iterator[ReadyProcess]:
        log_path = self.folder / f"log-{time.time()}"
        started = time.monotonic()
        with (
            log_path.open("w") as log,
            subprocess.Popen(command, cwd=self.folder, env=self.env, stderr=log) as process,
        ):
            try:
                while "ready" not in log_path.read_text():
                    if process.poll() is not None:
                        raise RuntimeError(log_path.read_text())
                    time.sleep(0.01)
                yield ReadyProcess(process.pid, seconds_to_ready=time.monotonic() - started)
            finally:
                process.terminate()


@contextmanager
def open_stage(registry: dict[str, Any], per_minute: int | None = None) -> Iterator[Stage]:
    """Yield a new stage. With `per_minute`, its GitHub refuses the dispatches above that rate."""
    with tempfile.TemporaryDirectory(prefix="cronium-bench-") as folder:
        stage = Stage(Path(folder), registry)
        command = ["node", HERE / "github.cjs", REGISTRY_FILE, *stage.certificate, str(per_minute or "")]
        with _node_server(command, stage.folder) as origin:
            stage.api_url = origin
            yield stage


@contextmanager
def over_tls(url: str, certificate: Certificate) -> Iterator[str]:
    """Yield the origin at which a plain-HTTP server on loopback is served as the stage's GitHub is."""
    command = ["node", HERE / "tls_proxy.cjs", *certificate, str(urlsplit(url).port)]
    with _node_server(command, certificate.path.parent) as origin:
        yield origin


@contextmanager
def _node_server(command: Sequence[str | Path], folder: Path) -> Iterator[str]:
    """Run a server that prints its origin, and yield that."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def registry_of(
    schedules: int, due: Sequence[datetime] = (), quiet_for: timedelta = timedelta()
) -> dict[str, Any]:
    """Return a registry with this many jobs, each of which has one schedule.

    One job is due at each instant in `due`. The others have real cron expressions, none of which fires within
    `quiet_for` from now. The jobs are dealt out to the repositories in turn: first every w0.yml, then every
    w1.yml, and so on.
    """
    expressions = _draw_real_crons(schedules, quiet_for)
    expressions[: len(due)] = [f"daily>: {instant:%H:%M:%S}" for instant in due]

    repository_count = schedules // WORKFLOWS_EACH
    repositories = {}
    for number in range(repository_count):
        workflows = {}
        for index, expression in enumerate(expressions[number::repository_count]):
            workflows[f"w{index}.yml"] = [{"schedule": expression, "line": 2, "options": {}}]
        repositories[f"acme/r{number}"] = {"id": number + 1, "workflows": workflows}
    return {"version": 1, "repositories": repositories}


def quiet_moment(lead: float, length: float) -> datetime:
    """Return the start of `length` seconds in which no real schedule fires, about `lead` seconds from now.

    If the time `lead` seconds from now isn't quiet, this first sleeps until it is.
    """
    start = int(time.time() + lead) + 1
    second = start % 60
    if not FIRST_QUIET_SECOND <= second <= LAST_QUIET_SECOND - length:
        wait = (FIRST_QUIET_SECOND - second) % 60
        time.sleep(wait)
        start += wait
    return datetime.fromtimestamp(start, UTC)


def sleep_until(instant: datetime, plus: float = 0) -> None:
    """Sleep until `plus` seconds after `instant`."""
    remaining = instant.timestamp() + plus - time.time()
    time.sleep(max(remaining, 0))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    _print_row(header)
    _print_row(["---"] * len(header))
    for row in rows:
        _print_row(row)


def _print_row(cells: Sequence[object]) -> None:
    line = " | ".join(str(cell) for cell in cells)
    print(f"| {line} |", flush=True)


def write_ca_bundle(folder: Path, certificate: Path) -> Path:
    """Write the system's whole CA bundle and one more certificate to a file, and return its path."""
    system_bundle = ssl.get_default_verify_paths().cafile
    if system_bundle is None:
        raise RuntimeError("the system's CA bundle wasn't found: set SSL_CERT_FILE")
    bundle = folder / "ca-bundle.pem"
    bundle.write_bytes(Path(system_bundle).read_bytes() + b"\n" + certificate.read_bytes())
    return bundle


def _draw_real_crons(count: int, quiet_for: timedelta) -> list[str]:
    """Return expressions from public repositories, drawn as often as they are used there."""
    lines = (CASES / "real-crons.tsv").read_text().splitlines()
    now = system_clock()
    expressions = []
    weights = []
    for line in lines[1:]:  # the first is the header
        expression, uses = line.split("\t")
        if parse_schedule(expression).next_after(now) > now + quiet_for:
            expressions.append(expression)
            weights.append(int(uses))
    return random.Random(0).choices(expressions, weights, k=count)


def _known_repository(name: str, record: dict[str, Any], now: datetime) -> Repository:
    workflows, _ = read_record(name, record)
    return Repository(
        key=record["id"],
        name=name,
        registered_at=now,
        github_id=record["id"],
        default_branch="main",
        records={name: record_to_json(record["id"], workflows)},
    )
