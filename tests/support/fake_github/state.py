"""The data that the fake GitHub holds. Tests read and change it directly."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime


@dataclass
class Run:
    """A workflow run. It has at most one job, which shares its id."""

    id: int
    workflow: str
    created_at: datetime
    event: str = "workflow_dispatch"
    ref: str = "main"
    commit: str = "0" * 40
    inputs: dict = field(default_factory=dict)
    actor: str = "octo"
    title: str = "Nightly"
    status: str = "queued"
    conclusion: str | None = None
    artifacts: dict = field(default_factory=dict)  # sizes by name
    log: str = ""
    note: str = ""  # GitHub's own annotation on the job
    listed: bool = True  # GitHub's lists can lag behind a new run
    indexed: bool = True  # whether filtered lists have it at all
    indexed_status: str | None = None  # what filtered lists, which go stale, still take its status to be
    has_job: bool = True  # a run that is stuck, or couldn't start, has none
    job_status: str | None = None  # if it isn't the run's, as when a later job is queued
    attempt: int = 1
    rerun_at: datetime | None = None

    def finish(self, conclusion="success", **artifacts):
        """Complete the run, add artifacts with the given sizes, and return the run."""
        self.status = "completed"
        self.conclusion = conclusion
        self.artifacts.update(artifacts)
        self.has_job = self.has_job and conclusion != "startup_failure"
        return self

    def rerun(self, now):
        """Start the run's next attempt, and return the run."""
        self.status = "in_progress"
        self.conclusion = None
        self.attempt += 1
        self.rerun_at = now
        return self


@dataclass
class Repository:
    """A repository, with its workflows, runs and issues."""

    id: int
    name: str
    files: dict = field(default_factory=dict)  # the default branch's workflows: bytes by file name
    other_files: dict = field(default_factory=dict)  # the rest of the default branch: bytes by path
    links: set = field(default_factory=set)  # the paths among them that are symbolic links
    default_branch: str = "main"
    other_refs: set = field(default_factory=set)
    disabled: dict = field(default_factory=dict)  # a state such as disabled_manually, by file name
    runs: list = field(default_factory=list)
    issues: list = field(default_factory=list)  # as GitHub's JSON, with the comments under "remarks"
    commits: list = field(default_factory=list)  # newest first; tests/audit/fake_history.py serves them
    statuses: list = field(default_factory=list)  # as they were posted, with their commit under "sha"
    takes_statuses: bool = True  # whether the credential has the permission
    pushes: int = 0  # to the default branch; lowering it is a force push
    pushes_by_ref: Counter = field(default_factory=Counter)  # to the other refs
    former_names: list = field(default_factory=list)
    archived: bool = False
    fork: bool = False
    has_issues: bool = True
    installed: bool = True  # whether its owner's installation of the App covers it
    private: bool = False

    @property
    def is_seen_by_app(self):
        return self.installed or not self.private

    @property
    def owner(self):
        return self.name.partition("/")[0]

    @property
    def head(self):
        """The id of the default branch's newest commit."""
        return hashlib.sha1(f"{self.id} {self.pushes}".encode()).hexdigest()

    def head_of(self, ref):
        """Return the commit that a branch or tag is at, or None if there is no such ref."""
        if ref in (self.default_branch, self.head):
            return self.head
        if ref in self.other_refs:
            return hashlib.sha1(f"{self.id} {ref} {self.pushes_by_ref[ref]}".encode()).hexdigest()
        return None

    @property
    def all_files(self):
        """The content of every file on the default branch, by path."""
        workflows = {f".github/workflows/{name}": content for name, content in self.files.items()}
        return workflows | self.other_files

    def write(self, text, name="nightly.yml"):
        """Put a workflow, given as text or bytes, on the default branch."""
        if isinstance(text, str):
            text = text.encode()
        self.files[name] = text
        self.pushes += 1

    def rename(self, name):
        """Rename the repository. Requests for its former name are redirected."""
        self.former_names.append(self.name)
        self.name = name


def blob_id(content):
    """Return the id that git gives a file with this content."""
    header = b"blob %d\0" % len(content)
    return hashlib.sha1(header + content).hexdigest()
