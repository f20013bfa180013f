import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, printable
from cronium_lint.cli.common import format_option, print_json
from cronium_lint.cli.selection import matching_jobs
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.pause import after_resume, find_pause


@click.command("resume")
@click.argument("pattern")
@format_option
@with_settings("state")
@click.pass_obj
def command(clock: Clock, pattern: str, output: str, settings: Settings) -> None:
    """Lift a freeze. Nothing that was skipped is made up for: 'cronium trigger' does that.

    PATTERN is a job (owner/repo/file.yml), a repository, an owner, or a glob over job names.
    """
    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            before, everyone = tx.pauses.since(now := ledger.clock()), tx.repositories.jobs()
            # A pause can be lifted by its own pattern even when its jobs have been renamed or removed.
            own = [pause for pause in before if pause.pattern.lower() == pattern.lower()]
            jobs = (
                [job for job in everyone if find_pause(own, job, now)] if own else matching_jobs(tx, pattern)
            )
        with ledger.write() as tx:
            for pause in after_resume(tx.pauses.since(now), pattern, jobs, everyone, now):
                tx.pauses.save(pause)
            after = tx.pauses.since(now)
    still = {job.name: str(other) for job in jobs if (other := find_pause(after, job, now))}
    resumed = [job.name for job in jobs if job.name not in still and find_pause(before, job, now)]
    if output == "json":
        print_json(
            {"jobs": resumed, "still_paused": [{"job": job, "detail": why} for job, why in still.items()]}
        )
        return
    click.echo(
        f"Resumed {count(len(resumed), 'job')}." if resumed or still or own else "Nothing there was paused."
    )
    for job, why in still.items():
        click.echo(printable(f"{job} is still {why}"))
