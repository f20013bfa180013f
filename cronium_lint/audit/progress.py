"""Shows an audit's progress on stderr: a bar on a terminal, and occasional lines in a log."""

import sys
from collections.abc import Iterator, Sequence

import click

from cronium_lint.base.durations import SECOND
from cronium_lint.base.instants import Clock

_TIME_BETWEEN_LINES = 10 * SECOND


def show_progress(names: Sequence[str], label: str, *, clock: Clock, announce: bool) -> Iterator[str]:
    """Yield the names, and show how many are done. With `announce`, a log gets the start and the end too."""
    if sys.stderr.isatty():
        with click.progressbar(names, label=label, show_pos=True, file=sys.stderr) as bar:
            yield from bar
        return

    def show(done: int) -> None:
        click.echo(f"{label}: {done:,} of {len(names):,}", err=True)

    if announce and names:
        show(0)
    shown_at = clock()
    for done, name in enumerate(names, start=1):
        yield name
        is_last = done == len(names)
        if clock() - shown_at >= _TIME_BETWEEN_LINES or (announce and is_last):
            show(done)
            shown_at = clock()
