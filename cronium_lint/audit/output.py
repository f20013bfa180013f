"""What `audit` prints: a table and a chart for people, or one JSON document for programs."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from math import ceil

from cronium_lint.audit.collect import Audit, WorkflowAudit
from cronium_lint.audit.lateness import AMBIGUITIES, Lateness, median, p95
from cronium_lint.base.durations import HOUR, MINUTE, format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.text import count, printable
from cronium_lint.workflow.migration import Migration, problem_json

UNCHECKED = "couldn't be checked against GitHub's full list of runs, and went uncounted"
FOOTNOTE = "Delays end when GitHub creates the run; the wait for a runner comes on top."

_COUNT_HEADINGS = ("Expected", "Ran", "Missed")
_DELAY_HEADINGS = ("Median", "p95", "Worst")
LATENESS_HEADINGS = (*_COUNT_HEADINGS, *_DELAY_HEADINGS)
_HEADINGS = ("Workflow", *LATENESS_HEADINGS, "Migrate")
_VERDICTS = {"migrated": "ready", "held": "held", "refused": "refused"}
_BUCKET_ENDS = (5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR)
_LONGEST_BAR = 40


def as_json(audit: Audit) -> dict[str, object]:
    return {
        "repository": audit.repository,
        "from": iso(audit.start),
        "to": iso(audit.end),
        "total": total_json(audit.workflows),
        "workflows": [_workflow_json(audit.repository, workflow) for workflow in audit.workflows],
    }


def as_text(audit: Audit) -> str:
    if not audit.workflows:
        return f"{audit.repository} has no workflow with on.schedule on its default branch."
    overall = total(audit.workflows)
    rows: list[Sequence[str]] = [_HEADINGS]
    remarks = []
    for workflow in audit.workflows:
        rows.append([workflow.name, *lateness_cells(workflow.lateness), _verdict(workflow)])
        for remark in _remarks(workflow):
            remarks.append(f"{workflow.name}: {remark}")
    if len(audit.workflows) > 1:
        rows.append(["all", *lateness_cells(overall), ""])

    heading = title(audit.repository, audit.start, audit.end)
    lines = table(rows, left_aligned=[0, len(_HEADINGS) - 1])
    return paragraphs([heading], lines, _chart(overall), remarks, [FOOTNOTE])


def title(subject: str, start: datetime, end: datetime) -> str:
    period = count((end - start).days, "day")
    return f"{subject}: native schedules over the {period} to {readable(end)}"


def paragraphs(*groups: Sequence[str]) -> str:
    """Return each group of lines that isn't empty as a paragraph that is safe to print."""
    texts = []
    for lines in groups:
        if lines:
            texts.append("\n".join(printable(line) for line in lines))
    return "\n\n".join(texts)


def total_json(workflows: Sequence[WorkflowAudit]) -> dict[str, object]:
    return {**_lateness_json(total(workflows)), **count_verdicts(workflows)}


def count_verdicts(workflows: Sequence[WorkflowAudit]) -> dict[str, int]:
    """Return how many workflows are ready, held and refused, in that order."""
    counts = dict.fromkeys(_VERDICTS.values(), 0)
    for workflow in workflows:
        counts[_verdict(workflow)] += 1
    return counts


def total(workflows: Sequence[WorkflowAudit]) -> Lateness:
    """Add up the workflows that were measured. The sum has the ambiguity of the first that has one."""
    measurements = [workflow.lateness for workflow in workflows if workflow.lateness]
    delays: list[timedelta] = []
    ambiguity = None
    for lateness in measurements:
        delays.extend(lateness.delays)
        if ambiguity is None:
            ambiguity = lateness.ambiguity
    return Lateness(
        expected=sum(lateness.expected for lateness in measurements),
        missed=sum(lateness.missed for lateness in measurements),
        pending=sum(lateness.pending for lateness in measurements),
        delays=tuple(sorted(delays)),
        ambiguity=ambiguity,
        unchecked=sum(lateness.unchecked for lateness in measurements),
    )


def _delay_statistics(delays: Sequence[timedelta]) -> dict[str, timedelta]:
    return {"median": median(delays), "p95": p95(delays), "worst": delays[-1]}


def _verdict(workflow: WorkflowAudit) -> str:
    return _VERDICTS[workflow.migration.status()]


def _workflow_json(repository: str, workflow: WorkflowAudit) -> dict[str, object]:
    migration = workflow.migration
    schedules = [
        {"schedule": schedule.text, "timezone": schedule.zone_name} for schedule in workflow.schedules
    ]
    return {
        "job": f"{repository}/{workflow.name}",
        "state": workflow.state,
        "schedules": schedules,
        "since": iso(workflow.since),
        "schedule_changed": workflow.schedule_changed,
        **_lateness_json(workflow.lateness),
        "migration": _verdict(workflow),
        "reasons": [problem_json(reason, migration.source) for reason in migration.reasons],
    }


