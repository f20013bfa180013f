"""A cache of exports by the content of their workflow folder, so that only changed folders are fetched.

Scans and verification share it. It is not kept in the registry, which would then change with every edit
of any workflow, and where it could be forged.
"""

import json
import logging
from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from threading import Lock

from cronium_lint import __version__
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import write_atomically
from cronium_lint.model.workflow_error import errors_from_json, errors_to_json
from cronium_lint.registry.export import Export

log = logging.getLogger(__name__)

_MOST_FOLDERS = 25_000


class ScanCache:
    """A thread-safe, least-recently-used cache of exports, in the file at `path` or only in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._changed = False
        self._lock = Lock()

    @cached_property
    def _exports(self) -> dict[str, Export]:
        """The exports, least recently used first. A process that never uses them doesn't read the file."""
        if self._path is None:
            return {}
        return _load(self._path)

    def get(self, key: str) -> Export | None:
        with self._lock:
            export = self._exports.pop(key, None)
            if export is not None:
                self._exports[key] = export  # moves it to the end
        return export

    def put(self, key: str, export: Export) -> Export:
        """Store an export, and return it."""
        with self._lock:
            self._exports[key] = export
            self._changed = True
        return export

    def save(self) -> None:
        """Write the most recently used exports to the file. A failure is only logged."""
        with self._lock:
            if not self._path or not self._changed:
                return
            self._changed = False
            for key in list(self._exports)[:-_MOST_FOLDERS]:
                del self._exports[key]
            content = json.dumps({key: _to_json(export) for key, export in self._exports.items()})
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                write_atomically(self._path, content.encode())
            except (OSError, CroniumError):
                log.warning("can't write %s, so a new process will fetch every workflow again", self._path)


def open_scan_cache(environ: Mapping[str, str], api_url: str, *, dry_run: bool) -> ScanCache:
    """Return the cache for a server. A dry run's is only in memory."""
    if dry_run:
        return ScanCache(path=None)
    return ScanCache(cache_path(environ, "scan", api_url))


def cache_path(environ: Mapping[str, str], purpose: str, api_url: str) -> Path:
    """Return the path of a cache file. Each release has its own, since it may read a workflow differently."""
    home = Path(environ.get("HOME") or ".")
    cache_home = Path(environ.get("XDG_CACHE_HOME") or home / ".cache")
    digest = sha256(f"{__version__} {api_url}".encode()).hexdigest()
    return cache_home / "cronium" / f"{purpose}-{digest[:16]}.json"


def _to_json(export: Export) -> dict[str, object]:
    return {"workflows": export.workflows, "errors": errors_to_json(export.errors), "folder": export.folder}


def _load(path: Path) -> dict[str, Export]:
    try:
        exports = {}
        for key, stored in json.loads(path.read_bytes()).items():
            exports[key] = Export(stored["workflows"], errors_from_json(stored["errors"]), stored["folder"])
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}  # a missing or damaged cache costs only requests
    return exports
