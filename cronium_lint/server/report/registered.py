"""The registry's jobs, as a dispatcher would see them."""

import logging
from collections.abc import Iterable

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.instants import EPOCH
from cronium_lint.registry.document import Document, read_record, record_id
from cronium_lint.server.model.job import Job, Repository, record_to_json

log = logging.getLogger(__name__)


def registered_jobs(document: Document, known: Iterable[Repository]) -> list[Job]:
    """`known` are a ledger's repositories. Their ids decide each job's place within a `spread`."""
    ids = {name: one.github_id for one in known for name in one.records}
    repositories: dict[str, Repository] = {}
    for key, (name, record) in enumerate(document["repositories"].items()):
        try:
            workflows, unusable = read_record(name, record)
        except InvalidValue as error:
            log.warning("%s is left out: %s", name, error)
            continue
        for workflow, cause in unusable.items():
            log.warning("%s/%s is left out: %s", name, workflow, cause)
        github_id = ids.get(name.lower()) or record_id(record)
        repository = Repository(
            key, name, EPOCH, github_id, records={name.lower(): record_to_json(None, workflows)}
        )
        repositories.setdefault(repository.identity, repository)  # two names for one id are one repository
    return [job for repository in repositories.values() for job in repository.jobs]
