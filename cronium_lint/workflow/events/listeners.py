"""The workflows that a workflow's runs start through `workflow_run`, and that can see its event."""

from collections.abc import Iterator

from cronium_lint.workflow.events.comparison import Comparison
from cronium_lint.workflow.events.evaluation import Event, EventName, EventPair
from cronium_lint.workflow.triggers import WORKFLOW_RUN


def listeners_of(observed: Comparison) -> Iterator[Comparison]:
    """Yield each listener's run after a scheduled run of a workflow, beside that after a dispatched one."""
    workflow = observed.workflow
    name = workflow.root.text("name") or workflow.path
    events = EventPair(*(_event_after(event, name) for event in observed.events))
    for listener in observed.repository.listeners_of(workflow):
        yield Comparison(listener, observed.repository, events)


def _event_after(observed: Event, workflow_name: str) -> Event:
    overrides = {
        "github.event.workflow_run.event": EventName(observed.name),
        "github.event.workflow_run.name": workflow_name,
    }
    return Event(WORKFLOW_RUN, overrides=overrides)
