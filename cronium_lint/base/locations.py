"""The kinds of place that a setting can name: a git URL, a database's URL, and an address to listen on."""

import re
from typing import NamedTuple

_GIT_URL = re.compile(r"(?:https?|ssh|file)://|[\w.-]+@[\w.-]+:")


def is_git_url(location: str) -> bool:
    return bool(_GIT_URL.match(location))


def is_postgresql_url(state: str) -> bool:
    return state.startswith(("postgresql://", "postgres://"))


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
