"""What `audit` prints: a table and a chart for people, or one document for programs."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from math import ceil

from cronium_lint.audit.collect import SWITCHED_OFF, Audit, Audited
from cronium_lint.audit.lateness import DOUBTS, Lateness, median, p95
from cronium_lint.base.durations import HOUR, MINUTE, format_duration
from cronium_lint.base.instants import iso, readable
from cronium_lint.base.text import count, printable
from cronium_lint.workflow.migration import problem_json

_HEADINGS = ("Workflow", "Expected", "Ran", "Missed", "Median", "p95", "Worst", "Migrate")
_VERDICTS = {"migrated": "ready", "held": "held", "refused": "refused"}
_BUCKETS = (5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR)
_LONGEST_BAR = 40


def as_json(audit: Audit) -> dict[str, object]:
    return {
        "repository": audit.repository,
        "from": iso(audit.start),
        "to": iso(audit.end),
        "total": _lateness_json(_total(audit)),
        "workflows": [_workflow_json(audit.repository, one) for one in audit.workflows],
    }


def _workflow_json(repository: str, one: Audited) -> dict[str, object]:
    migration = one.migration
    return {
        "job": f"{repository}/{one.name}",
        "state": one.state,
        "schedules": [{"schedule": each.text, "timezone": each.zone_name} for each in one.schedules],
        "since": iso(one.since),
        "schedule_changed": one.changed,
        **_lateness_json(one.lateness),
        "migration": _VERDICTS[migration.status()],
        "reasons": [problem_json(reason, migration.source) for reason in migration.reasons],
    }


def _lateness_json(lateness: Lateness | None) -> dict[str, object]:
    figures = _figures(lateness.delays) if lateness else {}
    return {
        "expected": lateness and lateness.expected,
        "actual": lateness and lateness.actual,
        "missed": lateness and lateness.missed,
        "pending": lateness and lateness.pending,
        "delay_seconds": {name: int(delay.total_seconds()) for name, delay in figures.items()} or None,
        "ambiguous": bool(lateness and lateness.doubt),
        "ambiguity": lateness and lateness.doubt,
    }


def _figures(delays: Sequence[timedelta]) -> dict[str, timedelta]:
    return {"median": median(delays), "p95": p95(delays), "worst": delays[-1]} if delays else {}


def _total(audit: Audit) -> Lateness:
    measured = [one.lateness for one in audit.workflows if one.lateness]
    return Lateness(
        expected=sum(one.expected for one in measured),
        missed=sum(one.missed for one in measured),
        pending=sum(one.pending for one in measured),
        delays=tuple(sorted(delay for one in measured for delay in one.delays)),
        doubt=next((one.doubt for one in measured if one.doubt), None),
    )


def as_text(audit: Audit) -> str:
    if not audit.workflows:
        return f"{audit.repository} has no workflow with on.schedule on its default branch."
    total = _total(audit)
    period = count((audit.end - audit.start).days, "day")
    rows = [_row(one.name, one.lateness, _VERDICTS[one.migration.status()]) for one in audit.workflows]
    if len(rows) > 1:
        rows.append(_row("all", total, ""))
    parts = [
        [f"{audit.repository}: native schedules over the {period} to {readable(audit.end)}"],
        _table([_HEADINGS, *rows]),
        _chart(total),
        [f"{one.name}: {remark}" for one in audit.workflows for remark in _remarks(one)],
        ["Delays end when GitHub creates the run; the wait for a runner comes on top."],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in parts if lines)


def _row(name: str, lateness: Lateness | None, verdict: str) -> Sequence[str]:
    if lateness is None:
        return [name, *"------", verdict]
    sign = "≥" if lateness.doubt else ""
    delays = [sign + _rounded_down(delay) for delay in _figures(lateness.delays).values()] or ["-"] * 3
    return [
        name,
        *(f"{n:,}" for n in (lateness.expected, lateness.actual, lateness.missed)),
        *delays,
        verdict,
    ]


def _rounded_down(delay: timedelta) -> str:
    return format_duration(delay // MINUTE * MINUTE if delay >= MINUTE else timedelta(seconds=delay.seconds))


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, figures, widths), verdict]).rstrip()
        for name, *figures, verdict in rows
    ]


def _chart(total: Lateness) -> list[str]:
    buckets = Counter(bisect_right(_BUCKETS, delay) for delay in total.delays)
    labels = [
        *(f"under {format_duration(end)}" for end in _BUCKETS),
        f"{format_duration(_BUCKETS[-1])} or more",
    ]
    bars = {labels[index]: buckets[index] for index in range(max(buckets, default=-1) + 1)}
    bars["never ran"] = total.missed
    if not (most := max(bars.values())):
        return []
    title = "Runs by their least possible delay" if total.doubt else "Runs by delay"
    lines = (
        f"  {label:<10} {n:>6,} {'█' * ceil(n * _LONGEST_BAR / most)}".rstrip() for label, n in bars.items()
    )
    return [title, *lines]


def _remarks(one: Audited) -> Iterator[str]:
    if one.state == "disabled_inactivity":
        yield "GitHub disabled it after 60 days without activity; enable it, or it refuses dispatches too"
    elif one.state in SWITCHED_OFF:
        yield "switched off, so it is counted only up to its last run"
    elif one.state is None:
        yield "not measured, as GitHub doesn't list it as a workflow; are Actions enabled here?"
    if not one.schedules:
        yield "not measured, as its schedule can't be read"
    if one.changed:
        yield f"counted from {readable(one.since)}, when it got its present schedule"
    if one.lateness and one.lateness.doubt:
        why = DOUBTS[one.lateness.doubt]
        yield f"runs can't be matched to their due times, so the delays are lower bounds ({why})"
    if reasons := one.migration.reasons:
        line = one.migration.source.position(reasons[0].span.start)[0]
        more = f" (`cronium migrate` shows {len(reasons) - 1} more)" if len(reasons) > 1 else ""
        yield f"can't be migrated as it is: line {line}: {reasons[0].message}{more}"
