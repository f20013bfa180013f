"""What cronium's work costs from GitHub's hourly budget, in calls. The reserve and `forecast` use these."""

from math import ceil

from cronium_lint.base.durations import HOUR, MINUTE
from cronium_lint.github.rest import PAGE_SIZE
from cronium_lint.model.entry import Entry

ID_LOOKUP = 1  # before a repository's first dispatch, unless the follower has come first
INHERITED_SLOT = 2  # more, for a slot that was due before its dispatcher started: its id, and its own run
FIRST_OVERTIME_CHECK = 5  # more, since a job that has never been sent asks for each kind of unfinished run
OVERTIME_CHECK_WITHOUT_ETAG = 1  # more, in a new process or with an App's new token
BACKFILL = 5  # to send one slot: its dispatch, and asking about the run before it until that has ended

# To refresh a repository is to ask which of its workflows are enabled. The repositories take turns.
REFRESH_EVERY = 5 * MINUTE
REFRESHES_AT_ONCE = 5
SCAN_EVERY = 3 * MINUTE


def calls_to_send(entry: Entry) -> int:
    calls = 1
    if entry.options.skip_on_overtime:
        calls += 1  # it first asks whether a run is unfinished
    if entry.options.skip_unchanged_for:
        calls += 1  # and which commit its ref is at
    return calls


def calls_to_follow(entry: Entry) -> int:
    """Return the cost of following a run that succeeds: one look once it has begun, and one at its end."""
    if entry.options.artifact:
        return 3
    return 2


def hourly_calls_to_refresh(repositories: int) -> int:
    return min(repositories, REFRESHES_AT_ONCE) * (HOUR // REFRESH_EVERY)


def hourly_calls_to_scan(repositories: int) -> int:
    """Return the cost of listing the repositories. The rest of a scan uses GraphQL's own budget."""
    return ceil(repositories / PAGE_SIZE) * (HOUR // SCAN_EVERY)
