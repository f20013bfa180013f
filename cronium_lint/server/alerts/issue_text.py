"""What a job's issue says: an alert, `why`'s answer, and a step that its reader can take without a shell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from cronium_lint.base.instants import iso_or_none
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import code_span, printable, shorten
from cronium_lint.server.alerts.markup import ZERO_WIDTH_SPACE
from cronium_lint.server.alerts.message import safe_link
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.alert import NEXT, Alert, Fact
from cronium_lint.server.model.branch import error_facts
from cronium_lint.server.model.health import JobState
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.links import job_page_url, workflow_url
from cronium_lint.server.report.advice import MEND_THE_ANNOTATION
from cronium_lint.server.report.status import read_situation
from cronium_lint.server.report.why import explain
from cronium_lint.server.report.why_evidence import read_evidence
from cronium_lint.server.report.why_output import answer_facts

HOW_IT_CLOSES = (
    "cronium closes this issue when the job is healthy again, as after a re-run or a scheduled run that "
    "succeeds. It doesn't see a run that you start with Run workflow, so say here if you start one: "
    "someone else might make up for the same run."
)

_STAYS_OPEN = ("This issue", "stays open, since the job has another problem")
_LONGEST_TITLE = 250
_LONGEST_FACT = 1000
_MOST_FACTS = 50  # GitHub takes 65,536 characters
# Words and harmless punctuation. A hyphen or a colon is allowed only within a date or a time.
_PLAIN_SENTENCE = re.compile(r"(?:[A-Za-z0-9 ,;'()]|(?<=\d)[-:](?=\d))+")


@dataclass(frozen=True, kw_only=True)
class IssueUpdate:
    """What to write in an issue, and whether it is open afterwards."""

    is_open: bool
    title: str
    facts: Sequence[Fact]
    run_link: str | None = None
    at: datetime | None = None  # the due time that it explains
    next_step: str | None = None  # cronium's own words, with none of a user's


def read_update(tx: Transaction, job: Job, alert: Alert, now: datetime) -> IssueUpdate:
    """Return the update for an alert. The job's incidents and its annotations' error share the issue."""
    state = tx.job_states.of_job(job.key)
    if alert.tone != "success":
        facts = [(label, text) for label, text in alert.facts if label != NEXT]  # which is for a shell
        return _open_update(tx, job, replace(alert, facts=tuple(facts)), now)
    if state.has_issue or job.error:
        what_remains = replace(alert, facts=(_STAYS_OPEN,), at=_latest_problem_due(state))
        return _open_update(tx, job, what_remains, now)
    return IssueUpdate(is_open=False, title=alert.title, facts=alert.facts, run_link=alert.link, at=alert.at)


def _open_update(tx: Transaction, job: Job, alert: Alert, now: datetime) -> IssueUpdate:
    if alert.at is None and job.error:
        facts = _joined(alert.facts, error_facts(job))
        step = MEND_THE_ANNOTATION.on_github
        return IssueUpdate(is_open=True, title=alert.title, facts=facts, next_step=step)

    typed = iso_or_none(alert.at)
    evidence = read_evidence(tx, job, typed, now)
    answer = explain(evidence, read_situation(tx, now), typed)
    return IssueUpdate(
        is_open=True,
        title=alert.title,
        facts=_joined(answer_facts(job, evidence.at, answer), alert.facts),
        run_link=alert.link,
        at=evidence.at,
        next_step=answer.advice.on_github,
    )


def issue_title(job: Job) -> str:
    title = printable(f"Scheduled workflow {job.workflow} is unhealthy")
    without_mentions = title.replace("@", "@" + ZERO_WIDTH_SPACE)
    return shorten(without_mentions, _LONGEST_TITLE)


def to_markdown(job: Job, update: IssueUpdate, web_url: str, public_url: str | None) -> str:
    lines = [code_span(update.title), ""]
    for label, text in update.facts[:_MOST_FACTS]:
        escaped = _escape(shorten(redact(text), _LONGEST_FACT))
        lines.append(f"- **{label}:** {escaped}")
    if update.next_step:
        lines += ["", f"**{NEXT}:** {update.next_step}"]

    workflow = workflow_url(web_url, job)
    links = {"The run": update.run_link, "The workflow": workflow}
    if update.run_link == workflow:
        del links["The run"]
    if public_url:
        links["The status page"] = job_page_url(public_url, job.name, update.at)
    lines.append("")
    for label, link in links.items():
        url = safe_link(link)
        if url:
            lines.append(f"{label}: <{url}>")
    return "\n".join(lines)


def _latest_problem_due(state: JobState) -> datetime | None:
    due_times = [
        series.problem_due for series in state.series.values() if series.problem and series.problem_due
    ]
    return max(due_times, default=None)


def _joined(facts: Sequence[Fact], more: Sequence[Fact]) -> list[Fact]:
    """Return the facts, and those of `more` that have a new label."""
    labels = {label for label, _ in facts}
    new_facts = [(label, text) for label, text in more if label not in labels]
    return [*facts, *new_facts]


def _escape(text: str) -> str:
    """Return a plain sentence as it is, and as code anything that could be markup, a link or a mention."""
    if _PLAIN_SENTENCE.fullmatch(text):
        return text
    return code_span(text)
