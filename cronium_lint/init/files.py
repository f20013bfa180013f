"""The two files that `init` writes: the App's private key, and the settings."""

import json
import os
from pathlib import Path
from tempfile import TemporaryFile

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import unwritable
from cronium_lint.github.registration import NewApp

_KEY_NAME = "cronium-app.pem"

_SETTINGS = """\
# cronium's settings. docs/settings.md lists them all.
api-url: {api_url}
app-id: {app_id}
app-private-key-file: {key_name}
scan: true
{org_line}
commit-statuses: true
# listen: 8080  # serves the status page
# channels:
#   default: ${{SLACK_WEBHOOK_URL}}  # gets the alerts
"""


def key_beside(config: Path) -> Path:
    return config.with_name(_KEY_NAME)


def require_free(config: Path) -> None:
    """Raise unless both files can be created. GitHub hands the key out only once."""
    if os.path.lexists(config):
        raise CroniumError(
            f"{config} exists already, and init overwrites nothing",
            "try those settings with 'cronium dispatch --check', or give --config a file in another folder",
        )
    key = key_beside(config)
    if os.path.lexists(key) or key == config:
        raise CroniumError(
            f"{key} is taken, and init overwrites nothing", "give --config a file in another folder"
        )
    try:
        TemporaryFile(dir=config.parent).close()
    except OSError as error:
        raise unwritable(config, error) from error


def save(config: Path, app: NewApp, api_url: str, organization: str | None) -> None:
    """Write the key, which only its owner can read, and then the settings. Raises OSError."""
    org_line = "# org: acme  # limits scans to this owner"
    if organization:
        org_line = f"org: {json.dumps(organization)}"
    settings = _SETTINGS.format(api_url=api_url, app_id=app.id, key_name=_KEY_NAME, org_line=org_line)
    _create(key_beside(config), app.private_key, mode=0o600)
    _create(config, settings, mode=0o644)


def _create(path: Path, text: str, mode: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
