"""The calls that finish the registration of an App from a manifest."""

import logging
import time
from dataclasses import dataclass, field
from urllib.parse import quote

from cronium_lint.base.durations import HOUR
from cronium_lint.base.redaction import keep_secret
from cronium_lint.github.auth import Credentials
from cronium_lint.github.errors import GitHubError, NoAnswer, NotConnected
from cronium_lint.github.rest import Server, failure_of
from cronium_lint.github.values import id_of, json_of, name_of, well_formed

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 2
_RETRIES = 5
_LONGEST_WAIT = HOUR


@dataclass(frozen=True)
class NewApp:
    """An App that has just been registered."""

    id: int
    page_url: str
    private_key: str = field(repr=False)

    @property
    def install_url(self) -> str:
        return f"{self.page_url}/installations/new"


def exchange_code(server: Server, code: str) -> NewApp:
    """Return the App that a code from GitHub stands for. A code works once, and for an hour."""
    keep_secret(code)
    for _ in range(_RETRIES):
        try:
            return _convert(server, code)
        except (NotConnected, NoAnswer) as error:
            log.warning("trying again: %s", error)
            time.sleep(_PAUSE_SECONDS)
    return _convert(server, code)


def _convert(server: Server, code: str) -> NewApp:
    reply = server.send("POST", f"/app-manifests/{quote(code, safe='')}/conversions", token=None)
    failure = failure_of(reply, server.clock())
    if failure:
        raise failure
    app = json_of(reply)
    with well_formed():
        return NewApp(id_of(app["id"]), name_of(app["html_url"]), app["pem"].strip() + "\n")


def wait_for_installation(server: Server, app: Credentials) -> list[str]:
    """Return the owners that have installed the App, once there are any, or none after an hour."""
    deadline = server.clock() + _LONGEST_WAIT
    last_failure = ""
    while server.clock() < deadline:
        try:
            owners = app.installed_on()
            if owners:
                return owners
        except GitHubError as error:  # a new key can get a 401 for a while
            if str(error) != last_failure:
                last_failure = str(error)
                log.warning("still waiting: %s", error)
        time.sleep(_PAUSE_SECONDS)
    return []
