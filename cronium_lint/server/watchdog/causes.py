"""A failure's likely cause. It only words an alert: nothing is decided by it."""

import re

_STATUS = r"\b(?:http(?:/[\d.]+)?|status(?:[ _]?code)?|error|returned)\W{0,3}"  # a bare number proves nothing
_SIGNS = {
    "runner": r"lost communication with the server|received a shutdown signal|not acquired by runner"
    r"|awaiting a runner|no space left on device",
    "timeout": r"exceeded the maximum execution time|timed out|deadline exceeded|timeout ?error|etimedout",
    "rate-limit": rf"rate.?limit(?:ed| exceeded| reached|error)|secondary rate limit|too many requests"
    rf"|quota exceeded|{_STATUS}429\b",
    "auth": r"bad credentials|authentication failed|\bunauthorized\b|403\W+(?:client error\W+)?forbidden"
    r"|not accessible by|permission denied \(publickey|access ?denied|(?:invalid|expired) (?:api.?key|token)"
    rf"|token (?:has )?expired|{_STATUS}40[13]\b",
    "no-runtime": r"command not found|: not found$|is not recognized as|executable file not found"
    r"|unable to locate executable|env: .+: no such file|exit code 127",
    "missing-file": r"no such file or directory|filenotfounderror|\benoent\b|cannot find the (?:file|path)",
}
_PATTERNS = {cause: re.compile(signs, re.IGNORECASE) for cause, signs in _SIGNS.items()}
_LINES_READ = 40

DESCRIPTIONS = {
    "runner": "the runner was lost, or never came",
    "timeout": "something timed out",
    "rate-limit": "a service's rate limit",
    "auth": "a credential was refused",
    "no-runtime": "a program isn't installed",
    "missing-file": "a file is missing",
    "unknown": "the log doesn't tell",
}


def likely_cause(log_tail: str, conclusion: str | None) -> str:
    """The last telling line before the failure counts. What follows the failure is clean-up."""
    if conclusion == "timed_out":
        return "timeout"
    lines = [line[:1000] for line in log_tail.splitlines()]
    cleanup = next((number for number, line in enumerate(lines) if "Post job cleanup." in line), len(lines))
    # GitHub's own note on the job comes last of all.
    for line in reversed([*lines[:cleanup][-_LINES_READ:], *lines[cleanup:][-1:]]):
        if cause := next((cause for cause, pattern in _PATTERNS.items() if pattern.search(line)), None):
            return cause
    return "unknown"
