"""The kinds of place that a setting can name: git and database URLs, owners, and addresses to listen on."""

import re
from typing import NamedTuple

# The linter needs neither pattern, so they are compiled on use.
OWNER = r"(?a)[\w-][\w.-]*"
_GIT_URL = r"(?:https?|ssh|file)://|[\w.-]+@[\w.-]+:"


def is_git_url(location: str) -> bool:
    return bool(re.match(_GIT_URL, location))


def is_postgresql_url(state: str) -> bool:
    return state.startswith(("postgresql://", "postgres://"))


def is_owner_name(name: str) -> bool:
    """Return whether a name can be an organization's or a user's."""
    return bool(re.fullmatch(OWNER, name))


class Address(NamedTuple):
    """Where to listen."""

    host: str
    port: int

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.host

    def __str__(self) -> str:
        if self.is_ipv6:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"
