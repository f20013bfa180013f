"""Looks for the runs of slots that were closed unsent, in case the ledger is a restored backup.

To a dispatcher, a restored backup looks just like downtime: slots are due, and the ledger has no record of
them. It closes them at once, as unverified, since there can be too many to ask GitHub about while others
are due. No alert or repair is based on such a slot until it has been verified here.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from cronium_lint.base.instants import EPOCH
from cronium_lint.base.text import count
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, is_not_found
from cronium_lint.github.repositories import head_if_known
from cronium_lint.github.runs import RunList, newest_runs
from cronium_lint.server.ledger.ledger import Ledger, Transaction
from cronium_lint.server.model import slot_alerts
from cronium_lint.server.model.counters import outcome_counters
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job, JobKey, Repository
from cronium_lint.server.model.matching import LOOK_BACK, Matches, look_back_to, match_runs
from cronium_lint.server.model.once_per import once_per_period, uses_up_period
from cronium_lint.server.model.outcome import Reason, State
from cronium_lint.server.model.skips import SkipFacts, skip_if_unwanted
from cronium_lint.server.model.slot import Kind, Slot

log = logging.getLogger(__name__)

_REPOSITORIES_AT_ONCE = 4


def read_unverified(tx: Transaction) -> dict[JobKey, datetime]:
    """Return the jobs that are ready to be verified, with the send time of each one's oldest such slot."""
    if tx.timestamps.unwritten_history():
        return {}  # they are taken together, so that one downtime makes one alert
    return tx.slots.unverified_since()


def look_for_runs(
    ledger: Ledger, github: GitHub, unverified: Mapping[JobKey, datetime]
) -> dict[int, GitHubError]:
    """Verify jobs that `read_unverified` has returned. Return what went wrong, by repository key."""
    since: dict[int, dict[str, datetime]] = defaultdict(dict)  # by repository and workflow
    for job, send_at in unverified.items():
        since[job.repository][job.workflow] = send_at - LOOK_BACK
    with ledger.read() as tx:
        repositories = tx.repositories.with_keys(since)

    with ThreadPoolExecutor(_REPOSITORIES_AT_ONCE, thread_name_prefix="verify") as threads:
        futures = {}
        for key, repository in repositories.items():
            futures[key] = threads.submit(_look_in_repository, ledger, github, repository, since[key])
    errors = {}
    for key, future in futures.items():
        try:
            future.result()
        except GitHubError as error:
            errors[key] = error
    return errors


def settle_by_runs(tx: Transaction, job: Job, listed: RunList, actor: str | None, now: datetime) -> None:
    """Settle all of a job's unverified slots. Those that are older than the list count as having no run."""
    _save(tx, job, _verify(tx, job, listed, actor, {}), now)


def _verify(
    tx: Transaction, job: Job, listed: RunList, actor: str | None, heads: Mapping[str, str | None]
) -> list[Slot]:
    """Return the job's unverified slots, oldest first, as its runs and its series' commits settle them."""
    oldest = tx.slots.oldest_unverified(job.key)
    if oldest is None:
        return []
    slots = tx.slots.touched_since(job.key, look_back_to(oldest))
    matches = match_runs(job, slots, listed.runs, actor, listed.since)
    verified = _settled(job, slots, matches)
    for series, head in heads.items():
        verified = _excuse_if_unchanged(tx, job, verified, series, head)
    return _with_older_misses_judged(verified)


def _save(tx: Transaction, job: Job, verified: Sequence[Slot], now: datetime) -> None:
    oldest = tx.slots.oldest_unverified(job.key)
    if oldest is None or all(slot.id != oldest.id for slot in verified):
        return  # another process has come first
    tx.slots.save_verified(verified, now)
    tx.counters.add(outcome_counters(verified))
    for slot in verified:
        if slot.reason is Reason.NO_ANSWER:
            tx.outbox.add(slot_alerts.may_not_have_started(job, slot), slot.entry.options.notify, now)
    had_run = sum(slot.state is State.SENT for slot in verified)
    if had_run:
        log.info("%s: %s had run without the ledger knowing", job.name, count(had_run, "slot"))


