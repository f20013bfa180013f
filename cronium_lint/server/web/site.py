"""What --listen answers at each path."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from importlib.resources import files
from typing import NamedTuple

from cronium_lint.server.ledger.ledger import Ledger, LedgerError
from cronium_lint.server.report.forecast import Limits
from cronium_lint.server.report.reading import job_with_history, read_situation, read_standings
from cronium_lint.server.web import metrics
from cronium_lint.server.web.pages import ROWS, Query, error_page, job_page, overview_page
from cronium_lint.server.web.snapshot import SnapshotCache

_TEXT = "text/plain; charset=utf-8"
_ASSETS = {"/style.css": "text/css; charset=utf-8", "/icon.svg": "image/svg+xml"}
_LONGEST_SEARCH = 200


class Reply(NamedTuple):
    status: HTTPStatus
    content_type: str
    body: bytes


def error_reply(status: HTTPStatus, title: str, advice: str) -> Reply:
    return _html(error_page(title, advice), status)


class Site:
    def __init__(self, ledger: Ledger, limits: Limits, is_healthy: Callable[[], bool]) -> None:
        self._ledger, self._board, self._is_healthy = ledger, SnapshotCache(ledger, limits), is_healthy

    def get(self, path: str, fields: Mapping[str, str]) -> Reply:
        if path == "/healthz":  # without the ledger or a lock, so that a slow page can't fail a probe
            if self._is_healthy():
                return Reply(HTTPStatus.OK, _TEXT, b"ok\n")
            return Reply(HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, b"the dispatcher's loop has stalled\n")
        if path in _ASSETS:
            return Reply(HTTPStatus.OK, _ASSETS[path], (files(__package__) / f"templates{path}").read_bytes())
        try:
            return self._from_ledger(path, fields)
        except LedgerError:  # its message can name a database's host and user
            advice = "The dispatcher's log has the cause."
            return error_reply(HTTPStatus.SERVICE_UNAVAILABLE, "The ledger can't be read", advice)

    def _from_ledger(self, path: str, fields: Mapping[str, str]) -> Reply:
        if path == "/metrics":
            return Reply(HTTPStatus.OK, metrics.CONTENT_TYPE, metrics.exposition(self._board.snapshot()))
        if path not in ("/", "/job"):
            return Reply(HTTPStatus.NOT_FOUND, _TEXT, b"not found; there are /, /metrics and /healthz\n")
        page = fields.get("page", "1")
        if not (page.isdecimal() and len(page) <= 5 and int(page)):
            return error_reply(HTTPStatus.BAD_REQUEST, "No such page", "A page is a number from 1 to 99999.")
        if path == "/job":
            return self._job(fields.get("name", ""), int(page))
        query = Query(fields.get("q", "").strip()[:_LONGEST_SEARCH], fields.get("health", ""), int(page))
        snapshot = self._board.snapshot()
        return _html(overview_page(snapshot, self._board.forecast(snapshot), query))

    def _job(self, name: str, page: int) -> Reply:
        with self._ledger.read() as tx:
            if not (job := "\0" not in name and job_with_history(tx, name)):
                return error_reply(
                    HTTPStatus.NOT_FOUND, "No such job", f"The ledger doesn't know '{name[:300]}'."
                )
            situation = read_situation(tx, self._ledger.clock())
            standing = read_standings(tx, [job], situation)[0] if job.entries else None
            history = tx.slots.of_job(job.key, limit=page * ROWS + 1)[(page - 1) * ROWS :]
        return _html(job_page(job, standing, history, page, situation))


def _html(page: str, status: HTTPStatus = HTTPStatus.OK) -> Reply:
    return Reply(status, "text/html; charset=utf-8", page.encode())
