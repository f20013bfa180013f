"""The repository permissions that cronium's App needs."""

from collections.abc import Mapping
from typing import NamedTuple

_LEVELS = ("read", "write", "admin")  # each includes those before it


class Permission(NamedTuple):
    """One permission, at the level that is needed."""

    key: str  # in GitHub's API
    level: str
    label: str  # on GitHub's pages

    def __str__(self) -> str:
        return f"{self.label}: {self.level}"

    def is_in(self, granted: Mapping[str, object]) -> bool:
        """Return whether an installation with these permissions has this one."""
        sufficient_levels = _LEVELS[_LEVELS.index(self.level) :]
        return granted.get(self.key) in sufficient_levels


METADATA = Permission("metadata", "read", "Metadata")
ACTIONS = Permission("actions", "write", "Actions")
CONTENTS = Permission("contents", "read", "Contents")
ISSUES = Permission("issues", "write", "Issues")
STATUSES = Permission("statuses", "write", "Commit statuses")
CHECKS = Permission("checks", "read", "Checks")

PERMISSIONS = (METADATA, ACTIONS, CONTENTS, ISSUES, STATUSES, CHECKS)
