"""The edits that make an expression give a timed run what it gave a scheduled one, and their reverse.

Every rule only adds text around what is there, and adds nothing to the value while the timed input is empty.
So no other run changes, and neither does a reusable workflow for its other callers.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from cronium_lint.workflow.events.evaluation import (
    CRON_PATH,
    NAME_PATH,
    REF_PATH,
    TIMED_PATH,
    Change,
    Event,
    EventPair,
    are_equivalent,
    can_be_true,
    compare,
    is_same_value,
)
from cronium_lint.workflow.events.expressions import Expression
from cronium_lint.workflow.events.syntax import Literal, Lookup, Operation, Term, parse, paths_read
from cronium_lint.workflow.source import Edit, Source, Span, insertion
from cronium_lint.workflow.triggers import DISPATCH, SCHEDULE, TIMED_INPUT

_OR_TIMED = f" || {TIMED_PATH}"
_OR_IS_TIMED = f" || !!{TIMED_PATH}"  # gives a boolean, for a result that is printed
_AND_NOT_TIMED = f" && !{TIMED_PATH}"
_NAME_IF_TIMED = f"{TIMED_PATH} && 'schedule' || "
_CRON_IF_TIMED = f"{TIMED_PATH} || "
_FALSE_IF_TIMED = f"!{TIMED_PATH} && "
# This keeps a manual run's false or 0, which a final '|| null' would lose.
_NULL_IF_TIMED = f"(!{TIMED_PATH} || null) && "

_LOOKUP = r"(?<![\w.-])[\w.-]++(?:\['[^']*+'\][\w.-]*+)*+"
_SUFFIX = "|".join(map(re.escape, (_OR_TIMED, _OR_IS_TIMED, _AND_NOT_TIMED)))
_PREFIX = "|".join(map(re.escape, (_NAME_IF_TIMED, _CRON_IF_TIMED, _FALSE_IF_TIMED, _NULL_IF_TIMED)))
_NAME_TEST = rf"{_LOOKUP}\s*+[!=]=\s*+'\w++'|'\w++'\s*+[!=]=\s*+{_LOOKUP}"
# What `rewrite` leaves: a test of the event's name with a suffix, or a lookup with a prefix.
# The group `kept` is the author's own text.
_REWRITTEN = (
    rf"(?P<open>\()?(?P<kept>{_NAME_TEST})(?:{_SUFFIX})+(?![\w-])(?(open)\))",
    rf"(?:(?P<open>\()|\A)(?:{_PREFIX})(?P<kept>{_LOOKUP})(?(open)\)|\Z)",
)


class _Context(NamedTuple):
    """What the rest of an expression does with one of its terms."""

    uses_truthy_value: bool  # and not only the fact that it is truthy
    uses_falsy_value: bool
    operator: str | None = None  # of its parent. None for the whole expression.

    @property
    def is_only_tested(self) -> bool:
        return not self.uses_truthy_value and not self.uses_falsy_value

    def of_argument(self, operator: str, position: int) -> "_Context":
        """Return the context of one argument of an operation that stands in this context."""
        if operator == "!":
            return _Context(uses_truthy_value=False, uses_falsy_value=False, operator=operator)
        if operator not in ("&&", "||"):
            return _Context(uses_truthy_value=True, uses_falsy_value=True, operator=operator)
        if position == 1:
            return self._replace(operator=operator)
        # The left side is the result of && only if it is falsy, and that of || only if it is truthy.
        if operator == "&&":
            return self._replace(uses_truthy_value=False, operator=operator)
        return self._replace(uses_falsy_value=False, operator=operator)


def rewrite(
    expression: Expression, pairs: Sequence[EventPair], kept_inputs: Collection[str]
) -> Iterator[Edit]:
    """Yield the insertions into an expression's text, given the events of each cron.

    `kept_inputs` are sent on purpose, so they are not hidden.
    """
    # An alias may use the same text as a value somewhere else.
    uses_value = not expression.is_condition or expression.scalar.node.aliased
    stack = [(expression.term, _Context(uses_value, uses_value))]
    while stack:
        term, context = stack.pop()
        if term is None or all(_is_unchanged(term, context, events) for events in pairs):
            continue
        if isinstance(term, Lookup):
            prefix = _prefix_for(term, context, kept_inputs, is_called=expression.scalar.via is not None)
            if prefix:
                yield from _add_prefix(expression, term, context, prefix)
        elif isinstance(term, Operation):
            suffix = _suffix_for(term, context)
            if suffix:
                yield from _add_suffix(expression, term, context, suffix)
                continue
            for position, argument in enumerate(term.arguments):
                stack.append((argument, context.of_argument(term.name, position)))


def undo(expression: Expression) -> list[Edit]:
    """Return the deletions from an expression's text that take back what `rewrite` added.

    There are none if they would change its meaning, as they may after an edit by hand. That does no harm,
    since the added text has no effect while the timed input is empty.
    """
    if TIMED_PATH not in expression.text:
        return []
    deletions = []
    for pattern in _REWRITTEN:
        for match in re.finditer(pattern, expression.text):
            before = Span(match.start(), match.start("kept"))
            after = Span(match.end("kept"), match.end())
            deletions += [Edit(span, "") for span in (before, after) if span.start < span.end]

    old = expression.term
    new = parse(Source(expression.text).edited_text(deletions))
    if old is None or new is None:
        return []
    for name in (SCHEDULE, DISPATCH, "push"):
        event = Event(name, called=True).overriding(TIMED_PATH, None)
        if not are_equivalent(old, new, event, as_condition=expression.is_condition):
            return []
    return deletions


def _is_unchanged(term: Term, context: _Context, events: EventPair) -> bool:
    if not any(events.differ_at(path) for path in paths_read(term)):
        return True
    if not context.uses_falsy_value and not any(can_be_true(term, event) for event in events):
        return True
    if context.is_only_tested or context.operator is None:
        return compare(term, *events, as_condition=context.is_only_tested) is Change.NONE
    return is_same_value(term, *events)


def _suffix_for(operation: Operation, context: _Context) -> str | None:
    """Return what to add to a comparison of the event's name with one of the two events, if this is one."""
    match operation.name, operation.arguments:
        case "==" | "!=", (Lookup(path), Literal(value)) | (Literal(value), Lookup(path)):
            event = str(value).lower()
        case _:
            return None
    if path != NAME_PATH or event not in (SCHEDULE, DISPATCH):
        return None

    is_true_on_schedule = (event == SCHEDULE) == (operation.name == "==")
    if not is_true_on_schedule:
        return _AND_NOT_TIMED
    if context.is_only_tested:
        return _OR_TIMED
    return _OR_IS_TIMED


