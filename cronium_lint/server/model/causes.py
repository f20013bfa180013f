"""The likely causes of a failed run. Their names are stored in the ledger, and shown in JSON."""

from cronium_lint.server.model.alert import Fact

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


def problem_facts(problem: str, cause: str | None, action: str) -> list[Fact]:
    """Return what alerts, `why` and the page all say about a problem. What isn't known is left out."""
    facts = [("Problem", problem)]
    if cause in _DESCRIPTIONS:
        facts.append(("Likely cause", f"{cause} ({_DESCRIPTIONS[cause]})"))
    if action:
        facts.append(("Action", action))
    return facts
