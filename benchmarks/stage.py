"""A scratch folder with a registry, a GitHub in its own process, and either contender."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import urllib3

from cronium_lint.base.instants import system_clock
from cronium_lint.registry.document import read_record
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.job import Repository, record_to_json
from tests.support.peers import CASES, peer_file

HERE = Path(__file__).parent
WORKFLOWS_EACH = 5


def registry_of(
    schedules: int, due: Sequence[datetime] = (), quiet_for: timedelta = timedelta()
) -> dict[str, Any]:
    """Real expressions, as often as they are really used. One job is due at each of `due`."""
    rows = [line.split("\t") for line in (CASES / "real-crons.tsv").read_text().splitlines()[1:]]
    now = system_clock()
    rows = [row for row in rows if parse_schedule(row[0]).next_after(now) > now + quiet_for]
    texts = random.Random(0).choices([text for text, _ in rows], [int(uses) for _, uses in rows], k=schedules)
    texts[: len(due)] = (f"daily>: {instant:%H:%M:%S}" for instant in due)
    size = schedules // WORKFLOWS_EACH
    repositories = {
        f"acme/r{number}": {
            "id": number + 1,
            "workflows": {
                f"w{index}.yml": [{"schedule": text, "line": 2, "options": {}}]
                for index, text in enumerate(texts[number::size])
            },
        }
        for number in range(size)
    }
    return {"version": 1, "repositories": repositories}


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


class Stage:
    def __init__(self, folder: Path, registry: dict[str, Any]) -> None:
        self.folder, self.registry, self.api_url = folder, registry, ""
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "GITHUB_TOKEN": "benchmark",
            "NODE_PATH": str(peer_file("node_modules").resolve()),
        }
        self.publish()

    def publish(self) -> None:
        (self.folder / "draft").write_text(json.dumps(self.registry))
        (self.folder / "draft").replace(self.folder / "cronium-registry.json")

    def ledger(self) -> Ledger:
        return Ledger(str(self.folder / "cronium.db"), system_clock, create=True)

    def warm_up(self) -> None:
        """The ledger of a dispatcher that has been running, and so knows every repository's id."""
        now = system_clock()
        with self.ledger() as ledger, ledger.write() as tx:
            tx.timestamps.set({timestamps.STARTED: now, timestamps.PLANNED: now})
            tx.repositories.save(
                Repository(
                    one["id"],
                    name,
                    now,
                    one["id"],
                    "main",
                    {name: record_to_json(one["id"], read_record(name, one)[0])},
                )
                for name, one in self.registry["repositories"].items()
            )

    def requests(self) -> list[tuple[float, str, int]]:
        """When each arrived, its URL and its status."""
        return list(map(tuple, urllib3.request("GET", f"{self.api_url}/log").json()))

    def cronium(self, *arguments: str) -> Any:
        return self._ready(
            [sys.executable, "-m", "cronium_lint", "dispatch", "--api-url", self.api_url, *arguments]
        )

    def baseline(self) -> Any:
        return self._ready(
            [
                "node",
                "--max-old-space-size=8000",
                HERE / "baseline.cjs",
                "cronium-registry.json",
                self.api_url,
            ]
        )

    @contextmanager
    def _ready(self, command: Sequence[Any]) -> Iterator[tuple[int, float]]:
        """Gives the process id, and the seconds that it took to be ready."""
        path, started = self.folder / f"log-{time.time()}", time.monotonic()
        with (
            path.open("w") as log,
            subprocess.Popen(command, cwd=self.folder, env=self.env, stderr=log) as process,
        ):
            try:
                while "ready" not in path.read_text():
                    if process.poll() is not None:
                        raise RuntimeError(path.read_text())
                    time.sleep(0.01)
                yield process.pid, time.monotonic() - started
            finally:
                process.terminate()


@contextmanager
def open_stage(registry: dict[str, Any], per_minute: int | None = None) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="cronium-bench-") as folder:
        stage = Stage(Path(folder), registry)
        command = ["node", HERE / "github.cjs", "cronium-registry.json", str(per_minute or "")]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            stage.api_url = server.stdout.readline().strip()
            try:
                yield stage
            finally:
                server.terminate()


def sleep_until(instant: datetime, plus: float = 0) -> None:
    time.sleep(max(instant.timestamp() + plus - time.time(), 0))


def quiet_moment(lead: float, length: float) -> datetime:
    """At least `lead` seconds ahead, and with no whole minute, when real schedules fire, within `length`."""
    start = int(time.time() + lead) + 1
    if not 5 <= start % 60 <= 58 - length:
        wait = (5 - start) % 60
        time.sleep(wait)
        start += wait
    return datetime.fromtimestamp(start, system_clock().tzinfo)
