"""The error that keeps a workflow's annotations from being exported."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class WorkflowError:
    """The first error in a workflow's annotations."""

    line: int
    message: str
    help: str
    channels: tuple[str, ...] = ()  # those that the file names in notify=, as far as that can be read

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}; {self.help}"


# The keys of this JSON are part of the ledger's format.
def errors_to_json(errors: Mapping[str, WorkflowError]) -> dict[str, Any]:
    """Return the errors of some workflows as JSON, by file name."""
    stored = {}
    for workflow, error in errors.items():
        stored[workflow] = {
            "line": error.line,
            "message": error.message,
            "help": error.help,
            "channels": error.channels,
        }
    return stored


def errors_from_json(stored: Mapping[str, Any]) -> dict[str, WorkflowError]:
    errors = {}
    for workflow, error in stored.items():
        errors[workflow] = WorkflowError(
            error["line"], error["message"], error["help"], tuple(error["channels"])
        )
    return errors
