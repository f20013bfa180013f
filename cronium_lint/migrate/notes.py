"""What deserves a look after a migration, but is too uncertain or too harmless to hold it back."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from cronium_lint.base.text import quoted
from cronium_lint.migrate.behaviour import TriggerChange
from cronium_lint.workflow.events import script_search
from cronium_lint.workflow.events.comparison import Comparison, Script
from cronium_lint.workflow.events.evaluation import Change
from cronium_lint.workflow.events.expressions import Place
from cronium_lint.workflow.events.known_actions import known_effects
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import File
from cronium_lint.workflow.source import Span

NAME_RULE = "event-passed-on"
FALSE_RULE = "false-passed-on"

_LONGEST_NAME = 120
_ACTOR_PATHS = {
    "github.actor",
    "github.triggering_actor",
    "github.event.sender.type",
    "github.event.sender.login",
}
_READMES = ("README.md", "README.rst", "README.adoc", ".github/README.md", "docs/README.md")


def notes_on(change: TriggerChange) -> Iterator[Problem]:
    comparison = change.comparison
    yield from _unread_workflows(comparison)
    if change.reverse:
        return
    yield from _uncertain_actions(comparison)
    yield from _run_look_ups(comparison)
    # These tend to repeat, and the first of each is enough to make the point.
    for find in (_fork_guards, _names_passed_on, _false_passed_on, _actor_tests):
        yield from islice(find(comparison), 1)


def _note(rule: str, place: Place, predicate: str, help: str) -> Problem:
    return Problem(rule, place.span_in_workflow, f"{place.subject} {predicate}", help)


def _unread_workflows(comparison: Comparison) -> Iterator[Problem]:
    for call in comparison.reach.calls:
        if call.is_of_workflow and call.callee is None:
            message = f"{quoted(call.uses.text, _LONGEST_NAME)} sees the new event too, and was not checked"
            span = call.uses.place().span_in_workflow
            yield Problem("called-workflow", span, message, "look for github.event_name in it")


def _uncertain_actions(comparison: Comparison) -> Iterator[Problem]:
    for call in comparison.reach.calls:
        for name, action in known_effects(call.uses.owner, comparison.reach.documents):
            if not action.is_certain:
                yield _note(
                    "known-action", call.uses.place(), f"uses {name}, which {action.effect}", action.help
                )


def _fork_guards(comparison: Comparison) -> Iterator[Problem]:
    """Report the expressions that stay the same only because of the repository's name."""
    for expression in comparison.reach.expressions:
        if "github.repository" not in expression.text or comparison.change_in(expression) is Change.VALUE:
            continue
        in_a_fork = [replace(event, repository=None) for event in comparison.events_for(expression)]
        if expression.differs(*in_a_fork):
            predicate = (
                f"keeps forks from running the schedule, and stays the same in {comparison.repository.name}"
            )
            help = "nothing, unless a fork has a dispatcher of its own: there it won't stop timed runs"
            yield _note("fork-guard", expression.place(), predicate, help)


def _names_passed_on(comparison: Comparison) -> Iterator[Problem]:
    for expression in comparison.reach.expressions:
        if comparison.hands_on(expression) is Change.NAME:
            predicate = "hands the event's name on, and no test of it was found"
            yield _note(NAME_RULE, expression.place(), predicate, "check what is done with it")


def _false_passed_on(comparison: Comparison) -> Iterator[Problem]:
    for expression in comparison.reach.expressions:
        if comparison.hands_on(expression) is Change.FALSE:
            predicate = "is empty in scheduled runs, and would be the text 'false' or '0'"
            help = "check that what gets it doesn't take any text for true"
            yield _note(FALSE_RULE, expression.place(), predicate, help)


def _actor_tests(comparison: Comparison) -> Iterator[Problem]:
    predicate = "tests the actor, who in cronium's runs is the dispatcher's user or App"
    help = "check that it still holds; an App is a bot, and its name ends in [bot]"
    for expression in comparison.reach.expressions:
        if expression.is_condition and _ACTOR_PATHS.intersection(expression.paths):
            yield _note("actor", expression.place(), predicate, help)
    for script in _scripts(comparison):
        written = script.file.source.text if script.file else script.command.text
        span = script_search.find_bot_test(script.text)
        if span and re.search(r"(?i)actor\b|sender\b", written):
            yield _note("actor", script.place(span), predicate, help)


def _run_look_ups(comparison: Comparison) -> Iterator[Problem]:
    predicate = "looks for runs by the event 'schedule', and won't find cronium's"
    help = "have it look for 'workflow_dispatch', which also finds the manual runs"
    for place in _look_ups_in_run(comparison):
        yield _note("run-look-up", place, predicate, help)
    for place in _look_ups_elsewhere(comparison):
        yield _note("run-look-up", place, predicate, help)


def _look_ups_in_run(comparison: Comparison) -> Iterator[Place]:
    for script in _scripts(comparison):
        span = script_search.find_run_look_up(script.text)
        if span:
            yield script.place(span)
    for call in comparison.reach.calls:
        if call.uses.owner.text("with", "event") == "schedule":
            yield call.uses.place()


def _look_ups_elsewhere(comparison: Comparison) -> Iterator[Place]:
    """Yield the badges for this workflow in the README, and the look-ups in workflows that name it."""
    repository = comparison.repository
    workflow = comparison.workflow
    file_name = posixpath.basename(workflow.path)
    via = (workflow.root.key("on") or workflow.root).span

    for readme in filter(None, map(repository.file, _READMES)):
        for link in re.finditer(rf"/{re.escape(file_name)}[/?]\S*", readme.source.text):
            if script_search.find_run_look_up(link[0]):
                yield Place(readme, Span(*link.span()), via)
                break
    for other in repository.workflows_that_mention(file_name):
        span = _look_up_in(other)
        if span and other.path != workflow.path:
            yield Place(other, span, via)


def _look_up_in(file: File) -> Span | None:
    return script_search.find_run_look_up(script_search.without_comments(file.source.text))


def _scripts(comparison: Comparison) -> Iterator[Script]:
    for command in comparison.reach.commands:
        yield from comparison.scripts_of(command)
