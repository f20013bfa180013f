"""The lease, which makes one dispatcher the leader. Only the leader plans and sends."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread

from sqlalchemy import BigInteger, bindparam, cast, extract, func, select, type_coerce

from cronium_lint.base.instants import EPOCH
from cronium_lint.server.ledger.engines import DatabaseClock
from cronium_lint.server.ledger.ledger import Busy, Ledger, LedgerError, Transaction
from cronium_lint.server.ledger.tables import lease

LEASE_SECONDS = 4

_RENEW_EVERY_SECONDS = LEASE_SECONDS / 4
_STALLED_SECONDS = 60
_NOBODY = ""

# Times are the database's own, in microseconds.
_NOW = cast(extract("epoch", func.clock_timestamp()) * 1_000_000, BigInteger)
_NEW_EXPIRY = _NOW + LEASE_SECONDS * 1_000_000
_HAS_EXPIRED = type_coerce(lease.c.expires_at, BigInteger) < _NOW
_IS_MINE = lease.c.holder == bindparam("me")
# A key-share lock blocks a takeover, which changes the key, but not a renewal.
_CHECK_AND_HOLD = select(lease.c.holder).where(_IS_MINE).with_for_update(read=True, key_share=True)


class LeaseLost(LedgerError):
    """Another dispatcher has become the leader."""

    def __init__(self) -> None:
        super().__init__("another dispatcher has taken over")


class Lease:
    """The right to be the leader.

    On SQLite it is a file lock. On PostgreSQL it is a row that expires unless it is renewed, and that a
    standby then takes over. Each transaction of the leader first checks that row, so a leader that was
    frozen and wakes up can write nothing.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._holder_id = _NOBODY  # a new one for each term
        self._last_used = 0.0
        self._file_lock = ExitStack()
        self._closing = Event()

    def __enter__(self) -> "Lease":
        if self.ledger.is_postgresql:
            Thread(target=self._keep_renewing, name="lease", daemon=True).start()
        else:
            busy = Busy(
                f"another dispatcher is using the ledger {self.ledger.location}",
                "stop it first; several can run together only on PostgreSQL",
            )
            self._file_lock.enter_context(self.ledger.file_lock("lock", timeout=0, busy=busy))
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._file_lock.close()
        if self._holder_id:
            release = lease.update().where(_IS_MINE).values(holder=_NOBODY, expires_at=EPOCH)
            with suppress(LedgerError), self.ledger.write() as tx:  # if this fails, it expires
                tx.connection.execute(release, {"me": self._holder_id})

    def acquire(self) -> bool:
        """Try to become the leader, and return whether that worked."""
        if not self.ledger.is_postgresql:
            return True
        new_id = os.urandom(8).hex()
        take = lease.update().where(_HAS_EXPIRED | _IS_MINE).values(holder=new_id, expires_at=_NEW_EXPIRY)
        with self.ledger.write() as tx:
            result = tx.connection.execute(take, {"me": self._holder_id})
        self._last_used = time.monotonic()
        if not result.rowcount:
            self._holder_id = _NOBODY
            return False
        self._holder_id = new_id
        return True

    @contextmanager
    def write(self, *, may_be_long: bool = False) -> Iterator[Transaction]:
        """Like `Ledger.write`, but raises LeaseLost unless this dispatcher is still the leader."""
        self._last_used = time.monotonic()
        with self.ledger.write(may_be_long=may_be_long) as tx:
            if self.ledger.is_postgresql and not self._is_held(tx):
                raise LeaseLost
            yield tx

    def _is_held(self, tx: Transaction) -> bool:
        if not self._holder_id:
            return False
        return tx.connection.scalar(_CHECK_AND_HOLD, {"me": self._holder_id}) is not None

    def _keep_renewing(self) -> None:
        """Renew from a thread, so that a long catch-up keeps the lease. A stalled loop lets it go."""
        renew = lease.update().where(_IS_MINE).values(expires_at=_NEW_EXPIRY)
        while not self._closing.wait(_RENEW_EVERY_SECONDS):
            has_stalled = time.monotonic() - self._last_used >= _STALLED_SECONDS
            if not self._holder_id or has_stalled:
                continue
            with suppress(LedgerError), self.ledger.write() as tx:
                tx.connection.execute(renew, {"me": self._holder_id})
                if isinstance(self.ledger.clock, DatabaseClock):
                    self.ledger.clock.synchronize(tx.connection)
