class Linter:
    """Saves a workflow in a real repository and runs `cronium lint` on it."""

    def __init__(self, cronium, repo):
        self.cronium = cronium
        self.repo = repo

    def __call__(self, content, *arguments, **options):
        if content is not None:
            self.repo.write(content)
        return self.cronium.json("lint", self.repo.path, *arguments, **options)["findings"]

    def rules(self, content, *arguments, **options):
        return [finding["rule"] for finding in self(content, *arguments, **options)]

    def only(self, content, *arguments, **options):
        findings = self(content, *arguments, **options)
        assert len(findings) == 1, findings
        return findings[0]

    def schedules(self, content):
        """What `cronium next` finds in it."""
        runs = self.cronium.json("next", self.repo.write(content), "--count", 20, status=0)["runs"]
        return sorted({(run["schedule"], run["timezone"]) for run in runs})

    def apply_fixes(self, content):
        path = self.repo.write(content)
        self.cronium("lint", "--fix", path)
        return path.read_bytes() if isinstance(content, bytes) else path.read_bytes().decode()
