"""Finds the ledger's jobs for a PATTERN or a JOB on the command line."""

from collections.abc import Sequence
from datetime import tzinfo

from cronium_lint.base.errors import Rejected
from cronium_lint.base.text import count, did_you_mean, listed, quoted
from cronium_lint.model.names import without_folder
from cronium_lint.schedule.hazards import common_zone
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Job

_PARTS_OF_A_NAME = 3  # owner, repository and workflow
_MOST_EXAMPLES = 3


class NoMatchingJob(Rejected):
    """A pattern matches none of the registered jobs."""


def matching_jobs(tx: Transaction, pattern: str, *, with_unscheduled: bool = False) -> list[Job]:
    """Return the registered jobs that match, or raise NoMatchingJob. A workflow's full path works too."""
    pattern = without_folder(pattern)
    jobs = tx.repositories.jobs(pattern, with_unscheduled=with_unscheduled)
    exact_matches = [job for job in jobs if job.name == pattern]  # two files can differ only in case
    if not jobs:
        raise NoMatchingJob(f"no job matches {quoted(pattern)}", _suggestion(tx, pattern))
    return exact_matches or jobs


def one_job(tx: Transaction, name: str) -> Job:
    """Return the only job that matches, even if an error keeps it out of the registry, or raise Rejected."""
    jobs = matching_jobs(tx, name, with_unscheduled=True)
    if len(jobs) == 1:
        return jobs[0]
    examples = listed([job.name for job in jobs[:_MOST_EXAMPLES]], "or")
    raise Rejected(f"{quoted(name)} matches {count(len(jobs), 'job')}", f"name one, such as {examples}")


def zone_of(jobs: Sequence[Job]) -> tzinfo:
    """Return the zone of a time that is typed for several jobs: theirs, or UTC if they differ."""
    return common_zone(entry.schedule for job in jobs for entry in job.entries)


def _suggestion(tx: Transaction, pattern: str) -> str:
    """Return the help for a pattern that matches nothing."""
    if tx.repositories.jobs(pattern, with_unscheduled=True):
        return "an error in its annotations keeps it from being scheduled; see 'cronium status'"

    all_jobs = tx.repositories.jobs()
    for job in all_jobs:
        if job.workflow == pattern:
            return f"did you mean {quoted(job.name, limit=200)}?"

    # An owner is compared with owners, a repository with repositories, and a job with jobs.
    depth = min(pattern.count("/") + 1, _PARTS_OF_A_NAME)
    known = set()
    for job in all_jobs:
        parts = job.name.split("/")
        known.add("/".join(parts[:depth]))
    return did_you_mean(pattern, known, otherwise="'cronium status' lists the jobs")
