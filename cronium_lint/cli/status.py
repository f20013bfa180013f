from collections import Counter
from collections.abc import Iterator, Sequence

import click

from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import Clock, day_and_time
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, printable
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.selection import matching_jobs
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.report.outcomes import label
from cronium_lint.server.report.reading import read_situation, read_standings
from cronium_lint.server.report.slots import lateness
from cronium_lint.server.report.status import JobStatus, Situation, pauses_in_force, status_json, worst_first

_COLOURS = {Health.OK: "green", Health.UNKNOWN: "yellow", Health.PAUSED: "cyan"}
_HEADINGS = ("Job", "Health", "Last due", "Outcome", "Late", "Next due", "Zone")


@click.command("status")
@click.argument("pattern", required=False)
@format_option
@with_settings("state")
@click.pass_obj
def command(clock: Clock, pattern: str | None, output: str, settings: Settings) -> None:
    """List jobs with their health and their last and next runs, problems first. Reads only the ledger.

    A PATTERN is a job, a repository, an owner or a glob. Default: every job.
    """
    with Ledger(settings.state, clock) as ledger, ledger.read() as tx:
        jobs = tx.repositories.jobs() if pattern is None else matching_jobs(tx, pattern)
        situation = read_situation(tx, ledger.clock())
        standings = worst_first(read_standings(tx, jobs, situation))
    if output == "json":
        print_json(status_json(standings, situation))
        return
    if standings:
        click.echo("\n".join(_table(standings)))
    for paragraph in filter(None, _remarks(standings, situation)):
        click.echo("\n" * bool(standings) + "\n".join(map(printable, paragraph)))


def _table(standings: Sequence[JobStatus]) -> Iterator[str]:
    """Not rich's, which takes a millisecond a row, and folds names that have to be pasted whole."""
    rows = [_row(one) for one in standings]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    yield click.style("  ".join(map(str.ljust, _HEADINGS, widths)).rstrip(), bold=True)
    for one, row in zip(standings, rows, strict=True):
        name, health, *rest = map(str.ljust, row, widths)
        colour = "red" if one.health.is_problem else _COLOURS.get(one.health)
        yield "  ".join([name, click.style(health, fg=colour), *rest]).rstrip()


def _row(one: JobStatus) -> Sequence[str]:
    zone = (one.coming[1] if one.coming else one.job.entries[0]).schedule.zone
    late = lateness(one.last) if one.last else None
    return (
        printable(one.job.name),
        one.health,
        day_and_time(one.last.due, zone) if one.last else "-",
        printable(one.last.conclusion or label(one.last)) if one.last else "-",
        "-" if late is None else format_duration(late),
        day_and_time(one.coming[0], zone) if one.coming else "-",
        str(zone),
    )


def _pause_line(pause: Pause) -> str:
    resumed = f" ({count(len(pause.resumed), 'job')} since resumed)" if pause.resumed else ""
    return f"P{str(pause)[1:]}{resumed}"


def _remarks(standings: Sequence[JobStatus], situation: Situation) -> list[list[str]]:
    healths = Counter(one.health for one in standings)
    tally = ", ".join(f"{healths[health]:,} {health}" for health in Health if healths[health])
    explained = (one for one in standings if one.health.is_problem or one.health is Health.UNKNOWN)
    return [
        [f"{one.job.name}: {one.detail}" for one in explained if one.detail],
        [
            f"{one.job.name}: {count(one.queued_backfills, 'backfill run')} queued"
            for one in standings
            if one.queued_backfills
        ],
        [_pause_line(pause) for pause in pauses_in_force(standings, situation)],
        [f"warning: {title}: {detail}" for title, detail in situation.warnings()],
        [
            f"{count(len(standings), 'job')}: {tally}"
            if standings
            else "No jobs yet. 'cronium sync' adds them."
        ],
    ]
