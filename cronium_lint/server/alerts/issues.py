"""One issue for each unhealthy job, in its own repository: closed on recovery, reopened on relapse."""

import logging
import re
from hashlib import sha256
from urllib.parse import quote

from cronium_lint.base.durations import HOUR
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.text import code_span, printable, shorten
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, Refused
from cronium_lint.github.issues import comment_on, find_issue, open_issue, set_issue_state
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.job import Job, JobKey

log = logging.getLogger(__name__)

_MOST_AN_HOUR = 10
_GONE = (404, 410)  # the issue was deleted, or the repository has issues switched off


def update_issue(github: GitHub, ledger: Ledger, key: JobKey, alert: Alert) -> None:
    """Raises CroniumError if it should be tried again."""
    with ledger.read() as tx:
        repository, number = (
            tx.repositories.with_keys([key.repository]).get(key.repository),
            tx.issues.number(key),
        )
    if repository is None:
        return
    job = Job(repository, key.workflow)
    try:
        if not (number and _update(github, job, number, alert)):
            _find_or_open(github, ledger, job, alert)
    except CredentialRefused:
        raise
    except Refused as refusal:
        level = logging.INFO if refusal.status in _GONE else logging.WARNING
        log.log(level, "%s gets no issue: %s", job.name, refusal)


def _update(github: GitHub, job: Job, number: int, alert: Alert) -> bool:
    try:
        set_issue_state(github, job.repository.name, number, is_open=alert.tone != "success")
    except Refused as refusal:
        if refusal.status in _GONE:
            return False
        raise
    comment_on(github, job.repository.name, number, _markdown(alert))
    return True


def _find_or_open(github: GitHub, ledger: Ledger, job: Job, alert: Alert) -> None:
    """The marker finds the issue again after a crash, an unanswered request or a lost ledger."""
    marker = (
        f"<!-- cronium {sha256(f'{job.repository.identity}/{job.workflow}'.encode()).hexdigest()[:16]} -->"
    )
    now = ledger.clock()
    with ledger.read() as tx:
        over_quota = tx.issues.count_created_since(now - HOUR) >= _MOST_AN_HOUR
    if over_quota and alert.tone != "success":
        raise CroniumError(f"{_MOST_AN_HOUR} issues have been opened within an hour")
    if number := find_issue(github, job.repository.name, marker):
        _update(github, job, number, alert)
        now = EPOCH
    elif alert.tone != "success":
        title = shorten(
            printable(f"Scheduled workflow {job.workflow} is unhealthy").replace("@", "@\u200b"), 250
        )
        body = f"{_markdown(alert)}\n\ncronium closes this issue when the job is healthy again.\n\n{marker}"
        number = open_issue(github, job.repository.name, title, body)
    if number:
        with ledger.write() as tx:
            tx.issues.save(job.key, number, now)


def _markdown(alert: Alert) -> str:
    lines = [
        code_span(alert.title),
        "",
        *(f"- **{label}:** {_inert(shorten(text, 1000))}" for label, text in alert.facts),
    ]
    if alert.link and alert.link.startswith(("https://", "http://")):
        lines += ["", f"<{quote(alert.link, safe=':/?=&%#')}>"]
    return "\n".join(lines)


def _inert(text: str) -> str:
    """A plain sentence stays one. Anything that could be markup, a link or a mention becomes code."""
    return text if re.fullmatch(r"(?:[A-Za-z0-9 ,;'()]|(?<=\d)[-:](?=\d))+", text) else code_span(text)
