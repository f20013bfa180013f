"""A benchmark with real servers: how soon Gitea lists a run, and how soon a standby takes over."""

import os
import signal
import time
from contextlib import ExitStack
from statistics import median
from threading import Timer

from benchmarks.stage import open_stage, over_tls, print_table, registry_of, sleep_until
from tests.support.clock import eventually
from tests.support.daemon import daily_at, in_seconds
from tests.support.gitea import Gitea, running_gitea
from tests.support.postgres import running_postgres
from tests.support.repo import Repo, workflow

TURNS = 5
FIRST_DUE_IN_SECONDS = 12
SECONDS_APART = 4
KILL_AFTER_SECONDS = 4  # by when the next replica is standing by


def main() -> None:
    until_listed = seconds_until_listed()
    until_taken_over = seconds_until_taken_over()
    rows = [
        table_row("from due until Gitea lists the run", until_listed),
        table_row(
            "from `kill -9` until a standby on PostgreSQL is ready, 10,000 schedules", until_taken_over
        ),
    ]
    print_table(["", "Median", "Worst"], rows)


def seconds_until_listed() -> list[float]:
    """Return, for each turn, the time from a due instant until Gitea lists its run."""
    times = []
    with (
        running_gitea() as gitea,
        open_stage(registry_of(0)) as stage,
        over_tls(gitea.url, stage.certificate) as origin,
    ):
        name = gitea.create_repository("app")
        repo = Repo.create(stage.folder / "app")
        instants = [in_seconds(FIRST_DUE_IN_SECONDS + SECONDS_APART * turn) for turn in range(TURNS)]
        annotations = [daily_at(instant) for instant in instants]
        repo.commit(workflow(*annotations))
        repo.git("push", "-q", gitea.git_url(name, with_token=True), "main")
        stage.run_command("sync", "app", "--repo", name)

        stage.api_url = f"{origin}/api/v1"
        stage.env["GITHUB_TOKEN"] = gitea.token
        with stage.cronium():
            for count, due in enumerate(instants, start=1):
                sleep_until(due)
                wait_for_runs(gitea, name, count)
                times.append(time.time() - due.timestamp())
    return times


def wait_for_runs(gitea: Gitea, repository: str, count: int) -> None:
    eventually(lambda: len(gitea.runs(repository)) >= count)


def seconds_until_taken_over() -> list[float]:
    """Return, for each turn, the time from killing the leader until the standby is ready."""
    times = []
    with running_postgres() as postgres, open_stage(registry_of(10_000)) as stage, ExitStack() as replicas:
        stage.env["CRONIUM_STATE"] = postgres.new_database()
        leader = replicas.enter_context(stage.cronium())
        for _ in range(TURNS):
            # Starting a replica blocks until it leads, so another thread has to kill the leader.
            killer = Timer(KILL_AFTER_SECONDS, os.kill, args=(leader.pid, signal.SIGKILL))
            killer.start()
            leader = replicas.enter_context(stage.cronium())
            times.append(leader.seconds_to_ready - KILL_AFTER_SECONDS)
    return times


def table_row(label: str, times: list[float]) -> list[str]:
    return [label, f"{median(times):.2f} s", f"{max(times):.2f} s"]
