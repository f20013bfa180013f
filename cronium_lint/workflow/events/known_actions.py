"""Actions of other repositories that are known to treat a dispatched run differently.

Each row was checked against the action's source. To add one, say what happens and what can be done about it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cronium_lint.workflow.repository import Document
from cronium_lint.workflow.tree import Node

STAY = "keep this workflow on on.schedule"
_METADATA_ACTION = ("docker/metadata-action", "crazy-max/ghaction-docker-meta")


_StepTest = Callable[[Node, Sequence[Document]], bool]  # given the step, and the documents of its run


def _always(step: Node, documents: Sequence[Document]) -> bool:
    return True


def _lacks(argument: str) -> _StepTest:
    return lambda step, documents: not step.text("with", argument)


def _has_schedule_tag(step: Node, documents: Sequence[Document]) -> bool:
    tags = step.text("with", "tags") or ""
    if "${{" in tags:  # they may be written somewhere else
        tags = "\n".join(document.source.text for document in documents)
    return any("type=schedule" in line.partition("#")[0] for line in tags.splitlines())


class KnownAction(NamedTuple):
    """What an action does in a dispatched run."""

    names: tuple[str, ...]  # in lower case, without a version
    effect: str  # it follows the action's name in a sentence
    help: str
    applies: _StepTest = _always
    is_certain: bool = True  # otherwise it deserves a look, but holds nothing back


KNOWN_ACTIONS = (
    KnownAction(
        _METADATA_ACTION,
        "makes its default tag 'nightly' only on schedule",
        "list its tags: type=ref for each of event=branch, event=tag and event=pr, and "
        "type=raw,value=nightly,priority=1000 with an enable= that is true only in timed runs",
        applies=_lacks("tags"),
    ),
    KnownAction(
        _METADATA_ACTION,
        "makes a tag of type=schedule only on schedule",
        "write it as type=raw,priority=1000 with the pattern (by default, nightly) as its value=, "
        "and an enable= that is true only in timed runs",
        applies=_has_schedule_tag,
    ),
    KnownAction(("lee-dohm/no-response",), "closes issues only on schedule", STAY),
    KnownAction(("rustsec/audit-check", "actions-rs/audit-check"), "opens issues only on schedule", STAY),
    KnownAction(("pascalgn/automerge-action",), "looks at every pull request only on schedule", STAY),
    KnownAction(
        ("anthropics/claude-code-action",),
        "refuses a bot as the actor, and a dispatcher's App is one",
        "if the dispatcher is an App, name it in allowed_bots",
        applies=_lacks("allowed_bots"),
        is_certain=False,
    ),
    KnownAction(
        ("openai/codex-action",),
        "refuses a bot as the actor, and a dispatcher's App is one",
        "if the dispatcher is an App, name it in allow-bot-users",
        applies=_lacks("allow-bot-users"),
        is_certain=False,
    ),
    KnownAction(
        ("ossf/scorecard-action",),
        "calls its support for workflow_dispatch experimental",
        "check that the first timed run publishes its results",
        is_certain=False,
    ),
)


def known_effects(step: Node, documents: Sequence[Document]) -> Iterator[tuple[str, KnownAction]]:
    """Yield the name of the action that a step uses, with each row that applies to the step."""
    name = (step.text("uses") or "").partition("@")[0].lower()
    for action in KNOWN_ACTIONS:
        if name in action.names and action.applies(step, documents):
            yield name, action