def _prefix_for(
    lookup: Lookup, context: _Context, kept_inputs: Collection[str], *, is_called: bool
) -> str | None:
    """Return what to put before a lookup. A variable gets nothing, since its source is rewritten."""
    if lookup.path == NAME_PATH:
        return _NAME_IF_TIMED
    if lookup.path == CRON_PATH:
        return _CRON_IF_TIMED

    owner, _, name = lookup.path.rpartition(".")
    is_input = owner == "github.event.inputs" or (owner == "inputs" and not is_called)
    if is_input and (name in kept_inputs or name == TIMED_INPUT):
        return None
    if lookup.path == "github.event.inputs" and kept_inputs:
        return None
    if not is_input and lookup.path not in (REF_PATH, "github.event.inputs"):
        return None
    if context.uses_falsy_value:
        return _NULL_IF_TIMED
    return _FALSE_IF_TIMED


def _add_prefix(expression: Expression, term: Term, context: _Context, prefix: str) -> list[Edit]:
    is_bare_if = "${{" not in expression.scalar.text  # in which YAML would take a first '!' for a tag
    if context.operator is None and not is_bare_if and not _is_enclosed(expression, term):
        return [insertion(term.span.start, prefix)]
    return [insertion(term.span.start, f"({prefix}"), insertion(term.span.end, ")")]


def _add_suffix(expression: Expression, term: Term, context: _Context, suffix: str) -> list[Edit]:
    operator = suffix.split()[0]
    if context.operator in (None, operator) and not _is_enclosed(expression, term):
        return [insertion(term.span.end, suffix)]
    return [insertion(term.span.start, "("), insertion(term.span.end, f"{suffix})")]


def _is_enclosed(expression: Expression, term: Term) -> bool:
    """Return whether a term has parentheses. It still gets its own, so that `undo` leaves the author's."""
    before = expression.text[: term.span.start].rstrip()
    after = expression.text[term.span.end :].lstrip()
    return before.endswith("(") and after.startswith(")")
