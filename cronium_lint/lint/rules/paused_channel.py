"""The rule for a `paused` that was probably meant as the switch, but names a channel."""

from collections.abc import Iterator

from cronium_lint.lint.context import RuleContext
from cronium_lint.workflow.problem import Problem


def paused_channel(context: RuleContext) -> Iterator[Problem]:
    for scheduled in context.workflow.schedules:
        options = scheduled.entry.options
        is_written_here = "notify" in scheduled.option_spans  # and not by the policy
        if is_written_here and "paused" in options.notify and not options.paused:
            message = "here 'paused' is the name of a channel, so the job still runs"
            help = "to pause it, write 'paused' as an option of its own, with no comma before it"
            yield Problem("paused-channel", scheduled.option_spans["notify"], message, help)
