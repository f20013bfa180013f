"""GitHub clients for the tests that call a part of cronium directly."""

from cronium_lint.base.settings import load_settings
from cronium_lint.cli.shared_settings import GITHUB
from cronium_lint.github.client import GitHub


def settings_in(environ, api_url=None):
    """Return the settings for GitHub that an environment gives."""
    return load_settings(GITHUB, {"api-url": api_url}, None, environ)


def connect(api_url, environ, clock):
    """Return a client that uses the credentials in an environment."""
    return GitHub.connect(settings_in(environ, api_url), environ, clock)
