"""What `forecast` prints, as text and as JSON."""

from math import ceil

import click

from cronium_lint.base.durations import DAY, HOUR, SECOND, format_duration
from cronium_lint.base.instants import clock_time, day_and_time, iso, iso_or_none, readable
from cronium_lint.base.text import count
from cronium_lint.server.report.forecast import CredentialUsage, Forecast, Load

_LONGEST_BAR = 48
_MOST_CROWDED_SHOWN = 10


def forecast_text(day: Forecast) -> str:
    """Return the day's total, a chart of its hours, and what the pace and the budget make of it."""
    period = f"the 24 hours from {readable(day.start)}"
    if not day.minutes:
        return f"Nothing is due in {period}."
    total = f"{count(day.dispatches, 'dispatch', 'dispatches')} in {period}"
    return "\n\n".join([total, _chart(day), _pace_paragraph(day), _budget_paragraph(day)])


def forecast_json(day: Forecast) -> dict[str, object]:
    return {
        "from": iso(day.start),
        "to": iso(day.start + DAY),
        "dispatches": day.dispatches,
        "dispatches_per_minute": day.limits.per_minute,
        "hourly_budget": day.limits.per_hour,
        "hours": [_load_json(hour) for hour in day.in_intervals(HOUR)],
        "minutes": [_load_json(minute) for minute in day.minutes],
        "crowded": [_load_json(minute) for minute in day.crowded],
        "credentials": [_usage_json(usage) for usage in day.credentials],
    }


def _chart(day: Forecast) -> str:
    hours = day.in_intervals(HOUR)
    most = max(hour.dispatches for hour in hours)
    return "\n".join(_chart_line(hour, most) for hour in hours)


def _chart_line(hour: Load, most: int) -> str:
    figures = f"  {hour.at:%a %H:%M} {hour.dispatches:>7,}"
    if not hour.dispatches:
        return figures
    bar = "█" * ceil(hour.dispatches * _LONGEST_BAR / most)
    if hour.delay:
        return f"{figures} {click.style(bar, fg='red')}  up to {format_duration(hour.delay)} late"
    return f"{figures} {click.style(bar, fg='blue')}"


def _pace_paragraph(day: Forecast) -> str:
    pace = f"{day.limits.per_minute:,} a minute"
    if day.limits.per_owner:
        pace += " for each owner"

    crowded = day.crowded
    if not crowded:
        peak = max(day.minutes, key=lambda minute: minute.dispatches)
        busiest = f"The busiest, {clock_time(peak.at)} UTC, has {peak.dispatches:,}."
        return f"No minute is crowded at {pace}. {busiest}"

    lines = [f"{count(len(crowded), 'crowded minute')} at {pace}:"]
    for minute in crowded[:_MOST_CROWDED_SHOWN]:
        late = format_duration(minute.delay)
        lines.append(f"  {day_and_time(minute.at)} {minute.dispatches:>7,} due, the last {late} late")
    not_shown = len(crowded) - _MOST_CROWDED_SHOWN
    if not_shown > 0:
        lines.append(f"  and {not_shown:,} more; --format json lists them all")
    lines.append("help: add spread= to jobs that needn't start on the minute, or move them")
    return "\n".join(lines)


def _budget_paragraph(day: Forecast) -> str:
    budget = f"hourly budget of {count(day.limits.per_hour, 'API call')}"
    lines = []
    for usage in day.credentials:
        if usage.overdrawn_at is None:
            continue
        whose = "The"
        if day.limits.per_owner:
            whose = f"{usage.credential}'s"
        needs = f"the hour from {clock_time(usage.busiest_from)} needs {usage.busiest_calls:,}"
        lines.append(f"{whose} {budget} would be overdrawn at {readable(usage.overdrawn_at)}; {needs}.")

    if not lines:
        return _whole_cost(day.credentials[0], day.limits.per_hour)
    advice = "help: move jobs to quieter hours, or give --hourly-budget if your credential has a larger one"
    return "\n".join([*lines, advice])


def _whole_cost(busiest: CredentialUsage, per_hour: int) -> str:
    """Say what the busiest hour costs, given that its dispatches fit into the budget."""
    budget = f"The hourly budget of {count(per_hour, 'API call')}"
    if busiest.all_calls <= per_hour:
        verdict = f"{budget} holds."
    else:
        verdict = f"{budget} holds for dispatches, but the watchdog will fall behind."
    total = f"The busiest hour, from {clock_time(busiest.busiest_from)} UTC, needs {busiest.all_calls:,}:"
    parts = (
        f"{busiest.busiest_calls:,} to send, {busiest.watching_calls:,} to watch, "
        f"and {busiest.scan_calls:,} if you scan."
    )
    return f"{verdict}\n{total} {parts}"


def _load_json(load: Load) -> dict[str, object]:
    return {"at": iso(load.at), "dispatches": load.dispatches, "delay_seconds": load.delay // SECOND}


def _usage_json(usage: CredentialUsage) -> dict[str, object]:
    return {
        "credential": usage.credential,
        "dispatches": usage.dispatches,
        "busiest_hour": {
            "from": iso(usage.busiest_from),
            "calls": usage.busiest_calls,
            "watching_calls": usage.watching_calls,
            "scan_calls": usage.scan_calls,
            "all_calls": usage.all_calls,
        },
        "overdrawn_at": iso_or_none(usage.overdrawn_at),
    }
