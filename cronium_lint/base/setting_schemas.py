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

APP_ID: Schema = {"description": "the App's ID or client ID", "type": ["integer", "string"], "minLength": 1}

ADDRESS: Schema = {"description": "a port, or HOST:PORT", "type": ["integer", "string"]}

OWNERS: Schema = {
    "description": "an organization's name, or a list of them",
    "type": ["string", "array"],
    "items": string("an organization's name, in quotes if it is a number"),
}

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

_POLICY_RULE: Schema = {
    "description": "a mapping with match, and with defaults, max-runs-per-hour or both",
    "type": "object",
    "additionalProperties": False,
    "required": ["match"],
    "minProperties": 2,
    "properties": {
        "match": {
            "description": "a job, a repository, an owner, or a glob in quotes such as '*'",
            "type": "string",
            "pattern": r"\S",
            "maxLength": 500,
        },
        "defaults": {
            "description": "a mapping of annotations' options to values, such as {notify: payments}",
            "type": "object",
            "propertyNames": string("options' names as keys, such as notify"),
        },
        "max-runs-per-hour": {
            "description": "a whole number from 1 to 10000",
            "type": "integer",
            "minimum": 1,
            "maximum": 10_000,
        },
    },
}

POLICY: Schema = {
    "description": "a list of up to 1000 rules, such as [{match: '*', max-runs-per-hour: 12}]",
    "type": "array",
    "maxItems": 1000,
    "items": _POLICY_RULE,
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
