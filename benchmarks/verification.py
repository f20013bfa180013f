"""A benchmark of what it costs to look repositories up and verify them, on the tests' fake GitHub.

Calls are counted as GitHub counts them: a 304 is free, and GraphQL has a budget of its own. The figures for a
server without GraphQL are scaled up from a sample, since cronium's pace would make them take many minutes.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.stage import CRONIUM, REGISTRY_FILE, ROUND_TRIP, over_tls, print_table, write_ca_bundle
from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.instants import system_clock
from cronium_lint.github.auth import Token
from cronium_lint.github.client import GitHub
from cronium_lint.github.rest import Server
from cronium_lint.registry.export import export_files
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.registry.stores import FileStore
from cronium_lint.server.follower.branches import BranchTracker
from cronium_lint.server.follower.follower import RegistryFollower
from cronium_lint.server.follower.lookups import Lookups
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Repository
from tests.support.certificates import write_certificate
from tests.support.clock import FakeClock
from tests.support.fake_github import TOKEN, FakeGitHub, serving
from tests.support.repo import workflow

REPOSITORIES = 500
MANY_REPOSITORIES = 5000
SAMPLE = 20
WORKFLOWS_EACH = 12
REPLY_SECONDS = 0.1
REPLIES_IN_A_ROW = 5  # a batch's ids, and then its texts in four parts
STEP = 5 * SECOND
SCHEDULED = workflow("'0 2 1 1 *'")


class Calls(NamedTuple):
    """What GitHub has counted against each of its two budgets."""

    rest: float
    graphql: float

    def times(self, factor: float) -> "Calls":
        return Calls(self.rest * factor, self.graphql * factor)

    def __str__(self) -> str:
        return f"{round(self.rest, 3):,g} REST, {round(self.graphql, 3):,g} GraphQL"


class CommandCosts(NamedTuple):
    """The calls of the real commands, for each repository."""

    first_start: Calls
    restart: Calls
    after_scan: Calls | None
    check: Calls
    seconds_until_served: float


class SlowGitHub(FakeGitHub):
    """A fake GitHub that takes REPLY_SECONDS over each reply."""

    def answer(self, *request: Any) -> Any:
        time.sleep(REPLY_SECONDS)
        return super().answer(*request)


def main() -> None:
    graphql = command_costs(REPOSITORIES, has_graphql=True)
    rest = command_costs(SAMPLE, has_graphql=False)
    ids, _ = hourly_cost(MANY_REPOSITORIES, has_graphql=True, verify=False)
    ids_by_rest, _ = hourly_cost(MANY_REPOSITORIES, has_graphql=False, verify=False)
    verifying, cpu_share = hourly_cost(MANY_REPOSITORIES, has_graphql=True, verify=True)
    verifying_sample, _ = hourly_cost(SAMPLE, has_graphql=False, verify=True)
    rows = [
        ["Calls a repository, first start", graphql.first_start, rest.first_start],
        ["Calls a repository, restart", graphql.restart, rest.restart],
        ["Calls a repository, just after a scan", graphql.after_scan, "no scans"],
        ["Until all are served", f"{graphql.seconds_until_served:.1f} s", f"floor: {floor_seconds():.1f} s"],
        [
            "Until an unsynced removal is noticed, at worst",
            f"{until_noticed(REPOSITORIES, has_graphql=True).total_seconds():.0f} s",
            f"{until_noticed(SAMPLE, has_graphql=False).total_seconds():.0f} s",
        ],
        ["Calls of `dispatch --check`", graphql.check.times(REPOSITORIES), rest.check.times(REPOSITORIES)],
        ["Calls an hour, refreshing 5,000 ids", ids, ids_by_rest],
        ["The same with `verify`", verifying, verifying_sample.times(MANY_REPOSITORIES / SAMPLE)],
        ["Its share of a core", f"{cpu_share:.2%}", ""],
    ]
    print_table([f"{REPOSITORIES} repositories of {WORKFLOWS_EACH} workflows", "GraphQL", "REST only"], rows)


def command_costs(count: int, *, has_graphql: bool) -> CommandCosts:
    github = SlowGitHub(system_clock)
    github.has_graphql = has_graphql
    with serving_over_tls(github) as ca_bundle, registered(github, count, WORKFLOWS_EACH) as folder:
        server = {"GITHUB_API_URL": github.url, "SSL_CERT_FILE": str(ca_bundle)}
        seconds_until_served = run_daemon_until_served(server, folder, count)
        first_start = take_calls(github).times(1 / count)

        run_command(server, folder, "dispatch", "--once", "--verify")
        restart = take_calls(github).times(1 / count)

        run_command(server, folder, "dispatch", "--check")
        check = take_calls(github).times(1 / count)

        after_scan = None
        if has_graphql:
            new_host = folder / "new"
            new_host.mkdir()
            run_command(server, new_host, "sync", "--org", "acme")
            take_calls(github)
            run_command(server, new_host, "dispatch", "--once", "--verify")
            after_scan = take_calls(github).times(1 / count)
    return CommandCosts(first_start, restart, after_scan, check, seconds_until_served)


@contextmanager
def serving_over_tls(github: FakeGitHub) -> Iterator[Path]:
    """Serve the fake over TLS, and yield the CA bundle that its clients need."""
    with tempfile.TemporaryDirectory(prefix="cronium-bench-") as name, serving(github):
        certificate = write_certificate(Path(name))
        with over_tls(github.url, certificate) as origin:
            github.url = origin
            yield write_ca_bundle(Path(name), certificate.path)


def run_daemon_until_served(server: dict[str, str], folder: Path, count: int) -> float:
    """Return the seconds from starting a daemon until its ledger has every repository's job."""
    command = [*CRONIUM, "dispatch", "--verify", "--no-watch"]
    env = environment(server, folder)
    with Ledger(str(folder / "cronium.db"), system_clock, create=True) as ledger:
        started = time.monotonic()
        with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL) as daemon:
            try:
                while count_served(ledger) < count:
                    if daemon.poll() is not None or time.monotonic() > started + 120:
                        raise RuntimeError("the daemon didn't serve every repository")
                    time.sleep(0.2)
                return time.monotonic() - started
            finally:
                daemon.terminate()


