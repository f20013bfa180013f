"""The part of `dispatch --check` that asks whether the credential may do all that the settings call for."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, listed
from cronium_lint.github import permissions
from cronium_lint.github.auth import Credentials
from cronium_lint.github.client import GitHub
from cronium_lint.github.errors import CredentialRefused, GitHubError
from cronium_lint.github.organizations import list_repositories
from cronium_lint.github.permissions import Permission
from cronium_lint.model.forge import Forge
from cronium_lint.registry.scan import require_scannable
from cronium_lint.server.service.checks import Check, Severity

_MOST_OWNERS_NAMED = 5
_WRITE_ACCESS = {
    Forge.GITHUB: "the token has it for Actions and Issues",
    Forge.GITEA: "the token has the scopes write:repository and write:issue",
}
_HOW_TO_GRANT = "add it in the App's settings, and then have each owner accept the change"


class _Need(NamedTuple):
    """A permission, what it is for, and how bad it is to lack it."""

    permission: Permission
    feature: str
    severity: Severity = "problem"


def check_access(github: GitHub, settings: Settings, registered: Collection[str]) -> list[Check]:
    """Check an App's permissions, or what a token is to scan. `registered` are the registry's owners."""
    if github.credentials.is_app:
        return _check_installations(github.credentials, settings, registered)
    untested = (
        f"write access can't be tested without using it, so check that {_WRITE_ACCESS[github.server.forge]}"
    )
    checks = [Check("credential", "note", untested)]
    if settings.scan:
        checks += _check_scan_with_token(github, settings.org, registered)
    return checks


def _check_scan_with_token(github: GitHub, owners: Sequence[str], registered: Collection[str]) -> list[Check]:
    if not owners and not registered:
        return [Check("scan", "problem", "there is nothing to scan; name an organization in org")]
    try:
        require_scannable(github)
        for owner in owners:
            if owner.lower() not in registered:  # or else it has been scanned before
                list_repositories(github, owner.lower())
    except CroniumError as error:
        return [Check("scan", "problem", str(error))]
    return []


def _check_installations(app: Credentials, settings: Settings, registered: Collection[str]) -> list[Check]:
    try:
        installed = app.installed_on()
    except GitHubError as error:
        return [Check("permissions", "problem", f"the App's installations can't be read: {error}")]
    if not installed:
        return [
            Check("permissions", "problem", "the App is not installed anywhere; install it from its page")
        ]

    owners = set(registered)
    if settings.scan or not registered:
        owners.update(owner.lower() for owner in settings.org or installed)
    checks = []
    granted = {}
    for owner in sorted(owners):
        try:
            granted[owner] = app.permissions_on(owner)
        except CredentialRefused as refusal:
            checks.append(Check("permissions", "problem", str(refusal)))
    return checks + _compare(_needs_of(settings), granted)


def _needs_of(settings: Settings) -> list[_Need]:
    needs = [_Need(permissions.ACTIONS, "starting runs")]
    if settings.scan:
        needs.append(_Need(permissions.CONTENTS, "scan"))
    elif settings.verifies:
        needs.append(_Need(permissions.CONTENTS, "verify"))
    else:
        needs.append(_Need(permissions.CONTENTS, "if-changed", "note"))
    if settings.issues:
        needs.append(_Need(permissions.ISSUES, "issues"))
    if settings.commit_statuses:
        needs.append(_Need(permissions.STATUSES, "commit-statuses"))
    needs.append(_Need(permissions.CHECKS, "explaining a failure that left no log", "note"))
    return needs


def _compare(needs: list[_Need], granted: Mapping[str, Mapping[str, object]]) -> list[Check]:
    """Return a line for each permission that some owner hasn't granted, or else one for all."""
    checks = []
    for need in needs:
        owners = [owner for owner in granted if not need.permission.is_in(granted[owner])]
        if owners:
            lack = f"on {_in_words(owners)} the App lacks '{need.permission}'"
            detail = f"{lack}, which is needed for {need.feature}; {_HOW_TO_GRANT}"
            checks.append(Check("permissions", need.severity, detail))
    if granted and not checks:
        return [Check("permissions", "ok", f"the App has all that it needs on {_in_words(list(granted))}")]
    return checks


def _in_words(owners: list[str]) -> str:
    named = owners[:_MOST_OWNERS_NAMED]
    if len(owners) > len(named):
        named.append(count(len(owners) - len(named), "more owner"))
    return listed(named)
