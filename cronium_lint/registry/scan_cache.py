"""A cache of exports by the content of their workflow folder, so that only changed folders are fetched.

It is not kept in the registry, which would then change with every edit of any workflow, and where it could
be forged.
"""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from cronium_lint import __version__
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import write_atomically
from cronium_lint.registry.export import Export

log = logging.getLogger(__name__)

_MOST_FOLDERS = 25_000


class ScanCache:
    """A least-recently-used cache of exports. It is kept in the file at `path`, or only in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._exports: dict[str, Export] = {}  # least recently used first
        self._changed = False
        if path:
            self._exports = _load(path)

    def get(self, key: str) -> Export | None:
        export = self._exports.pop(key, None)
        if export is not None:
            self._exports[key] = export  # moves it to the end
        return export

    def put(self, key: str, export: Export) -> Export:
        """Store an export, and return it."""
        self._exports[key] = export
        self._changed = True
        return export

    def save(self) -> None:
        """Write the most recently used exports to the file. A failure is only logged."""
        if not self._path or not self._changed:
            return
        most_recent = list(self._exports.items())[-_MOST_FOLDERS:]
        self._exports = dict(most_recent)
        self._changed = False
        content = json.dumps({key: asdict(export) for key, export in most_recent})
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            write_atomically(self._path, content.encode())
        except (OSError, CroniumError):
            log.warning("can't write %s, so a new process will fetch every workflow again", self._path)


def cache_path(environ: Mapping[str, str], purpose: str, api_url: str) -> Path:
    """Return the path of a cache file. Each release has its own, since it may read a workflow differently."""
    home = Path(environ.get("HOME") or ".")
    cache_home = Path(environ.get("XDG_CACHE_HOME") or home / ".cache")
    digest = sha256(f"{__version__} {api_url}".encode()).hexdigest()
    return cache_home / "cronium" / f"{purpose}-{digest[:16]}.json"


def _load(path: Path) -> dict[str, Export]:
    try:
        stored = json.loads(path.read_bytes())
        return {key: Export(**export) for key, export in stored.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}  # a missing or damaged cache costs only requests
