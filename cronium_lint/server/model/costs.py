"""What cronium's work costs from GitHub's hourly budget, in calls. The reserve and `forecast` use these."""

from cronium_lint.model.entry import Entry

ID_LOOKUP = 1  # before a repository's first dispatch, unless the follower has come first
INHERITED_SLOT = 2  # more, for a slot that was due before its dispatcher started: its id, and its own run
WORKFLOW_STATE_REFRESHES_PER_HOUR = 60  # at most, and one for each repository every five minutes


def calls_to_send(entry: Entry) -> int:
    if entry.options.skip_on_overtime:
        return 2  # it first asks whether a run is unfinished
    return 1


def calls_to_follow(entry: Entry) -> int:
    """Return the cost of following a run that succeeds: one look once it has begun, and one at its end."""
    if entry.options.artifact:
        return 3
    return 2
