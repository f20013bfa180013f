"""`cronium watch`: one pass of the watchdog, with its alerts delivered."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused
from cronium_lint.server.alerts.delivery import Delivery
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.trouble import Trouble
from cronium_lint.server.service.connections import behind_dispatches, try_credential
from cronium_lint.server.watchdog.evaluation import Evaluation
from cronium_lint.server.watchdog.passes import Watchdog
from cronium_lint.server.watchdog.silence import silence_of

_CREDENTIAL = "watchdog/credential"


@dataclass(frozen=True)
class Watched:
    checkups: Sequence[Evaluation]
    silence: Trouble  # the dispatcher's; it has no title if there is none
    refusal: CredentialRefused | None

    @property
    def has_problems(self) -> bool:
        return bool(self.silence.title) or any(checkup.verdict.health.is_problem for checkup in self.checkups)


def watch_once(settings: Settings, ledger: Ledger, *, dry_run: bool) -> Watched:
    github = behind_dispatches(
        GitHub.connect(settings.api_url, os.environ, ledger.clock), ledger, dry_run=dry_run
    )
    delivery = Delivery(settings, ledger, github, impatient=True)
    refusal = None
    try:
        credential = [Trouble(_CREDENTIAL)] if try_credential(github, ledger) else []
    except CredentialRefused as error:
        refusal, credential = (
            error,
            [Trouble(_CREDENTIAL, "GitHub refuses the watchdog's credential", str(error))],
        )
    with ledger.read() as tx:
        silence = silence_of(tx, timestamps.DISPATCHER_HEARTBEAT, ledger.clock())
    if not dry_run:
        with ledger.write() as tx:
            for trouble in (silence, *credential):
                tx.troubles.report(trouble, ledger.clock())
        if silence.title:  # now, since a frozen dispatcher may hold the lock that the pass waits for
            delivery.to_channels()
    checkups = Watchdog(settings, ledger, github, dry_run=dry_run).check_everything()
    if not dry_run:
        delivery.to_channels()
        delivery.to_issues()
    return Watched(
        sorted(checkups, key=lambda one: (one.verdict.health.rank, one.job.name)), silence, refusal
    )