def count_served(ledger: Ledger) -> int:
    with ledger.read() as tx:
        return len([repository for repository in tx.repositories.all() if repository.jobs])


def run_command(server: dict[str, str], folder: Path, *arguments: str) -> None:
    env = environment(server, folder)
    subprocess.run([*CRONIUM, *arguments], cwd=folder, env=env, capture_output=True, check=True)


def environment(server: dict[str, str], folder: Path) -> dict[str, str]:
    root = Path(__file__).parent.parent
    return {"HOME": str(folder), "PYTHONPATH": str(root), "GITHUB_TOKEN": TOKEN, **server}


def floor_seconds() -> float:
    """Return the time that the replies take, and that reading all the workflows does."""
    started = time.monotonic()
    for number in range(SAMPLE):
        export_files(files_of(number, WORKFLOWS_EACH))
    reading = (time.monotonic() - started) * REPOSITORIES / SAMPLE
    return REPLIES_IN_A_ROW * (REPLY_SECONDS + ROUND_TRIP) + reading


def until_noticed(count: int, *, has_graphql: bool) -> timedelta:
    """Return how long a removal goes unnoticed if it comes just after a look-up."""
    clock = FakeClock(datetime(2027, 3, 1, tzinfo=UTC))
    github = FakeGitHub(clock)
    github.has_graphql = has_graphql
    with registered(github, count, workflows=1) as folder:
        follower = open_follower(github, github.exchange, folder, verify=True)
        follower.poll(60)
        github.repositories[-1].write(workflow())
        removed_at = clock.now
        while not follower.poll(60).records:
            clock.now += STEP
    return clock.now - removed_at


def hourly_cost(count: int, *, has_graphql: bool, verify: bool) -> tuple[Calls, float]:
    """Return the calls an hour while nothing changes, and the share of a core that the follower takes."""
    clock = FakeClock(datetime(2027, 3, 1, tzinfo=UTC))
    github = FakeGitHub(clock)
    github.has_graphql = has_graphql
    simulated = 15 * MINUTE  # a whole number of refreshes
    if has_graphql and verify:
        simulated = 5 * MINUTE
    fakes_cpu = []

    def exchange(*request: Any) -> Any:
        started = time.thread_time()
        reply = github.exchange(*request)
        fakes_cpu.append(time.thread_time() - started)
        return reply

    with registered(github, count, workflows=1) as folder:
        known = []
        if not has_graphql and not verify:  # learning so many ids by REST takes a whole hour's budget
            known = [known_repository(repository, clock.now) for repository in github.repositories]
        follower = open_follower(github, exchange, folder, verify=verify, known=known)
        follower.poll(60)
        take_calls(github)
        fakes_cpu.clear()
        started = time.process_time()
        for _ in range(simulated // STEP):
            clock.now += STEP
            follower.poll(60)
        cpu = time.process_time() - started - sum(fakes_cpu)
    return take_calls(github).times(HOUR / simulated), cpu / simulated.total_seconds()


def known_repository(repository: Any, now: datetime) -> Repository:
    return Repository(
        key=repository.id,
        name=repository.name,
        registered_at=now,
        github_id=repository.id,
        default_branch="main",
        records={repository.name: "{}"},
    )


def open_follower(
    github: FakeGitHub, exchange: Any, folder: Path, *, verify: bool, known: Any = ()
) -> RegistryFollower:
    server = Server(github.url, exchange, github.clock)
    client = GitHub(server, Token(server, TOKEN), caller_paces=True)  # which never sleeps in real time
    cache = None
    if verify:
        cache = ScanCache(None)
    store = FileStore(folder / REGISTRY_FILE)
    return RegistryFollower(
        store, Lookups(client, cache), known, (), github.clock, BranchTracker(known, None)
    )


@contextmanager
def registered(github: FakeGitHub, count: int, workflows: int) -> Iterator[Path]:
    """Create repositories that have one job each, and yield a scratch folder with their registry."""
    record = {"workflows": export_files(files_of(0, workflows=1)).workflows}
    records = {}
    for number in range(count):
        repository = github.add(f"acme/r{number}", files=files_of(number, workflows))
        records[repository.name] = record
    with tempfile.TemporaryDirectory(prefix="cronium-bench-") as name:
        folder = Path(name)
        (folder / REGISTRY_FILE).write_text(json.dumps({"version": 1, "repositories": records}))
        yield folder


def files_of(number: int, workflows: int) -> dict[str, bytes]:
    """Return a scheduled workflow, and others that only this repository has."""
    files = {"nightly.yml": SCHEDULED.encode()}
    for index in range(1, workflows):
        files[f"w{index}.yml"] = f"{workflow()}# {number} {index}\n".encode()
    return files


def take_calls(github: FakeGitHub) -> Calls:
    """Return the calls that were counted since the last time."""
    rest = 0
    graphql = 0
    for request in github.requests:
        if request.path == "/graphql":
            graphql += request.response.status == 200
        elif request.response.status != 304 and request.path != "/rate_limit":
            rest += 1
    github.requests.clear()
    return Calls(rest, graphql)
