"""The trouble that the watchdog can't see some repositories' runs, so that failures there go unnoticed."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from cronium_lint.base.durations import MINUTE
from cronium_lint.base.instants import readable
from cronium_lint.base.text import count
from cronium_lint.github.errors import GitHubError
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Repository
from cronium_lint.server.model.trouble import Source, Trouble

_TROUBLE_AFTER = 30 * MINUTE


def record_blind_spots(
    tx: Transaction, looked_at: Iterable[Repository], errors: Mapping[int, GitHubError], now: datetime
) -> None:
    """Note in which repositories a pass's look has failed, by their keys, and state the trouble."""
    unseen_since = tx.timestamps.with_prefix(timestamps.UNSEEN_SINCE)
    example = None
    for repository in looked_at:
        key = str(repository.key)
        error = errors.get(repository.key)
        since = unseen_since.get(key)
        if error is None:
            if since:
                tx.timestamps.delete(timestamps.UNSEEN_SINCE + key)
                del unseen_since[key]
        elif since is None or since > now:  # the first failure, or the clock has been set back
            tx.timestamps.set({timestamps.UNSEEN_SINCE + key: now})
        elif now - since >= _TROUBLE_AFTER:
            example = f"{repository.name}: {error}"

    lasting = [since for since in unseen_since.values() if now - since >= _TROUBLE_AFTER]
    if example:
        tx.troubles.replace(Source.WATCHDOG, [_describe(lasting, example)], now)
    elif not lasting:
        tx.troubles.replace(Source.WATCHDOG, [], now)


def _describe(unseen_since: list[datetime], example: str) -> Trouble:
    repositories = count(len(unseen_since), "repository", "repositories")
    detail = f"it has failed since {readable(min(unseen_since))}, in {repositories}, such as {example}"
    return Trouble("unseen-runs", "The watchdog can't see runs, so failures go unnoticed", detail)
