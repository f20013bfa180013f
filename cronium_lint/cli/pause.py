import click

from cronium_lint.base.durations import parse_duration
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import NEVER, Clock, iso, readable
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, printable
from cronium_lint.cli.common import format_option, print_json, user_name
from cronium_lint.cli.selection import matching_jobs
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.pause import Pause, keys_to_pin


@click.command("pause")
@click.argument("pattern")
@click.option("--reason", required=True, metavar="TEXT", help="Shown wherever a skipped run is explained.")
@click.option(
    "--for", "duration", metavar="DURATION", help="End by itself after this long, such as 4h or 2d."
)
@click.option("--by", "who", metavar="NAME", help="Who is pausing. Default: your login.")
@format_option
@with_settings("state")
@click.pass_obj
def command(
    clock: Clock,
    pattern: str,
    reason: str,
    duration: str | None,
    who: str | None,
    output: str,
    settings: Settings,
) -> None:
    """Freeze jobs. Their slots are skipped, queued ones too, and are not made up for afterwards.

    PATTERN is a job (owner/repo/file.yml), a repository, an owner, or a glob over job names.
    """
    if not reason.strip():
        raise CroniumError(
            "the reason is empty", "say why, for whoever wonders later: --reason 'release freeze'"
        )
    length = parse_duration(duration) if duration is not None else None
    if length is not None and not length:
        raise CroniumError("a pause of no length would stop nothing", "give a duration such as --for 4h")
    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            jobs = matching_jobs(tx, pattern)
        now = ledger.clock()
        ends_at = now + length if length else NEVER
        pause = Pause(
            pattern,
            printable(reason),
            printable(who or user_name()),
            now,
            ends_at,
            keys_to_pin(pattern, jobs),
        )
        with ledger.write() as tx:
            tx.pauses.save(pause)
    if output == "json":
        until = iso(ends_at) if length else None
        print_json(
            {
                "pattern": pattern,
                "reason": pause.reason,
                "who": pause.who,
                "until": until,
                "jobs": [job.name for job in jobs],
            }
        )
    else:
        what = jobs[0].name if len(jobs) == 1 else count(len(jobs), "job")
        click.echo(printable(f"Paused {what} until {readable(ends_at) if length else 'resumed'}."))