def _look_in_repository(
    ledger: Ledger, github: GitHub, repository: Repository, since: Mapping[str, datetime]
) -> None:
    """Verify a repository's jobs. One page of all its runs is often enough for every one of them."""
    newest = _newest_page(github, repository, min(since.values()))
    actor = github.credentials.actor()
    for workflow, start in since.items():
        if newest.since <= start:
            listed = RunList([run for run in newest.runs if run.workflow == workflow], newest.since)
        else:
            listed = newest_runs(github, repository.name, workflow, start)
        job = Job(repository, workflow)
        heads = _heads_by_series(github, job)
        with ledger.read() as tx:  # apart from the write, since a long history takes seconds
            verified = _verify(tx, job, listed, actor, heads)
        with ledger.write(may_be_long=True) as tx:
            _save(tx, job, verified, ledger.clock())


def _heads_by_series(github: GitHub, job: Job) -> dict[str, str | None]:
    """Return the commit that each series with `if-changed` would run on now."""
    refs = {entry.series: job.ref_of(entry) for entry in job.entries if entry.options.skip_unchanged_for}
    heads = {ref: head_if_known(github, job.repository.name, ref) for ref in set(refs.values())}
    return {series: heads[ref] for series, ref in refs.items()}


def _newest_page(github: GitHub, repository: Repository, since: datetime) -> RunList:
    """Return a repository's newest runs. One that is gone counts as having none, since that won't change."""
    no_runs = RunList([], since=EPOCH)
    if not repository.workflows:
        return no_runs
    try:
        return newest_runs(github, repository.name, None, since, most_pages=1)
    except GitHubError as error:
        if is_not_found(error):
            return no_runs
        raise


def _settled(job: Job, slots: Sequence[Slot], matches: Matches) -> list[Slot]:
    """Return the unverified ones among a job's slots, as the search for their runs leaves them."""
    verified = []
    last_used = None  # the latest slot so far that counts for once-per
    for slot in sorted(slots, key=lambda slot: slot.due):
        if slot.is_unverified:
            slot = _with_own_run(slot._replace(is_unverified=False), matches)
            slot = _excuse_if_once_per(job, slot, last_used)
            verified.append(slot)
        if uses_up_period(slot):
            last_used = slot
    return verified


def _with_older_misses_judged(oldest_first: Sequence[Slot]) -> list[Slot]:
    """Give missed slots their verdict, but leave each series' last `alert-after` for the watchdog."""
    left_so_far: Counter[str] = Counter()  # by series
    newest_first = []
    for slot in reversed(oldest_first):
        if slot.state is State.MISSED:
            if left_so_far[slot.entry.series] < slot.entry.options.alert_after:
                left_so_far[slot.entry.series] += 1
            else:
                slot = slot._replace(verdict=Health.DID_NOT_RUN)
        newest_first.append(slot)
    return list(reversed(newest_first))


def _with_own_run(slot: Slot, matches: Matches) -> Slot:
    if slot.id in matches.found:
        return slot.already_run(matches.found[slot.id])
    if slot.id in matches.ambiguous:
        detail = "the ledger has no record of sending it, but a run that may be its own is there"
        return slot.closed(Reason.NO_ANSWER, detail)._replace(obstacle=None)
    return slot


def _excuse_if_once_per(job: Job, slot: Slot, last_used: Slot | None) -> Slot:
    """Skip a missed slot if an earlier one of its period has turned out to have run."""
    if slot.state is not State.MISSED or slot.kind is not Kind.SCHEDULED or not slot.entry.options.once_per:
        return slot
    first, _ = once_per_period(slot)
    if last_used is None or last_used.due < first:
        return slot
    return skip_if_unwanted(slot, SkipFacts(job, same_period=[last_used]))


def _excuse_if_unchanged(
    tx: Transaction, job: Job, oldest_first: Sequence[Slot], series: str, head: str | None
) -> list[Slot]:
    """Skip a series' missed slots, up to the first that `if-changed` would have let run."""
    slots = list(oldest_first)
    facts = None
    for index, slot in enumerate(slots):
        if slot.entry.series != series or slot.state is State.SKIPPED:
            continue
        if slot.state is not State.MISSED:
            break
        if facts is None:  # the first missed slot's baseline stands for them all
            facts = SkipFacts(job, baseline=tx.baseline_for(slot), head=head)
        excused = skip_if_unwanted(slot, facts)
        if excused.state is not State.SKIPPED:
            break
        slots[index] = excused
    return slots
