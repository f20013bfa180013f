"""Which dispatcher is on duty. Only that one plans and sends.

On SQLite it holds a file lock. On PostgreSQL it holds a lease that standbys take over when it runs out, and
each of its transactions first checks the lease, so one that was frozen and wakes up can write nothing.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread

from sqlalchemy import BigInteger, bindparam, cast, extract, func, select, type_coerce

from cronium_lint.base.instants import EPOCH
from cronium_lint.server.ledger.engines import DatabaseClock
from cronium_lint.server.ledger.ledger import Busy, Ledger, LedgerError, Transaction
from cronium_lint.server.ledger.tables import duty

LEASE_SECONDS = 4

_STALLED_SECONDS = 60
_NOW = cast(extract("epoch", func.clock_timestamp()) * 1_000_000, BigInteger)
_RENEWED = _NOW + LEASE_SECONDS * 1_000_000
_MINE = duty.c.holder == bindparam("me")
# A key-share lock blocks a takeover, which changes the key, but not a renewal.
_FENCE = select(duty.c.holder).where(_MINE).with_for_update(read=True, key_share=True)


class LeaseLost(LedgerError):
    def __init__(self) -> None:
        super().__init__("another dispatcher has taken over")


class Lease:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._me = ""
        self._worked_at = 0.0
        self._held = ExitStack()
        self._closing = Event()

    def __enter__(self) -> "Lease":
        if self.ledger.is_shared:
            Thread(target=self._keep_renewing, name="lease", daemon=True).start()
        else:
            message = f"another dispatcher is using the ledger {self.ledger.location}"
            busy = Busy(message, "stop it first; several can run together only on PostgreSQL")
            self._held.enter_context(self.ledger.file_lock("lock", 0, busy))
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._held.close()
        if self._me:
            with suppress(LedgerError), self.ledger.write() as tx:
                tx.connection.execute(
                    duty.update().where(_MINE).values(holder="", expires_at=EPOCH), {"me": self._me}
                )

    def acquire(self) -> bool:
        if not self.ledger.is_shared:
            return True
        me = os.urandom(8).hex()
        free = (type_coerce(duty.c.expires_at, BigInteger) < _NOW) | _MINE
        with self.ledger.write() as tx:
            taken = tx.connection.execute(
                duty.update().where(free).values(holder=me, expires_at=_RENEWED), {"me": self._me}
            )
        self._me, self._worked_at = me if taken.rowcount else "", time.monotonic()
        return bool(self._me)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Raises LeaseLost."""
        self._worked_at = time.monotonic()
        with self.ledger.write() as tx:
            if self.ledger.is_shared and not (self._me and tx.connection.scalar(_FENCE, {"me": self._me})):
                raise LeaseLost
            yield tx

    def _keep_renewing(self) -> None:
        """From a thread, so that a long catch-up keeps the lease. A loop that has stalled lets it go."""
        while not self._closing.wait(LEASE_SECONDS / 4):
            if self._me and time.monotonic() - self._worked_at < _STALLED_SECONDS:
                with suppress(LedgerError), self.ledger.write() as tx:
                    tx.connection.execute(
                        duty.update().where(_MINE).values(expires_at=_RENEWED), {"me": self._me}
                    )
                    if isinstance(self.ledger.clock, DatabaseClock):
                        self.ledger.clock.read(tx.connection)
