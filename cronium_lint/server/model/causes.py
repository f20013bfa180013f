"""The likely causes of a failed run. Their names are stored in the ledger, and shown in JSON."""

UNKNOWN_CAUSE = "unknown"

_DESCRIPTIONS = {
    "startup": "an invalid workflow file, or an Actions policy that blocks the dispatcher or the event",
    "runner": "the runner was lost, or never came",
    "timeout": "something timed out",
    "rate-limit": "a service's rate limit",
    "auth": "a credential was refused",
    "no-runtime": "a program isn't installed",
    "missing-file": "a file is missing",
}


def describe_cause(cause: str | None) -> str | None:
    """Return text like 'auth (a credential was refused)', or None if the cause isn't known."""
    if cause is None or cause not in _DESCRIPTIONS:
        return None
    return f"{cause} ({_DESCRIPTIONS[cause]})"
