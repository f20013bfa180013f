"""The parsers for the values of settings.

Each returns a setting's value, or raises a ValueError that says what it expects. The error never quotes the
value, which may be a credential.
"""

import re
from datetime import timedelta

from cronium_lint.base.durations import DAY, parse_duration
from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.locations import Address, is_git_url, is_owner_name, is_postgresql_url

_WEB_URL = r"https?://(?:[^/\s]*@)?(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?(?:[/?]\S*)?"
_ADDRESS = r"(?:\[?(?P<host>.*?)\]?:)?(?P<port>[0-9]{1,5})"
_HIGHEST_PORT = 65535


def parse_count(value: object) -> int:
    text = str(value)
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < 1:
        raise ValueError("a whole number of 1 or more")
    return int(text)


def parse_switch(value: object) -> bool:
    word = str(value).lower()
    if word in ("true", "on", "yes", "1"):
        return True
    if word in ("false", "off", "no", "0"):
        return False
    raise ValueError("true or false")


def parse_web_url(value: str) -> str:
    if not re.fullmatch(_WEB_URL, value):
        raise ValueError("a URL that starts with https:// or http://")
    return value


def parse_api_url(value: str) -> str:
    return parse_web_url(value).rstrip("/")


def parse_public_url(value: str) -> str:
    if re.search("[@?#]", parse_web_url(value)):  # everyone who reads an issue would see a login
        raise ValueError("the page's plain address, with no login, query or fragment")
    return value.rstrip("/")


def parse_registry(value: str) -> str:
    if "://" in value and not is_git_url(value):
        raise ValueError("a file path, or a git URL (https://, http://, ssh://, git@… or file://)")
    return value


def parse_registry_path(value: str) -> str:
    path = value.removeprefix("./")
    for part in path.split("/"):
        if part in ("", ".", "..", ".git"):
            raise ValueError("a file's path inside the repository, such as cronium-registry.json")
    return path


def parse_state(value: str) -> str:
    if "://" in value and not is_postgresql_url(value):
        raise ValueError("a SQLite file's path or a postgresql:// URL")
    return value


def parse_retention(value: object) -> timedelta:
    expected = "a duration of a day or more, such as 90d"
    try:
        retention = parse_duration(str(value))
    except InvalidValue:
        raise ValueError(expected) from None
    if retention < DAY:
        raise ValueError(expected)
    return retention


def parse_log_format(value: str) -> str:
    if value not in ("text", "json"):
        raise ValueError("text or json")
    return value


def parse_owners(value: str | list[str] | tuple[str, ...]) -> tuple[str, ...]:
    if not isinstance(value, str):
        value = ",".join(value)
    owners = value.replace(",", " ").split()
    if not owners or not all(is_owner_name(owner) for owner in owners):
        raise ValueError("organizations' names, such as acme or acme,acme-labs")
    return tuple(dict.fromkeys(owners))


def parse_address(value: object) -> Address:
    match = re.fullmatch(_ADDRESS, str(value))
    if not match or int(match["port"]) > _HIGHEST_PORT:
        raise ValueError("a port or an address, such as 8080, :8080 or 0.0.0.0:8080")
    return Address(match["host"] or "127.0.0.1", int(match["port"]))