def _lateness_json(lateness: Lateness | None) -> dict[str, object]:
    if lateness is None:
        return {
            "expected": None,
            "actual": None,
            "missed": None,
            "pending": None,
            "unchecked": None,
            "delay_seconds": None,
            "ambiguous": False,
            "ambiguity": None,
        }
    delay_seconds = None
    if lateness.delays:
        statistics = _delay_statistics(lateness.delays)
        delay_seconds = {name: int(delay.total_seconds()) for name, delay in statistics.items()}
    return {
        "expected": lateness.expected,
        "actual": lateness.actual,
        "missed": lateness.missed,
        "pending": lateness.pending,
        "unchecked": lateness.unchecked,
        "delay_seconds": delay_seconds,
        "ambiguous": lateness.ambiguity is not None,
        "ambiguity": lateness.ambiguity,
    }


def lateness_cells(lateness: Lateness | None) -> list[str]:
    """Return the table's cells from "Expected" to "Worst"."""
    no_delays = ["-"] * len(_DELAY_HEADINGS)
    if lateness is None:
        no_counts = ["-"] * len(_COUNT_HEADINGS)
        return no_counts + no_delays

    cells = [f"{lateness.expected:,}", f"{lateness.actual:,}", f"{lateness.missed:,}"]
    if not lateness.delays:
        return cells + no_delays
    for delay in _delay_statistics(lateness.delays).values():
        cell = format_duration(_round_down(delay))
        if lateness.ambiguity:
            cell = f"≥{cell}"
        cells.append(cell)
    return cells


def _round_down(delay: timedelta) -> timedelta:
    """Round a delay down to whole minutes, or to whole seconds if it is under a minute."""
    if delay < MINUTE:
        return timedelta(seconds=delay.seconds)
    return delay // MINUTE * MINUTE


def table(rows: Sequence[Sequence[str]], left_aligned: Collection[int]) -> list[str]:
    """Return the rows as lines, with some columns aligned left and the figures right."""
    widths = []
    for column in zip(*rows, strict=True):
        widths.append(max(len(cell) for cell in column))

    lines = []
    for row in rows:
        cells = []
        for index, cell in enumerate(row):
            if index in left_aligned:
                cells.append(cell.ljust(widths[index]))
            else:
                cells.append(cell.rjust(widths[index]))
        lines.append("  ".join(cells).rstrip())
    return lines


def _chart(overall: Lateness) -> list[str]:
    """Return a histogram of the delays as lines, or no lines if nothing ran and nothing was missed."""
    bars = _runs_by_delay(overall.delays)
    bars["never ran"] = overall.missed
    most_runs = max(bars.values())
    if most_runs == 0:
        return []

    heading = "Runs by delay"
    if overall.ambiguity:
        heading = "Runs by their least possible delay"
    lines = [heading]
    for label, runs in bars.items():
        bar = "█" * ceil(runs * _LONGEST_BAR / most_runs)
        lines.append(f"  {label:<10} {runs:>6,} {bar}".rstrip())
    return lines


def _runs_by_delay(delays: Sequence[timedelta]) -> dict[str, int]:
    """Count the runs in each bucket, by its label, up to the last bucket that has any."""
    if not delays:
        return {}
    labels = [f"under {format_duration(end)}" for end in _BUCKET_ENDS]
    labels.append(f"{format_duration(_BUCKET_ENDS[-1])} or more")
    runs_by_bucket = Counter(bisect_right(_BUCKET_ENDS, delay) for delay in delays)
    last_bucket = max(runs_by_bucket)
    return {labels[bucket]: runs_by_bucket[bucket] for bucket in range(last_bucket + 1)}


def _remarks(workflow: WorkflowAudit) -> Iterator[str]:
    """Yield what a reader must know to interpret a workflow's row."""
    if workflow.state == "disabled_inactivity":
        yield "GitHub disabled it after 60 days without activity; enable it, or it refuses dispatches too"
    elif workflow.switched_off:
        yield "switched off, so it is counted only up to its last run"
    elif workflow.state is None:
        yield "not measured, as GitHub doesn't list it as a workflow; are Actions enabled here?"
    if not workflow.schedules:
        yield "not measured, as its schedule can't be read"
    if workflow.schedule_changed:
        yield f"counted from {readable(workflow.since)}, when it got its present schedule"
    if workflow.lateness and workflow.lateness.unchecked and workflow.unchecked:
        first, last = workflow.unchecked
        slots = count(workflow.lateness.unchecked, "due time")
        yield f"{slots} from {readable(first)} to {readable(last)} {UNCHECKED}"
    if workflow.lateness and workflow.lateness.ambiguity:
        cause = AMBIGUITIES[workflow.lateness.ambiguity]
        yield f"runs can't be matched to their due times, so the delays are lower bounds ({cause})"
    if workflow.migration.reasons:
        yield _migration_remark(workflow.migration)


def _migration_remark(migration: Migration) -> str:
    first_reason = migration.reasons[0]
    line, _ = migration.source.position(first_reason.span.start)
    remark = f"can't be migrated as it is: line {line}: {first_reason.message}"
    more = len(migration.reasons) - 1
    if more:
        remark += f" (`cronium migrate` shows {more} more)"
    return remark
