"""Asks GitHub why jobs have left the registry, and alerts their channels unless it was an edit."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cronium_lint.base.durations import MINUTE
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError, Refused, Unauthorized
from cronium_lint.github.repositories import identify, list_workflow_files, read_blob
from cronium_lint.model.run import Identity
from cronium_lint.registry.export import export_files
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.alert import NEXT, Alert
from cronium_lint.server.model.departure import EXPLANATIONS, Cause, Departure
from cronium_lint.server.model.job import Job, Repository

log = logging.getLogger(__name__)

# The registry can be ahead of the default branch for a while, or lack a renamed repository until its sync.
_REGISTRY_LAG = 10 * MINUTE


def explain_departures(ledger: Ledger, github: GitHub) -> None:
    """Find the cause of each departure that has none. If GitHub can't be asked, the next call tries again."""
    by_repository = defaultdict(list)
    with ledger.read() as tx:
        for departure in tx.departures.unexplained():
            by_repository[departure.job.repository].append(departure)
        repositories = tx.repositories.with_keys(by_repository)

    for key, repository in repositories.items():
        try:
            _explain_repository(ledger, github, repository, by_repository[key])
        except GitHubError as error:
            log.warning("can't find out yet why the jobs of %s have left: %s", repository.name, error)


def _explain_repository(
    ledger: Ledger, github: GitHub, repository: Repository, departures: Sequence[Departure]
) -> None:
    causes = _find_causes(github, repository, departures)
    with ledger.write() as tx:
        now = ledger.clock()
        for departure in departures:
            job = Job(repository, departure.job.workflow)
            cause = causes[job.workflow]
            if job.entries:  # it is back
                tx.departures.delete(job.key)
                continue
            if cause is Cause.UNREGISTERED and now - departure.left_at < _REGISTRY_LAG:
                continue
            tx.departures.save([replace(departure, cause=cause)])
            if cause is not Cause.EDITED:
                alert = _alert_for(job, cause)
                log.warning("%s: %s", alert.title, EXPLANATIONS[cause].what)
                tx.outbox.add(alert, departure.channels, now)


def _find_causes(github: GitHub, repository: Repository, departures: Sequence[Departure]) -> dict[str, Cause]:
    """Return why each of these jobs has left, by its workflow."""
    workflows = [departure.job.workflow for departure in departures]
    name = departures[0].registered_as
    identity = _identify_if_reachable(github, name)
    if identity and repository.github_id not in (None, identity.id):
        return dict.fromkeys(workflows, Cause.NAME_REUSED)
    if not github.credentials.covers(name):
        return dict.fromkeys(workflows, Cause.UNINSTALLED)
    if identity is None:
        return dict.fromkeys(workflows, Cause.NOT_FOUND)

    annotated = _still_annotated(github, identity, workflows)
    causes = {}
    for workflow in workflows:
        if annotated is not None and workflow not in annotated:
            causes[workflow] = Cause.EDITED
        elif identity.archived:
            causes[workflow] = Cause.ARCHIVED
        elif annotated is None:
            causes[workflow] = Cause.EDITED  # the likeliest cause, and a false alarm is worse than no word
        else:
            causes[workflow] = Cause.UNREGISTERED
    return causes


def _identify_if_reachable(github: GitHub, name: str) -> Identity | None:
    try:
        return identify(github, name)
    except Unauthorized:
        raise  # which says nothing about the repository
    except Refused:
        return None


def _still_annotated(github: GitHub, repository: Identity, workflows: Sequence[str]) -> set[str] | None:
    """Return the workflows that have annotations on the default branch, or None if we may not read it."""
    try:
        blob_ids = list_workflow_files(github, repository)
        files = {}
        for workflow in workflows:
            if workflow in blob_ids:
                files[workflow] = read_blob(github, repository.name, blob_ids[workflow])
    except Unauthorized:
        raise
    except Refused:
        return None
    export = export_files(files)
    return {*export.workflows, *export.errors}


def _alert_for(job: Job, cause: Cause) -> Alert:
    explanation = EXPLANATIONS[cause]
    facts = (("Cause", explanation.what), (NEXT, explanation.next_step))
    return Alert("failure", f"{job.name} no longer runs", facts, job=job.name)
