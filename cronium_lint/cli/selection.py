"""From a PATTERN or a JOB on the command line to the ledger's jobs."""

from cronium_lint.base.errors import Rejected
from cronium_lint.base.text import count, did_you_mean, listed, quoted
from cronium_lint.server.ledger.ledger import Transaction
from cronium_lint.server.model.job import Job


def matching_jobs(tx: Transaction, pattern: str) -> list[Job]:
    if jobs := tx.repositories.jobs(pattern.replace("/.github/workflows/", "/")):
        return jobs
    depth = min(pattern.count("/") + 1, 3)
    everything = tx.repositories.jobs()
    by_file = [job.name for job in everything if job.workflow == pattern]
    known = {"/".join(job.name.split("/")[:depth]) for job in everything}
    fix = f"did you mean {quoted(by_file[0], 200)}?" if by_file else "'cronium status' lists the jobs"
    raise Rejected(f"no job matches {quoted(pattern)}", fix if by_file else did_you_mean(pattern, known, fix))


def one_job(tx: Transaction, name: str) -> Job:
    jobs = matching_jobs(tx, name)
    if len(jobs) == 1 or (jobs := [job for job in jobs if job.name == name] or jobs) == jobs[:1]:
        return jobs[0]
    examples = listed((job.name for job in jobs[:3]), "or")
    raise Rejected(f"{quoted(name)} matches {count(len(jobs), 'job')}", f"name one, such as {examples}")
