"""Audits every repository of an organization. What has been measured survives any later failure."""

from dataclasses import dataclass, field
from datetime import datetime

from cronium_lint.audit.collect import Audit, Planner, Progress, audit_workflows, period, retry_once
from cronium_lint.base.errors import CroniumError
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import GitHubError
from cronium_lint.github.organizations import Folder, ListedRepository, folders, list_repositories


@dataclass
class OrganizationAudit:
    """The audits of an organization's repositories over a period."""

    organization: str
    start: datetime
    end: datetime
    skipped: int  # archived repositories and forks
    audits: list[Audit] = field(default_factory=list)  # also of those without schedules
    left_out: dict[str, CroniumError] = field(default_factory=dict)  # the cause, by repository
    interrupted: bool = False


def audit_organization(
    github: GitHub, organization: str, *, days: int, now: datetime, plan: Planner, progress: Progress
) -> OrganizationAudit:
    """Measure the native schedules of the repositories that a scan would read, over the last `days`."""
    start, end = period(days, now)
    listed = retry_once(list_repositories, github, organization.lower())
    active = [repository for repository in listed if repository.is_scanned]
    result = OrganizationAudit(organization, start, end, skipped=len(listed) - len(active))

    def add(repository: ListedRepository, folder: Folder | GitHubError) -> None:
        identity = repository.identity
        if isinstance(folder, GitHubError):
            result.left_out[identity.name] = folder
            return
        try:
            result.audits.append(audit_workflows(github, identity, folder.files, start, end, plan=plan))
        except GitHubError as error:
            # Even a spent budget doesn't end the loop. It turns calls away unsent, and the scan has a
            # budget of its own, so only the repositories that have schedules are left out.
            result.left_out[identity.name] = error

    names = [repository.identity.name for repository in active]
    scan = folders(github, organization.lower(), active)
    try:
        for _ in progress(names, f"Auditing the repositories of {organization}"):
            repository, folder = next(scan)
            add(repository, folder)
    except KeyboardInterrupt:
        result.interrupted = True
        done = len(result.audits) + len(result.left_out)
        for name in names[done:]:
            result.left_out[name] = CroniumError("the audit was interrupted")
    return result
