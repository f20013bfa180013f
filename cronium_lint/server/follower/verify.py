"""Reads what a default branch really says, since whoever can push to the registry can write anything."""

from hashlib import sha256

from cronium_lint.base.text import listed
from cronium_lint.github.client import GitHub
from cronium_lint.github.repositories import list_workflow_files, read_blob
from cronium_lint.model.run import Identity
from cronium_lint.registry.document import Workflows
from cronium_lint.registry.export import Export, export_files
from cronium_lint.registry.scan_cache import ScanCache
from cronium_lint.server.follower.records import RegistryRecord, workflows_in, wrong_id


def read_default_branch(github: GitHub, repository: Identity, cache: ScanCache) -> Export:
    """Through REST, so that it works on every server."""
    if repository.archived:
        return export_files({})
    files = list_workflow_files(github, repository, certain=True)
    key = sha256(repr(sorted(files.items())).encode()).hexdigest()
    return cache.get(key) or cache.put(
        key, export_files({name: read_blob(github, repository.name, oid) for name, oid in files.items()})
    )


def disagreement(claim: RegistryRecord | None, repository: Identity, in_force: Workflows) -> str:
    """Empty if the registry says what is in force. FairQueue numbers don't matter."""
    if detail := wrong_id(claim, repository.id):
        return detail
    claimed = workflows_in(claim.text if claim else None)

    def work(workflows: Workflows, name: str) -> object:
        return [(entry.schedule, entry.options) for entry in workflows.get(name, ())]

    names = sorted(name for name in {*claimed, *in_force} if work(claimed, name) != work(in_force, name))
    if not names:
        return ""
    return (
        f"they differ in {listed(names[:10])}; the default branch is what runs. "
        "Sync the repository, and see in the registry's history who changed its entry"
    )
