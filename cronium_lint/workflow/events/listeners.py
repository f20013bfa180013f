"""The workflows that a workflow's runs start through `workflow_run`, and that can see its event."""

from cronium_lint.workflow.events.comparison import Comparison
from cronium_lint.workflow.events.evaluation import Event, EventName, EventPair
from cronium_lint.workflow.repository import Document, Repository
from cronium_lint.workflow.triggers import DISPATCH, SCHEDULE, WORKFLOW_RUN

_EVENT_PATH = "github.event.workflow_run.event"
_WORKFLOW_NAME_PATH = "github.event.workflow_run.name"


def compare_listener(listener: Document, repository: Repository, observed: Document | None) -> Comparison:
    """Return a listener's run after a scheduled run of a workflow, beside that after a dispatched one.

    Without `observed`, it may be any workflow.
    """
    events = EventPair(_event_after(SCHEDULE, observed), _event_after(DISPATCH, observed))
    return Comparison(listener, repository, events)


def reads_workflow_name(listener: Comparison) -> bool:
    """Return whether a listener asks which workflow it observes."""
    return any(_WORKFLOW_NAME_PATH in expression.paths for expression in listener.reach.expressions)


def _event_after(event_name: str, observed: Document | None) -> Event:
    overrides: dict[str, str] = {_EVENT_PATH: EventName(event_name)}
    if observed:
        overrides[_WORKFLOW_NAME_PATH] = observed.root.text("name") or observed.path
    return Event(WORKFLOW_RUN, overrides=overrides)
