"""One issue for each unhealthy job, in its own repository: closed on recovery, reopened on relapse."""

import logging
import re
from contextlib import suppress
from hashlib import sha256
from urllib.parse import quote

from cronium_lint.base.durations import HOUR
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import EPOCH
from cronium_lint.base.text import code_span, printable, shorten
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, Refused
from cronium_lint.github.issues import comment_on, find_issue, is_issue_locked, open_issue, set_issue_state
from cronium_lint.server.alerts.markup import ZERO_WIDTH_SPACE
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.alert import Alert
from cronium_lint.server.model.job import Job, JobKey

log = logging.getLogger(__name__)

_MOST_OPENED_PER_HOUR = 10
_LONGEST_TITLE = 250
_LONGEST_FACT = 1000
_NOT_FOUND_STATUSES = (404, 410)  # the issue was deleted, or the repository has issues switched off
# Words and harmless punctuation. A hyphen or a colon is allowed only within a date or a time.
_PLAIN_SENTENCE = re.compile(r"(?:[A-Za-z0-9 ,;'()]|(?<=\d)[-:](?=\d))+")


def update_issue(github: GitHub, ledger: Ledger, key: JobKey, alert: Alert) -> None:
    """Open, reopen or close the job's issue to show the alert.

    Raises CroniumError if it should be tried again. A refusal that would only be repeated is logged.
    """
    with ledger.read() as tx:
        repositories = tx.repositories.with_keys([key.repository])
        number = tx.issues.number(key)
    if key.repository not in repositories:
        return
    job = Job(repositories[key.repository], key.workflow)

    try:
        if number:
            was_updated = _update_existing(github, job, number, alert)
            if was_updated:
                return
        _find_or_open(github, ledger, job, alert)
    except CredentialRefused:
        raise
    except Refused as refusal:
        level = logging.WARNING
        if refusal.status in _NOT_FOUND_STATUSES:
            level = logging.INFO
        log.log(level, "%s gets no issue: %s", job.name, refusal)


def _update_existing(github: GitHub, job: Job, number: int, alert: Alert) -> bool:
    """Reopen or close an issue, and add the alert as a comment. Return False if it is gone or locked."""
    try:
        if is_issue_locked(github, job.repository.name, number):
            with suppress(Refused):  # a new one takes its place in any case
                set_issue_state(github, job.repository.name, number, is_open=False)
            return False
        set_issue_state(github, job.repository.name, number, is_open=not _is_recovery(alert))
    except Refused as refusal:
        if refusal.status in _NOT_FOUND_STATUSES:
            return False
        raise
    comment_on(github, job.repository.name, number, _to_markdown(alert))
    return True


def _find_or_open(github: GitHub, ledger: Ledger, job: Job, alert: Alert) -> None:
    """Update the issue that has the job's marker, or else open one. Save its number in the ledger."""
    now = ledger.clock()
    with ledger.read() as tx:
        recently_opened = tx.issues.count_created_since(now - HOUR)
    if recently_opened >= _MOST_OPENED_PER_HOUR and not _is_recovery(alert):
        raise CroniumError(f"{_MOST_OPENED_PER_HOUR} issues have been opened within an hour")

    number = find_issue(github, job.repository.name, _marker(job))
    if number:
        _update_existing(github, job, number, alert)
        created_at = EPOCH  # so that it doesn't count towards the hourly limit
    elif _is_recovery(alert):
        return
    else:
        number = open_issue(github, job.repository.name, _title(job), _body(job, alert))
        created_at = now
    with ledger.write() as tx:
        tx.issues.save(job.key, number, created_at)


def _is_recovery(alert: Alert) -> bool:
    return alert.tone == "success"


def _marker(job: Job) -> str:
    """Return the hidden text that finds an issue again after a crash, an unanswered request or a lost ledger.

    Existing issues hold it, so it must never change.
    """
    identity = f"{job.repository.identity}/{job.workflow}"
    digest = sha256(identity.encode()).hexdigest()
    return f"<!-- cronium {digest[:16]} -->"


def _title(job: Job) -> str:
    title = printable(f"Scheduled workflow {job.workflow} is unhealthy")
    without_mentions = title.replace("@", "@" + ZERO_WIDTH_SPACE)
    return shorten(without_mentions, _LONGEST_TITLE)


def _body(job: Job, alert: Alert) -> str:
    paragraphs = [
        _to_markdown(alert),
        "cronium closes this issue when the job is healthy again.",
        _marker(job),
    ]
    return "\n\n".join(paragraphs)


def _to_markdown(alert: Alert) -> str:
    lines = [code_span(alert.title), ""]
    for label, text in alert.facts:
        escaped = _escape(shorten(text, _LONGEST_FACT))
        lines.append(f"- **{label}:** {escaped}")
    if alert.link and alert.link.startswith(("https://", "http://")):
        link = quote(alert.link, safe=":/?=&%#")
        lines += ["", f"<{link}>"]
    return "\n".join(lines)


def _escape(text: str) -> str:
    """Return a plain sentence as it is, and as code anything that could be markup, a link or a mention."""
    if _PLAIN_SENTENCE.fullmatch(text):
        return text
    return code_span(text)
