"""`cronium watch`: one pass of the watchdog, with its alerts delivered."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import Settings
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused
from cronium_lint.server.alerts.delivery import Delivery
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.silence import DISPATCHER
from cronium_lint.server.model.trouble import Source, Trouble
from cronium_lint.server.service.connections import try_credential, with_shared_budget
from cronium_lint.server.service.token_expiry import expiry_troubles
from cronium_lint.server.watchdog.evaluation import Evaluation
from cronium_lint.server.watchdog.passes import Watchdog

# The keys of its troubles.
_CREDENTIAL = "watchdog/credential"
_TOKEN_EXPIRY = "watchdog/token-expiry"


@dataclass(frozen=True)
class WatchResult:
    """What `watch` found."""

    evaluations: Sequence[Evaluation]  # worst first
    silence: Trouble | None  # the dispatcher's
    refusal: CredentialRefused | None

    @property
    def has_problems(self) -> bool:
        if self.silence:
            return True
        return any(evaluation.verdict.health.is_problem for evaluation in self.evaluations)


def watch_once(settings: Settings, ledger: Ledger, *, dry_run: bool) -> WatchResult:
    try:
        github = GitHub.connect(settings, os.environ, ledger.clock)
    except CroniumError:
        if not dry_run:
            _report_only_silence(settings, ledger)
        raise
    github = with_shared_budget(github, ledger, dry_run=dry_run)
    delivery = Delivery(settings, ledger, github, runs_once=True)

    refusal = None
    is_accepted = False
    try:
        is_accepted = try_credential(github, ledger)
    except CredentialRefused as error:
        refusal = error

    silence = _read_silence(ledger)
    if not dry_run:
        troubles = _troubles_of(silence, refusal)
        if is_accepted:  # GitHub has told us the expiry with it
            troubles += expiry_troubles(github, _TOKEN_EXPIRY, "watchdog")
        _report_troubles(ledger, troubles, is_accepted=is_accepted)
        if silence:  # at once, since a frozen dispatcher may hold the lock that the pass waits for
            delivery.to_channels()

    evaluations = Watchdog(settings, ledger, github, dry_run=dry_run).check_everything()
    if not dry_run:
        delivery.to_channels()
        delivery.to_issues()
    evaluations.sort(key=lambda evaluation: (evaluation.verdict.health.rank, evaluation.job.name))
    return WatchResult(evaluations, silence, refusal)


def _report_only_silence(settings: Settings, ledger: Ledger) -> None:
    """Alert without a credential. A key that can't be read here has probably stopped the dispatcher too."""
    silence = _read_silence(ledger)
    if silence:
        _report_troubles(ledger, [silence], is_accepted=False)
        Delivery(settings, ledger, github=None, runs_once=True).to_channels()


def _read_silence(ledger: Ledger) -> Trouble | None:
    with ledger.read() as tx:
        return DISPATCHER.silence(tx.timestamps.get(timestamps.DISPATCHER_HEARTBEAT), ledger.clock())


def _troubles_of(silence: Trouble | None, refusal: CredentialRefused | None) -> list[Trouble]:
    troubles = []
    if silence:
        troubles.append(silence)
    if refusal:
        troubles.append(Trouble(_CREDENTIAL, "GitHub refuses the watchdog's credential", str(refusal)))
    return troubles


def _report_troubles(ledger: Ledger, troubles: list[Trouble], *, is_accepted: bool) -> None:
    with ledger.write() as tx:
        if not is_accepted:  # nothing has shown that an earlier trouble with the credential is over
            earlier = [
                trouble for trouble in tx.troubles.all() if trouble.key in (_CREDENTIAL, _TOKEN_EXPIRY)
            ]
            troubles = earlier + troubles
        now = ledger.clock()
        tx.troubles.replace(Source.WATCH_COMMAND, troubles, now)
        tx.timestamps.set({timestamps.WATCH_COMMAND_RAN: now})
