import sys
from collections import Counter

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, listed, printable
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.health import Health
from cronium_lint.server.report.slots import slot_json
from cronium_lint.server.service.watching import Watched, watch_once
from cronium_lint.server.watchdog.evaluation import Evaluation


@click.command("watch")
@click.option("--dry-run", is_flag=True, help="Judge the jobs, but store, repair and send nothing.")
@format_option
@with_settings("state", "api-url", "channels", "issues")
@click.pass_obj
def command(clock: Clock, dry_run: bool, output: str, settings: Settings) -> None:
    """Check that each job's latest slot ran, repair what is safe, and alert.

    Exits 1 while a job is unhealthy or the dispatcher is silent.
    """
    with Ledger(settings.state, clock) as ledger:
        watched = watch_once(settings, ledger, dry_run=dry_run)
    if output == "json":
        dispatcher = {"silent": bool(watched.silence.title), "detail": watched.silence.detail}
        jobs = [_as_json(checkup, dry_run) for checkup in watched.checkups]
        print_json({"dry_run": dry_run, "dispatcher": dispatcher, "jobs": jobs})
    else:
        _print(watched, dry_run)
    if watched.refusal:
        raise watched.refusal
    sys.exit(1 if watched.has_problems else 0)


def _as_json(checkup: Evaluation, dry_run: bool) -> dict[str, object]:
    slot = checkup.verdict.slot
    return {
        "job": checkup.job.name,
        "health": checkup.verdict.health,
        "detail": checkup.verdict.detail,
        "cause": checkup.watch.cause,
        "bad_days": checkup.watch.bad_days,
        "escalated": checkup.watch.escalated,
        "repairable": bool(checkup.repair),
        "repair_queued": bool(checkup.repair) and not dry_run,
        "slot": slot_json(checkup.job, slot) if slot and slot.id else None,
    }


def _print(watched: Watched, dry_run: bool) -> None:
    if watched.silence.title:
        click.echo(f"{watched.silence.title}: {watched.silence.detail}")
    for checkup in watched.checkups:
        verdict, watch = checkup.verdict, checkup.watch
        if verdict.health.is_problem or verdict.health is Health.UNKNOWN:
            notes = [
                verdict.detail,
                watch.cause and f"likely cause: {watch.cause}",
                watch.escalated and "escalated",
                checkup.repair and ("a real pass would queue a repair" if dry_run else "a repair is queued"),
                verdict.slot and verdict.slot.run_url,
            ]
            click.echo(
                printable(
                    f"{verdict.health:<12}{checkup.job.name}: {'; '.join(map(str, filter(None, notes)))}"
                )
            )
    totals = Counter(checkup.verdict.health for checkup in watched.checkups)
    summary = f": {listed(f'{total:,} {health}' for health, total in totals.items())}" if totals else ""
    click.echo(count(len(watched.checkups), "job") + summary)
