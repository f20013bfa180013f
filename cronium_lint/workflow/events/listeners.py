"""The workflows that a workflow's runs start through `workflow_run`, and that can see its event."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from cronium_lint.workflow.events.comparison import Comparison
from cronium_lint.workflow.events.evaluation import Event, EventName, EventPair
from cronium_lint.workflow.repository import Document
from cronium_lint.workflow.triggers import WORKFLOW_RUN


def listeners_of(observed: Comparison) -> Iterator[Comparison]:
    """Yield each listener's run after a scheduled run of a workflow, beside that after a dispatched one."""
    workflow = observed.workflow
    name = workflow.root.text("name") or workflow.path
    events = EventPair(*(_event_after(event, name) for event in observed.events))
    for listener in observed.repository.listeners:
        if _listens_to(listener, name) or _listens_to(listener, workflow.path):
            yield Comparison(listener, observed.repository, events)


def _event_after(observed: Event, workflow_name: str) -> Event:
    overrides = {
        "github.event.workflow_run.event": EventName(observed.name),
        "github.event.workflow_run.name": workflow_name,
    }
    return Event(WORKFLOW_RUN, overrides=overrides)


def _listens_to(listener: Document, name: str) -> bool:
    workflows = listener.root.get("on", WORKFLOW_RUN, "workflows")
    if workflows is None:
        return False
    patterns = [(item.value or "").lower() for item in workflows.items or [workflows]]
    return any(name.lower() == pattern or fnmatchcase(name.lower(), pattern) for pattern in patterns)
