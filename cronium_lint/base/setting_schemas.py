"""The JSON Schemas for the values of settings.

A description is also the advice for a wrong value, so it has to complete the sentence "give ...".
Numbers and switches may be strings too, because the file may say ${VARIABLE}.
"""

from typing import Any

Schema = dict[str, Any]


def string(description: str) -> Schema:
    return {"description": description, "type": "string"}


def non_empty_string(description: str) -> Schema:
    return {"description": description, "type": "string", "minLength": 1}


COUNT: Schema = {"description": "a whole number of 1 or more", "type": ["integer", "string"], "minimum": 1}

SWITCH: Schema = {"description": "true or false", "type": ["boolean", "string"]}

CHANNELS: Schema = {
    "description": "a mapping of channel names to Apprise URLs",
    "type": "object",
    "propertyNames": {
        "description": "channel names made of letters, digits, '.', '-' and '_'",
        "type": "string",
        "pattern": r"^\w[\w.-]*$",
    },
    "additionalProperties": non_empty_string("an Apprise URL"),
}

_SERVICE_URL: Schema = {
    "description": "the service's base URL",
    "type": "string",
    "pattern": r"^(https?://|\$\{)",
}

_PREFIX: Schema = {
    "description": "up to 30 lower-case letters, digits and dashes",
    "type": "string",
    "pattern": "^[a-z0-9-]{1,30}$",
}

_HEALTHCHECKS: Schema = {
    "description": "a mapping with api-key, and optionally url and prefix",
    "type": "object",
    "additionalProperties": False,
    "required": ["api-key"],
    "properties": {
        "api-key": non_empty_string("the project's read-write API key"),
        "url": _SERVICE_URL,
        "prefix": _PREFIX,
    },
}

_HONEYBADGER: Schema = {
    "description": "a mapping with token and project-id, and optionally url and prefix",
    "type": "object",
    "additionalProperties": False,
    "required": ["token", "project-id"],
    "properties": {
        "token": non_empty_string("a personal authentication token"),
        "project-id": {
            "description": "the project's number",
            "type": ["integer", "string"],
            "pattern": r"^([0-9]+$|\$\{)",
        },
        "url": _SERVICE_URL,
        "prefix": _PREFIX,
    },
}

CHECK_INS: Schema = {
    "description": "a mapping with healthchecks, honeybadger or both",
    "type": "object",
    "additionalProperties": False,
    "properties": {"healthchecks": _HEALTHCHECKS, "honeybadger": _HONEYBADGER},
}
