"""The two files that `init` writes: the App's private key, and the settings."""

import json
import os
from pathlib import Path
from tempfile import TemporaryFile

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.files import unwritable
from cronium_lint.base.locations import is_postgresql_url
from cronium_lint.base.settings import Settings
from cronium_lint.github.registration import NewApp

_KEY_NAME = "cronium-app.pem"

_HEADER = "# cronium's settings. docs/settings.md lists them all.\n"
_SUGGESTIONS = """\
# listen: 8080  # serves the status page
# channels:
#   default: ${SLACK_WEBHOOK_URL}  # gets the alerts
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


def save(config: Path, app: NewApp, settings: Settings) -> None:
    """Write the key, which only its owner can read, and then the settings. Raises OSError."""
    values: dict[str, object] = {
        "api-url": settings.api_url,
        "app-id": app.id,
        "app-private-key-file": _KEY_NAME,
        **_places_for(settings.state),
        "commit-statuses": True,
        "scan": True,
    }
    if settings.org:
        values["org"] = settings.org
    lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items()]
    _create(key_beside(config), app.private_key, mode=0o600)
    _create(config, _HEADER + "".join(lines) + _SUGGESTIONS, mode=0o644)


def _places_for(state: str) -> dict[str, str]:
    """Return `state` and `registry`, so that a dispatcher started from another folder has the same ledger."""
    defaults = Settings()
    if is_postgresql_url(state):  # it may hold a password, and so stays in the environment
        return {"registry": defaults.registry}
    if state == defaults.state:  # a path in the file is relative to it
        return {"state": defaults.state, "registry": defaults.registry}
    ledger = Path(state).absolute()
    return {"state": str(ledger), "registry": str(ledger.with_name(defaults.registry))}


def _create(path: Path, text: str, mode: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
