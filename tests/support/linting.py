"""The driver behind the `lint` fixture."""


class Linter:
    """A driver that saves a workflow in a real repository and runs cronium's commands on it."""

    def __init__(self, cronium, repo):
        self.cronium = cronium
        self.repo = repo

    def __call__(self, content, *arguments, **options):
        """Return the findings of `cronium lint`. If `content` is None, lint the repository as it is."""
        if content is not None:
            self.repo.write(content)
        report = self.cronium.json("lint", self.repo.path, *arguments, **options)
        return report["findings"]

    def rules(self, content, *arguments, **options):
        """Return the rule of each finding."""
        findings = self(content, *arguments, **options)
        return [finding["rule"] for finding in findings]

    def only(self, content, *arguments, **options):
        """Assert that there is exactly one finding, and return it."""
        findings = self(content, *arguments, **options)
        assert len(findings) == 1, findings
        return findings[0]

    def schedules(self, content):
        """Return each (schedule, timezone) that `cronium next` finds in the workflow, sorted."""
        path = self.repo.write(content)
        report = self.cronium.json("next", path, "--count", 20, status=0)
        schedules = {(run["schedule"], run["timezone"]) for run in report["runs"]}
        return sorted(schedules)

    def apply_fixes(self, content):
        """Return the workflow as `cronium lint --fix` leaves it: bytes for bytes, and text for text."""
        path = self.repo.write(content)
        self.cronium("lint", "--fix", path)
        fixed = path.read_bytes()  # read_text would change the line endings
        if isinstance(content, bytes):
            return fixed
        return fixed.decode()
