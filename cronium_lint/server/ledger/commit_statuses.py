"""The outbox of commit statuses. It keeps each repository's latest, also once that has been posted."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Update, func, select

from cronium_lint.server.ledger.queries import Queries
from cronium_lint.server.ledger.tables import commit_statuses
from cronium_lint.server.model.branch import CommitStatus

_c = commit_statuses.c


@dataclass(frozen=True)
class PendingStatus:
    """A commit status that has yet to be posted."""

    repository: int
    status: CommitStatus
    tried_at: datetime | None
    refusal: str | None  # GitHub's answer to the last try, if it lacked the permission


class CommitStatuses(Queries):
    """Each repository's latest commit status."""

    def digests(self) -> dict[int, str]:
        """Return the digest of the annotations that each repository's status is about."""
        rows = self._connection.execute(select(_c.repository, _c.digest))
        return {row.repository: row.digest for row in rows}

    def queue(self, repository: int, status: CommitStatus, digest: str, now: datetime) -> None:
        """Queue a status in the place of the repository's last. Any refusal is kept until one is posted."""
        values = {
            "digest": digest,
            "sha": status.commit,
            "state": status.state,
            "description": status.description,
            "workflow": status.workflow,
            "queued_at": now,
            "tried_at": None,
        }
        replaced = self._connection.execute(
            commit_statuses.update().where(_c.repository == repository), values
        )
        if not replaced.rowcount:
            self._connection.execute(commit_statuses.insert(), {"repository": repository, **values})

    def pending(self) -> list[PendingStatus]:
        """Return those that wait, newest first."""
        query = select(commit_statuses).where(_c.queued_at.is_not(None))
        rows = self._connection.execute(query.order_by(_c.queued_at.desc(), _c.repository))
        return [_from_row(row) for row in rows]

    def count_tried_between(self, after: datetime, through: datetime) -> int:
        query = select(func.count()).where(_c.tried_at > after, _c.tried_at <= through)
        return self._connection.execute(query).scalar_one()

    def note_try(self, pending: PendingStatus, now: datetime) -> None:
        self._connection.execute(_update(pending).values(tried_at=now))

    def note_refusal(self, pending: PendingStatus, refusal: str) -> None:
        self._connection.execute(_update(pending).values(refusal=refusal))

    def retry_refused(self) -> None:
        """Make those that were refused due again."""
        self._connection.execute(
            commit_statuses.update().where(_c.refusal.is_not(None)).values(tried_at=None)
        )

    def finish(self, pending: PendingStatus) -> None:
        self._connection.execute(_update(pending).values(queued_at=None, refusal=None))


def _update(pending: PendingStatus) -> Update:
    """Return an update that leaves alone a newer status, which may have taken this one's place."""
    return commit_statuses.update().where(
        _c.repository == pending.repository, _c.sha == pending.status.commit
    )


def _from_row(row: Any) -> PendingStatus:
    status = CommitStatus(row.sha, row.state, row.description, row.workflow)
    return PendingStatus(row.repository, status, row.tried_at, row.refusal)
