"""The `cronium resume` command."""

from collections.abc import Mapping, Sequence

import click

from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, one_line, printable, quoted
from cronium_lint.cli.common import by_option, format_option, print_json, user_name
from cronium_lint.cli.selection import matching_jobs
from cronium_lint.cli.shared_settings import with_settings
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.pause import PAUSED_BY_ANNOTATION, Resumption, after_resume, find_pause


@click.command("resume")
@click.argument("pattern")
@click.option("--reason", default="", metavar="TEXT", help="Why you do this, for 'cronium why' and the page.")
@by_option
@format_option
@with_settings("state")
@click.pass_obj
def command(
    clock: Clock, pattern: str, reason: str, who: str | None, output: str, settings: Settings
) -> None:
    """Lift a freeze. Nothing that was skipped is made up for: 'cronium trigger' does that.

    PATTERN is a job (owner/repo/file.yml), a repository, an owner, or a glob over job names.
    """
    with Ledger(settings.state, clock) as ledger:
        with ledger.read() as tx:
            now = ledger.clock()
            pauses_before = tx.pauses.since(now)
            all_jobs = tx.repositories.jobs()
            # A pause can be lifted by its own pattern even when its jobs have been renamed or removed.
            same_pattern = [pause for pause in pauses_before if pause.has_pattern(pattern)]
            if same_pattern:
                jobs = [job for job in all_jobs if find_pause(same_pattern, job, now)]
            else:
                jobs = matching_jobs(tx, pattern)
        resumption = Resumption(now, user_name(who), one_line(reason) or None)
        with ledger.write() as tx:
            for pause in after_resume(tx.pauses.since(now), pattern, jobs, all_jobs, resumption):
                tx.pauses.save(pause)
            pauses_after = tx.pauses.since(now)

    still_paused = {}
    for job in jobs:
        remaining_pause = find_pause(pauses_after, job, now)
        if remaining_pause:
            still_paused[job.name] = str(remaining_pause)
        elif job.is_paused:
            still_paused[job.name] = f"paused, because {PAUSED_BY_ANNOTATION}"
    resumed = []
    for job in jobs:
        if job.name not in still_paused and find_pause(pauses_before, job, now):
            resumed.append(job.name)

    if output == "json":
        print_json(_result_json(resumed, still_paused))
    elif resumed or still_paused or same_pattern:
        if same_pattern and still_paused:
            click.echo(f"Ended the pause of {quoted(pattern)}.")
        click.echo(_result_text(resumed, still_paused))
    else:
        click.echo("Nothing there was paused.")


def _result_json(resumed: Sequence[str], still_paused: Mapping[str, str]) -> dict[str, object]:
    return {
        "jobs": resumed,
        "still_paused": [{"job": name, "detail": detail} for name, detail in still_paused.items()],
    }


def _result_text(resumed: Sequence[str], still_paused: Mapping[str, str]) -> str:
    lines = [f"Resumed {count(len(resumed), 'job')}."]
    for name, detail in still_paused.items():
        lines.append(printable(f"{name} is still {detail}"))
    return "\n".join(lines)
