"""What `audit --org` prints: one table of repositories, worst first, or one JSON document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from cronium_lint.audit import output
from cronium_lint.audit.collect import Audit, WorkflowAudit
from cronium_lint.audit.lateness import median
from cronium_lint.audit.organization import OrganizationAudit
from cronium_lint.base.instants import iso
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count

_HEADINGS = ("Repository", *output.LATENESS_HEADINGS, "Ready", "Held", "Refused")
_FOOTNOTE = "`cronium audit OWNER/REPO` shows a repository's workflows, and why they are held."


def as_json(result: OrganizationAudit) -> dict[str, object]:
    audits = _worst_first(result)
    left_out = []
    for name, error in result.left_out.items():
        left_out.append({"repository": name, "message": redact(error.message), "help": redact(error.fix)})
    return {
        "organization": result.organization,
        "from": iso(result.start),
        "to": iso(result.end),
        "total": output.total_json(_workflows_of(audits)),
        "repositories": [output.as_json(audit) for audit in audits],
        "without_schedules": len(result.audits) - len(audits),
        "skipped": result.skipped,
        "left_out": left_out,
    }


def as_text(result: OrganizationAudit) -> str:
    audits = _worst_first(result)
    title = output.title(result.organization, result.start, result.end)
    tally = _tally(result, with_schedules=len(audits))
    left_out = list(_left_out_lines(result))
    if not audits:
        return output.paragraphs([title], [tally], left_out)

    rows: list[Sequence[str]] = [_HEADINGS]
    remarks = []
    for audit in audits:
        rows.append(_row(audit.repository, audit.workflows))
        for remark in _remarks(audit):
            remarks.append(f"{audit.repository}: {remark}")
    workflows = _workflows_of(audits)
    if len(audits) > 1:
        rows.append(_row("all", workflows))

    footnotes = [output.FOOTNOTE, _FOOTNOTE]
    if output.total(workflows).ambiguity:
        footnotes.insert(0, "≥ marks lower bounds, where runs can't be matched to their due times.")
    table = output.table(rows, left_aligned=[0])
    return output.paragraphs([title], table, remarks, footnotes, [tally], left_out)


def _worst_first(result: OrganizationAudit) -> list[Audit]:
    """Return the audits that found schedules: by missed runs, then by median delay, then by name."""
    audits = [audit for audit in result.audits if audit.workflows]
    return sorted(audits, key=_rank)


def _rank(audit: Audit) -> tuple[int, timedelta, str]:
    total = output.total(audit.workflows)
    delay = timedelta()
    if total.delays:
        delay = median(total.delays)
    return -total.missed, -delay, audit.repository.lower()


def _workflows_of(audits: Sequence[Audit]) -> list[WorkflowAudit]:
    workflows: list[WorkflowAudit] = []
    for audit in audits:
        workflows.extend(audit.workflows)
    return workflows


def _row(label: str, workflows: Sequence[WorkflowAudit]) -> list[str]:
    lateness = None
    if any(workflow.lateness for workflow in workflows):
        lateness = output.total(workflows)
    verdicts = [f"{number:,}" for number in output.count_verdicts(workflows).values()]
    return [label, *output.lateness_cells(lateness), *verdicts]


def _remarks(audit: Audit) -> Iterator[str]:
    """Yield what a reader must know to interpret a repository's row."""
    inactive = sum(workflow.state == "disabled_inactivity" for workflow in audit.workflows)
    if inactive:
        yield f"GitHub disabled {count(inactive, 'workflow')} after 60 days without activity"
    unmeasured = sum(workflow.lateness is None for workflow in audit.workflows)
    if unmeasured:
        yield f"{count(unmeasured, 'workflow')} couldn't be measured"
    unchecked = output.total(audit.workflows).unchecked
    if unchecked:
        yield f"{count(unchecked, 'due time')} {output.UNCHECKED}"


def _tally(result: OrganizationAudit, with_schedules: int) -> str:
    parts = [
        f"{with_schedules:,} with on.schedule",
        f"{len(result.audits) - with_schedules:,} without",
    ]
    if result.skipped:
        parts.append(f"{result.skipped:,} skipped as archived or forks")
    if result.left_out:
        parts.append(f"{len(result.left_out):,} left out")
    total = len(result.audits) + result.skipped + len(result.left_out)
    return f"{count(total, 'repository', 'repositories')}: {', '.join(parts)}."


def _left_out_lines(result: OrganizationAudit) -> Iterator[str]:
    """Yield each cause once, followed by the repositories that it kept out of the table."""
    names_by_cause = defaultdict(list)
    for name, error in result.left_out.items():
        names_by_cause[redact(str(error))].append(name)
    for cause, names in names_by_cause.items():
        yield f"Left out: {cause}"
        for name in names:
            yield f"  {name}"
