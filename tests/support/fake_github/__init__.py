"""A fake GitHub: a real HTTP server on loopback that enforces GitHub's rules, and fails on demand.

`state` has the data that it holds, the `routes_*` modules answer requests, and `server` adds authentication,
rate limits and faults. A test can add routes of its own with `routing.route`.
"""

# Importing a routes_* module registers its routes.
from tests.support.fake_github import (
    routes_actions,
    routes_app,
    routes_graphql,
    routes_issues,
    routes_repos,
    routes_statuses,
)
from tests.support.fake_github.server import TOKEN, FakeGitHub, serving

__all__ = [
    "TOKEN",
    "FakeGitHub",
    "routes_actions",
    "routes_app",
    "routes_graphql",
    "routes_issues",
    "routes_repos",
    "routes_statuses",
    "serving",
]
