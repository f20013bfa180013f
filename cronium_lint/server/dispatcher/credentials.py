"""The troubles about credentials that GitHub refuses."""

from collections.abc import Iterable, Mapping, Set
from datetime import datetime

from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.trouble import Source, Trouble, credential_key


class CredentialTroubles:
    """One trouble for each refused credential.

    Both the dispatcher's calls and the registry follower's can show that a credential is refused, or works
    again. Both report here, so that these troubles have a single owner.
    """

    def __init__(self, stored: Iterable[Trouble]) -> None:
        self._by_key = {trouble.key: trouble for trouble in stored}

    def update(
        self,
        tx: Transaction,
        refusals: Mapping[str, Trouble | None],
        now: datetime,
        in_use: Set[str] | None = None,
    ) -> None:
        """Note each scope's trouble if its credential was refused, or None if it was accepted.

        With `in_use`, the troubles of all other scopes end, since no call will ever show that they are over.
        """
        current = dict(self._by_key)
        for scope, refusal in refusals.items():
            key = credential_key(scope)
            if refusal is None:
                current.pop(key, None)
            else:
                current[key] = refusal
        if in_use is not None:
            keys_in_use = {credential_key(scope) for scope in in_use}
            current = {key: trouble for key, trouble in current.items() if key in keys_in_use}

        if current != self._by_key:
            tx.troubles.replace(Source.DISPATCHER, current.values(), now)
            # Only another refusal may make one of them alert.
            self._by_key = {key: trouble.unconfirmed() for key, trouble in current.items()}
