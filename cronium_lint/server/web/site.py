"""The routes of --listen: what it answers at each path."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from importlib.resources import files
from typing import NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.instants import iso
from cronium_lint.base.settings import Settings
from cronium_lint.github.rest import web_url_of
from cronium_lint.server.ledger.ledger import Ledger, LedgerError, Transaction
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.trouble import Trouble
from cronium_lint.server.report.forecast import limits_of
from cronium_lint.server.report.status import Situation, read_situation, read_statuses
from cronium_lint.server.report.why import explain
from cronium_lint.server.report.why_evidence import job_with_history, read_evidence
from cronium_lint.server.web import metrics
from cronium_lint.server.web.pages import (
    ROWS_PER_PAGE,
    Frame,
    JobView,
    Query,
    error_page,
    job_page,
    overview_page,
)
from cronium_lint.server.web.snapshot import SnapshotCache

_TEXT = "text/plain; charset=utf-8"
_ASSET_TYPES = {"/style.css": "text/css; charset=utf-8", "/icon.svg": "image/svg+xml"}
_LONGEST_SEARCH = 200
_LONGEST_NAME_SHOWN = 300
_MOST_PAGE_DIGITS = 5


class Reply(NamedTuple):
    """An HTTP response."""

    status: HTTPStatus
    content_type: str
    body: bytes


class Site:
    """The status page, /metrics and the probes. Several threads may ask at once."""

    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        is_healthy: Callable[[], bool],
        is_ledger_failing: Callable[[], bool],
        *,
        is_dry_run: bool,
    ) -> None:
        self._ledger = ledger
        self._cache = SnapshotCache(ledger, limits_of(settings))
        self._web_url = web_url_of(settings.api_url)
        self._is_dry_run = is_dry_run
        self._is_healthy = is_healthy
        self._is_ledger_failing = is_ledger_failing

    def get(self, path: str, fields: Mapping[str, str]) -> Reply:
        """Return the reply to a GET. `fields` are those of the query string."""
        if path == "/healthz":
            return self._health()
        if path == "/livez":
            return self._liveness()
        if path in _ASSET_TYPES:
            asset = files(__package__) / f"templates{path}"
            return Reply(HTTPStatus.OK, _ASSET_TYPES[path], asset.read_bytes())
        try:
            return self._from_ledger(path, fields)
        except LedgerError:
            # The error's message isn't shown, since it can name a database's host and user.
            advice = "The dispatcher's log has the cause."
            return error_reply(HTTPStatus.SERVICE_UNAVAILABLE, "The ledger can't be read", advice)

    def _health(self) -> Reply:
        """Answer without the ledger or a lock, so that a slow page can't fail a probe."""
        fault = self._own_fault()
        if fault:
            return Reply(HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"{fault}\n".encode())
        return Reply(HTTPStatus.OK, _TEXT, b"ok\n")

    def _own_fault(self) -> str | None:
        """Return what keeps this very process from dispatching, which the ledger can't show."""
        if self._is_healthy():
            return None
        if self._is_ledger_failing():
            return "the dispatcher can't use its ledger"
        return "the dispatcher's loop has stalled"

    def _liveness(self) -> Reply:
        """Like `_health`, but fails only for what a restart can cure, which a failing ledger is not."""
        if self._is_ledger_failing():
            return Reply(HTTPStatus.OK, _TEXT, b"ok\n")
        return self._health()

    def _from_ledger(self, path: str, fields: Mapping[str, str]) -> Reply:
        if path == "/metrics":
            body = metrics.render_metrics(self._cache.snapshot())
            return Reply(HTTPStatus.OK, metrics.CONTENT_TYPE, body)
        if path not in ("/", "/job"):
            return Reply(
                HTTPStatus.NOT_FOUND, _TEXT, b"not found; there are /, /metrics, /healthz and /livez\n"
            )
        page = _parse_page(fields.get("page", "1"))
        if page is None:
            return error_reply(HTTPStatus.BAD_REQUEST, "No such page", "A page is a number from 1 to 99999.")
        if path == "/job":
            return self._job(fields.get("name", ""), fields.get("at") or None, page)
        return self._overview(fields, page)

    def _overview(self, fields: Mapping[str, str], page: int) -> Reply:
        search = fields.get("q", "").strip()
        query = Query(search=search[:_LONGEST_SEARCH], health=fields.get("health", ""), page=page)
        snapshot = self._cache.snapshot()
        trends = self._cache.trends(snapshot)
        return _html_reply(overview_page(self._frame(snapshot.situation), snapshot, trends, query))

    def _job(self, name: str, typed: str | None, page: int) -> Reply:
        with self._ledger.read() as tx:
            job = None
            if "\0" not in name:  # PostgreSQL refuses text that holds one
                job = job_with_history(tx, name)
            if job is None:
                advice = f"The ledger doesn't know '{name[:_LONGEST_NAME_SHOWN]}'."
                return error_reply(HTTPStatus.NOT_FOUND, "No such job", advice)
            situation = read_situation(tx, self._ledger.clock())
            try:
                view = _read_job(tx, job, typed, page, situation)
            except InvalidValue as error:
                return error_reply(HTTPStatus.BAD_REQUEST, "No such time", f"{error}.")
        return _html_reply(job_page(self._frame(situation), view))

    def _frame(self, situation: Situation) -> Frame:
        warnings = situation.warnings()
        fault = self._own_fault()
        if fault:
            warnings.insert(0, Trouble("stalled", "No workflow is being started", fault))
        return Frame(
            situation=situation, warnings=warnings, is_dry_run=self._is_dry_run, web_url=self._web_url
        )


def _read_job(tx: Transaction, job: Job, typed: str | None, page: int, situation: Situation) -> JobView:
    """Read what a job's page shows. Unless a time is given, it explains the job's problem, if it has one."""
    status = None
    if job.entries or job.error:
        status = read_statuses(tx, [job], situation)[0]
    if typed is None and status and status.problem_due:
        typed = iso(status.problem_due)
    evidence = read_evidence(tx, job, typed, situation.now)

    first_row = (page - 1) * ROWS_PER_PAGE
    slots = tx.slots.of_job(job.key, limit=first_row + ROWS_PER_PAGE + 1)
    answer = explain(evidence, situation, typed)
    return JobView(status=status, evidence=evidence, answer=answer, history=slots[first_row:], page=page)


def error_reply(status: HTTPStatus, title: str, advice: str) -> Reply:
    return _html_reply(error_page(title, advice), status)


def _html_reply(html: str, status: HTTPStatus = HTTPStatus.OK) -> Reply:
    return Reply(status, "text/html; charset=utf-8", html.encode())


def _parse_page(text: str) -> int | None:
    """Return the page number in `text`, or None if it isn't one."""
    if not text.isdecimal() or len(text) > _MOST_PAGE_DIGITS:
        return None
    page = int(text)
    if page == 0:
        return None
    return page
