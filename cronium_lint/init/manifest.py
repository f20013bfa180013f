"""The App's manifest, the page that hands it to GitHub, and GitHub's answer."""

import json
from dataclasses import dataclass
from hmac import compare_digest
from html import escape
from urllib.parse import parse_qsl

from cronium_lint.base.errors import InvalidValue
from cronium_lint.github.permissions import PERMISSIONS

_LONGEST_NAME = 34  # GitHub's limit


@dataclass(frozen=True)
class Registration:
    """One attempt to register the App."""

    web_url: str
    organization: str | None  # None for the user's own account
    name: str  # the App's, which the user can change on GitHub
    state: str  # a random text, which GitHub sends back to show that its answer is for this attempt

    @property
    def apps_url(self) -> str:
        """The page that lists the owner's Apps."""
        if self.organization:
            return f"{self.web_url}/organizations/{self.organization}/settings/apps"
        return f"{self.web_url}/settings/apps"

    def manifest(self, redirect_url: str) -> dict[str, object]:
        # There is no `hook_attributes`: GitHub refuses one without a URL, even if it is inactive.
        return {
            "name": self.name[:_LONGEST_NAME],
            "description": "Starts scheduled workflows on time, and reports those that fail.",
            "url": f"{self.web_url}/{self.organization or ''}",
            "redirect_url": redirect_url,
            "public": False,
            "default_permissions": {permission.key: permission.level for permission in PERMISSIONS},
        }

    def page(self, redirect_url: str) -> str:
        """Return a page whose button posts the manifest. GitHub takes one only from a browser's form."""
        action = f"{self.apps_url}/new?state={self.state}"
        manifest = json.dumps(self.manifest(redirect_url))
        return (
            "<!doctype html><title>cronium init</title>"
            f'<form method="post" action="{escape(action)}">'
            f'<input type="hidden" name="manifest" value="{escape(manifest)}">'
            "<p>GitHub will show the App's name, and ask you to confirm.</p>"
            "<button>Continue to GitHub</button></form>"
        )

    def is_own(self, query: str) -> bool:
        """Return whether the query of an address has this attempt's state."""
        state = dict(parse_qsl(query)).get("state", "")
        return compare_digest(state.encode(), self.state.encode())

    def code_in(self, query: str) -> str:
        """Return the code in the query of the address that GitHub has sent the browser to."""
        code = dict(parse_qsl(query)).get("code")
        if not code:
            raise InvalidValue("that address has no code", "use the one that GitHub sends you to at the end")
        if not self.is_own(query):
            raise InvalidValue(
                "that address is not from this run of init", "start at the address it gave you"
            )
        return code
