"""How punctual the scheduled slots of a stretch of time were, counted by the database."""

from collections import Counter
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Case, case, func, select, type_coerce

from cronium_lint.server.ledger.queries import Queries
from cronium_lint.server.ledger.tables import slots
from cronium_lint.server.model.counters import LATENESS_BUCKETS, Punctuality
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.slot import Kind

_c = slots.c
_MICROSECONDS_PER_SECOND = 1_000_000


class PunctualityQueries(Queries):
    """The query behind the page's lateness chart."""

    def between(self, after: datetime, through: datetime) -> Punctuality:
        """Count the slots that were to be sent in that stretch, and weren't left out on purpose."""
        first_start = case((_c.run_attempt == 1, _c.started_at))  # a re-run has a start of its own
        counted = (
            select(_c.state, _bucket(_c.attempted_at).label("sent"), _bucket(first_start).label("started"))
            .where(_c.changed_at > after, _c.send_at > after, _c.send_at <= through)  # the first has an index
            .where(_c.kind == Kind.SCHEDULED, ~_c.is_open, _c.state != State.SKIPPED)
            .where(_c.reason.is_distinct_from(Reason.DISABLED))
            .subquery()
        )
        query = select(*counted.c, func.count().label("number")).group_by(*counted.c)

        sent = [0] * len(LATENESS_BUCKETS)
        started = [0] * len(LATENESS_BUCKETS)
        not_sent: Counter[State] = Counter()
        for row in self._connection.execute(query):
            if row.state != State.SENT:
                not_sent[State(row.state)] += row.number
                continue
            sent[row.sent or 0] += row.number
            if row.started is not None:
                started[row.started] += row.number
        return Punctuality(sent, started, not_sent)


def _bucket(instant: Any) -> Case[Any]:
    """Return the index of the bucket for the time from `send_at` to a column's instant, which may be null."""
    microseconds = type_coerce(instant, BigInteger) - type_coerce(_c.send_at, BigInteger)
    *bounds, _infinity = LATENESS_BUCKETS
    choices = []
    for index, seconds in enumerate(bounds):
        choices.append((microseconds <= round(seconds * _MICROSECONDS_PER_SECOND), index))
    return case(*choices, (instant.is_not(None), len(bounds)))
